//! Grants names, establishes definitions, and empties those that are deleted. It is part of the server, not a
//! controller: custom resources must work where no controllers run.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kelson_kinds::apiextensions::{CLEANUP_FINALIZER, status};
use kelson_meta::ApiError;
use kelson_types::Json;
use kelson_types::apiextensions::v1::CustomResourceDefinition;
use serde_json::json;
use tokio::task::JoinHandle;

use super::definition::{Definition, Serving};
use super::{API_VERSION, PLURAL, Shared};
use crate::store_error::api_error;
use crate::{Call, Change, PatchType, Registry, Result, Stored};

const RETRY_DELAY: Duration = Duration::from_secs(2);
const CONCURRENT_DELETES: usize = 64;

pub(super) async fn run(shared: Arc<Shared>, registry: Weak<Registry>) {
    // At most one task for each definition: its clean-up, or the wait before a retry.
    let mut tasks: HashMap<String, JoinHandle<Option<()>>> = HashMap::new();
    loop {
        let oldest =
            shared.state.lock().unsettled.iter().min_by_key(|(_, marking)| **marking).map(|(n, m)| (n.clone(), *m));
        let Some((name, marking)) = oldest else {
            tasks.retain(|_, task| !task.is_finished());
            shared.work.notified().await;
            continue;
        };
        tasks.remove(&name).inspect(JoinHandle::abort);
        let definition = shared.state.lock().definitions.get(&name).cloned();
        if let Some((definition, strong)) = definition.zip(registry.upgrade()) {
            let settled = settle(&strong, &shared, &definition).await;
            if settled.is_err() || needs_emptying(&definition.outline) {
                let task = follow_up(settled, shared.clone(), registry.clone(), definition);
                tasks.insert(name.clone(), tokio::spawn(shared.stop.clone().run_until_cancelled_owned(task)));
            }
        }
        let mut state = shared.state.lock();
        if state.unsettled.get(&name) == Some(&marking) {
            state.unsettled.remove(&name);
            shared.progress.send_replace(());
        }
    }
}

fn needs_emptying(definition: &CustomResourceDefinition) -> bool {
    let metadata = &definition.metadata;
    metadata.deletion_timestamp.is_some() && metadata.finalizers.iter().any(|name| name == CLEANUP_FINALIZER)
}

/// Empties a deleted definition, and has any failure tried again.
async fn follow_up(settled: Result<()>, shared: Arc<Shared>, registry: Weak<Registry>, definition: Arc<Definition>) {
    let outcome = match settled {
        Ok(()) => empty(&shared, &registry, &definition).await,
        failure => failure,
    };
    if let Err(error) = outcome {
        let name = &definition.outline.metadata.name;
        tracing::warn!(name, %error, "the upkeep of a definition failed, and will be tried again");
        tokio::time::sleep(RETRY_DELAY).await;
        shared.state.lock().unsettle(name);
        shared.work.notify_one();
    }
}

async fn settle(registry: &Registry, shared: &Shared, definition: &Definition) -> Result<()> {
    let outline = &definition.outline;
    let status = {
        let state = shared.state.lock();
        let others =
            state.group(&outline.spec.group).filter(|other| other.outline.metadata.name != outline.metadata.name);
        status::settled(outline, others.map(|other| &other.outline.status.accepted_names), Timestamp::now())
    };
    if status == outline.status {
        return Ok(());
    }
    let patch = json!([
        {"op": "add", "path": "/metadata/resourceVersion", "value": definition.revision.to_string()},
        {"op": "add", "path": "/status", "value": status.to_value()},
    ]);
    let call = call_on(registry, definition)?.on_subresource("status");
    match registry.update(&call, Change::Patch(PatchType::Json, patch.into())).await {
        // The newer state is settled in its own turn.
        Err(error) if !error.is_conflict() && !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}

fn call_on(registry: &Registry, definition: &Definition) -> Result<Call> {
    Ok(Call::internal(registry.resource(API_VERSION, PLURAL)?, "", &definition.outline.metadata.name))
}

/// Deletes the definition's objects, waits for their finalizers, and then lets the definition go.
async fn empty(shared: &Shared, registry: &Weak<Registry>, definition: &Definition) -> Result<()> {
    let upgrade = || registry.upgrade().ok_or_else(|| ApiError::unavailable("the server is stopping"));
    if let Some(serving) = &definition.serving {
        let mut changes = serving.collection.watch(shared.store.revision(), None).map_err(api_error)?;
        delete_all(&*upgrade()?, serving).await?;
        while !serving.collection.is_empty() {
            changes.next().await.map_err(api_error)?;
        }
    }
    let registry = upgrade()?;
    let release = |object: &mut dyn kelson_kinds::Object| {
        let same = object.downcast_mut::<CustomResourceDefinition>();
        if let Some(same) = same.filter(|same| same.metadata.uid == definition.outline.metadata.uid) {
            same.metadata.finalizers.retain(|name| name != CLEANUP_FINALIZER);
            status::mark_emptied(&mut same.status, Timestamp::now());
        }
        Ok(())
    };
    unless_gone(registry.rewrite(&call_on(&registry, definition)?, &release).await)
}

async fn delete_all(registry: &Registry, serving: &Serving) -> Result<()> {
    let delete = |object: Stored| async move {
        // In its own version an object needs no conversion, whose webhook is often uninstalled first.
        let versions = || serving.versions.iter().map(|(resource, _)| resource);
        let own = versions().find(|resource| *resource.form.api_version == *object.body().api_version());
        let resource = own.or_else(|| versions().next()).ok_or_else(|| ApiError::internal("it has no versions"))?;
        let call = Call::internal(resource.clone(), object.namespace(), object.name());
        unless_gone(registry.delete(&call, &Default::default()).await)
    };
    stream::iter(serving.collection.all(None)).map(delete).buffer_unordered(CONCURRENT_DELETES).try_collect().await
}

fn unless_gone<T>(outcome: Result<T>) -> Result<()> {
    outcome.map(drop).or_else(|error| if error.is_not_found() { Ok(()) } else { Err(error) })
}
