//! The test lab: what the lab's methods of [`Cluster`](crate::Cluster) take and return.

// Each file has its types, its calls on `Client`, which the commands share, and its methods of `Cluster`.
mod client;
mod clock;
mod faults;
mod forks;
mod recording;
mod settle;

pub(crate) use client::Client;
pub use clock::Time;
pub use forks::ForkInfo;
#[cfg(feature = "cli")]
pub(crate) use forks::{Forks, NewFork};
pub use kelson_lab::fault::{Effect, Fault, Rule};
pub use kelson_lab::record::{Cut, Request};
pub use kelson_lab::report::{
    ChangeType, FieldChange, Fight, History, HistoryEntry, HistoryQuery, Manager, Names, Repeat, Roles, Summary, Tally,
    UnusedRight, UnusedRights,
};
