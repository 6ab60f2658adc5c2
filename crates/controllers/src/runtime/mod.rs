//! What every controller stands on: shared caches, a queue of keys, writes, Events and supervision.
//!
//! A controller is a [`Spec`]. Its `build` function asks a [`Setup`] for caches and says which changes wake which
//! keys. The runtime then calls [`Controller::reconcile`] for each key, never twice at once for the same one.
//!
//! A write made through a [`Cache`] shows in that cache when the call returns. So a controller always reads its own
//! writes, and needs no count of pending ones. Other people's writes may show late, and in any order across kinds.

mod api;
mod cache;
mod catalog;
mod events;
mod feed;
mod hub;
mod key;
mod metrics;
mod patch;
mod queue;
mod resource;
mod roster;
mod setup;
mod store;
mod supervisor;
mod tenure;
mod watch_event;
mod writes;

pub use api::{Api, Connect, Failure, Result};
pub use cache::{Cache, Change, Index, label_terms};
pub use catalog::{Catalog, Served};
pub(crate) use hub::Hub;
pub use key::Key;
pub use metrics::QueueMetrics;
pub use patch::{Patch, replacing};
pub use queue::Queue;
pub(crate) use resource::kind;
pub use resource::{Kind, Object, Resource};
pub use roster::Roster;
pub use setup::{Controller, Followed, Ready, Setup, Spec};
pub use supervisor::{Check, Running};
pub(crate) use tenure::Tenure;
