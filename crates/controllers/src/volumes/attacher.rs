//! Attaches CSI volumes to the nodes whose pods need them. Its keys are nodes.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;

use super::attachment::{Attachment, Need, NodeVolumes, Waiting, attachment_name, unique_name};
use crate::{
    Config,
    objects::{Claim, ClaimVolume, Meta, Node, Pod, Volume},
    runtime::{Cache, Controller, Executor, Index, Key, Result, Setup, kind},
};

/// A kubelet sets it, unless it attaches volumes itself.
const MANAGED: &str = "volumes.kubernetes.io/controller-managed-attach-detach";

const PODS_BY_CLAIM: Index<Pod> = Index {
    name: "mounted claim",
    terms: |pod| pod.claims().map(|name| Key::new(&pod.metadata.namespace, &name).to_string()).collect(),
};
const BY_UNIQUE_NAME: Index<Volume> = Index { name: "unique name", terms: |it| Vec::from_iter(unique_name(it)) };
const BY_NODE: Index<Attachment> = Index { name: "node", terms: |it| vec![it.spec.node_name.clone()] };
const BY_VOLUME: Index<Attachment> =
    Index { name: "volume", terms: |it| vec![it.spec.source.persistent_volume_name.clone()] };

view! {
    pub struct Driver: storage::v1::CSIDriver {
        pub metadata: Meta,
        pub spec: DriverSpec,
    }

    pub struct DriverSpec: storage::v1::CSIDriverSpec {
        pub storage_capacity: bool,
        pub prevent_pod_scheduling_if_missing: bool,
        attach_required: Option<bool>,
    }
}
kind!(Driver);

#[derive(Default)]
struct Remembered {
    waiting: Waiting,
    /// What the node had mounted when it was deleted. It may still be running.
    last_in_use: Vec<String>,
}

#[derive(Clone)]
struct Attacher {
    nodes: Cache<Node>,
    pods: Cache<Pod>,
    claims: Cache<Claim>,
    volumes: Cache<Volume>,
    drivers: Cache<Driver>,
    attachments: Cache<Attachment>,
    remembered: Arc<Mutex<HashMap<Key, Remembered>>>,
    executor: Executor,
}

fn is_managed(node: &Node) -> bool {
    node.metadata.annotation(MANAGED).is_some()
}

/// Whether its containers may still run.
fn needs_volumes(pod: &Pod) -> bool {
    let mut containers = pod.status.container_statuses.iter().chain(pod.status.init_container_statuses.iter());
    let may_run =
        !pod.metadata.is_deleting() || containers.any(|it| it.state.terminated.is_none() && it.state.waiting.is_none());
    !pod.is_finished() && may_run
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let attacher = Attacher {
        nodes: setup.watch(),
        pods: setup.watch(),
        claims: setup.watch(),
        volumes: setup.watch(),
        drivers: setup.watch(),
        attachments: setup.watch(),
        remembered: Arc::default(),
        executor: setup.executor(),
    };
    let this = attacher.clone();
    attacher.nodes.on_change(move |change| {
        let is_altered = change.alters(|node| {
            let volumes = (&node.status.volumes_in_use, &node.status.volumes_attached);
            (is_managed(node), node.is_ready(), &node.spec.taints, volumes)
        });
        if let Some(removed) = change.removed().filter(|node| is_managed(node)) {
            this.remembered.lock().entry(change.key.clone()).or_default().last_in_use =
                removed.status.volumes_in_use.clone();
        }
        if is_altered && change.versions().any(is_managed) {
            this.executor.queue().add(change.key.clone());
        }
    });
    let this = attacher.clone();
    attacher.pods.on_change(move |change| {
        for pod in change.versions().filter(|pod| pod.spec.volumes.claims().next().is_some()) {
            if change.alters(|pod| (&pod.spec.node_name, needs_volumes(pod))) {
                this.wake_node_of(pod);
            }
        }
    });
    let this = attacher.clone();
    attacher.claims.on_change(move |change| this.wake_users(change.key));
    let this = attacher.clone();
    attacher.volumes.on_change(move |change| change.versions().for_each(|volume| this.wake_users_of(volume)));
    let this = attacher.clone();
    attacher.drivers.on_change(move |_| this.nodes.wake_all(this.executor.queue()));
    let this = attacher.clone();
    attacher.attachments.on_change(move |change| {
        change.versions().for_each(|it| this.executor.queue().add(Key::cluster(&it.spec.node_name)));
        // Another node may have been waiting for it.
        let freed = change.removed().and_then(|it| unique_name(&*this.volume_of(it)?));
        freed.iter().flat_map(|name| this.volumes.lookup(&BY_UNIQUE_NAME, name)).for_each(|it| this.wake_users_of(&it));
    });
    Box::new(attacher)
}

