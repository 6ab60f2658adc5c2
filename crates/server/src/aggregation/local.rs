//! The APIServices that stand for what this server serves itself.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::try_join_all;
use kelson_catalog::{Form, ListOptions, Stored};
use kelson_meta::ApiError;
use kelson_types::meta::v1::{DeleteOptions, Preconditions};
use serde_json::json;

use super::{API_VERSION, Aggregator, GROUP};

const MANAGED_LABEL: &str = "kube-aggregator.kubernetes.io/automanaged";
const RETRY_DELAY: Duration = Duration::from_secs(2);
const GROUP_PRIORITIES: &[(&str, i64)] = &[
    ("", 18000),
    (GROUP, 18000),
    ("apps", 17800),
    ("events.k8s.io", 17750),
    ("authentication.k8s.io", 17700),
    ("authorization.k8s.io", 17600),
    ("autoscaling", 17500),
    ("batch", 17400),
    ("certificates.k8s.io", 17300),
    ("networking.k8s.io", 17200),
    ("policy", 17100),
    ("rbac.authorization.k8s.io", 17000),
    ("storage.k8s.io", 16800),
    ("admissionregistration.k8s.io", 16700),
    ("apiextensions.k8s.io", 16700),
    ("scheduling.k8s.io", 16600),
    ("coordination.k8s.io", 16500),
    ("node.k8s.io", 16300),
    ("discovery.k8s.io", 16200),
    ("resource.k8s.io", 16200),
    ("flowcontrol.apiserver.k8s.io", 16100),
    ("storagemigration.k8s.io", 15800),
];

/// Higher comes first in discovery.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Priority {
    pub group: i64,
    pub version: i64,
}

impl Priority {
    pub fn of(form: &Form) -> Self {
        let builtin = GROUP_PRIORITIES.iter().find(|(group, _)| *group == form.group).filter(|_| !form.is_custom);
        let Some(&(_, group)) = builtin else { return Self { group: 1000, version: 100 } };
        let version = match &*form.api_version {
            "v1" => 1,
            "autoscaling/v2" => 30,
            "flowcontrol.apiserver.k8s.io/v1" | "resource.k8s.io/v1" => 21,
            _ => 15,
        };
        Self { group, version }
    }
}

pub(super) async fn run(aggregator: &Aggregator) {
    loop {
        aggregator.check_locals.notified().await;
        while let Err(error) = sync(aggregator).await {
            tracing::warn!(%error, "the local APIServices are out of date");
            let clock = aggregator.registry.clock();
            clock.sleep(clock.pace(RETRY_DELAY)).await;
        }
    }
}

/// Creates the missing ones, and deletes those of definitions that are gone.
pub(super) async fn sync(aggregator: &Aggregator) -> Result<(), ApiError> {
    // The cache will do: each write below names the state that it expects, and each change wakes this again.
    let cached = ListOptions { resource_version: "0".into(), ..ListOptions::default() };
    let stored = aggregator.registry.verbs().list(&aggregator.api_service("")?, &cached).await?.items;
    let catalog = aggregator.registry.catalog();
    let existing: BTreeSet<&str> = stored.iter().map(|object| object.name()).collect();
    let forms = catalog.resources().iter().map(|resource| &resource.form).filter(|form| form.group != GROUP);
    let served: BTreeMap<String, _> = forms.map(|form| (format!("{}.{}", form.version, form.group), form)).collect();
    let missing = served.iter().filter(|(name, _)| !existing.contains(name.as_str())).map(|(name, form)| {
        let (priority, managed) = (Priority::of(form), if form.is_custom { "true" } else { "onstart" });
        aggregator.registry.verbs().seed(json!({
            "apiVersion": API_VERSION,
            "kind": "APIService",
            "metadata": {"name": name, "labels": {MANAGED_LABEL: managed}},
            "spec": {"group": form.group, "version": form.version, "groupPriorityMinimum": priority.group, "versionPriority": priority.version},
        }))
    });
    try_join_all(missing.collect::<Vec<_>>()).await?;
    for object in &stored {
        let is_ours = object.label(MANAGED_LABEL) == Some("true") && object.body().raw("spec.service").is_none();
        if is_ours && !served.contains_key(object.name()) {
            delete(aggregator, object).await?;
        }
    }
    Ok(())
}

async fn delete(aggregator: &Aggregator, object: &Stored) -> Result<(), ApiError> {
    let unchanged = Preconditions { resource_version: Some(object.revision().to_string()), uid: None };
    let options = DeleteOptions { preconditions: Some(Box::new(unchanged)), ..DeleteOptions::default() };
    match aggregator.registry.verbs().delete(&aggregator.api_service(object.name())?, &options).await {
        Err(error) if !error.is_not_found() && !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}
