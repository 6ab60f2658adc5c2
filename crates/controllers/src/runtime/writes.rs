//! Requests through a cache. Each puts the server's answer into the cache before it returns.

use std::sync::Arc;

use bytes::Bytes;
use kelson_meta::ApiError;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Cache, Failure, Key, Patch, Result,
    api::unreadable,
    cache::{Handle, View},
    events::Severity,
    patch::identify,
    store::Entry,
};
use crate::objects::Meta;

impl<T: View + ?Sized> Cache<T> {
    /// Reads from the server, for a decision that a stale cache must not make.
    pub async fn fetch(&self, key: &Key) -> Result<Option<Arc<T>>> {
        Ok(self.handle.fetch(key).await?.and_then(T::share))
    }

    /// Brings into the cache what the server has in a namespace, or in all if it is empty, and returns that.
    pub async fn fetch_all(&self, namespace: &str) -> Result<Vec<Arc<T>>> {
        Ok(self.handle.fetch_all(namespace).await?.into_iter().filter_map(T::share).collect())
    }

    /// The body needs no `kind` or `apiVersion`.
    pub async fn create(&self, namespace: &str, body: Value) -> Result<Arc<T>> {
        shared(self.handle.create(namespace, body).await?)
    }

    /// Replaces the whole object, unless it has changed since it was read.
    pub async fn replace(&self, object: &T, body: Value) -> Result<Arc<T>> {
        shared(self.handle.replace(object.meta(), body).await?)
    }

    /// A subresource must be one that answers with the object itself.
    pub async fn patch(&self, object: &T, patch: Patch) -> Result<Arc<T>> {
        shared(self.handle.patch(object.meta(), patch).await?)
    }

    /// Deletes this object and no other of its name. One that is already gone is no error.
    pub async fn delete(&self, object: &T) -> Result {
        self.handle.delete(object.meta(), json!({})).await
    }

    /// Like [`Self::delete`], with `DeleteOptions` such as a propagation policy or a grace period.
    pub async fn delete_with(&self, object: &T, options: Value) -> Result {
        self.handle.delete(object.meta(), options).await
    }

    /// Records a Normal Event about an object, without waiting.
    pub fn note(&self, object: &T, reason: &'static str, message: impl Into<String>) {
        self.handle.record(object.meta(), Severity::Normal, reason, message.into());
    }

    /// Records a Warning Event about an object, without waiting.
    pub fn warn(&self, object: &T, reason: &'static str, message: impl Into<String>) {
        self.handle.record(object.meta(), Severity::Warning, reason, message.into());
    }
}

fn shared<T: View + ?Sized>(entry: Entry) -> Result<Arc<T>> {
    T::share(entry).ok_or_else(|| ApiError::internal("a cache holds an object of another kind"))
}

/// The answer to a deletion is a Status, or the object.
#[derive(Deserialize)]
struct Deleted {
    #[serde(default)]
    metadata: Meta,
}

impl Handle {
    async fn fetch(&self, key: &Key) -> Result<Option<Entry>> {
        match self.actor.api.read(&self.resource().path(key)).await {
            Ok(body) => self.absorb(&body).map(Some),
            Err(error) if error.is_missing() => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn fetch_all(&self, namespace: &str) -> Result<Vec<Entry>> {
        let (objects, _) = self.watch.feed.read_all(&self.actor.api, namespace).await?;
        self.watch
            .feed
            .update(|store| objects.iter().filter_map(|object| store.answered(object.clone())).collect::<Vec<_>>());
        Ok(objects)
    }

    async fn create(&self, namespace: &str, body: Value) -> Result<Entry> {
        let answer = self.actor.api.post(&self.resource().collection(namespace), &self.with_kind(body)).await;
        self.absorb(&self.resolved(answer).await?)
    }

    async fn replace(&self, meta: &Meta, mut body: Value) -> Result<Entry> {
        identify(&mut body, meta, true);
        let answer = self.actor.api.put(&self.resource().path(&meta.key()), &self.with_kind(body)).await;
        self.absorb(&self.resolved(answer).await?)
    }

    async fn patch(&self, meta: &Meta, patch: Patch) -> Result<Entry> {
        let answer = self.actor.api.patch(&self.resource().path(&meta.key()), &patch.guarded(meta)).await;
        self.absorb(&self.resolved(answer).await?)
    }

    async fn delete(&self, meta: &Meta, mut options: Value) -> Result {
        let key = meta.key();
        options["apiVersion"] = "v1".into();
        options["kind"] = "DeleteOptions".into();
        options["preconditions"]["uid"] = meta.uid.as_str().into();
        match self.resolved(self.actor.api.delete(&self.resource().path(&key), &options).await).await {
            Ok(body) if serde_json::from_slice(&body).is_ok_and(|kept: Deleted| kept.metadata.is_deleting()) => {
                self.absorb(&body).map(drop)
            }
            Err(error) if !error.is_missing() => Err(error),
            Ok(_) | Err(_) => {
                self.watch.feed.update(|store| store.answered_deletion(&key, &meta.uid));
                Ok(())
            }
        }
    }

    /// After a timeout only a new list can tell what happened, and until then a retry might create twice.
    async fn resolved(&self, answer: Result<Bytes>) -> Result<Bytes> {
        if answer.as_ref().is_err_and(|error| error.code() == 504) {
            self.watch.feed.refresh().await;
        }
        answer
    }

    fn absorb(&self, body: &[u8]) -> Result<Entry> {
        let feed = &self.watch.feed;
        let decoded = (feed.decode)(str::from_utf8(body).map_err(ApiError::internal)?);
        let object = decoded.map_err(|error| unreadable(&feed.resource.plural, &error))?;
        feed.update(|store| store.answered(object.clone()));
        Ok(object)
    }

    fn with_kind(&self, mut body: Value) -> Value {
        body["apiVersion"] = self.resource().api_version.clone().into();
        body["kind"] = self.resource().kind.clone().into();
        body
    }

    fn record(&self, about: &Meta, severity: Severity, reason: &'static str, message: String) {
        self.actor.hub.recorder.record(&self.actor, self.resource(), about, severity, reason, message);
    }
}
