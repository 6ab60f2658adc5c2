//! Small plugins that are off unless a flag turns them on.

use std::collections::BTreeSet;

use async_trait::async_trait;
use kelson_catalog::Result;
use kelson_kinds::Object;
use kelson_kinds::pod_spec::{all_containers, edit_containers};
use kelson_meta::ApiError;
use kelson_types::core::v1::{Pod, Service};

use crate::plugin::{Plugin, Request, typed, typed_mut};

pub(super) struct AlwaysDeny;

#[async_trait]
impl Plugin for AlwaysDeny {
    fn handles(&self, _: &Request) -> bool {
        true
    }

    async fn mutate(&self, request: &Request<'_>, _: Option<&mut Box<dyn Object>>) -> Result<()> {
        Err(ApiError::forbidden(&request.call.resource.name, request.name, "the AlwaysDeny plugin refuses every write"))
    }
}

/// Makes every pod prove that it may pull its images, even those that its node already has.
pub(super) struct AlwaysPullImages;

/// An update that names no new image is left alone: a pull policy cannot be changed.
fn names_new_image(request: &Request, pod: &Pod) -> bool {
    let images = |pod: &Pod| all_containers(&pod.spec).map(|(.., it)| it.image.clone()).collect::<BTreeSet<_>>();
    typed::<Pod>(request.old).is_none_or(|old| !images(pod).is_subset(&images(old)))
}

#[async_trait]
impl Plugin for AlwaysPullImages {
    fn handles(&self, request: &Request) -> bool {
        request.is_for("", "pods")
    }

    async fn mutate(&self, request: &Request<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        if let Some(pod) = typed_mut::<Pod>(object).filter(|pod| names_new_image(request, pod)) {
            edit_containers(&mut pod.spec, |_, container| container.image_pull_policy = "Always".into());
        }
        Ok(())
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let Some(pod) = typed::<Pod>(object).filter(|pod| names_new_image(request, pod)) else { return Ok(()) };
        match all_containers(&pod.spec).find(|(.., container)| container.image_pull_policy != "Always") {
            Some((.., container)) => {
                Err(request.refusal(pod, format!("{} must have imagePullPolicy Always", container.name)))
            }
            None => Ok(()),
        }
    }
}

/// An external IP lets a Service take over traffic to any address, so none may be added.
pub(super) struct DenyExternalIps;

#[async_trait]
impl Plugin for DenyExternalIps {
    fn handles(&self, request: &Request) -> bool {
        request.is_for("", "services")
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let Some(service) = typed::<Service>(object) else { return Ok(()) };
        let kept: BTreeSet<_> = typed::<Service>(request.old).iter().flat_map(|old| &old.spec.external_ips).collect();
        match service.spec.external_ips.iter().find(|address| !kept.contains(address)) {
            Some(address) => {
                Err(request.refusal(service, format!("new external IPs are denied in this cluster: {address}")))
            }
            None => Ok(()),
        }
    }
}

/// Stops one pod from keeping all others out of a whole zone.
pub(super) struct HostAntiAffinityOnly;

#[async_trait]
impl Plugin for HostAntiAffinityOnly {
    fn handles(&self, request: &Request) -> bool {
        request.is_for("", "pods")
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        const HOST: &str = "kubernetes.io/hostname";
        let Some(pod) = typed::<Pod>(object) else { return Ok(()) };
        let repelling = pod.spec.affinity.iter().flat_map(|affinity| &affinity.pod_anti_affinity);
        let mut terms = repelling.flat_map(|it| &it.required_during_scheduling_ignored_during_execution);
        match terms.find(|term| term.topology_key != HOST) {
            Some(_) => {
                Err(request.refusal(pod, format!("required pod anti-affinity must have the topologyKey {HOST}")))
            }
            None => Ok(()),
        }
    }
}
