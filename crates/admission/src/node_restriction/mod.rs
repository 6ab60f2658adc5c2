//! The admission plugin NodeRestriction: a kubelet writes only its own Node, and what is bound to that node.

use std::collections::BTreeSet;

use async_trait::async_trait;
use kelson_access::node::{LEASE_NAMESPACE, name_of, references};
use kelson_catalog::{Result, Stored, part};
use kelson_kinds::Object;
use kelson_kinds::core::pod::is_mirror;
use kelson_meta::{ApiError, GroupResource};
use kelson_store::Key;
use kelson_table::{Change, Gate};
use kelson_types::core::v1::{Node, PersistentVolumeClaim, Pod, VolumeProjection, VolumeSource};
use kelson_types::resource::v1::ResourceSlice;
use kelson_verbs::Operation;

use crate::plugin::{Plugin, Request};

mod credentials;
mod labels;

const GUARDS_ALLOCATABLE_CLAIMS: Change = Change::since("1.37");

pub(crate) struct NodeRestriction;

#[async_trait]
impl Plugin for NodeRestriction {
    fn handles(&self, request: &Request) -> bool {
        name_of(&request.call.user).is_some()
    }

    /// It changes nothing, but judges what the node sent before any webhook adds to it.
    async fn mutate(&self, request: &Request<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        let node = name_of(&request.call.user).unwrap_or_default();
        Write { request, node, new: object.map(|object| &**object) }.check().await
    }
}

struct Write<'a> {
    request: &'a Request<'a>,
    node: &'a str,
    new: Option<&'a dyn Object>,
}

