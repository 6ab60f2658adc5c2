//! Empties a namespace that is being deleted, and then lets it go. What is left is asked of the server, not a cache.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::future::join_all;
use jiff::Timestamp;
use kelson_meta::ApiError;

use crate::{
    Config,
    objects::{Condition, Conditions, Meta, Metadata, Namespace},
    runtime::{
        Api, Cache, Controller, DeleteOptions, Discovery, DynamicInformers, Executor, Failure, Key, Kind, Patch, Plan,
        Propagation, Resource, Result, Served, Setup,
    },
    typed::Partial,
};

const FINALIZER: &str = "kubernetes";
/// What went between a count and the start of a watch causes no event.
const RECOUNT: Duration = Duration::from_secs(1);

struct Emptier {
    namespaces: Cache<Namespace>,
    /// The kinds that each namespace waits for.
    awaited: DynamicInformers,
    api: Api,
    executor: Executor,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (namespaces, queue) = (setup.watch::<Namespace>(), setup.queue());
    namespaces.on_change(move |change| {
        if change.versions().any(|namespace| namespace.metadata.is_deleting()) {
            queue.add(change.key.clone());
        }
    });
    let (all, queue) = (namespaces.clone(), setup.queue());
    let awaited = DynamicInformers::new(setup, move |_, change| {
        let namespace = Key::cluster(change.key.namespace());
        let progress = change.old.is_some() && change.alters(|object| &object.meta().finalizers);
        if progress && all.get(&namespace).is_some_and(|it| it.metadata.is_deleting()) {
            queue.add(namespace);
        }
    });
    Box::new(Emptier { namespaces, awaited, api: setup.api(), executor: setup.executor() })
}

/// What one pass could not remove.
#[derive(Default)]
struct Remains {
    objects: Vec<(Resource, usize)>,
    finalizers: BTreeMap<String, usize>,
    failures: Vec<String>,
    unreachable: Vec<String>,
}

#[async_trait]
impl Controller for Emptier {
    async fn reconcile(&self, key: &Key) -> Result {
        // From the server, because the name may already belong to a new namespace.
        let doomed =
            |it: &Arc<Namespace>| it.metadata.is_deleting() && it.spec.finalizers.iter().any(|it| it == FINALIZER);
        let Some(namespace) = self.namespaces.fetch(key).await?.filter(doomed) else {
            self.awaited.assign(key, &[]);
            return Ok(());
        };
        let queue = self.executor.queue();
        let (began, covered) = (queue.clock().instant(), self.awaited.covered(key));
        let remains = self.empty(key.name()).await?;
        queue.hold(key.clone(), (queue.clock().since(began) * 2).min(RECOUNT * 5));

        self.awaited.assign(key, &Vec::from_iter(remains.objects.iter().map(|(resource, _)| resource.clone())));
        self.executor.run(key, plan(&namespace, &remains, &covered, self.executor.now())).await?;
        if remains.is_nothing() { self.finalize(&namespace.metadata).await } else { Ok(()) }
    }
}

/// Says what holds the namespace. `covered` are the kinds whose every change since the count wakes the controller.
fn plan(namespace: &Namespace, remains: &Remains, covered: &[Resource], now: Timestamp) -> Plan {
    let outlives = namespace.spec.finalizers.len() > 1 || !namespace.metadata.finalizers.is_empty();
    let report = remains.report(&namespace.status.conditions, now).filter(|_| outlives || !remains.is_nothing());
    let mut plan = Plan::new().patch(namespace, report);
    if !remains.objects.iter().all(|(kind, _)| covered.contains(kind)) {
        plan = plan.wake_after(RECOUNT);
    }
    match (remains.failures.first(), remains.unreachable.first()) {
        (Some(failure), _) => plan.fail(ApiError::internal(failure)),
        (_, Some(api)) => plan.fail(ApiError::unavailable(format!("the server of {api} does not answer"))),
        (None, None) => plan,
    }
}

impl Emptier {
    async fn empty(&self, namespace: &str) -> Result<Remains> {
        let Discovery { served, unreachable } = Discovery::read(&self.api).await?;
        let contents = served.iter().filter(|served| served.namespaced && served.allows(&["list", "delete"]));
        // Pods go first, so that none runs on without its NetworkPolicies.
        let (pods, others): (Vec<_>, Vec<_>) = contents.partition(|served| served.resource.qualified_name() == "pods");
        let mut remains = Remains { unreachable, ..Remains::default() };
        for stage in [pods, others] {
            let outcomes = join_all(stage.iter().map(|served| self.clear(served, namespace))).await;
            stage.iter().zip(outcomes).for_each(|(served, outcome)| remains.add(&served.resource, outcome));
            if !remains.objects.is_empty() || !remains.failures.is_empty() {
                break;
            }
        }
        Ok(remains)
    }

    /// Deletes the objects of one kind, and returns those that stay.
    async fn clear(&self, served: &Served, namespace: &str) -> Result<Vec<Meta>> {
        let found = self.list(&served.resource, namespace).await?;
        if found.iter().all(Meta::is_deleting) {
            return Ok(found);
        }
        let options = DeleteOptions::propagating(Propagation::Background);
        let paths = match served.allows(&["deletecollection"]) {
            true => vec![served.resource.collection(namespace)],
            false => found.iter().map(|meta| served.resource.path(&meta.key())).collect(),
        };
        for path in paths {
            if let Err(error) = self.api.delete(&path, options).await
                && !error.is_missing()
            {
                return Err(error);
            }
        }
        self.list(&served.resource, namespace).await
    }

