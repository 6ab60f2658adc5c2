//! What a pod needs of its ResourceClaims, and what becomes of a claim as its pods end.

use std::sync::Arc;

use kelson_table::{Change, Profile};

use super::model::ResourceClaimTemplate;
use crate::{
    objects::{
        Pod,
        devices::{Consumer, ResourceClaim},
    },
    runtime::{Kind, Patch, Plan},
    typed::Null,
};

/// On a claim that was made from a template: the name by which its pod knows it.
const POD_CLAIM_NAME: &str = "resource.kubernetes.io/pod-claim-name";
const CLAIMS_DO_NOT_BLOCK: Change = Change::since("1.35");
const FAILED: &str = "FailedResourceClaimCreation";
/// Leaves room in a generated name for a hyphen and the random part.
const MAX_STEM: usize = 56;

/// The claims that a pod names, and those that were made for it.
pub fn claim_names(pod: &Pod) -> impl Iterator<Item = &str> {
    let made = pod.status.resource_claim_statuses.iter().map(|it| &it.resource_claim_name);
    let named = pod.spec.resource_claims.iter().map(|it| &it.resource_claim_name);
    named.chain(made).filter_map(Option::as_deref).chain(pod.extended_claim_name())
}

/// Each entry of the pod whose status names no claim of `owned`: its name, its template, and the claim that has been
/// made for it all the same.
fn unrecorded<'a>(
    pod: &'a Pod,
    owned: &'a [Arc<ResourceClaim>],
) -> impl Iterator<Item = (&'a str, &'a str, Option<&'a ResourceClaim>)> {
    let ours = move || {
        let controlled = owned.iter().map(Arc::as_ref).filter(|claim| claim.metadata.is_controlled_by(&pod.metadata));
        controlled.filter(|claim| claim.metadata.namespace == pod.metadata.namespace)
    };
    pod.spec.resource_claims.iter().filter_map(move |entry| {
        let template = entry.resource_claim_template_name.as_deref()?;
        let status = pod.status.resource_claim_statuses.iter().find(|it| it.name == entry.name);
        // A status without a name says that no claim is needed.
        let is_settled = status.is_some_and(|it| {
            it.resource_claim_name.as_ref().is_none_or(|name| ours().any(|claim| claim.metadata.name == *name))
        });
        let made = ours().find(|claim| claim.metadata.annotation(POD_CLAIM_NAME) == Some(&entry.name));
        (!is_settled).then_some((entry.name.as_str(), template, made))
    })
}

/// `owned` are the claims that name the pod as an owner.
pub fn create(
    pod: &Pod,
    owned: &[Arc<ResourceClaim>],
    find: impl Fn(&str) -> Option<Arc<ResourceClaimTemplate>>,
    profile: Profile,
) -> Plan {
    let mut owner = pod.metadata.as_controller(Pod::RESOURCE);
    owner.block_owner_deletion.take_if(|_| profile.has(CLAIMS_DO_NOT_BLOCK));
    let create = |(entry, name, _): (&str, &str, _)| {
        let Some(template) = find(name) else {
            return Plan::new().warn(
                pod,
                FAILED,
                format!("The ResourceClaimTemplate {name:?} for {entry} does not exist"),
            );
        };
        let claim = fields!(resource::v1::ResourceClaim {
            metadata.generate_name: name_prefix(&pod.metadata.name, entry),
            metadata.labels: template.spec.metadata.labels,
            metadata.annotations: template.spec.metadata.annotations,
            metadata.annotations[POD_CLAIM_NAME]: entry,
            metadata.owner_references: [owner.clone()],
            spec: template.spec.spec,
        });
        let created = Plan::new().create::<ResourceClaim>(&pod.metadata.namespace, claim);
        created.or_warn(pod, FAILED, format!("The claim for {entry} cannot be made: "))
    };
    unrecorded(pod, owned).filter(|(.., made)| made.is_none()).map(create).collect()
}

