//! Keeps an API that hangs from taking all of a controller's workers.
//!
//! Aggregated APIs and conversion webhooks are other people's servers. A worker that waits long for one is replaced,
//! and once several wait for the same API group, further requests to it fail at once.

use std::{collections::HashMap, pin::pin, time::Duration};

use kelson_clock::real::{self, Instant};
use kelson_meta::ApiError;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::Result;

/// Real time, like the limit on a request.
const PATIENCE: Duration = Duration::from_secs(1);
/// This many requests are always let through, so that an API that is merely slow makes progress.
const MAX_OVERDUE: usize = 8;

#[derive(Default)]
pub(super) struct Stalls {
    /// The API groups that have overdue requests.
    groups: Mutex<HashMap<String, Stall>>,
    total: watch::Sender<usize>,
}

#[derive(Default)]
struct Stall {
    overdue: usize,
    answered_at: Option<Instant>,
}

/// Counts one request as overdue, until it is dropped.
struct Overdue<'a>(&'a Stalls, &'a str);

impl Stalls {
    /// The number of overdue requests.
    pub fn overdue(&self) -> watch::Receiver<usize> {
        self.total.subscribe()
    }

    pub async fn guard<T>(&self, path: &str, request: impl Future<Output = Result<T>>) -> Result<T> {
        let mut request = pin!(request);
        let Some(group) = extension_group(path) else { return request.await };
        if self.groups.lock().get(group).is_some_and(Stall::is_hung) {
            return Err(ApiError::unavailable(format!("the server of {group} has yet to answer earlier requests")));
        }
        let outcome = match real::timeout(PATIENCE, &mut request).await {
            Ok(outcome) => outcome,
            Err(_) => {
                let _overdue = Overdue::begin(self, group);
                request.await
            }
        };
        if let Some(stall) = self.groups.lock().get_mut(group).filter(|_| outcome.is_ok()) {
            stall.answered_at = Some(real::now());
        }
        outcome
    }
}

impl Stall {
    fn is_hung(&self) -> bool {
        self.overdue >= MAX_OVERDUE && self.answered_at.is_none_or(|time| time + PATIENCE < real::now())
    }
}

impl<'a> Overdue<'a> {
    fn begin(stalls: &'a Stalls, group: &'a str) -> Self {
        stalls.groups.lock().entry(group.to_owned()).or_default().overdue += 1;
        stalls.total.send_modify(|total| *total += 1);
        Self(stalls, group)
    }
}

impl Drop for Overdue<'_> {
    fn drop(&mut self) {
        let Self(stalls, group) = *self;
        stalls.total.send_modify(|total| *total -= 1);
        stalls.groups.lock().retain(|name, stall| {
            stall.overdue -= usize::from(name == group);
            stall.overdue > 0
        });
    }
}

fn extension_group(path: &str) -> Option<&str> {
    let (group, _) = path.strip_prefix("/apis/")?.split_once('/')?;
    (!kelson_table::is_built_in_group(group)).then_some(group)
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_the_group_that_hangs_is_refused() {
        let stalls = Stalls::default();
        let paths = ["/apis/hung.example/v1/things", "/apis/apps/v1/deployments", "/apis/sound.example/v1/things"];
        let passes = async || {
            let outcomes = join_all(paths.map(|path| stalls.guard(path, async { Ok(()) }))).await;
            Vec::from_iter(outcomes.iter().map(Result::is_ok))
        };
        let hanging = paths[..2].iter().flat_map(|path| [path; MAX_OVERDUE]);
        let hanging = join_all(hanging.map(|path| stalls.guard::<()>(path, std::future::pending())));
        let mut hanging = Box::pin(hanging);
        assert!(real::timeout(PATIENCE * 2, &mut hanging).await.is_err());
        assert_eq!((passes().await, *stalls.overdue().borrow()), (vec![false, true, true], MAX_OVERDUE));

        drop(hanging);
        assert_eq!((passes().await, *stalls.overdue().borrow()), (vec![true; 3], 0));
    }
}