#[async_trait]
impl Controller for Attacher {
    async fn reconcile(&self, key: &Key) -> Result {
        let node = match self.nodes.get(key) {
            // Only the server can say that a node is gone.
            None if self.attachments.count(&BY_NODE, key.name()) > 0 => self.nodes.fetch(key).await?,
            cached => cached,
        };
        let mut remembered = self.remembered.lock().remove(key).unwrap_or_default();
        if node.as_deref().is_some_and(|node| !is_managed(node)) {
            return Ok(());
        }
        let volumes = NodeVolumes {
            name: key.name(),
            node: node.as_deref(),
            in_use: node.as_ref().map_or(&remembered.last_in_use, |node| &node.status.volumes_in_use),
            needs: if node.is_some() { self.needs(key.name()) } else { BTreeMap::new() },
            attachments: self.attachments_of(key.name(), node.as_deref()),
        };
        let mut plans = vec![volumes.plan_detaching(&mut remembered.waiting, self.executor.now())];
        plans.extend(volumes.plan_attaching());
        if !volumes.attachments.is_empty() {
            let mut all = self.remembered.lock();
            let kept = all.entry(key.clone()).or_default();
            kept.waiting = remembered.waiting;
            kept.last_in_use.extend(remembered.last_in_use.into_iter().filter(|_| node.is_none()));
        }
        let mut outcome = Ok(());
        for plan in plans {
            outcome = outcome.and(self.executor.run(key, plan).await);
        }
        outcome
    }
}

impl Attacher {
    fn wake_node_of(&self, pod: &Pod) {
        if let Some(node) = self.nodes.get(&Key::cluster(&pod.spec.node_name)).filter(|node| is_managed(node)) {
            self.executor.queue().add(node.metadata.key());
        }
    }

    fn wake_users(&self, claim: &Key) {
        self.pods.lookup(&PODS_BY_CLAIM, &claim.to_string()).iter().for_each(|pod| self.wake_node_of(pod));
    }

    fn wake_users_of(&self, volume: &Volume) {
        volume.spec.claim_ref.iter().for_each(|claim| self.wake_users(&claim.key()));
    }

    fn volume_of(&self, attachment: &Attachment) -> Option<Arc<Volume>> {
        self.volumes.get(&Key::cluster(&attachment.spec.source.persistent_volume_name))
    }

    fn needs(&self, node: &str) -> BTreeMap<String, Need> {
        let mut needs = BTreeMap::new();
        for pod in self.pods.lookup(&Pod::BY_NODE, node).iter().filter(|pod| needs_volumes(pod)) {
            for (claim, source) in pod.claims().zip(pod.spec.volumes.claims()) {
                let Some((name, volume)) = self.attachable(pod, &claim, source) else { continue };
                let need = || Need { held_by: self.holder(&name, &volume, node), volume, pods: Vec::new() };
                needs.entry(name.clone()).or_insert_with(need).pods.push(pod.clone());
            }
        }
        needs
    }

    /// The volume behind a pod's claim, with its unique name, if its driver attaches volumes.
    fn attachable(&self, pod: &Pod, claim: &str, source: &ClaimVolume) -> Option<(String, Arc<Volume>)> {
        let claim = self.claims.get(&Key::new(&pod.metadata.namespace, claim)).filter(|claim| claim.is_bound())?;
        let is_ours = matches!(source, ClaimVolume::Claim(_)) || claim.metadata.is_controlled_by(&pod.metadata);
        let volume =
            self.volumes.get(&Key::cluster(&claim.spec.volume_name)).filter(|it| is_ours && it.is_for(&claim))?;
        let driver = self.drivers.get(&Key::cluster(&volume.spec.csi.as_ref()?.driver));
        let name = unique_name(&volume).filter(|_| driver.is_none_or(|it| it.spec.attach_required != Some(false)))?;
        Some((name, volume))
    }

    /// Several PersistentVolumes can stand for one disk.
    fn holder(&self, unique_name: &str, volume: &Volume, node: &str) -> Option<String> {
        if volume.spec.access_modes.iter().any(|mode| mode.ends_with("Many")) {
            return None;
        }
        let same = self.volumes.lookup(&BY_UNIQUE_NAME, unique_name);
        let attachments = same.iter().flat_map(|it| self.attachments.lookup(&BY_VOLUME, &it.metadata.name));
        attachments.map(|it| it.spec.node_name.clone()).find(|other| other != node)
    }

    /// Only those with the name that this controller would give them. The node's status stands in for a lost volume.
    fn attachments_of(&self, name: &str, node: Option<&Node>) -> BTreeMap<String, Arc<Attachment>> {
        let ours = |attachment: Arc<Attachment>| {
            let listed = node.iter().flat_map(|node| &node.status.volumes_attached).map(|it| it.name.clone());
            let mut candidates = self.volume_of(&attachment).and_then(|it| unique_name(&it)).into_iter().chain(listed);
            let found = candidates.find(|it| attachment_name(it, name).as_ref() == Some(&attachment.metadata.name))?;
            Some((found, attachment))
        };
        self.attachments.lookup(&BY_NODE, name).into_iter().filter_map(ours).collect()
    }
}
