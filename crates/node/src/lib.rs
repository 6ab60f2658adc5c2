//! Turns a Linux machine into a node, with Kubernetes' own kubelet and kube-proxy.
//!
//! `cluster` is what a node and its cluster say to each other. `programs` finds, configures and supervises the
//! programs, and `machine` has what kelson itself changes: the network and folders. `agent` puts them in order, and
//! `reset` undoes it all.

mod agent;
mod cluster;
mod machine;
mod options;
mod prepared;
mod programs;
mod reset;
mod session;

pub use agent::Agent;
pub use cluster::{Api, BuiltIn, Entry, JoinToken, Settings, hosts_at, install, key_at, pinned_authority};
pub use machine::{Layout, Volumes};
pub use options::{NodeFolder, NodeOptions};
pub use prepared::{Plans, Prepared};
pub use programs::import_images;
pub use reset::reset;
