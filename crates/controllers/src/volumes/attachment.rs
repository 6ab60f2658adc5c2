//! Which volumes one node gains and loses.
//!
//! A CSI driver does the work, when it sees a VolumeAttachment come or go. The node's status is the handshake with its
//! kubelet, which mounts only what `volumesAttached` lists, and first adds it to `volumesInUse`.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;

use crate::{
    objects::{AttachedVolume, Meta, Node, Pod, Volume},
    runtime::{Patch, Plan, kind},
};

const CSI_PREFIX: &str = "kubernetes.io/csi/";
const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";
/// How long a node that is not Ready has to unmount a volume.
const UNMOUNT_PATIENCE: Duration = Duration::from_secs(360);

view! {
    pub struct Attachment: storage::v1::VolumeAttachment {
        pub metadata: Meta,
        pub spec: AttachmentSpec,
        status: AttachmentStatus,
    }

    pub struct AttachmentSpec: storage::v1::VolumeAttachmentSpec {
        pub node_name: String,
        pub source: AttachmentSource,
    }

    pub struct AttachmentSource: storage::v1::VolumeAttachmentSource {
        pub persistent_volume_name: String,
    }

    struct AttachmentStatus: storage::v1::VolumeAttachmentStatus {
        attached: bool,
        attach_error: Option<Failure>,
    }

    struct Failure: storage::v1::VolumeError {
        message: String,
    }
}
kind!(Attachment);

/// The name by which a node's status knows a CSI volume.
pub fn unique_name(volume: &Volume) -> Option<String> {
    volume.spec.csi.as_ref().map(|csi| format!("{CSI_PREFIX}{}^{}", csi.driver, csi.volume_handle))
}

/// The kubelet works out the same name, to read what the driver has noted in the attachment.
pub fn attachment_name(unique_name: &str, node: &str) -> Option<String> {
    let (driver, handle) = unique_name.strip_prefix(CSI_PREFIX)?.split_once('^')?;
    let digest = ring::digest::digest(&ring::digest::SHA256, [handle, driver, node].concat().as_bytes());
    Some(digest.as_ref().iter().fold("csi-".to_owned(), |name, byte| format!("{name}{byte:02x}")))
}

/// A volume that pods of the node need.
pub struct Need {
    pub volume: Arc<Volume>,
    pub pods: Vec<Arc<Pod>>,
    /// Another node that has it, if it can be on only one.
    pub held_by: Option<String>,
}

/// The maps are by unique name.
pub struct NodeVolumes<'a> {
    pub name: &'a str,
    pub node: Option<&'a Node>,
    /// As the node last said, even if it is gone.
    pub in_use: &'a [String],
    pub needs: BTreeMap<String, Need>,
    pub attachments: BTreeMap<String, Arc<Attachment>>,
}

/// Since when each volume that is still mounted has not been needed.
pub type Waiting = BTreeMap<String, Timestamp>;

