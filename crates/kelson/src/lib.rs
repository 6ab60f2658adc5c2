//! A Kubernetes control plane in one binary, or inside a test: see [`Cluster`].
//!
//! A program that embeds kelson turns off its default `cli` feature, and picks its own version of `k8s-openapi`.

#![warn(missing_docs)]

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod cluster;
mod cluster_version;
mod control_plane;
mod credentials;
mod encryption;
mod fork;
mod host;
mod instance;
mod kubeconfig;
pub mod lab;
mod manifests;
mod options;
mod peers;
mod private_file;
mod reload;
mod scratch_folder;
mod simulator;

pub use cluster::{Cluster, ClusterBuilder, Error};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/testing.md")]
struct TestingGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/lab.md")]
struct LabGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/faults.md")]
struct FaultsGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/recording.md")]
struct RecordingGuide;
