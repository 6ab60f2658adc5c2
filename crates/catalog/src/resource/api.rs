//! The verbs, as an endpoint or an effect may call them.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kelson_object::Object;
use kelson_table::Profile;
use kelson_types::meta::v1::DeleteOptions;

use crate::{Answer, Attempts, Call, Change, Resource, Result, Stored};

/// Changes an object in place. It runs again if the write loses a race.
pub type Edit<'a> = &'a (dyn Fn(&mut dyn Object) -> Result<()> + Sync);

/// The verbs call endpoints and effects, and this is how those call back.
#[async_trait]
pub trait Api: Send + Sync {
    fn profile(&self) -> Profile;

    /// The time on the cluster's clock.
    fn now(&self) -> Timestamp;

    /// A resource by its `apiVersion` and plural, such as `apps/v1` and `deployments`.
    fn resource(&self, api_version: &str, plural: &str) -> Result<Arc<Resource>>;

    /// For repeating a write that loses a race.
    fn attempts<'a>(&'a self, call: &'a Call) -> Attempts<'a>;

    /// The object as it is now.
    async fn latest(&self, call: &Call) -> Result<Stored>;

    async fn update(&self, call: &Call, change: Change) -> Result<Answer>;

    async fn delete(&self, call: &Call, options: &DeleteOptions) -> Result<Answer>;

    /// Changes a stored object on the server's own account: no admission, strategy or managed fields.
    async fn rewrite(&self, call: &Call, edit: Edit<'_>) -> Result<Stored>;

    /// The object that a change asks for. It keeps the UID and resourceVersion that were sent, for the caller to check.
    async fn draft(&self, call: &Call, change: Change, old: &dyn Object) -> Result<Box<dyn Object>>;

    /// Admits and validates the update of a subresource's own object, which is not stored as such.
    async fn admit_update(&self, call: &Call, object: Box<dyn Object>, old: &dyn Object) -> Result<Box<dyn Object>>;
}