    async fn list(&self, resource: &Resource, namespace: &str) -> Result<Vec<Meta>> {
        let mut found = Vec::new();
        match self.api.list(resource, namespace, |object: Metadata| found.push(object.metadata)).await {
            // Its definition was deleted a moment ago.
            Err(error) if error.is_missing() => Ok(Vec::new()),
            outcome => outcome.map(|()| found),
        }
    }

    /// The subresource takes no patch, and would drop whatever a partial object left out.
    async fn finalize(&self, namespace: &Meta) -> Result {
        let path = Namespace::RESOURCE.path(&namespace.key());
        let mut whole = self.api.get::<Partial<kelson_types::core::v1::Namespace>>(&path).await?.into_whole();
        if whole.metadata.uid == namespace.uid && !whole.spec.finalizers.is_empty() {
            whole.spec.finalizers.retain(|finalizer| finalizer != FINALIZER);
            self.api.put(&format!("{path}/finalize"), Partial::from(&whole)).await?;
        }
        Ok(())
    }
}

impl Remains {
    fn is_nothing(&self) -> bool {
        self.objects.is_empty() && self.failures.is_empty() && self.unreachable.is_empty()
    }

    fn add(&mut self, resource: &Resource, outcome: Result<Vec<Meta>>) {
        match outcome {
            Ok(left) if left.is_empty() => {}
            Ok(left) => {
                self.objects.push((resource.clone(), left.len()));
                for finalizer in left.iter().flat_map(|meta| meta.finalizers.iter()) {
                    *self.finalizers.entry(finalizer.clone()).or_default() += 1;
                }
            }
            Err(error) => self.failures.push(format!("{}: {}", resource.qualified_name(), error.message())),
        }
    }

    /// The patch that makes the namespace's conditions say what holds it, unless they already do.
    fn report(&self, present: &[Condition], now: Timestamp) -> Option<Patch<kelson_types::core::v1::Namespace>> {
        let objects = self.objects.iter().map(|(resource, count)| format!("{count} {}", resource.qualified_name()));
        let finalizers = self.finalizers.iter().map(|(name, count)| format!("{name} on {count}"));
        let rows = [
            // (type, reason when clear, reason when not, what it is about, the cases)
            (
                "NamespaceDeletionDiscoveryFailure",
                "ResourcesDiscovered",
                "DiscoveryFailed",
                "APIs that do not answer",
                self.unreachable.clone(),
            ),
            ("NamespaceDeletionGroupVersionParsingFailure", "ParsedGroupVersions", "", "Malformed APIs", Vec::new()),
            (
                "NamespaceDeletionContentFailure",
                "ContentDeleted",
                "ContentDeletionFailed",
                "Failed deletions",
                self.failures.clone(),
            ),
            ("NamespaceContentRemaining", "ContentRemoved", "SomeResourcesRemain", "Objects left", objects.collect()),
            (
                "NamespaceFinalizersRemaining",
                "ContentHasNoFinalizers",
                "SomeFinalizersRemain",
                "Finalizers left",
                finalizers.collect(),
            ),
        ];
        let conditions = rows.map(|(r#type, clear, blocked, subject, cases)| match cases.is_empty() {
            true => Condition::new(r#type, false, clear, format!("{subject}: none")).after(present, now),
            false => {
                Condition::new(r#type, true, blocked, format!("{subject}: {}", cases.join(", "))).after(present, now)
            }
        });
        let changed = conditions.iter().any(|condition| present.of_type(&condition.r#type) != Some(condition));
        changed.then(|| Patch::conditions(&conditions))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    #[test]
    fn a_namespace_says_what_holds_it() {
        let pods = Resource::of::<kelson_types::core::v1::Pod>();
        let left = |outcome| {
            let mut remains = Remains::default();
            remains.add(&pods, outcome);
            remains
        };
        let held = || left(Ok(vec![Meta { finalizers: vec!["x".into()].into(), ..Meta::default() }]));
        let silent = Remains { unreachable: vec!["metrics/v1".into()], ..Remains::default() };
        let cases = [
            // (rule, what is left, it has a finalizer of another's, pods are watched, expected)
            ("an empty one just goes", left(Ok(Vec::new())), false, false, ""),
            ("unless it stays anyway", left(Ok(Vec::new())), true, false, "patch a/status ContentRemoved"),
            ("what is left is watched", held(), false, true, "patch SomeResourcesRemain SomeFinalizersRemain"),
            ("or counted again", held(), false, false, "patch; wake 1s"),
            (
                "a refusal",
                left(Err(ApiError::bad_request("no"))),
                false,
                true,
                "patch ContentDeletionFailed; fail pods",
            ),
            ("a silent API", silent, false, true, "patch DiscoveryFailed; fail metrics/v1"),
        ];
        for (rule, remains, outlives, is_watched, expected) in cases {
            let namespace = object(json!({"metadata": {"finalizers": outlives.then_some(["x"])}}));
            let covered = Vec::from_iter(is_watched.then(|| pods.clone()));
            assert_plan(plan(&namespace, &remains, &covered, at("00:00:00")), expected, rule);
        }
    }
}
