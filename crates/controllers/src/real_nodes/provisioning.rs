//! Makes a local volume for each claim that asks for one, and lets the volume go once its node has deleted the data.

use super::{LOCAL_VOLUMES, NODE, PROVISIONER, Settings};
use crate::{
    objects::{Claim, Node, StorageClass, Volume},
    runtime::{Controller, Index, Key, Kind, Patch, Plan, Setup},
};

const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";
const FINALIZER: &str = "kelson.dev/local-volume";
/// An annotation of a Node: the UIDs of the volumes whose data it has deleted, between commas.
pub const DELETED: &str = "kelson.dev/deleted-volumes";

pub const BY_NODE: Index<Volume> =
    Index { name: "local-node", terms: |volume| node_of(volume).map(str::to_owned).into_iter().collect() };

pub fn node_of(volume: &Volume) -> Option<&str> {
    volume.metadata.annotation(NODE).filter(|_| volume.metadata.annotation(PROVISIONED_BY) == Some(PROVISIONER))
}

/// Whether nothing claims it any more, and its policy says to delete the data.
pub fn is_waste(volume: &Volume) -> bool {
    let is_unclaimed = match volume.status.phase.as_str() {
        "Released" => volume.spec.claim_ref.is_some(),
        "Available" => volume.metadata.is_deleting(),
        _ => false,
    };
    is_unclaimed && volume.spec.persistent_volume_reclaim_policy == "Delete"
}

/// A key with a namespace is a claim's, and one without is a volume's.
pub fn build(setup: &Setup, settings: &Settings) -> Box<dyn Controller> {
    let (claims, volumes) = (setup.watch::<Claim>(), setup.watch::<Volume>());
    let (classes, nodes) = (setup.watch::<StorageClass>(), setup.watch::<Node>());
    volumes.wakes(&setup.queue());
    claims.wakes(&setup.queue());
    let (waiting, queue) = (claims.clone(), setup.queue());
    classes.on_change(move |_| waiting.wake_all(&queue));
    let (waiting, held, queue) = (claims.clone(), volumes.clone(), setup.queue());
    nodes.on_change(move |change| {
        if change.alters(|node| node.metadata.annotation(DELETED)) {
            held.lookup(&BY_NODE, change.key.name()).iter().for_each(|volume| queue.add(volume.metadata.key()));
        }
        if change.alters(|node| node.metadata.annotation(LOCAL_VOLUMES)) {
            waiting.all().iter().filter(|claim| !claim.is_bound()).for_each(|claim| queue.add(claim.metadata.key()));
        }
    });
    // Volumes from before are reclaimed even if no more are made.
    let provisions = settings.has_local_volumes;
    setup.planner(move |key, _| {
        let node = |name: Option<&str>| nodes.get(&Key::cluster(name?));
        if key.namespace().is_empty() {
            let Some(volume) = volumes.get(key) else { return Plan::new() };
            return plan_reclaiming(&volume, node(node_of(&volume)).as_deref());
        }
        let Some(claim) = claims.get(key).filter(|_| provisions) else { return Plan::new() };
        match classes.get(&Key::cluster(claim.class())) {
            Some(class) if volumes.get(&Key::cluster(&name_for(&claim))).is_none() => {
                plan_provisioning(&claim, &class, node(claim.metadata.annotation(Claim::SELECTED_NODE)).as_deref())
            }
            _ => Plan::new(),
        }
    })
}

fn name_for(claim: &Claim) -> String {
    format!("pvc-{}", claim.metadata.uid)
}

fn plan_provisioning(claim: &Claim, class: &StorageClass, node: Option<&Node>) -> Plan {
    // The binder names a provisioner only when no existing volume fits.
    let is_asked =
        claim.metadata.annotation(Claim::PROVISIONER) == Some(PROVISIONER) && class.provisioner == PROVISIONER;
    if !is_asked || !claim.spec.volume_name.is_empty() || claim.metadata.is_deleting() {
        return Plan::new();
    }
    let refuse = |why: &str| Plan::new().warn(claim, "ProvisioningFailed", why);
    let unsupported = [
        (claim.spec.volume_mode == "Block", "A local volume is a folder, and cannot have the mode Block"),
        (claim.spec.selector.is_some(), "A claim with a selector gets no new volume"),
        (!claim.spec.data_source_ref.kind.is_empty(), "A local volume cannot be filled from a data source"),
        (!claim.spec.volume_attributes_class_name.is_empty(), "A local volume has no attributes class"),
        (!class.parameters.is_empty(), "A class of local volumes takes no parameters"),
        (!class.waits_for_consumer(), "A class of local volumes needs the volumeBindingMode WaitForFirstConsumer"),
    ];
    if let Some((_, why)) = unsupported.into_iter().find(|(applies, _)| *applies) {
        return refuse(why);
    }
    let Some((node, folder)) = node.and_then(|it| Some((&it.metadata.name, it.metadata.annotation(LOCAL_VOLUMES)?)))
    else {
        return refuse("The selected node is gone, or is not one that kelson runs");
    };
    let name = name_for(claim);
    let on_node = fields!(core::v1::NodeSelectorRequirement { key: Node::HOSTNAME, operator: "In", values: [node] });
    let terms = [fields!(core::v1::NodeSelectorTerm { match_expressions: [on_node] })];
    let volume = fields!(core::v1::PersistentVolume {
        metadata.name: name,
        metadata.annotations[PROVISIONED_BY]: PROVISIONER,
        metadata.annotations[NODE]: node,
        metadata.finalizers: [FINALIZER],
        spec.capacity["storage"]: claim.spec.resources.requests.get("storage"),
        spec.access_modes: claim.spec.access_modes,
        spec.storage_class_name: class.metadata.name,
        spec.mount_options: class.mount_options,
        spec.persistent_volume_reclaim_policy: class.reclaim_policy,
        spec.claim_ref: claim.metadata.reference(Claim::RESOURCE),
        spec.local.path: format!("{folder}/{name}"),
        spec.node_affinity.required.node_selector_terms: terms,
    });
    let made =
        Plan::new().create::<Volume>("", volume).or_warn(claim, "ProvisioningFailed", "Cannot make the volume: ");
    made.note(claim, "ProvisioningSucceeded", format!("Made the volume {name} on {node}"))
}

