//! Wall time, monotonic time and timers that can be moved together.
#![allow(clippy::disallowed_methods, reason = "this is where real time is read")]

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{Busy, Instant, Tracked, activity::Activity};

/// One cluster's time. Clones are the same clock. Reading it takes no lock, and it has no thread or task of its own.
#[derive(Clone)]
pub struct Clock(Arc<Shared>);

struct Shared {
    source: Source,
    /// The sum of all advances, in nanoseconds.
    offset: AtomicU64,
    advanced: Notify,
    /// How many timers wait for each deadline.
    deadlines: Mutex<BTreeMap<Instant, usize>>,
    /// Only a cluster whose time may be advanced pays for this.
    activity: Option<Arc<Activity>>,
    /// The start and end of the advance that is under way.
    advancing: Mutex<Option<(Instant, Instant)>>,
}

#[derive(Clone, Copy)]
enum Source {
    /// Tokio's instants, so that readings agree with its timers even in a test that pauses them.
    Real {
        start: tokio::time::Instant,
    },
    Paused {
        start: Timestamp,
    },
}

/// The deadline came first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Elapsed;

impl Clock {
    /// A new clock that follows real time, ahead of it by whatever it has been advanced.
    pub fn real() -> Self {
        Self::new(Source::Real { start: tokio::time::Instant::now() }, 0, None)
    }

    /// Like [`Clock::real`], and it also knows when its cluster is [idle](Clock::idle).
    pub fn tracking() -> Self {
        Self::real().fork()
    }

    /// A [tracking](Clock::tracking) clock with the same readings, which is advanced by itself from now on.
    pub fn fork(&self) -> Self {
        Self::new(self.0.source, self.0.offset.load(Ordering::Acquire), Some(Arc::default()))
    }

    /// A new clock that shows `start`, and moves only when it is advanced.
    pub fn paused(start: Timestamp) -> Self {
        Self::new(Source::Paused { start }, 0, None)
    }

    fn new(source: Source, offset: u64, activity: Option<Arc<Activity>>) -> Self {
        let (advanced, deadlines, advancing) = Default::default();
        Self(Arc::new(Shared { source, offset: offset.into(), advanced, deadlines, activity, advancing }))
    }

    /// The wall time, for what is written into objects. It steps when the system's clock does.
    pub fn now(&self) -> Timestamp {
        let base = match self.0.source {
            Source::Real { .. } => Timestamp::now(),
            Source::Paused { start } => start,
        };
        match self.ahead() {
            Duration::ZERO => base,
            offset => base.checked_add(offset).unwrap_or(Timestamp::MAX),
        }
    }

    /// The wall time as other programs have it, for the dates of certificates. No advance moves it, unless it is paused.
    pub fn real_now(&self) -> Timestamp {
        match self.0.source {
            Source::Real { .. } => Timestamp::now(),
            Source::Paused { .. } => self.now(),
        }
    }

    /// The monotonic time, for deadlines and ages.
    pub fn instant(&self) -> Instant {
        match self.0.source {
            Source::Real { start } => Instant(start.elapsed() + self.ahead()),
            Source::Paused { .. } => Instant(self.ahead()),
        }
    }

    pub fn since(&self, earlier: Instant) -> Duration {
        self.instant() - earlier
    }

    /// How long it is until the wall time is `time`. Zero if that has passed.
    pub fn until(&self, time: Timestamp) -> Duration {
        self.now().duration_until(time).try_into().unwrap_or_default()
    }

    /// Moves both readings forward, by 584 years in all at most, and wakes every timer that is then due.
    pub fn advance(&self, duration: Duration) {
        let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        self.0.offset.update(Ordering::AcqRel, Ordering::Acquire, |offset| offset.saturating_add(nanos));
        self.0.advanced.notify_waiters();
    }

    /// The earliest deadline that a timer waits for. Advancing from one to the next fires timers in their order.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.0.deadlines.lock().keys().next().copied()
    }

    /// The duration counts from this call, not from the first poll.
    pub fn sleep(&self, duration: Duration) -> impl Future<Output = ()> + Send + use<> {
        self.sleep_until(self.instant() + duration)
    }

    pub fn sleep_until(&self, deadline: Instant) -> impl Future<Output = ()> + Send + use<> {
        let clock = self.clone();
        async move {
            let _timer = Timer::start(&clock, deadline);
            loop {
                // Made before the reading, so that an advance between the two is not missed.
                let advanced = clock.0.advanced.notified();
                match (deadline - clock.instant(), &clock.0.source) {
                    (Duration::ZERO, _) => return,
                    (left, Source::Real { .. }) => drop(tokio::time::timeout(left, advanced).await),
                    (_, Source::Paused { .. }) => advanced.await,
                }
            }
        }
    }

    pub fn timeout<F: Future>(
        &self,
        duration: Duration,
        work: F,
    ) -> impl Future<Output = Result<F::Output, Elapsed>> + use<F> {
        self.timeout_at(self.instant() + duration, work)
    }

    /// Work that is ready wins, even after the deadline.
    pub fn timeout_at<F: Future>(
        &self,
        deadline: Instant,
        work: F,
    ) -> impl Future<Output = Result<F::Output, Elapsed>> + use<F> {
        let expiry = self.sleep_until(deadline);
        async move {
            tokio::select! {
                biased;
                output = work => Ok(output),
                () = expiry => Err(Elapsed),
            }
        }
    }

    /// The sum of all advances.
    pub fn ahead(&self) -> Duration {
        Duration::from_nanos(self.0.offset.load(Ordering::Acquire))
    }

    /// For each lasting task that changes or timers wake. The cluster is not idle while such a task is ready to run.
    pub fn track<T>(&self, task: impl Future<Output = T> + Send + 'static) -> Tracked<T> {
        Tracked::new(self.0.activity.as_ref(), Box::pin(task))
    }

    /// For work that no tracked task does, such as a request that one waits for.
    pub fn busy(&self) -> Busy {
        Busy::new(self.0.activity.as_ref())
    }

    /// Whether nothing will happen until a client writes or a timer fires. Only a tracking clock can tell.
    pub fn is_idle(&self) -> bool {
        self.0.activity.as_ref().is_none_or(|activity| activity.is_idle())
    }

    /// Waits until [`Clock::is_idle`].
    pub async fn idle(&self) {
        if let Some(activity) = &self.0.activity {
            activity.idle().await;
        }
    }

    pub(crate) fn advancing(&self) -> &Mutex<Option<(Instant, Instant)>> {
        &self.0.advancing
    }
}

