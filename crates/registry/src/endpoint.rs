//! Resources and subresources that are computed, not stored.

use async_trait::async_trait;
use kelson_kinds::Object;
use kelson_meta::ApiError;

use crate::{Answer, Call, Change, Registry, Result, Stored};

/// Serves something like a review, a token or a scale. Only the verbs that the catalog lists for it are called.
#[async_trait]
pub trait Endpoint: Send + Sync {
    async fn get(&self, _registry: &Registry, call: &Call) -> Result<Stored> {
        Err(unsupported(call, "get"))
    }

    /// Every object; the registry applies the selectors.
    async fn list(&self, _registry: &Registry, call: &Call) -> Result<Vec<Stored>> {
        Err(unsupported(call, "list"))
    }

    /// Rewrites a posted body that is in an older version which the endpoint still takes.
    fn upgrade(&self, _body: &mut serde_json::Value) {}

    /// The object has been defaulted, admitted and validated by its strategy.
    async fn create(&self, _registry: &Registry, call: &Call, _object: Box<dyn Object>) -> Result<Answer> {
        Err(unsupported(call, "create"))
    }

    /// [`Registry::draft_change`] turns the change into an object.
    async fn update(&self, _registry: &Registry, call: &Call, _change: Change) -> Result<Answer> {
        Err(unsupported(call, "update"))
    }
}

fn unsupported(call: &Call, verb: &str) -> ApiError {
    ApiError::method_not_allowed(format!("{verb} is not supported on {}", call.resource.name))
}
