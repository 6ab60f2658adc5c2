//! `pods/binding` and `bindings`: a scheduler places a pod on a node.

use async_trait::async_trait;
use jiff::Timestamp;
use kelson_catalog::{Answer, Api, Call, Endpoint, Result};
use kelson_kinds::Object;
use kelson_kinds::core::pod::set_condition;
use kelson_meta::{ApiError, GroupResource};
use kelson_table::{Gate, Profile};
use kelson_types::core::v1::{Binding, Pod, PodCondition};

pub struct Bindings;

#[async_trait]
impl Endpoint for Bindings {
    async fn create(&self, api: &dyn Api, call: &Call, object: Box<dyn Object>) -> Result<Answer> {
        let binding: &Binding = object.downcast_ref().ok_or_else(|| ApiError::internal("the body is no Binding"))?;
        let name = binding.metadata.name.clone();
        call.check_posted_name(&name)?;
        if name.is_empty() {
            return Err(ApiError::bad_request("a Binding needs the name of its pod in metadata.name"));
        }
        let pod_call = Call { resource: api.resource("v1", "pods")?, name, ..call.on_parent() };
        let profile = api.profile();
        let edit =
            |pod: &mut dyn Object| pod.downcast_mut().map_or(Ok(()), |pod| bind(pod, binding, profile, api.now()));
        Ok(crate::success::success(api, Some(&api.rewrite(&pod_call, &edit).await?)))
    }
}

fn bind(pod: &mut Pod, binding: &Binding, profile: Profile, now: Timestamp) -> Result<()> {
    if let Some(why) = obstacle(pod, binding) {
        return Err(ApiError::conflict(&GroupResource::new("", "pods/binding"), &pod.metadata.name, why));
    }
    pod.spec.node_name.clone_from(&binding.target.name);
    pod.metadata.annotations.extend(binding.metadata.annotations.clone());
    if profile.is_on(Gate::PodTopologyLabelsAdmission) {
        pod.metadata.labels.extend(binding.metadata.labels.clone());
    }
    if profile.is_on(Gate::ClearingNominatedNodeNameAfterBinding) {
        pod.status.nominated_node_name.clear();
    }
    let scheduled = PodCondition { r#type: "PodScheduled".into(), status: "True".into(), ..Default::default() };
    set_condition(&mut pod.status, scheduled, now);
    Ok(())
}

fn obstacle(Pod { metadata, spec, .. }: &Pod, binding: &Binding) -> Option<String> {
    let differs = |expected: &str, found: &str| !expected.is_empty() && expected != found;
    let name = &metadata.name;
    if differs(&binding.metadata.uid, &metadata.uid) {
        Some(format!("Precondition failed: the binding is for an earlier pod named {name}"))
    } else if differs(&binding.metadata.resource_version, &metadata.resource_version) {
        Some("Precondition failed: the object has been modified".to_owned())
    } else if metadata.deletion_timestamp.is_some() {
        Some(format!("pod {name} is being deleted"))
    } else if !spec.node_name.is_empty() {
        Some(format!("pod {name} is already assigned to node {:?}", spec.node_name))
    } else if !spec.scheduling_gates.is_empty() {
        Some(format!("pod {name} still has schedulingGates"))
    } else {
        None
    }
}