/// Keeps a deadline listed for as long as something waits for it.
struct Timer<'a> {
    clock: &'a Clock,
    deadline: Instant,
}

impl<'a> Timer<'a> {
    fn start(clock: &'a Clock, deadline: Instant) -> Self {
        *clock.0.deadlines.lock().entry(deadline).or_default() += 1;
        Self { clock, deadline }
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        if let Entry::Occupied(mut waiting) = self.clock.0.deadlines.lock().entry(self.deadline) {
            *waiting.get_mut() -= 1;
            if *waiting.get() == 0 {
                waiting.remove();
            }
        }
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Clock").field(&self.now()).finish()
    }
}

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the deadline has passed")
    }
}

impl std::error::Error for Elapsed {}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    /// Tokio's paused time moves only once every task waits.
    async fn settle() {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }

    #[tokio::test(start_paused = true)]
    async fn an_advance_wakes_the_timers_that_are_due_and_no_others() {
        for clock in [Clock::real(), Clock::paused(Timestamp::UNIX_EPOCH)] {
            let start = clock.instant();
            let timers = [1, 2, 2, 3].map(|hours| tokio::spawn(clock.sleep(hours * HOUR)));
            let other_cluster = tokio::spawn(Clock::real().sleep(HOUR));
            settle().await;
            assert_eq!(clock.next_deadline(), Some(start + HOUR));

            clock.advance(2 * HOUR);
            settle().await;
            assert_eq!(timers.each_ref().map(|timer| timer.is_finished()), [true, true, true, false]);
            assert_eq!(clock.next_deadline(), Some(start + 3 * HOUR));
            assert!(!other_cluster.is_finished());

            timers[3].abort();
            settle().await;
            assert_eq!(clock.next_deadline(), None);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_real_clock_waits_only_for_what_an_advance_left() {
        let (clock, start) = (Clock::real(), tokio::time::Instant::now());
        let timer = tokio::spawn(clock.sleep(3 * HOUR));
        settle().await;
        clock.advance(2 * HOUR);
        timer.await.unwrap();
        assert_eq!(start.elapsed().as_secs(), 3600);
        assert!(Timestamp::now() + 2 * HOUR >= clock.now() - HOUR / 60 && clock.now() > Timestamp::now() + HOUR);
    }

    #[tokio::test(start_paused = true)]
    async fn a_paused_clock_ignores_real_time() {
        let clock = Clock::paused(Timestamp::UNIX_EPOCH);
        assert!(tokio::time::timeout(2 * HOUR, clock.sleep(HOUR)).await.is_err());
        assert_eq!((clock.now(), clock.instant()), (Timestamp::UNIX_EPOCH, Instant::START));
        clock.advance(HOUR);
        assert_eq!((clock.now().as_second(), clock.since(Instant::START)), (3600, HOUR));
        assert_eq!(clock.until(Timestamp::UNIX_EPOCH), Duration::ZERO);
        assert_eq!(clock.until(Timestamp::UNIX_EPOCH + 3 * HOUR), 2 * HOUR);
    }

    #[tokio::test]
    async fn a_timeout_gives_finished_work_or_else_expires() {
        let clock = Clock::paused(Timestamp::UNIX_EPOCH);
        let (finished, stuck) = (clock.timeout(HOUR, ready(1)), clock.timeout(HOUR, pending::<()>()));
        clock.advance(HOUR);
        assert_eq!((finished.await, stuck.await), (Ok(1), Err(Elapsed)));
    }

    #[tokio::test(start_paused = true)]
    async fn the_longest_durations_saturate() {
        let clock = Clock::real();
        assert_eq!(clock.timeout(HOUR, clock.sleep(Duration::MAX)).await, Err(Elapsed));
        let clock = Clock::paused(Timestamp::MAX);
        clock.advance(Duration::MAX);
        clock.advance(Duration::MAX);
        assert_eq!((clock.now(), clock.since(Instant::START)), (Timestamp::MAX, Duration::from_nanos(u64::MAX)));
    }
}