/// Long names are cut in proportion, so that some of each is left.
fn name_prefix(pod: &str, entry: &str) -> String {
    let whole = (pod.len() + entry.len()).max(MAX_STEM);
    let [pod, entry] = [pod, entry]
        .map(|name| name[..name.floor_char_boundary((name.len() * MAX_STEM / whole).max(1))].trim_end_matches('.'));
    format!("{pod}-{entry}-")
}

/// Names the claims that were made in the pod's status, where the scheduler and the kubelet look.
pub fn record(pod: &Pod, owned: &[Arc<ResourceClaim>]) -> Plan {
    let status = |(entry, _, made): (&str, _, Option<&ResourceClaim>)| {
        let claim = &made?.metadata.name;
        Some(fields!(core::v1::PodResourceClaimStatus { name: entry, resource_claim_name: claim }))
    };
    let statuses: Vec<_> = unrecorded(pod, owned).filter_map(status).collect();
    let patch = || Patch::strategic(fields!(core::v1::Pod { status.resource_claim_statuses: statuses })).on("status");
    Plan::new().patch(pod, (!statuses.is_empty()).then(patch))
}

/// A pod that was given its node by hand has had no scheduler to reserve its claims.
pub fn reserve(pod: &Pod, find: impl Fn(&str) -> Option<Arc<ResourceClaim>>) -> Plan {
    let mut names: Vec<_> = claim_names(pod).filter(|_| !pod.spec.node_name.is_empty()).collect();
    names.sort_unstable();
    names.dedup();
    let is_open = |claim: &Arc<ResourceClaim>| {
        claim.status.allocation.is_some() && claim.status.reserved_for.iter().all(|it| it.uid != pod.metadata.uid)
    };
    let reserve = |claim: Arc<ResourceClaim>| {
        let users = [&claim.status.reserved_for[..], &[Consumer::pod(&pod.metadata)]].concat();
        Plan::new().patch(&*claim, Patch::status(fields!(resource::v1::ResourceClaimStatus { reserved_for: users })))
    };
    names.into_iter().filter_map(find).filter(is_open).map(reserve).collect()
}

