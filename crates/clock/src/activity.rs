//! Knowing when a cluster has nothing left to do, so that its time may jump to the next timer.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
};

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Activity {
    busy: AtomicUsize,
    turned_idle: Notify,
}

impl Activity {
    pub fn is_idle(&self) -> bool {
        self.busy.load(Ordering::SeqCst) == 0
    }

    pub async fn idle(&self) {
        loop {
            let turned_idle = self.turned_idle.notified();
            if self.is_idle() {
                return;
            }
            turned_idle.await;
        }
    }
}

/// The cluster counts as busy for as long as this lives.
#[must_use]
pub struct Busy(Option<Arc<Activity>>);

impl Busy {
    pub(crate) fn new(activity: Option<&Arc<Activity>>) -> Self {
        Self(activity.inspect(|activity| _ = activity.busy.fetch_add(1, Ordering::SeqCst)).cloned())
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        if let Some(activity) = self.0.as_ref().filter(|activity| activity.busy.fetch_sub(1, Ordering::SeqCst) == 1) {
            activity.turned_idle.notify_waiters();
        }
    }
}

/// A task that counts as busy from each wake-up until it waits again. One such task that wakes another leaves no gap.
pub struct Tracked<T> {
    work: Pin<Box<dyn Future<Output = T> + Send>>,
    wakeups: Option<Arc<Wakeups>>,
}

struct Wakeups {
    activity: Arc<Activity>,
    /// Absent once the task has ended, as its wakers may outlive it.
    task: Mutex<Option<Task>>,
}

struct Task {
    waker: Waker,
    woken: Option<Busy>,
}

impl<T> Tracked<T> {
    pub(crate) fn new(activity: Option<&Arc<Activity>>, work: Pin<Box<dyn Future<Output = T> + Send>>) -> Self {
        let wakeups = activity.map(|activity| {
            let task = Task { waker: Waker::noop().clone(), woken: Some(Busy::new(Some(activity))) };
            Arc::new(Wakeups { activity: activity.clone(), task: Mutex::new(Some(task)) })
        });
        Self { work, wakeups }
    }
}

impl<T> Future for Tracked<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let Some(wakeups) = self.wakeups.clone() else { return self.work.as_mut().poll(context) };
        let _polling = Busy::new(Some(&wakeups.activity));
        if let Some(task) = &mut *wakeups.task.lock() {
            task.waker.clone_from(context.waker());
            task.woken = None;
        }
        let waker = Waker::from(wakeups);
        let polled = self.work.as_mut().poll(&mut Context::from_waker(&waker));
        // Tokio wakes a task that has used up its turn only later, and it would pass for idle until then.
        if polled.is_pending() && !tokio::task::coop::has_budget_remaining() {
            waker.wake();
        }
        polled
    }
}

impl<T> Drop for Tracked<T> {
    fn drop(&mut self) {
        drop(self.wakeups.as_ref().and_then(|wakeups| wakeups.task.lock().take()));
    }
}

impl Wake for Wakeups {
    fn wake(self: Arc<Self>) {
        let waker = self.task.lock().as_mut().map(|task| {
            task.woken.get_or_insert_with(|| Busy::new(Some(&self.activity)));
            task.waker.clone()
        });
        waker.into_iter().for_each(Waker::wake);
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;
    use crate::Clock;

    #[tokio::test(flavor = "multi_thread")]
    async fn a_chain_of_tasks_is_busy_until_its_last_link_has_run() {
        let (clock, arrived) = (Clock::tracking(), Arc::new(AtomicUsize::new(0)));
        let (first, mut input) = mpsc::unbounded_channel::<()>();
        for _ in 0..5 {
            let (output, next) = mpsc::unbounded_channel();
            let mut own = std::mem::replace(&mut input, next);
            tokio::spawn(
                clock.track(async move { while own.recv().await.is_some_and(|()| output.send(()).is_ok()) {} }),
            );
        }
        let counter = arrived.clone();
        let last = tokio::spawn(clock.track(async move {
            while input.recv().await.is_some() {
                counter.fetch_add(1, Ordering::SeqCst);
            }
        }));
        // More at once than fit into one turn of a task.
        for round in 1..=50 {
            (0..1000).for_each(|_| first.send(()).unwrap());
            clock.idle().await;
            assert_eq!(arrived.load(Ordering::SeqCst), round * 1000);
        }
        last.abort();
        first.send(()).unwrap();
        clock.idle().await;
    }
}
