//! Grants names, establishes definitions, and empties those that are deleted. It runs inside the server,
//! since custom resources must work where no other controllers run.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use kelson_catalog::{Api, Call, Change, PatchType, Result, Stored, api_error};
use kelson_kinds::apiextensions::{CLEANUP_FINALIZER, status};
use kelson_meta::ApiError;
use kelson_types::Json;
use kelson_types::apiextensions::v1::CustomResourceDefinition;
use kelson_verbs::Verbs;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::definition::{Definition, Serving};
use super::state::Shared;
use super::summary::{API_VERSION, PLURAL};

const RETRY_DELAY: Duration = Duration::from_secs(2);
const CONCURRENT_DELETES: usize = 64;

pub(super) async fn run(shared: Arc<Shared>, verbs: Arc<Verbs>) {
    // At most one task for each definition: its clean-up, or the wait before a retry.
    let mut tasks: HashMap<String, AbortOnDropHandle<()>> = HashMap::new();
    let clock = shared.environment.store.clock();
    loop {
        let oldest =
            shared.state.lock().unsettled.iter().min_by_key(|(_, marking)| **marking).map(|(n, m)| (n.clone(), *m));
        let Some((name, marking)) = oldest else {
            tasks.retain(|_, task| !task.is_finished());
            shared.work.notified().await;
            continue;
        };
        drop(tasks.remove(&name));
        let definition = shared.state.lock().definitions.get(&name).cloned();
        if let Some(definition) = definition {
            let settled = settle(&verbs, &shared, &definition).await;
            if settled.is_err() || needs_emptying(&definition.summary) {
                let task = follow_up(settled, shared.clone(), verbs.clone(), definition);
                tasks.insert(name.clone(), AbortOnDropHandle::new(tokio::spawn(clock.track(task))));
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
async fn follow_up(settled: Result<()>, shared: Arc<Shared>, verbs: Arc<Verbs>, definition: Arc<Definition>) {
    let outcome = match settled {
        Ok(()) => empty(&shared, &verbs, &definition).await,
        failure => failure,
    };
    if let Err(error) = outcome {
        let name = &definition.summary.metadata.name;
        tracing::warn!(name, %error, "syncing a definition failed, and will be tried again");
        let clock = shared.environment.store.clock();
        clock.sleep(clock.pace(RETRY_DELAY)).await;
        shared.state.lock().unsettle(name);
        shared.work.notify_one();
    }
}

async fn settle(verbs: &Verbs, shared: &Shared, definition: &Definition) -> Result<()> {
    let summary = &definition.summary;
    let status = {
        let state = shared.state.lock();
        let others =
            state.group(&summary.spec.group).filter(|other| other.summary.metadata.name != summary.metadata.name);
        status::settled(summary, others.map(|other| &other.summary.status.accepted_names), verbs.now())
    };
    if status == summary.status {
        return Ok(());
    }
    let patch = json!([
        {"op": "add", "path": "/metadata/resourceVersion", "value": definition.revision.to_string()},
        {"op": "add", "path": "/status", "value": status.to_value()},
    ]);
    let call = call_on(verbs, definition)?.on_subresource("status");
    match verbs.update(&call, Change::Patch(PatchType::Json, patch.into())).await {
        // The newer state is settled in its own turn.
        Err(error) if !error.is_conflict() && !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}

fn call_on(verbs: &Verbs, definition: &Definition) -> Result<Call> {
    Ok(Call::internal(verbs.resource(API_VERSION, PLURAL)?, "", &definition.summary.metadata.name))
}

/// Deletes the definition's objects, waits for their finalizers, and then lets the definition go.
async fn empty(shared: &Shared, verbs: &Verbs, definition: &Definition) -> Result<()> {
    if let Some(serving) = &definition.serving {
        let mut changes = serving.collection.watch(shared.environment.store.revision(), None).map_err(api_error)?;
        delete_all(verbs, serving).await?;
        while !serving.collection.cached().is_empty() {
            changes.next().await.map_err(api_error)?;
        }
    }

    let release = |object: &mut dyn kelson_kinds::Object| {
        let same = object.downcast_mut::<CustomResourceDefinition>();
        if let Some(same) = same.filter(|same| same.metadata.uid == definition.summary.metadata.uid) {
            same.metadata.finalizers.retain(|name| name != CLEANUP_FINALIZER);
            status::mark_emptied(&mut same.status, verbs.now());
        }
        Ok(())
    };
    unless_gone(verbs.rewrite(&call_on(verbs, definition)?, &release).await)
}

async fn delete_all(verbs: &Verbs, serving: &Serving) -> Result<()> {
    let delete = |object: Stored| async move {
        // In its own version an object needs no conversion, whose webhook is often uninstalled first.
        let versions = || serving.versions.iter().map(|(resource, _)| resource);
        let own = versions().find(|resource| *resource.form.api_version == *object.text().api_version());
        let resource = own.or_else(|| versions().next()).ok_or_else(|| ApiError::internal("it has no versions"))?;
        let call = Call::internal(resource.clone(), object.namespace(), object.name());
        unless_gone(verbs.delete(&call, &Default::default()).await)
    };
    stream::iter(serving.collection.cached().all(None))
        .map(delete)
        .buffer_unordered(CONCURRENT_DELETES)
        .try_collect()
        .await
}

fn unless_gone<T>(outcome: Result<T>) -> Result<()> {
    outcome.map(drop).or_else(|error| if error.is_not_found() { Ok(()) } else { Err(error) })
}
