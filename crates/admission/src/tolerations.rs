//! Tolerations that pods get without asking.

use std::collections::BTreeSet;

use async_trait::async_trait;
use kelson_catalog::Result;
use kelson_kinds::Object;
use kelson_kinds::pod_spec::is_extended;
use kelson_types::core::v1::{Pod, Toleration};

use crate::plugin::{Plugin, Request, typed_mut};
use crate::settings::Settings;

pub(super) fn tolerating(key: &str, effect: &str, toleration_seconds: Option<i64>) -> Toleration {
    Toleration {
        key: key.into(),
        operator: "Exists".into(),
        effect: effect.into(),
        toleration_seconds,
        ..Default::default()
    }
}

/// Lets a pod stay for a while on a node that has gone bad, in case the node comes back.
pub(super) struct DefaultSeconds([Toleration; 2]);

impl DefaultSeconds {
    pub fn new(settings: &Settings) -> Self {
        Self([
            tolerating("node.kubernetes.io/not-ready", "NoExecute", Some(settings.not_ready_toleration_seconds)),
            tolerating("node.kubernetes.io/unreachable", "NoExecute", Some(settings.unreachable_toleration_seconds)),
        ])
    }
}

#[async_trait]
impl Plugin for DefaultSeconds {
    fn handles(&self, request: &Request) -> bool {
        request.is_for("", "pods")
    }

    async fn mutate(&self, _: &Request<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        let Some(Pod { spec, .. }) = typed_mut(object) else { return Ok(()) };
        for default in &self.0 {
            let decides = |own: &Toleration| {
                (own.key.is_empty() || own.key == default.key)
                    && (own.effect.is_empty() || own.effect == default.effect)
            };
            if !spec.tolerations.iter().any(decides) {
                spec.tolerations.push(default.clone());
            }
        }
        Ok(())
    }
}

/// Lets the pods that ask for a device onto the nodes that are tainted with its name.
pub(super) struct ExtendedResources;

#[async_trait]
impl Plugin for ExtendedResources {
    fn handles(&self, request: &Request) -> bool {
        request.is_for("", "pods")
    }

    async fn mutate(&self, _: &Request<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        let Some(Pod { spec, .. }) = typed_mut(object) else { return Ok(()) };
        let requested = spec.containers.iter().chain(&spec.init_containers).flat_map(|it| it.resources.requests.keys());
        let mut devices: BTreeSet<_> = requested.filter(|name| is_extended(name)).collect();
        for own in spec.tolerations.iter().filter(|own| own.operator == "Exists" && own.effect == "NoSchedule") {
            devices.remove(&own.key);
        }
        spec.tolerations.extend(devices.into_iter().map(|name| tolerating(name, "NoSchedule", None)));
        Ok(())
    }
}