fn plan_reclaiming(volume: &Volume, node: Option<&Node>) -> Plan {
    let (meta, plan) = (&volume.metadata, Plan::new());
    let Some(node_name) = node_of(volume) else { return plan };
    let release = || meta.has_finalizer(FINALIZER).then(|| Patch::remove_finalizer(meta, FINALIZER));
    let deleted = node.and_then(|node| node.metadata.annotation(DELETED)).unwrap_or_default();
    let is_kept = volume.spec.persistent_volume_reclaim_policy != "Delete" || volume.status.phase == "Failed";
    match is_waste(volume) {
        true if deleted.split(',').any(|uid| uid == meta.uid) => match meta.is_deleting() {
            true => plan.patch(volume, release()),
            false => plan.delete(volume),
        },
        _ if meta.is_deleting() && (is_kept || node.is_none()) => plan.patch(volume, release()),
        true if node.is_none() => plan.warn(
            volume,
            "VolumeFailedDelete",
            format!("The node {node_name} is gone, and may still hold the data"),
        ),
        _ => plan,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{assert_plan, at, object};

    fn node(deleted: &str) -> Node {
        object(json!({"metadata": {"name": "n", "annotations": {LOCAL_VOLUMES: "/v", DELETED: deleted}}}))
    }

    #[test]
    fn a_claim_gets_a_folder_on_its_node_or_the_reason_why_not() {
        let claim =
            |spec: Value| object(json!({"metadata": {"annotations": {Claim::PROVISIONER: PROVISIONER}}, "spec": spec}));
        let class =
            |mode| object(json!({"provisioner": PROVISIONER, "reclaimPolicy": "Retain", "volumeBindingMode": mode}));
        let (late, own, foreign) = ("WaitForFirstConsumer", node(""), object(json!({})));
        let cases = [
            (json!({}), late, &own, "create name=pvc-a local.path=/v/pvc-a values:[n] Policy=Retain; or-warn; note"),
            (json!({"volumeName": "other"}), late, &own, ""),
            (json!({"volumeMode": "Block"}), late, &own, "warn Block"),
            (json!({"dataSourceRef": {"kind": "VolumeSnapshot"}}), late, &own, "warn source"),
            (json!({}), "Immediate", &own, "warn WaitForFirstConsumer"),
            (json!({}), late, &foreign, "warn node"),
        ];
        for (spec, mode, node, expected) in cases {
            assert_plan(plan_provisioning(&claim(spec), &class(mode), Some(node)), expected, expected);
        }
    }

    #[test]
    fn a_volume_goes_only_after_its_data() {
        let cases = [
            // (rule, phase, policy, it is being deleted, what its node reports, expected)
            ("in use", "Bound", "Delete", false, Some("a"), ""),
            ("retained", "Released", "Retain", false, Some("a"), ""),
            ("the data is still there", "Released", "Delete", false, Some("b"), ""),
            ("also if it is deleted by hand", "Released", "Delete", true, Some(""), ""),
            ("the data is gone", "Released", "Delete", false, Some("b,a"), "delete a"),
            ("and then the finalizer", "Released", "Delete", true, Some("a"), "patch finalizers=[]"),
            ("a retained one can be deleted", "Released", "Retain", true, Some(""), "patch finalizers=[]"),
            ("the node is gone", "Released", "Delete", false, None, "warn VolumeFailedDelete"),
            ("and someone insists", "Released", "Delete", true, None, "patch finalizers=[]"),
        ];
        for (rule, phase, policy, is_deleting, reported, expected) in cases {
            let metadata = json!({
                "annotations": {PROVISIONED_BY: PROVISIONER, NODE: "n"},
                "finalizers": [FINALIZER],
                "deletionTimestamp": is_deleting.then(|| at("00:00:00")),
            });
            let spec = json!({"persistentVolumeReclaimPolicy": policy, "claimRef": {"uid": "c"}});
            let volume = object(json!({"metadata": metadata, "spec": spec, "status": {"phase": phase}}));
            assert_plan(plan_reclaiming(&volume, reported.map(node).as_ref()), expected, rule);
        }
    }
}
