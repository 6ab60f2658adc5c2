//! Storing a write, together with whatever must change with it.

use kelson_catalog::{Call, Companions, Failure, Result, Stored, api_error};
use kelson_clock::real;
use kelson_meta::ApiError;
use kelson_object::Object;
use kelson_store::{Body, Change, Error, Key, Write};

use super::Live;
use super::finish::Finished;
use crate::{Charges, Verbs};

/// What etcd accepts by default. Built-in kinds are measured as protobuf.
const MAX_OBJECT_BYTES: usize = 3 << 19;

impl Verbs {
    /// Stores a new object or the successor of `live`, and returns it as it is served.
    pub(super) async fn put(
        &self,
        call: &Call,
        Finished { object, body }: Finished,
        live: Option<Live>,
    ) -> Result<Stored, Failure> {
        let storage = call.storage()?;
        let key = Key::new(&call.namespace, &object.meta().name);
        let is_in_storage_version = *body.api_version() == *storage.api_version;
        let body = if is_in_storage_version { body } else { storage.body_of(&object.tree()).await? };
        check_size(call, &body)?;
        if live.is_none() && storage.collection.cached().get(&key).is_some() {
            // Another server may have deleted it a moment ago.
            let freshness = self.catch_up().await?;
            if let Some(existing) = storage.collection.read(freshness).get(&key) {
                return Err(already_exists(call, &existing).into());
            }
        }
        if call.options.is_dry_run() {
            self.admission.check_quotas(call, &*object, live.as_ref().map(|live| &*live.object))?;
            return Ok(call.resource.form.detach(&object.tree()));
        }
        let mut write = match &live {
            None => Write::create(&storage.collection, key, body),
            Some(live) => Write::update(&storage.collection, key, live.stored.revision(), body),
        };
        if let Some(ttl) = storage.ttl {
            write = write.expiring_after(ttl);
        }
        let change = self.commit(call, write, Some(object), live.map(|live| live.object)).await?;
        Ok(call.resource.serve(change.object).await?)
    }

    /// Removes `live`, and returns its last state at the revision of the removal.
    pub(super) async fn remove(&self, call: &Call, live: Live) -> Result<Stored, Failure> {
        if call.options.is_dry_run() {
            return Ok(live.served);
        }
        let write = Write::delete(&call.storage()?.collection, call.key(), live.stored.revision());
        let change = self.commit(call, write, None, Some(live.object)).await?;
        Ok(crate::read::at_revision(live.served, change.revision))
    }

    pub(super) async fn commit(
        &self,
        call: &Call,
        write: Write,
        mut new: Option<Box<dyn Object>>,
        mut old: Option<Box<dyn Object>>,
    ) -> Result<Change, Failure> {
        let effects = call.storage()?.effects.as_ref();
        let Companions { mut writes, lock } = match effects {
            Some(effects) => effects.companions(new.as_deref(), old.as_deref()).await?,
            None => Companions::default(),
        };
        writes.insert(0, write.witnessed_by(call.witness.clone()));
        let operation = new.as_ref().map_or("delete", |_| old.as_ref().map_or("create", |_| "update"));
        let is_new_in_namespace = old.is_none() && call.resource.namespaced && call.needs_admission;

        let changes = loop {
            let guard = match new.as_deref().filter(|_| is_new_in_namespace) {
                Some(new) => self.admission.namespace_guard(call, &new.meta().name)?,
                None => None,
            };
            let mut charges = match new.as_deref() {
                Some(new) => self.admission.charge(call, new, old.as_deref()).await?,
                None => Charges::default(),
            };
            if charges.writes.is_empty() {
                // Freed now, their memory serves the next request while it is still in the CPU's cache.
                (new, old) = (None, None);
            }
            let all = writes.iter().cloned().chain(guard).chain(charges.writes.drain(..)).collect();
            let (began, name) = (real::now(), &call.resource.name);
            let outcome = self.store.commit(all).await;
            let labels = [("group", &*name.group), ("operation", operation), ("resource", &name.resource)];
            self.commit_durations.with(&labels).observe(began.elapsed().as_secs_f64());
            match outcome {
                Ok(changes) => break changes,
                Err(
                    Error::AlreadyExists { write, .. } | Error::NotFound { write, .. } | Error::Conflict { write, .. },
                ) => {
                    // After these come the namespace's guard and the charges on quotas, which are simply made afresh.
                    if write < writes.len() || new.is_none() {
                        return Err(Failure::Raced);
                    }
                }
                Err(error) => return Err(api_error(error).into()),
            }
        };
        drop(lock);
        let change = changes.into_iter().next().ok_or_else(|| ApiError::internal("a commit changed nothing"))?;
        if let Some(effects) = effects {
            effects.committed(self, call, &change).await;
        }
        Ok(change)
    }
}

fn check_size(call: &Call, body: &Body) -> Result<()> {
    let (form, mut size) = (&call.resource.form, body.json().len());
    // Protobuf spells out empty fields, so it can be the larger of the two, but not by this much.
    if !form.is_custom && size > MAX_OBJECT_BYTES / 16 {
        size = kelson_codec::protobuf::message(body.json(), form.schema(), None)?.len();
    }
    if size > MAX_OBJECT_BYTES {
        return Err(ApiError::too_large(format!(
            "the object is too large: {size} bytes, of at most {MAX_OBJECT_BYTES}"
        )));
    }
    Ok(())
}

fn already_exists(call: &Call, existing: &kelson_store::Object) -> ApiError {
    let error = ApiError::already_exists(&call.resource.name, existing.name());
    if existing.body().raw("metadata.deletionTimestamp").is_none() {
        return error;
    }
    let message = format!("object is being deleted: {}", error.message());
    error.with_message(message)
}
