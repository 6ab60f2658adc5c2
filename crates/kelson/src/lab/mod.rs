//! The test lab: what the lab's methods of [`Cluster`](crate::Cluster) take and return.

// Each file has its types, its calls on `Client`, which the commands share, and its methods of `Cluster`.
mod client;
mod clock;
mod forks;
mod settle;

pub(crate) use client::Client;
pub use clock::Time;
pub use forks::ForkInfo;
#[cfg(feature = "cli")]
pub(crate) use forks::{Forks, NewFork};
