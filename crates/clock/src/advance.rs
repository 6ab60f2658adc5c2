//! Moving a clock forward one timer at a time.

use std::time::Duration;

use crate::Clock;

/// A poll may come late by this fraction of what an advance has covered, so that a year costs about a thousand.
const POLL_SLACK: u32 = 100;

/// An advance under way. Whoever drives it lets the cluster come to rest before each [`Advance::step`].
pub struct Advance<'a> {
    clock: &'a Clock,
    left: Duration,
}

impl Clock {
    /// There must be only one at a time.
    pub fn begin_advance(&self, duration: Duration) -> Advance<'_> {
        let now = self.instant();
        *self.advancing().lock() = Some((now, now + duration));
        Advance { clock: self, left: duration }
    }

    /// The wait before something is looked at or tried yet again. It is `interval`, except deep into a long advance.
    pub fn pace(&self, interval: Duration) -> Duration {
        let (now, span) = (self.instant(), *self.advancing().lock());
        span.map_or(interval, |(start, end)| ((now - start) / POLL_SLACK).min(end - now).max(interval))
    }
}

impl Advance<'_> {
    pub fn left(&self) -> Duration {
        self.left
    }

    /// Jumps to the next timer, or to the end if that comes first.
    pub fn step(&mut self) {
        let to_next = self.clock.next_deadline().map(|deadline| deadline - self.clock.instant());
        let step = to_next.unwrap_or(self.left).min(self.left);
        self.left -= step;
        self.clock.advance(step);
    }
}

impl Drop for Advance<'_> {
    fn drop(&mut self) {
        *self.clock.advancing().lock() = None;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parking_lot::Mutex;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[tokio::test(flavor = "multi_thread")]
    async fn a_year_fires_every_timer_in_order_and_few_polls() {
        let (clock, fired) = (Clock::tracking(), Arc::new(Mutex::new(Vec::new())));
        let repeat = |name: &'static str, wait: fn(&Clock) -> Duration| {
            let (own, fired) = (clock.clone(), fired.clone());
            tokio::spawn(clock.track(async move {
                loop {
                    own.sleep(wait(&own)).await;
                    fired.lock().push(name);
                }
            }))
        };
        repeat("m", |_| 30 * 24 * HOUR);
        repeat("s", |_| 95 * 24 * HOUR);
        repeat("poll", |clock| clock.pace(HOUR / 240));

        let mut advance = clock.begin_advance(365 * 24 * HOUR);
        while !advance.left().is_zero() {
            clock.idle().await;
            advance.step();
        }
        drop(advance);
        let (polls, others): (Vec<&str>, Vec<&str>) = fired.lock().iter().partition(|name| **name == "poll");
        assert_eq!(String::from_iter(others), "mmmsmmmsmmmsmmm");
        assert!((500..2000).contains(&polls.len()), "{}", polls.len());
        assert_eq!((clock.ahead(), clock.pace(HOUR)), (365 * 24 * HOUR, HOUR));
    }
}
