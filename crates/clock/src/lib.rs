//! A cluster's time and randomness, as values.
//!
//! Each cluster has one [`Clock`] and one [`Random`], and hands clones of them to whatever it is made of. So a test can
//! move one cluster's time, or repeat its choices, and disturb no other cluster in the process.

mod activity;
mod advance;
mod clock;
mod instant;
mod random;
pub mod real;

pub use activity::{Busy, Tracked};
pub use advance::Advance;
pub use clock::{Clock, Elapsed};
pub use fastrand::Rng;
pub use instant::Instant;
pub use random::Random;
