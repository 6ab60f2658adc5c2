//! What stands between a stored object and its served form.

use std::sync::Arc;

use async_trait::async_trait;
use kelson_meta::ApiError;
use kelson_object::Conversion;
use kelson_store::{Body, Object, ValueProblem};
use kelson_table::Profile;
use parking_lot::Mutex;
use serde_json::Value;

use super::{Resource, Storage};
use crate::{Result, Stored, tree_of};

/// How many served forms are remembered for one stored object.
const CACHED_VIEWS: usize = 3;

/// Another version, or newer defaults. Trees here carry no `kind` or `apiVersion`.
#[async_trait]
pub trait View: Send + Sync {
    /// Differs between any two views of a collection that may give different results, so it can key the cache.
    fn id(&self) -> u64;

    /// Whether this object can be served as it is.
    fn is_identity_for(&self, object: &Object) -> bool;

    /// Returns one tree for each, in order. Each comes with the version in which it is stored.
    async fn to_served(&self, stored: Vec<(&str, Value)>) -> Result<Vec<Value>>;

    async fn to_stored(&self, served: Value) -> Result<Value>;
}

/// Another version of a built-in kind.
pub struct Converted(pub Conversion, pub Profile);

#[async_trait]
impl View for Converted {
    // No built-in collection has more than one other form.
    fn id(&self) -> u64 {
        0
    }

    fn is_identity_for(&self, _: &Object) -> bool {
        false
    }

    async fn to_served(&self, stored: Vec<(&str, Value)>) -> Result<Vec<Value>> {
        Ok(stored.into_iter().map(|(_, tree)| (self.0.from_stored)(tree)).collect())
    }

    async fn to_stored(&self, served: Value) -> Result<Value> {
        Ok((self.0.to_stored)(served, self.1))
    }
}

type Cache = Mutex<Vec<(u64, Stored)>>;

fn cache(object: &Object) -> Option<&Cache> {
    object.view().get_or_init(|| Box::new(Cache::default())).downcast_ref()
}

impl Resource {
    /// Replaces each stored object with its served form. Those that are not cached are converted in one batch.
    pub async fn serve_all(&self, objects: &mut [Stored]) -> Result<()> {
        for object in objects.iter() {
            if let Some(ValueProblem::Unreadable(why)) = object.problem() {
                return Err(ApiError::internal(why));
            }
        }
        let Some(view) = self.storage().and_then(|storage| storage.view.as_ref()) else { return Ok(()) };
        let mut missing = Vec::new();
        for object in objects.iter_mut().filter(|object| !view.is_identity_for(object)) {
            let cached =
                cache(object).and_then(|cache| Some(cache.lock().iter().find(|e| e.0 == view.id())?.1.clone()));
            match cached {
                Some(served) => *object = served,
                None => missing.push(object),
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let trees = missing.iter().map(|object| Ok((object.text().api_version(), tree_of(object)?)));
        let converted = view.to_served(trees.collect::<Result<_>>()?).await?;
        if converted.len() != missing.len() {
            return Err(ApiError::internal("a conversion returned another number of objects than it was given"));
        }
        for (object, tree) in missing.into_iter().zip(converted) {
            let body = Body::encode(self.form.api_version.clone(), &tree);
            let served = Arc::new(Object::new(object.key().clone(), object.revision(), body));
            if let Some(mut cache) = cache(object).map(Mutex::lock) {
                cache.truncate(CACHED_VIEWS - 1);
                cache.insert(0, (view.id(), served.clone()));
            }
            *object = served;
        }
        Ok(())
    }

    pub async fn serve(&self, mut object: Stored) -> Result<Stored> {
        self.serve_all(std::slice::from_mut(&mut object)).await?;
        Ok(object)
    }
}

impl Storage {
    /// What to store for a tree in the served version.
    pub async fn body_of(&self, served: &Value) -> Result<Body> {
        Ok(match &self.view {
            None => Body::encode(self.api_version.clone(), served),
            Some(view) => Body::encode(self.api_version.clone(), &view.to_stored(served.clone()).await?),
        })
    }
}
