//! Keeps the `Dangling` condition of each FlowSchema true, and brings back the default objects.

use std::sync::Arc;
use std::time::Duration;

use kelson_catalog::{Call, Change, Stored, part};
use kelson_kinds::flowcontrol::{AUTOUPDATE, CATCH_ALL, EXEMPT, V1, bootstrap_objects, set_dangling};
use kelson_meta::ApiError;
use kelson_registry::Registry;
use kelson_types::Json;
use kelson_types::flowcontrol::v1::{FlowSchema, FlowSchemaStatus};
use kelson_types::meta::v1::ObjectMeta;
use serde_json::Value;

use super::{FlowControl, LEVELS, Objects, SCHEMAS};

/// A default that was changed or deleted stays so for this long, as in Kubernetes.
const RESTORE_AFTER: Duration = Duration::from_secs(60);
const RETRY_DELAY: Duration = Duration::from_secs(2);

pub(crate) async fn run(flow: Arc<FlowControl>, registry: Arc<Registry>) {
    let (clock, mut restore_at) = (registry.clock(), None);
    loop {
        let is_due = match restore_at {
            Some(time) => clock.timeout_at(time, flow.changed.notified()).await.is_err(),
            None => {
                flow.changed.notified().await;
                false
            }
        };
        let objects = flow.objects.lock().clone();
        let mut outcome = Box::pin(set_conditions(&registry, &objects)).await;
        if is_due {
            outcome = outcome.and(Box::pin(restore(&registry, &objects)).await);
            restore_at = None;
        } else if restore_at.is_none() && strays(&objects).next().is_some() {
            restore_at = Some(clock.instant() + RESTORE_AFTER);
        }
        if let Err(error) = outcome {
            tracing::debug!(%error, "the objects of flow control are not up to date");
            clock.sleep(clock.pace(RETRY_DELAY)).await;
            flow.changed.notify_one();
        }
    }
}

async fn set_conditions(registry: &Registry, objects: &Objects) -> Result<(), ApiError> {
    for schema in &objects.schemas {
        let level = schema.field("spec.priorityLevelConfiguration.name").unwrap_or_default();
        let is_dangling = objects.levels.iter().all(|it| it.name() != level);
        let conditions = part::<FlowSchemaStatus>(schema, "status").conditions;
        let status = if is_dangling { "True" } else { "False" };
        if conditions.iter().any(|it| it.r#type == "Dangling" && it.status == status && it.message.contains(level)) {
            continue;
        }
        let now = registry.clock().now();
        let set_condition = move |tree| {
            let mut schema = FlowSchema::from_value(tree);
            set_dangling(&mut schema, is_dangling, now);
            Ok(schema.to_value())
        };
        let call = Call::internal(registry.resource(V1, SCHEMAS)?, "", schema.name()).on_subresource("status");
        update(registry, &call, Change::Computed(Arc::new(set_condition))).await?;
    }
    Ok(())
}

/// The default objects that are missing, or that have been edited and are still the server's to keep.
fn strays(objects: &Objects) -> impl Iterator<Item = (&'static str, Value, Option<&Stored>)> {
    bootstrap_objects().filter_map(|default| {
        let (plural, stored) =
            if default["kind"] == "FlowSchema" { (SCHEMAS, &objects.schemas) } else { (LEVELS, &objects.levels) };
        let stored = stored.iter().find(|it| default["metadata"]["name"] == it.name());
        let is_stray = stored.is_none_or(|it| {
            // Validation holds the two fixed ones to their specs already.
            it.body().raw("metadata.generation") != Some(b"1")
                && ![EXEMPT, CATCH_ALL].contains(&it.name())
                && part::<ObjectMeta>(it, "metadata").annotations.get(AUTOUPDATE).is_some_and(|value| value == "true")
        });
        is_stray.then_some((plural, default, stored))
    })
}

async fn restore(registry: &Registry, objects: &Objects) -> Result<(), ApiError> {
    for (plural, default, stored) in strays(objects).collect::<Vec<_>>() {
        let Some(stored) = stored else {
            registry.verbs().seed(default).await?;
            continue;
        };
        let reset = move |mut tree: Value| {
            if tree["metadata"]["annotations"][AUTOUPDATE] == "true" {
                tree["spec"] = default["spec"].clone();
            }
            Ok(tree)
        };
        let call = Call::internal(registry.resource(V1, plural)?, "", stored.name());
        update(registry, &call, Change::Computed(Arc::new(reset))).await?;
    }
    Ok(())
}

async fn update(registry: &Registry, call: &Call, change: Change) -> Result<(), ApiError> {
    match registry.verbs().update(call, change).await {
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}