impl Write<'_> {
    async fn check(&self) -> Result<()> {
        self.require(!self.node.is_empty(), "have an empty name")?;
        let (call, is_create) = (self.request.call, self.request.operation == Operation::Create);
        let is_own = self.request.name == self.node;
        match (call.resource.name.group.as_str(), call.resource.name.resource.as_str(), call.subresource_name()) {
            ("", "nodes", _) => self.require(is_own, "modify another node").and_then(|()| self.check_node()),
            ("", "pods", "") if is_create => self.check_mirror_pod(),
            ("", "pods", "") if matches!(self.request.operation, Operation::Delete(_)) => {
                self.check_own_pod(self.old())
            }
            ("", "pods", "status") => self.check_pod_status(),
            ("", "pods", "eviction") => self.check_bound_here(&self.find("", "pods", &call.namespace, &call.name)?),
            ("", "pods", _) => self.require(false, "change a pod other than through its status"),
            ("", "persistentvolumeclaims", "status") => self.check_claim_status(),
            ("", "persistentvolumeclaims", _) => self.require(false, "change a claim other than through its status"),
            ("", "serviceaccounts", "token") => Box::pin(self.check_token()).await,
            ("coordination.k8s.io", "leases", _) => {
                self.require(is_own && call.namespace == LEASE_NAMESPACE, "write any lease but its own")
            }
            ("storage.k8s.io", "csinodes", "status") if !self.request.cluster.profile.is_on(Gate::CSIVolumeHealth) => {
                self.require(false, "write a CSINode's status while the feature gate CSIVolumeHealth is off")
            }
            ("storage.k8s.io", "csinodes", _) => self.require(is_own, "write another node's CSINode"),
            ("resource.k8s.io", "resourceslices", _) => {
                let slice = self.old::<ResourceSlice>().or(self.sent());
                let is_own = slice.is_some_and(|slice| slice.spec.node_name.as_deref() == Some(self.node));
                self.require(is_own, "write a ResourceSlice of another node")
            }
            ("certificates.k8s.io", "certificatesigningrequests", "") if is_create => self.check_signing_request(),
            ("certificates.k8s.io", "podcertificaterequests", _) if is_create => {
                Box::pin(self.check_pod_certificate_request()).await
            }
            ("certificates.k8s.io", "podcertificaterequests", _) => {
                self.require(false, "change a PodCertificateRequest")
            }
            _ => Ok(()),
        }
    }

    fn check_node(&self) -> Result<()> {
        let Some(new) = self.sent::<Node>() else { return Ok(()) };
        let old = self.old::<Node>();
        if let Some(old) = old {
            self.require(new.spec.taints == old.spec.taints, "modify taints")?;
            self.require(new.metadata.owner_references == old.metadata.owner_references, "modify ownerReferences")?;
        }
        let keeps_source =
            new.spec.config_source.is_none() || old.is_some_and(|old| old.spec.config_source == new.spec.config_source);
        self.require(keeps_source, "set configSource")?;

        let (labels, none) = (&new.metadata.labels, Default::default());
        let before = old.map_or(&none, |old| &old.metadata.labels);
        let changed = labels.keys().chain(before.keys()).filter(|key| labels.get(*key) != before.get(*key));
        let reserved: BTreeSet<_> = changed.filter(|key| !labels::kubelet_may_set(key)).collect();
        self.require(reserved.is_empty(), &format!("modify labels {reserved:?}"))
    }

    fn check_mirror_pod(&self) -> Result<()> {
        let pod = self.sent::<Pod>();
        self.check_own_pod(pod)?;
        let Some(pod) = pod else { return Ok(()) };
        self.require(is_mirror(pod), "create any but mirror pods")?;

        let [owner] = &*pod.metadata.owner_references else {
            return self.require(false, "create a pod unless it has one owner, the node itself");
        };
        let is_own_node = owner.api_version == "v1" && owner.kind == "Node" && owner.name == self.node;
        self.require(is_own_node && owner.controller == Some(true), "create a pod that it does not control")?;
        self.require(owner.block_owner_deletion != Some(true), "set blockOwnerDeletion")?;
        let node = self.find("", "nodes", "", self.node)?;
        self.require(owner.uid == part::<String>(&node, "metadata.uid"), "name an owner with another UID")?;

        let resources = ["secrets", "configmaps", "serviceaccounts", "persistentvolumeclaims"];
        let only_downward = |it: &VolumeProjection| {
            it.downward_api.is_some()
                && *it == VolumeProjection { downward_api: it.downward_api.clone(), ..Default::default() }
        };
        let stands_alone = resources.into_iter().all(|resource| references::of_pod(pod, resource).is_empty())
            && pod.spec.resource_claims.is_empty()
            && volumes(pod).all(|volume| volume.csi.is_none() && volume.glusterfs.is_none())
            && projections(pod).all(only_downward);
        self.require(stands_alone, "create a pod that refers to other API objects")
    }

    fn check_own_pod(&self, pod: Option<&Pod>) -> Result<()> {
        self.require(pod.is_some_and(|pod| pod.spec.node_name == self.node), "write a pod of another node")
    }

    fn check_bound_here(&self, pod: &Stored) -> Result<()> {
        self.require(pod.field("spec.nodeName") == Some(self.node), "act for a pod of another node")
    }

    fn check_pod_status(&self) -> Result<()> {
        self.check_own_pod(self.old())?;
        let Some((old, new)) = self.old::<Pod>().zip(self.sent::<Pod>()) else { return Ok(()) };
        self.require(new.metadata.labels == old.metadata.labels, "change a pod's labels")?;
        // These decide which claims the node may read.
        let keeps_claims = new.status.resource_claim_statuses == old.status.resource_claim_statuses
            && new.status.extended_resource_claim_status == old.status.extended_resource_claim_status
            && (new.status.node_allocatable_resource_claim_statuses
                == old.status.node_allocatable_resource_claim_statuses
                || !self.request.cluster.profile.has(GUARDS_ALLOCATABLE_CLAIMS));
        self.require(keeps_claims, "change which resource claims a pod has")
    }

    fn check_claim_status(&self) -> Result<()> {
        let beyond_resizing = |claim: &PersistentVolumeClaim| {
            let mut claim = claim.clone();
            let (metadata, status) = (&mut claim.metadata, &mut claim.status);
            (metadata.resource_version, metadata.managed_fields) = Default::default();
            (status.capacity, status.conditions, status.allocated_resources, status.allocated_resource_statuses) =
                Default::default();
            claim
        };
        let only_resizes = self.old().map(beyond_resizing) == self.sent().map(beyond_resizing);
        self.require(only_resizes, "change more of a claim than its capacity, conditions and allocated resources")
    }

    fn sent<T: Object>(&self) -> Option<&T> {
        self.new?.downcast_ref()
    }

    fn old<T: Object>(&self) -> Option<&T> {
        self.request.old?.downcast_ref()
    }

    fn find(&self, group: &str, plural: &str, namespace: &str, name: &str) -> Result<Stored> {
        let found = kelson_catalog::collection(&self.request.cluster.store, group, plural)
            .cached()
            .get(&Key::new(namespace, name));
        found.ok_or_else(|| ApiError::not_found(&GroupResource::new(group, plural), name))
    }

    fn require(&self, holds: bool, otherwise: &str) -> Result<()> {
        if holds {
            return Ok(());
        }
        let why = format!("node {:?} is not allowed to {otherwise}", self.node);
        Err(ApiError::forbidden(&self.request.call.resource.name, self.request.name, why))
    }
}

fn volumes(pod: &Pod) -> impl Iterator<Item = &VolumeSource> {
    pod.spec.volumes.iter().map(|volume| &volume.volume_source)
}

fn projections(pod: &Pod) -> impl Iterator<Item = &VolumeProjection> {
    volumes(pod).flat_map(|volume| &volume.projected).flat_map(|projected| &projected.sources)
}
