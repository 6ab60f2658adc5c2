//! What every controller stands on: shared informers, a work queue of keys, plans, Events and supervision.
//!
//! A controller is a [`Spec`]. Its `build` function asks a [`Setup`] for caches and says which changes wake which
//! keys. The runtime then calls [`Controller::reconcile`] for each key, never twice at once for the same one.
//!
//! All judgement is in a pure function from objects and the time to steps, most often a [`Plan`]. Reconciling only
//! gathers what that function needs and takes the steps. If caches hold all of it, [`Setup::planner`] does both.
//!
//! A write shows in its [`Cache`] when the call returns. So a controller always reads its own writes, and needs no
//! count of pending ones. Other people's writes may show late, and in any order across kinds.

mod api;
mod cache;
mod deletion;
mod discovery;
mod dynamic;
mod events;
mod executor;
mod informers;
mod key;
mod leadership;
mod listing;
mod metrics;
mod patch;
mod plan;
mod postings;
mod queue;
mod recent;
mod reflector;
mod repeats;
mod resource;
mod setup;
mod stalls;
mod standby;
mod store;
mod supervisor;
mod watch_event;
mod writes;

pub use api::{Api, Connect, Failure, Result};
pub use cache::{Cache, Change, Index, label_terms};
pub use deletion::{DeleteOptions, Propagation};
pub use discovery::{Discovery, Served};
pub use dynamic::DynamicInformers;
pub use events::Event;
pub use executor::{Executor, Written};
pub use informers::Environment;
pub(crate) use informers::Informers;
pub use key::Key;
pub(crate) use leadership::Leadership;
pub use metrics::QueueMetrics;
pub use patch::Patch;
pub use plan::Plan;
pub use queue::WorkQueue;
pub use resource::{Kind, Object, Resource};
pub(crate) use resource::{escape, kind};
pub use setup::{Controller, MetadataInformer, Ready, Setup, Spec};
pub use standby::{Handover, Interest};
pub use supervisor::{Check, Running};
