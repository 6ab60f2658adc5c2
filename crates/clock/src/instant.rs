//! A monotonic reading of a clock.

use std::{
    ops::{Add, AddAssign, Sub},
    time::Duration,
};

/// A moment on one [`Clock`](crate::Clock), which a step of the system's clock does not disturb. Readings of different
/// clocks cannot be compared. Arithmetic saturates, so no number from a request can make it panic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(pub(crate) Duration);

impl Instant {
    /// When the clock was made.
    pub const START: Self = Self(Duration::ZERO);
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration))
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl Sub for Instant {
    type Output = Duration;

    /// Zero if `earlier` is in fact later.
    fn sub(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}
