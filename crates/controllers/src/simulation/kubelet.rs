//! Reports on the pods of simulated nodes as a kubelet would, and lets them go when they are deleted.

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use jiff::Timestamp;
use kelson_table::Profile;

use super::{
    Settings, Simulation,
    admission::{Admission, Rejection},
    behaviour::Behaviour,
    events::{self, Budget},
    off, pod_status,
    progress::Progress,
    sources::{CachedSources, Sources},
    stage::Stage,
};
use crate::{
    Config,
    objects::{Node, Phase, Pod, whole_seconds},
    runtime::{Cache, Controller, DeleteOptions, Event, Index, Key, Patch, Plan, Setup},
};

const ADDRESSES: (Ipv4Addr, Ipv6Addr) = (Ipv4Addr::new(10, 128, 0, 1), Ipv6Addr::new(0xfd10, 0x128, 0, 0, 0, 0, 0, 1));
/// 10.128.0.0/10, without its ends.
const ADDRESS_COUNT: u32 = (1 << 22) - 2;
const BY_ADDRESS: Index<Pod> =
    Index { name: "address", terms: |pod| pod.status.pod_ips.iter().take(1).map(|it| it.ip.clone()).collect() };

/// Gives out the addresses of pods.
struct Allocator {
    pods: Cache<Pod>,
    simulation: Simulation,
    next: AtomicU32,
}

/// What a plan for one pod is made from.
pub struct Kubelet<'a> {
    pub node: &'a Node,
    pub settings: &'a Settings,
    pub sources: &'a dyn Sources,
    pub allocate: &'a dyn Fn() -> Vec<String>,
    /// Gives back the Events that may be recorded.
    pub afford: &'a dyn Fn(Vec<Event>) -> Vec<Event>,
    /// Why the resize that the pod asks for must wait.
    pub pending_resize: Option<Rejection>,
    pub profile: Profile,
    pub now: Timestamp,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    if !config.simulation.is_on() {
        return off(setup);
    }
    let (pods, nodes, queue) = (setup.watch::<Pod>(), setup.watch::<Node>(), setup.queue());
    pods.on_change(move |change| {
        if change.new.is_some_and(|pod| !pod.spec.node_name.is_empty()) {
            queue.add(change.key.clone());
        }
    });
    let (residents, queue) = (pods.clone(), setup.queue());
    nodes.on_change(move |change| {
        if change.alters(Node::is_simulated) {
            residents.lookup(&Pod::BY_NODE, change.key.name()).iter().for_each(|pod| queue.add(pod.metadata.key()));
        }
    });
    let allocator = Allocator { pods: pods.clone(), simulation: config.simulation.clone(), next: AtomicU32::new(0) };
    let (sources, admission) = (CachedSources::watch(setup), Admission::watch(setup));
    let (budget, profile) = (Budget::new(setup.clock()), setup.profile());
    setup.planner(move |key, now| {
        let Some(pod) = pods.get(key) else { return sources.rights.plan(key).unwrap_or_default() };
        let node = nodes.get(&Key::cluster(&pod.spec.node_name)).filter(|node| node.is_simulated());
        let Some(node) = node else { return Plan::new() };
        sources.rights.meet(&pod);
        let kubelet = Kubelet {
            node: &node,
            settings: &allocator.simulation.settings,
            sources: &sources,
            allocate: &|| allocator.unused_addresses(),
            afford: &|events| budget.afford(events),
            pending_resize: admission.resize(&pod, &node),
            profile,
            now: whole_seconds(now),
        };
        admission.admit(&pod, &node).map_or_else(|rejection| kubelet.reject(&pod, rejection), |()| kubelet.plan(&pod))
    })
}

impl Kubelet<'_> {
    pub fn plan(&self, pod: &Pod) -> Plan {
        let meta = &pod.metadata;
        let plan = if pod.is_finished() { Plan::new() } else { self.report(pod) };
        if meta.is_deleting() && !meta.awaits_only_finalizers() {
            return plan.delete_with(pod, DeleteOptions::without_grace());
        }
        plan
    }

    /// That is final, so it must not rest on an old copy of the node.
    pub fn reject(&self, pod: &Pod, Rejection { reason, message }: Rejection) -> Plan {
        let status = fields!(core::v1::PodStatus {
            phase: Phase::Failed,
            reason: reason,
            message: format!("Pod was rejected: {message}"),
            start_time: self.now,
        });
        let plan = Plan::new().wake_after(Duration::from_secs(1)).confirm(self.node).patch(pod, Patch::status(status));
        plan.record(pod, (self.afford)(vec![Event::warning(reason, message)]))
    }

    fn report(&self, pod: &Pod) -> Plan {
        let (stage, next) = match Behaviour::of(pod, self.settings) {
            _ if pod.metadata.is_deleting() => (Stage::Killed, None),
            Ok(behaviour) => Stage::of(pod, behaviour, self.now),
            Err(why) => (Stage::Mistyped(why), None),
        };
        let progress = Progress::of(pod, stage, self.sources);
        let events = || (self.afford)(events::of(pod, &progress, self.sources));
        // Nobody would see the last status of a pod that no finalizer holds.
        if pod.metadata.is_deleting() && pod.metadata.finalizers.is_empty() {
            return Plan::new().record(pod, events());
        }
        let Some(mut status) = pod_status::render(pod, &progress, self) else { return Plan::new().wake_at(next) };
        if pod.status.pod_ips.is_empty() {
            let internal = self.node.status.addresses.iter().filter(|address| address.r#type == "InternalIP");
            let host: Vec<String> = internal.map(|it| it.address.clone()).collect();
            let own = match (pod.spec.host_network, progress.has_sandbox) {
                (true, _) => host.clone(),
                (false, true) => (self.allocate)(),
                (false, false) => Vec::new(),
            };
            set!(status,
                host_ip: host.first(),
                host_ips: Vec::from_iter(host.iter().map(|ip| fields!(core::v1::HostIP { ip: ip }))),
                pod_ip: own.first(),
                pod_ips: Vec::from_iter(own.iter().map(|ip| fields!(core::v1::PodIP { ip: ip }))),
            );
        }
        Plan::new().patch(pod, Patch::status(status)).record(pod, events()).wake_at(next)
    }
}

impl Allocator {
    /// The counter keeps concurrent pods apart, and the cache knows those from before a restart.
    fn unused_addresses(&self) -> Vec<String> {
        loop {
            let offset = self.next.fetch_add(1, Ordering::Relaxed) % ADDRESS_COUNT;
            let addresses: Vec<_> =
                self.simulation.addresses(ADDRESSES, offset).iter().map(ToString::to_string).collect();
            if addresses.iter().all(|address| self.pods.lookup(&BY_ADDRESS, address).is_empty()) {
                return addresses;
            }
        }
    }
}