/// `find` gives the pod with a UID, unless it is gone.
pub fn release(claim: &ResourceClaim, find: impl Fn(&str) -> Option<Arc<Pod>>) -> Plan {
    let (meta, status) = (&claim.metadata, &claim.status);
    let is_done = |pod: Arc<Pod>| pod.is_finished() || (pod.metadata.is_deleting() && pod.spec.node_name.is_empty());
    let users: Vec<_> =
        status.reserved_for.iter().filter(|it| !it.is_pod() || !find(&it.uid).is_none_or(is_done)).collect();
    let has_lost_users = users.len() < status.reserved_for.len();
    // An allocation that nobody has reserved yet may be one that the scheduler is in the middle of.
    let is_freed =
        users.is_empty() && meta.has_finalizer(ResourceClaim::FINALIZER) && (has_lost_users || meta.is_deleting());
    let mut change = fields!(resource::v1::ResourceClaimStatus { reserved_for: users });
    if is_freed {
        set!(change, allocation: Null, devices: Null);
    }
    let is_changed = has_lost_users || (is_freed && status.allocation.is_some());
    let plan = Plan::new().patch(claim, is_changed.then(|| Patch::status(change)));
    let plan = plan.patch(claim, is_freed.then(|| Patch::remove_finalizer(meta, ResourceClaim::FINALIZER)));
    // The claim of a pod that is gone is the garbage collector's.
    let owner = meta.controller().and_then(|owner| find(&owner.uid));
    if users.is_empty() && !meta.is_deleting() && owner.is_some_and(is_done) { plan.delete(claim) } else { plan }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    #[test]
    fn a_pod_gets_one_claim_for_each_template() {
        let made = "create generateName=a-card- pod-claim-name=card labels.k=v kind:Pod; or-warn";
        let recorded = |name: Option<&str>| json!([{"name": "card", "resourceClaimName": name}]);
        let cases = [
            // (rule, the template, the pod's statuses, the claim exists, expected)
            ("it is made", "gpu", json!([]), false, made),
            ("but not without its template", "typo", json!([]), false, "warn FailedResourceClaimCreation typo"),
            ("after a crash it is found", "gpu", json!([]), true, "patch a/status resourceClaimName:c"),
            ("and then settled", "gpu", recorded(Some("c")), true, ""),
            ("a deleted one is made again", "gpu", recorded(Some("c")), false, made),
            ("none may be needed", "gpu", recorded(None), false, ""),
        ];
        for (rule, template, statuses, exists, expected) in cases {
            let spec = json!({"resourceClaims": [{"name": "card", "resourceClaimTemplateName": template}]});
            let pod = object(json!({"spec": spec, "status": {"resourceClaimStatuses": statuses}}));
            let claim = json!({"name": "c", "annotations": {POD_CLAIM_NAME: "card"}, "ownerReferences": [{"uid": "a", "controller": true}]});
            let owned = Vec::from_iter(exists.then(|| object(json!({"metadata": claim}))));
            let find =
                |name: &str| (name == "gpu").then(|| object(json!({"spec": {"metadata": {"labels": {"k": "v"}}}})));
            assert_plan(create(&pod, &owned, find, Profile::default()).then(record(&pod, &owned)), expected, rule);
        }
        assert_eq!(name_prefix(&"p".repeat(189), &"e".repeat(63)), format!("{}-{}-", "p".repeat(42), "e".repeat(14)));
    }

    #[test]
    fn a_placed_pod_reserves_an_allocated_claim() {
        let cases = [
            ("n", json!({"allocation": {}, "reservedFor": [{"uid": "b"}]}), "patch a/status uid:b uid:a"),
            ("n", json!({"allocation": {}, "reservedFor": [{"uid": "a"}]}), ""),
            ("n", json!({}), ""),
            ("", json!({"allocation": {}}), ""),
        ];
        for (node, status, expected) in cases {
            let pod = object(json!({"spec": {"nodeName": node, "resourceClaims": [{"resourceClaimName": "a"}]}}));
            assert_plan(reserve(&pod, |_| Some(object(json!({"status": status})))), expected, &status.to_string());
        }
    }

    #[test]
    fn a_claim_is_freed_when_its_last_pod_has_ended() {
        let freed = "patch a/status allocation=null reservedFor=[]; patch a finalizers=[]";
        let cases = [
            // (rule, its users, its owner, it is deleted, expected)
            ("in use", "Running", "Running", true, String::new()),
            (
                "one of two has gone",
                "Running gone",
                "",
                false,
                "patch a/status reservedFor=[{resource:pods,uid:Running}]".into(),
            ),
            ("the last has ended", "Failed", "", false, freed.into()),
            ("a pod's own claim then goes", "Succeeded", "Succeeded", false, format!("{freed}; delete a")),
            ("a fresh allocation stays", "", "Pending", false, String::new()),
            ("unless the claim is deleted", "", "", true, freed.into()),
        ];
        for (rule, users, owner, is_deleted, expected) in cases {
            let users: Vec<_> = users.split_whitespace().map(|uid| json!({"resource": "pods", "uid": uid})).collect();
            let metadata = json!({
                "finalizers": [ResourceClaim::FINALIZER],
                "ownerReferences": [{"uid": owner, "controller": true}],
                "deletionTimestamp": is_deleted.then(|| at("00:00:00")),
            });
            let claim = object(json!({"metadata": metadata, "status": {"allocation": {}, "reservedFor": users}}));
            let find = |uid: &str| (!["", "gone"].contains(&uid)).then(|| object(json!({"status": {"phase": uid}})));
            assert_plan(release(&claim, find), &expected, rule);
        }
    }
}
