//! Resources and subresources that are computed, not stored.

use async_trait::async_trait;
use kelson_meta::ApiError;
use kelson_object::Object;

use crate::{Answer, Api, Call, Change, Result, Stored, Verb};

/// Serves something like a review, a token or a scale. Only the verbs that the catalog lists for it are called.
#[async_trait]
pub trait Endpoint: Send + Sync {
    async fn get(&self, _api: &dyn Api, call: &Call) -> Result<Stored> {
        Err(unsupported(call, Verb::Get))
    }

    /// Every object; the caller applies the selectors.
    async fn list(&self, _api: &dyn Api, call: &Call) -> Result<Vec<Stored>> {
        Err(unsupported(call, Verb::List))
    }

    /// Rewrites a posted body that is in an older version which the endpoint still takes.
    fn upgrade(&self, _body: &mut serde_json::Value) {}

    /// The object has been defaulted, admitted and validated by its strategy.
    async fn create(&self, _api: &dyn Api, call: &Call, _object: Box<dyn Object>) -> Result<Answer> {
        Err(unsupported(call, Verb::Create))
    }

    /// [`Api::draft`] turns the change into an object.
    async fn update(&self, _api: &dyn Api, call: &Call, _change: Change) -> Result<Answer> {
        Err(unsupported(call, Verb::Update))
    }
}

fn unsupported(call: &Call, verb: Verb) -> ApiError {
    ApiError::method_not_allowed(format!("{verb} is not supported on {}", call.resource.name))
}
