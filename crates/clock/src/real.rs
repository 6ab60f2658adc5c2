//! Real time, for what no cluster's clock may move: timeouts of sockets and requests, and measured latencies.
#![allow(clippy::disallowed_methods, reason = "this is where real time is read")]

use std::time::Duration;

pub use tokio::time::{Instant, Sleep, Timeout, error::Elapsed};

/// Tokio's instant, so that a reading agrees with the timers below even in a test that pauses them.
pub fn now() -> Instant {
    Instant::now()
}

pub fn sleep(duration: Duration) -> Sleep {
    tokio::time::sleep(duration)
}

pub fn sleep_until(deadline: Instant) -> Sleep {
    tokio::time::sleep_until(deadline)
}

pub fn timeout<F: IntoFuture>(duration: Duration, work: F) -> Timeout<F::IntoFuture> {
    tokio::time::timeout(duration, work)
}

pub fn timeout_at<F: IntoFuture>(deadline: Instant, work: F) -> Timeout<F::IntoFuture> {
    tokio::time::timeout_at(deadline, work)
}
