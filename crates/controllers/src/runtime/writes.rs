//! Requests through a cache. Each puts the server's answer into the cache before it returns.

use std::sync::Arc;

use bytes::Bytes;
use kelson_meta::ApiError;
use kelson_types::meta::v1::PartialObjectMetadata;
use serde_json::Value;

use super::{
    Cache, DeleteOptions, Event, Failure, Key, Kind, Object, Patch, Result,
    api::{Call, unreadable},
    cache::{Cached, Handle},
    patch::{PatchRequest, with_kind},
    store::Entry,
};
use crate::{
    objects::{Meta, Metadata},
    typed::{Partial, view_in},
};

impl<T: Cached + ?Sized> Cache<T> {
    /// Reads from the server, for a decision that a stale cache must not make.
    pub async fn fetch(&self, key: &Key) -> Result<Option<Arc<T>>> {
        Ok(self.handle.fetch(key).await?.and_then(T::share))
    }

    /// Brings into the cache what the server has in a namespace, or in all if it is empty, and returns that.
    pub async fn fetch_all(&self, namespace: &str) -> Result<Vec<Arc<T>>> {
        Ok(self.handle.fetch_all(namespace).await?.into_iter().filter_map(T::share).collect())
    }

    /// Like [`Self::fetch_all`], at the cost of only what the cache has missed. Deletions may still show late.
    pub async fn catch_up(&self, namespace: &str) -> Result {
        match self.handle.informer.reflector.read_missed(&self.handle.actor.api, namespace).await {
            true => Ok(()),
            false => self.handle.fetch_all(namespace).await.map(drop),
        }
    }

    /// Deletes this object and no other of its name. One that is already gone is no error.
    pub async fn delete(&self, object: &T) -> Result {
        self.handle.delete(object.meta(), DeleteOptions::default()).await
    }

    /// Like [`Self::delete`], with a propagation policy or a grace period.
    pub async fn delete_with(&self, object: &T, options: DeleteOptions) -> Result {
        self.handle.delete(object.meta(), options).await
    }

    /// Records a Normal Event about an object, without waiting.
    pub fn note(&self, object: &T, reason: &'static str, message: impl Into<String>) {
        self.handle.record(object.meta(), Event::normal(reason, message));
    }

    /// Records a Warning Event about an object, without waiting.
    pub fn warn(&self, object: &T, reason: &'static str, message: impl Into<String>) {
        self.handle.record(object.meta(), Event::warning(reason, message));
    }
}

impl<T: Kind> Cache<T> {
    pub async fn create(&self, namespace: &str, body: Partial<T::Source>) -> Result<Arc<T>> {
        shared(self.handle.create(namespace, body.into_json()).await?)
    }

    /// A subresource must be one that answers with the object itself.
    pub async fn patch(&self, object: &T, patch: Patch<T::Source>) -> Result<Arc<T>> {
        shared(self.handle.patch(object.meta(), patch.request).await?)
    }
}

impl Cache<dyn Object> {
    pub async fn patch_metadata(&self, object: &Meta, patch: Patch<PartialObjectMetadata>) -> Result {
        self.handle.patch(object, patch.request).await.map(drop)
    }
}

fn shared<T: Cached + ?Sized>(entry: Entry) -> Result<Arc<T>> {
    T::share(entry).ok_or_else(|| ApiError::internal("a cache holds an object of another kind"))
}

impl Handle {
    pub async fn fetch(&self, key: &Key) -> Result<Option<Entry>> {
        match self.actor.api.read(&self.resource().path(key)).await {
            Ok(body) => self.absorb(&body).map(Some),
            Err(error) if error.is_missing() => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn fetch_all(&self, namespace: &str) -> Result<Vec<Entry>> {
        let (objects, _) = self.informer.reflector.read_all(&self.actor.api, namespace).await?;
        self.informer
            .reflector
            .update(|store| objects.iter().filter_map(|object| store.answered(object.clone())).collect::<Vec<_>>());
        Ok(objects)
    }

    pub async fn create(&self, namespace: &str, body: Value) -> Result<Entry> {
        let resource = self.resource();
        let repeats = &self.actor.informers.repeats;
        match body["metadata"]["name"].as_str() {
            Some(name) => repeats.count((&resource.plural, namespace, name)),
            // Replicas are all alike, so the workloads have their own measure.
            None if resource.plural == "pods" => {}
            None => repeats.count((&resource.plural, namespace, &body)),
        }
        let body = with_kind(body, &resource.api_version, &resource.kind);
        let answer = self.actor.api.post_json(&resource.collection(namespace), body).await;
        self.absorb(&self.resolved(answer).await?)
    }

    pub async fn patch(&self, meta: &Meta, patch: PatchRequest) -> Result<Entry> {
        self.actor.informers.repeats.count((&meta.uid, &patch));
        let answer = self.actor.api.patch_json(&self.resource().path(&meta.key()), patch.guarded(meta)).await;
        self.absorb(&self.resolved(answer).await?)
    }

    pub async fn delete(&self, meta: &Meta, options: DeleteOptions) -> Result {
        let key = meta.key();
        self.actor.informers.repeats.count(("delete", &self.resource().plural, &key));
        // The answer is a Status, or the object.
        match self.resolved(self.actor.api.delete_json(&self.resource().path(&key), &options.body(meta)).await).await {
            Ok(body) if view_in(&body).is_ok_and(|kept: Metadata| kept.metadata.is_deleting()) => {
                self.absorb(&body).map(drop)
            }
            Err(error) if !error.is_missing() => Err(error),
            Ok(_) | Err(_) => {
                self.informer.reflector.update(|store| store.answered_deletion(&key, &meta.uid));
                Ok(())
            }
        }
    }

    /// After a timeout only a new list can tell what happened, and until then a retry might create twice.
    /// Controllers create only built-in kinds, and the list of another might never come.
    fn resolved(&self, answer: Result<Bytes>) -> Call<'_, Bytes> {
        Box::pin(async move {
            if answer.as_ref().is_err_and(|error| error.code() == 504) && self.resource().is_built_in() {
                self.informer.reflector.refresh().await;
            }
            answer
        })
    }

    fn absorb(&self, body: &[u8]) -> Result<Entry> {
        let reflector = &self.informer.reflector;
        let decoded = reflector.decode_change(str::from_utf8(body).map_err(ApiError::internal)?);
        let object = decoded.map_err(|error| unreadable(&reflector.resource.plural, &error))?;
        reflector.update(|store| store.answered(object.clone()));
        Ok(object)
    }

    pub fn record(&self, about: &Meta, event: Event) {
        self.actor.informers.recorder.record(&self.actor, self.resource(), about, event);
    }
}