impl NodeVolumes<'_> {
    /// The node's status, and then the detachments. The write of the status fails if the kubelet has begun to use a
    /// volume since the node was read.
    pub fn plan_detaching(&self, waiting: &mut Waiting, now: Timestamp) -> Plan {
        waiting.retain(|name, _| self.attachments.contains_key(name) && !self.needs.contains_key(name));
        let (mut listed, mut later) = (Vec::new(), Plan::new());
        let present = self.node.map_or(&[][..], |node| &node.status.volumes_attached);
        for (name, attachment) in self.attachments.iter().filter(|(_, it)| !it.metadata.is_deleting()) {
            let is_listed = present.iter().any(|it| it.name == *name);
            if !self.needs.contains_key(name) {
                let deadline = *waiting.entry(name.clone()).or_insert(now) + UNMOUNT_PATIENCE;
                if self.may_detach(name, deadline <= now) {
                    later = later.delete(&**attachment);
                    continue;
                }
                later = later.wake_at(Some(deadline).filter(|deadline| *deadline > now));
            }
            if is_listed || attachment.status.attached {
                listed.push(name.as_str());
            }
            if let Some(need) = self.needs.get(name).filter(|_| !is_listed && attachment.status.attached) {
                let message = format!("AttachVolume.Attach succeeded for volume {:?}", need.volume.metadata.name);
                later = need.pods.iter().fold(later, |plan, pod| plan.note(&**pod, "SuccessfulAttachVolume", &message));
            }
        }
        let Some(node) = self.node else { return later };
        let mut wanted = present.to_vec();
        wanted.retain(|it| !it.name.starts_with(CSI_PREFIX) || listed.contains(&it.name.as_str()));
        listed.retain(|name| present.iter().all(|it| it.name != *name));
        wanted.extend(listed.into_iter().map(|name| AttachedVolume { name: name.into(), ..AttachedVolume::default() }));
        let patch = || Patch::status(fields!(core::v1::NodeStatus { volumes_attached: wanted }));
        Plan::new().patch(node, (wanted != present).then(patch)).then(later)
    }

    fn may_detach(&self, name: &str, is_overdue: bool) -> bool {
        let is_out_of_service = |node: &Node| node.spec.taints.iter().any(|taint| taint.key == OUT_OF_SERVICE);
        self.in_use.iter().all(|used| used != name)
            || self.node.is_some_and(is_out_of_service)
            || (is_overdue && !self.node.is_some_and(Node::is_ready))
    }

    /// A plan for each volume, so that one that is refused does not hold up the others.
    pub fn plan_attaching(&self) -> impl Iterator<Item = Plan> {
        self.needs.iter().map(|(name, Need { volume, pods, held_by })| {
            let warn = |message: String| {
                pods.iter().fold(Plan::new(), |plan, pod| plan.warn(&**pod, "FailedAttachVolume", &message))
            };
            let volume_name = &volume.metadata.name;
            match (self.attachments.get(name), held_by) {
                (Some(it), _) => it.status.attach_error.as_ref().map_or_else(Plan::new, |error| {
                    warn(format!("AttachVolume.Attach failed for volume {volume_name:?}: {}", error.message))
                }),
                (None, Some(other)) => {
                    warn(format!("Multi-Attach error for volume {volume_name:?}: node {other} still has it"))
                }
                (None, None) => {
                    let attachment = fields!(storage::v1::VolumeAttachment {
                        metadata.name: attachment_name(name, self.name),
                        spec.attacher: volume.spec.csi.as_ref().map(|csi| &csi.driver),
                        spec.node_name: self.name,
                        spec.source.persistent_volume_name: volume_name,
                    });
                    let created = Plan::new().create::<Attachment>("", attachment);
                    pods.iter().take(1).fold(created, |plan, pod| plan.or_warn(&**pod, "FailedAttachVolume", ""))
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    #[test]
    fn a_volume_is_attached_while_it_is_needed_or_mounted() {
        let detached = "patch n/status volumesAttached=[]; delete a";
        let cases = [
            ("needed", "create attacher=d nodeName=n persistentVolumeName=v; or-warn"),
            ("needed held", "warn FailedAttachVolume Multi-Attach"),
            ("needed asked", ""),
            ("needed asked failing", "warn FailedAttachVolume broken"),
            ("needed asked attached", "patch n/status name:kubernetes.io/csi/d^h; note SuccessfulAttachVolume"),
            ("needed asked attached listed mounted", ""),
            ("needed asked attached listed deleted", "patch n/status volumesAttached=[]"),
            ("needed listed", "patch n/status volumesAttached=[]; create; or-warn"),
            ("asked", "delete a"),
            ("asked attached listed", detached),
            ("asked attached listed mounted lost", "wake 00:16:00"),
            ("asked attached listed mounted overdue", ""),
            ("asked attached listed mounted overdue lost", detached),
            ("asked attached listed mounted out-of-service", detached),
            ("asked attached mounted gone", "wake 00:16:00"),
            ("asked attached mounted gone overdue", "delete a"),
        ];
        for (state, expected) in cases {
            let is = |word: &str| state.split(' ').any(|it| it == word);
            let volume: Arc<Volume> =
                object(json!({"metadata": {"name": "v"}, "spec": {"csi": {"driver": "d", "volumeHandle": "h"}}}));
            let name = unique_name(&volume).unwrap();
            let node = object(json!({
                "metadata": {"name": "n"},
                "spec": {"taints": is("out-of-service").then(|| json!([{"key": OUT_OF_SERVICE}]))},
                "status": {
                    "conditions": [{"type": "Ready", "status": if is("lost") { "Unknown" } else { "True" }}],
                    "volumesAttached": is("listed").then(|| json!([{"name": name}])),
                },
            }));
            let attachment = object(json!({
                "metadata": {"deletionTimestamp": is("deleted").then(|| at("00:00:00"))},
                "status": {"attached": is("attached"), "attachError": is("failing").then(|| json!({"message": "broken"}))},
            }));
            let need = Need { volume, pods: vec![Arc::default()], held_by: is("held").then(|| "other".into()) };
            let volumes = NodeVolumes {
                name: "n",
                node: (!is("gone")).then_some(&node),
                in_use: &Vec::from_iter(is("mounted").then(|| name.clone())),
                needs: is("needed").then(|| (name.clone(), need)).into_iter().collect(),
                attachments: is("asked").then(|| (name.clone(), attachment)).into_iter().collect(),
            };
            let mut waiting = is("overdue").then(|| (name.clone(), at("00:04:00"))).into_iter().collect();
            let plan = volumes.plan_detaching(&mut waiting, at("00:10:00"));
            assert_plan(plan.then(volumes.plan_attaching().collect()), expected, state);
        }
    }
}
