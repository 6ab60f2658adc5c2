//! The resources that are served, and the terms in which the parts of the API server speak of a request.
//!
//! A request is a [`Call`] on a [`Resource`] of the [`Catalog`]. This crate carries none out, and knows no single kind.

mod annotations;
mod authorizer;
mod catalog;
mod change;
mod collections;
mod eventually;
mod form;
mod lookup;
mod metrics;
mod options;
mod resource;
mod store_error;
mod tally;
mod token_bucket;
mod verb;
mod waits;

pub use annotations::AuditAnnotations;
pub use authorizer::{Attributes, Authorizer, Decision};
pub use catalog::{Catalog, SharedCatalog};
pub use change::{Change, Duplicates, PatchType, Sent};
pub use collections::{PORT_CLAIMS, SERVER_LEASES, collection, prefix_of};
pub use eventually::Eventually;
pub use form::{Form, Model, part, tree_of};
// All that an answer needs of the store: an object's shared bytes, its revision, and the type to write beside them.
pub use kelson_store::{EncodingCache, Object as ServedObject, Revision, TypeMeta};
pub use lookup::Lookup;
pub use metrics::{REQUEST_BUCKETS, Recent};
pub use options::{
    FieldValidation, ListOptions, UNSAFE_DELETE_OPTION, WriteOptions, is_unsafe_delete, parse_revision, validate_delete,
};
pub use resource::{
    Answer, Api, Attempts, Backing, Call, Companions, Converted, Edit, Effects, Endpoint, Failure, Handler, Resource,
    RetryQueues, Storage, Subresource, TELLS_REVISION, View, Warnings,
};
pub use store_error::api_error;
pub use tally::Tally;
pub use token_bucket::TokenBucket;
pub use verb::{OtherVerb, Verb};
pub use waits::{Waiting, count_waits, waited};

/// An object as the store keeps it, in the version that was asked for.
pub type Stored = std::sync::Arc<ServedObject>;

pub type Result<T, E = kelson_meta::ApiError> = std::result::Result<T, E>;
