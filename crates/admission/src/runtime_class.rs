//! Gives a pod the overhead and the placement of its runtime class.

use std::sync::Arc;

use async_trait::async_trait;
use kelson_catalog::{Lookup, Result};
use kelson_kinds::Object;
use kelson_store::Store;
use kelson_types::core::v1::{Pod, Toleration};
use kelson_types::node::v1::RuntimeClass;

use crate::plugin::{Plugin, Request, typed, typed_mut};

pub(super) struct RuntimeClasses {
    classes: Lookup<RuntimeClass>,
}

impl RuntimeClasses {
    pub fn new(store: &Store) -> Self {
        Self { classes: Lookup::new(store, "node.k8s.io", "runtimeclasses") }
    }

    async fn class_of(&self, request: &Request<'_>, pod: &Pod) -> Result<Option<Arc<RuntimeClass>>> {
        let Some(name) = &pod.spec.runtime_class_name else { return Ok(None) };
        let missing = || request.refusal(pod, format!("pod rejected: RuntimeClass {name:?} not found"));
        self.classes.find(&request.cluster.store, "", name).await?.ok_or_else(missing).map(Some)
    }
}

#[async_trait]
impl Plugin for RuntimeClasses {
    fn handles(&self, request: &Request) -> bool {
        request.creates("", "pods")
    }

    async fn mutate(&self, request: &Request<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        let Some(pod) = typed_mut::<Pod>(object) else { return Ok(()) };
        let Some(class) = self.class_of(request, pod).await? else { return Ok(()) };
        if let Some(overhead) = class.overhead.as_ref().filter(|_| pod.spec.overhead.is_empty()) {
            pod.spec.overhead.clone_from(&overhead.pod_fixed);
        }
        let Some(scheduling) = &class.scheduling else { return Ok(()) };
        for (key, value) in &scheduling.node_selector {
            if pod.spec.node_selector.entry(key.clone()).or_insert_with(|| value.clone()) != value {
                return Err(
                    request.refusal(pod, format!("conflict: its RuntimeClass needs the node label {key}={value}"))
                );
            }
        }
        let tolerations = &mut pod.spec.tolerations;
        for added in &scheduling.tolerations {
            if !tolerations.iter().any(|own| covers(own, added)) {
                tolerations.retain(|own| !covers(added, own));
                tolerations.push(added.clone());
            }
        }
        Ok(())
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let Some(pod) = typed::<Pod>(object) else { return Ok(()) };
        let class = self.class_of(request, pod).await?;
        let overhead = class.as_ref().and_then(|class| class.overhead.as_ref());
        if overhead.map_or(pod.spec.overhead.is_empty(), |overhead| overhead.pod_fixed == pod.spec.overhead) {
            return Ok(());
        }
        Err(request.refusal(pod, "pod rejected: spec.overhead can only be that of the pod's RuntimeClass"))
    }
}

/// Whether `wide` tolerates every taint that `narrow` does, for at least as long.
fn covers(wide: &Toleration, narrow: &Toleration) -> bool {
    let any_value = wide.operator == "Exists";
    (wide.key == narrow.key || (wide.key.is_empty() && any_value))
        && (any_value || (narrow.operator != "Exists" && wide.value == narrow.value))
        && (wide.effect.is_empty() || wide.effect == narrow.effect)
        && wide.toleration_seconds.is_none_or(|wide| narrow.toleration_seconds.is_some_and(|narrow| narrow <= wide))
}
