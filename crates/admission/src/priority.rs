//! Turns a pod's priority class into a number, and keeps the default class unique.

use std::sync::Arc;

use async_trait::async_trait;
use kelson_catalog::{Lookup, Result};
use kelson_kinds::Object;
use kelson_store::Store;
use kelson_types::core::v1::Pod;
use kelson_types::scheduling::v1::PriorityClass;

use crate::plugin::{Plugin, Request, typed, typed_mut};

pub(super) struct Priority {
    classes: Lookup<PriorityClass>,
}

impl Priority {
    pub fn new(store: &Store) -> Self {
        Self { classes: Lookup::new(store, "scheduling.k8s.io", "priorityclasses") }
    }

    /// Two writes at once can make two defaults. The lower one counts then.
    fn default_class(&self) -> Result<Option<Arc<PriorityClass>>> {
        Ok(self
            .classes
            .all_cached("")?
            .into_iter()
            .filter(|class| class.global_default)
            .min_by_key(|class| class.value))
    }

    async fn class_of(&self, request: &Request<'_>, pod: &Pod) -> Result<Option<Arc<PriorityClass>>> {
        let name = &pod.spec.priority_class_name;
        if name.is_empty() {
            return self.default_class();
        }
        let missing = || request.refusal(pod, format!("no PriorityClass with name {name} was found"));
        self.classes.find(&request.cluster.store, "", name).await?.ok_or_else(missing).map(Some)
    }
}

#[async_trait]
impl Plugin for Priority {
    fn handles(&self, request: &Request) -> bool {
        request.is_for("", "pods") || request.is_for("scheduling.k8s.io", "priorityclasses")
    }

    async fn mutate(&self, request: &Request<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        let Some(pod) = typed_mut::<Pod>(object) else { return Ok(()) };
        if let Some(old) = typed::<Pod>(request.old) {
            // A client that sends its original manifest again does not mean to remove these.
            pod.spec.priority = pod.spec.priority.or(old.spec.priority);
            pod.spec.preemption_policy =
                pod.spec.preemption_policy.take().or_else(|| old.spec.preemption_policy.clone());
            return Ok(());
        }
        let class = self.class_of(request, pod).await?;
        let value = class.as_ref().map_or(0, |class| class.value);
        let policy =
            class.as_ref().and_then(|class| class.preemption_policy.as_deref()).unwrap_or("PreemptLowerPriority");
        if *pod.spec.priority.get_or_insert(value) != value {
            return Err(request.refusal(pod, format!("leave spec.priority out: its priority class makes it {value}")));
        }
        if pod.spec.preemption_policy.get_or_insert_with(|| policy.into()) != policy {
            let why = format!("leave spec.preemptionPolicy out: its priority class makes it {policy}");
            return Err(request.refusal(pod, why));
        }
        if let Some(class) = &class {
            pod.spec.priority_class_name.clone_from(&class.metadata.name);
        }
        Ok(())
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let Some(class) = typed::<PriorityClass>(object).filter(|class| class.global_default) else { return Ok(()) };
        match self.default_class()?.filter(|other| request.old.is_none() || other.metadata.name != class.metadata.name)
        {
            Some(other) => {
                let why =
                    format!("PriorityClass {} is already marked as default, and only one can be", other.metadata.name);
                Err(request.refusal(class, why))
            }
            None => Ok(()),
        }
    }
}
