//! The verbs of the API: one write path, reads, admission and authorization. It knows nothing of serving HTTP.
//!
//! A request is a [`Call`] on a [`Resource`] of the [`Catalog`], and the [`Registry`] carries it out.

pub mod access;
pub mod admission;
mod annotations;
mod authorizer;
mod bootstrap;
mod call;
pub mod catalog;
mod component_status;
mod config;
mod custom;
mod endpoint;
mod options;
pub mod outbound;
mod read;
mod registry;
mod series;
mod services;
mod store_error;
pub mod streams;
mod subresources;
mod write;

pub use annotations::AuditAnnotations;
pub use authorizer::{Attributes, Authorizer, Decision};
pub use call::{Answer, Call, Warnings};
pub use catalog::{Catalog, Form, Resource, Subresource};
pub use config::Config;
pub use endpoint::Endpoint;
pub use kelson_kinds::User;
pub use options::{FieldValidation, ListOptions, WriteOptions};
pub use read::{Event, List, Watch};
pub use registry::Registry;
pub use series::REQUEST_BUCKETS;
pub use services::{PortRange, ServiceRanges};
pub use write::{Allowance, Change, PatchType, Sent, StatusMetadata};

/// An object as the store keeps it, in the version that was asked for.
pub type Stored = std::sync::Arc<kelson_store::Object>;

pub type Result<T, E = kelson_meta::ApiError> = std::result::Result<T, E>;
