//! Describes and reconciles Kubernetes Services, on any cluster.
//!
//! - [`reconcile`] takes a live Service to what you describe, from any earlier state. [`plan`] is its pure half.
//! - [`describe`] says where a Service's traffic goes, and if nowhere, why.
//!
//! ```no_run
//! # use k8s_openapi::api::core::v1::Service;
//! use kelson_service::{Outcome, reconcile};
//!
//! # async fn example(client: kube::Client, desired: Service) -> Result<(), kelson_service::Error> {
//! match reconcile(&client, &desired).await? {
//!     Outcome::WaitingForDeletion { finalizers, .. } => println!("try again later: {finalizers:?}"),
//!     _ => println!("in line"),
//! }
//! # Ok(())
//! # }
//! ```
//!
//! Every public struct, enum and variant with fields is `#[non_exhaustive]`, so later versions can add to them.

#![warn(missing_docs)]

mod apply;
mod describe;
mod error;
mod facts;

pub use apply::{Change, Options, Outcome, Plan, plan, reconcile, reconcile_with};
pub use describe::{Backend, Event, Finding, FindingCode, Port, Report, State, describe, describe_all};
pub use error::Error;
