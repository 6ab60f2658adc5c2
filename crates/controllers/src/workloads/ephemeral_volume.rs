//! Creates the claim behind each ephemeral volume of a pod. The pod owns it, so they go together.

use async_trait::async_trait;

use crate::{
    Config,
    objects::{Claim, ClaimTemplate, ClaimVolume, Pod},
    runtime::{Api, Cache, Controller, Executor, Key, Kind, Plan, Result, Setup},
};

view! {
    /// What the cache of pods does not keep.
    struct Templates: core::v1::Pod {
        spec: TemplatesSpec,
    }

    struct TemplatesSpec: core::v1::PodSpec {
        volumes: Vec<Volume>,
    }

    struct Volume: core::v1::Volume {
        name: String,
        ephemeral: Option<Ephemeral>,
    }

    struct Ephemeral: core::v1::EphemeralVolumeSource {
        volume_claim_template: ClaimTemplate,
    }
}

struct EphemeralVolumes {
    pods: Cache<Pod>,
    claims: Cache<Claim>,
    api: Api,
    executor: Executor,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (pods, claims, queue) = (setup.watch::<Pod>(), setup.watch::<Claim>(), setup.queue());
    claims.wakes_controller(Pod::RESOURCE, &queue);
    pods.on_change(move |change| {
        if change.new.is_some_and(|pod| volumes(pod).next().is_some()) {
            queue.add(change.key.clone());
        }
    });
    Box::new(EphemeralVolumes { pods, claims, api: setup.api(), executor: setup.executor() })
}

fn volumes(pod: &Pod) -> impl Iterator<Item = &str> {
    pod.spec.volumes.claims().filter_map(|volume| match volume {
        ClaimVolume::Ephemeral(name) => Some(name.as_str()),
        ClaimVolume::Claim(_) => None,
    })
}

#[async_trait]
impl Controller for EphemeralVolumes {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(pod) = self.pods.get(key).filter(|pod| pod.is_active()) else { return Ok(()) };
        let exists = |claim: &str| self.claims.get(&Key::new(key.namespace(), claim)).is_some();
        if volumes(&pod).all(|volume| exists(&claim_name(&pod, volume))) {
            return Ok(());
        }
        let templates = self.api.get(&Pod::RESOURCE.path(key)).await?;
        self.executor.run(key, plan(&pod, &templates, exists)).await
    }
}

fn claim_name(pod: &Pod, volume: &str) -> String {
    format!("{}-{volume}", pod.metadata.name)
}

fn plan(pod: &Pod, templates: &Templates, exists: impl Fn(&str) -> bool) -> Plan {
    let mut plan = Plan::new();
    for volume in templates.spec.volumes.iter().filter(|volume| volumes(pod).any(|cached| cached == volume.name)) {
        let name = claim_name(pod, &volume.name);
        let Some(ephemeral) = volume.ephemeral.as_ref().filter(|_| !exists(&name)) else { continue };
        let ClaimTemplate { metadata, spec } = &ephemeral.volume_claim_template;
        let claim = fields!(core::v1::PersistentVolumeClaim {
            metadata.name: name,
            metadata.labels: metadata.labels,
            metadata.annotations: metadata.annotations,
            metadata.owner_references: [pod.metadata.as_controller(Pod::RESOURCE)],
            spec: spec,
        });
        plan = plan.create::<Claim>(&pod.metadata.namespace, claim).or_warn(pod, "FailedBinding", "");
    }
    plan
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, object};

    #[test]
    fn each_missing_claim_is_made_from_its_template() {
        let template = json!({"metadata": {"labels": {"k": "v"}}, "spec": {"dataSource": {"name": "snapshot"}}});
        let volumes = json!([{"name": "data", "ephemeral": {"volumeClaimTemplate": template}}, {"name": "other"}]);
        let pod = json!({"spec": {"volumes": volumes}});
        let cases = [("", "create name=a-data labels.k=v dataSource.name=snapshot kind:Pod; or-warn"), ("a-data", "")];
        for (present, expected) in cases {
            assert_plan(plan(&object(pod.clone()), &object(pod.clone()), |name| name == present), expected, present);
        }
    }
}
