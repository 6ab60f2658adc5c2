//! How long a request has waited for webhooks and in queues, which is no part of the server's own latency.

use std::cell::Cell;
use std::time::Duration;

use kelson_clock::real::{self, Instant};

#[derive(Clone, Copy, Default)]
struct Waits {
    /// Waits that overlap count once.
    open: u32,
    since: Option<Instant>,
    total: Duration,
}

tokio::task_local! {
    static WAITS: Cell<Waits>;
}

/// Keeps count for one request.
pub fn count_waits<F: Future>(request: F) -> impl Future<Output = F::Output> {
    WAITS.scope(Cell::default(), request)
}

/// So far, for the request that is being worked on.
pub fn waited() -> Duration {
    WAITS.try_with(|waits| waits.get().total).unwrap_or_default()
}

/// A wait, for as long as this is held.
pub struct Waiting(());

impl Waiting {
    pub fn begin() -> Self {
        let _ = WAITS.try_with(|waits| {
            waits.update(|it| Waits { open: it.open + 1, since: it.since.or_else(|| Some(real::now())), ..it });
        });
        Self(())
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let end = |it: Waits| match it.since {
            Some(since) if it.open == 1 => Waits { open: 0, since: None, total: it.total + since.elapsed() },
            _ => Waits { open: it.open.saturating_sub(1), ..it },
        };
        let _ = WAITS.try_with(|waits| waits.update(end));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn waits_side_by_side_count_once() {
        let wait = async |seconds| {
            let _waiting = Waiting::begin();
            real::sleep(Duration::from_secs(seconds)).await;
        };
        let request = async {
            tokio::join!(wait(2), wait(3));
            real::sleep(Duration::from_secs(10)).await;
            wait(1).await;
            waited()
        };
        assert_eq!(count_waits(request).await.as_secs(), 4);
    }
}
