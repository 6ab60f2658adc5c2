//! A kubelet's own check that a pod fits its node: a new one, which may have bypassed the scheduler, or a resized one.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;

use super::resize;
use crate::{
    objects::{Node, NodeRules, Phase, Pod},
    runtime::{Cache, Change, Index, Setup},
    scheduler::{Amounts, Demand, HostPort, Size},
};

const OS_LABEL: &str = "kubernetes.io/os";
/// A kubelet makes room for such a pod by evicting others.
const CRITICAL_PRIORITY: i32 = 2_000_000_000;

/// The pods whose resize waits, by their node.
const RESIZE_PENDING: Index<Pod> = Index {
    name: "resize-pending",
    terms: |pod| pod.pending_resize().map(|_| pod.spec.node_name.clone()).into_iter().collect(),
};

#[derive(Debug)]
pub struct Rejection {
    pub reason: String,
    pub message: String,
}

pub struct Admission {
    pods: Cache<Pod>,
    by_node: Arc<Mutex<HashMap<String, Ledger>>>,
}

#[derive(Default)]
struct Ledger {
    /// The UIDs of the pods that were let in, until their status shows it.
    entering: HashSet<String>,
    /// By UID, the generation of each pod whose resize was granted.
    resized: HashMap<String, i64>,
    /// No less than what the node's pods take. They are counted again only when a pod does not fit beside this.
    at_most: Option<Load>,
}

/// What some pods take of their node.
#[derive(Default)]
struct Load {
    pods: i128,
    requests: Amounts,
    ports: Vec<HostPort>,
}

fn is_admitted(pod: &Pod) -> bool {
    pod.status.start_time.is_some() || pod.status.phase != Phase::Pending
}

fn needs(Pod { spec, .. }: &Pod) -> impl PartialEq {
    (&spec.containers, &spec.init_containers, &spec.resources, &spec.overhead)
}

impl Admission {
    pub fn watch(setup: &Setup) -> Self {
        let admission = Self { pods: setup.watch(), by_node: Arc::default() };
        let by_node = admission.by_node.clone();
        admission.pods.on_change(move |change| {
            let node = change.versions().map(|pod| &pod.spec.node_name).find(|name| !name.is_empty());
            if let Some(node) = node.filter(|_| change.alters(|pod| (is_admitted(pod), needs(pod))))
                && let Some(ledger) = by_node.lock().get_mut(node.as_str())
            {
                ledger.follow(&change);
            }
        });
        let (pods, queue) = (admission.pods.clone(), setup.queue());
        let retry_resizes =
            move |node: &str| pods.lookup(&RESIZE_PENDING, node).iter().for_each(|pod| queue.add(pod.metadata.key()));
        let on_pod = retry_resizes.clone();
        admission.pods.on_change(move |change| {
            let has_left = change.new.is_none_or(|pod| !pod.is_active());
            if let Some(old) = change.old.filter(|old| old.is_active() && (has_left || resize::is_requested(old))) {
                on_pod(&old.spec.node_name);
            }
        });
        let by_node = admission.by_node.clone();
        setup.watch::<Node>().on_change(move |change| {
            if change.new.is_none() {
                by_node.lock().remove(change.key.name());
            } else if change.old.is_some() && change.alters(|node| &node.status.allocatable) {
                retry_resizes(change.key.name());
            }
        });
        admission
    }

    pub fn admit(&self, pod: &Pod, node: &Node) -> Result<(), Rejection> {
        if is_admitted(pod) || !pod.is_active() {
            return Ok(());
        }
        let name = &node.metadata.name;
        self.by_node.lock().entry(name.clone()).or_default().admit(pod, node, || self.pods.lookup(&Pod::BY_NODE, name))
    }

    /// Grants the resize that the pod asks for, if any, or tells why it must wait.
    pub fn resize(&self, pod: &Pod, node: &Node) -> Option<Rejection> {
        if !pod.is_active() || !resize::is_requested(pod) {
            return None;
        }
        let name = &node.metadata.name;
        self.by_node.lock().entry(name.clone()).or_default().resize(pod, node, self.pods.lookup(&Pod::BY_NODE, name))
    }
}

impl Ledger {
    /// A pod has come, gone, been admitted or been resized.
    fn follow(&mut self, change: &Change<Pod>) {
        if let Some(gone) = change.removed() {
            self.entering.remove(&gone.metadata.uid);
            self.resized.remove(&gone.metadata.uid);
        }
        let Some(pod) = change.new else { return };
        let is_resized = change.old.is_some_and(|old| needs(old) != needs(pod));
        let is_uncounted = is_admitted(pod) && !self.entering.remove(&pod.metadata.uid) && pod.is_active();
        if is_resized || is_uncounted {
            self.at_most = None;
        }
    }

    fn admit(&mut self, pod: &Pod, node: &Node, bound: impl FnOnce() -> Vec<Arc<Pod>>) -> Result<(), Rejection> {
        if self.entering.contains(&pod.metadata.uid) {
            return Ok(());
        }
        let demand = Demand::of(pod);
        let load = match &mut self.at_most {
            Some(load) if judge(pod, &demand, node, load).is_ok() => load,
            outdated => {
                let mut residents = bound();
                residents.retain(|it| it.is_active() && (is_admitted(it) || self.entering.contains(&it.metadata.uid)));
                let load = outdated.insert(Load::of(&residents, &self.resized));
                if pod.spec.priority >= CRITICAL_PRIORITY {
                    residents.retain(|it| it.spec.priority >= CRITICAL_PRIORITY);
                    judge(
                        pod,
                        &demand,
                        node,
                        &Load { ports: load.ports.clone(), ..Load::of(&residents, &self.resized) },
                    )?;
                } else {
                    judge(pod, &demand, node, load)?;
                }
                load
            }
        };
        load.add(demand, 1);
        self.entering.insert(pod.metadata.uid.clone());
        Ok(())
    }

    fn resize(&mut self, pod: &Pod, node: &Node, mut others: Vec<Arc<Pod>>) -> Option<Rejection> {
        let (meta, wanted) = (&pod.metadata, Demand::at(Size::Wanted, pod).requests);
        others.retain(|it| {
            it.metadata.uid != meta.uid
                && it.is_active()
                && (is_admitted(it) || self.entering.contains(&it.metadata.uid))
        });
        // What does not grow needs no room, even on a node that is overfull.
        let held = Demand::at(Size::Allocated, pod).requests;
        let grown = |wanted, held| if wanted > held { wanted } else { 0 };
        let wanted =
            Amounts { cpu: grown(wanted.cpu, held.cpu), memory: grown(wanted.memory, held.memory), ..<_>::default() };
        let beside_others = Load { pods: 0, ..Load::of(&others, &self.resized) };
        for (reason, load) in [("Infeasible", Load::default()), ("Deferred", beside_others)] {
            if let Some(Rejection { message, .. }) = shortage(&wanted, &load, node, pod) {
                return Some(Rejection { reason: reason.into(), message });
            }
        }
        self.resized.insert(meta.uid.clone(), meta.generation);
        self.at_most = None;
        None
    }
}

impl Load {
    /// A resize takes room only once it is granted.
    fn of(pods: &[Arc<Pod>], resized: &HashMap<String, i64>) -> Self {
        let mut load = Self::default();
        let (resizing, pods): (Vec<_>, Vec<_>) = pods.iter().partition(|pod| resize::is_requested(pod));
        for pod in resizing {
            let is_granted = resized.get(&pod.metadata.uid) == Some(&pod.metadata.generation);
            load.add(Demand::at(if is_granted { Size::Larger } else { Size::Allocated }, pod), 1);
        }
        // Replicas are neighbours in the list, and are weighed once.
        for alike in pods.chunk_by(|a, b| needs(a) == needs(b)) {
            load.add(Demand::of(alike[0]), alike.len() as i128);
        }
        load
    }

    fn add(&mut self, demand: Demand, times: i128) {
        self.pods += times;
        self.requests.add(&demand.requests, times);
        self.ports.extend(demand.ports);
    }
}

fn judge(pod: &Pod, demand: &Demand, node: &Node, load: &Load) -> Result<(), Rejection> {
    let reject = |reason: &str, message: &str| Err(Rejection { reason: reason.into(), message: message.into() });
    let fail = |filter: &str, why: &str| reject(filter, &format!("Predicate {filter} failed: node(s) {why}"));
    let differs = |os: Option<&str>| os.zip(node.metadata.label(OS_LABEL)).is_some_and(|(ours, theirs)| ours != theirs);
    let rules = NodeRules::of(&pod.spec);
    if differs(pod.metadata.label(OS_LABEL)) {
        reject("PodOSSelectorNodeLabelDoesNotMatch", "The pod's label kubernetes.io/os is not the node's")
    } else if differs(pod.spec.os.as_ref().map(|os| os.name.as_str())) {
        reject("PodOSNotSupported", "The pod's spec.os is not the node's")
    } else if let Some(feature) = demand.features.iter().find(|feature| !node.declares(**feature)) {
        reject("PodFeatureUnsupported", &format!("The node does not declare the feature {feature}"))
    } else if let Some(rejection) = shortage(&demand.requests, load, node, pod) {
        Err(rejection)
    } else if !rules.selects(node) {
        fail("NodeAffinity", "didn't match Pod's node affinity/selector")
    } else if demand.ports.iter().any(|port| load.ports.iter().any(|taken| port.clashes_with(taken))) {
        fail("NodePorts", "didn't have free ports for the requested pod ports")
    } else if rules.untolerated(node, "NoExecute").next().is_some() {
        fail("TaintToleration", "had taints that the pod didn't tolerate")
    } else {
        Ok(())
    }
}

fn shortage(wanted: &Amounts, Load { pods, requests: used, .. }: &Load, node: &Node, pod: &Pod) -> Option<Rejection> {
    let (listed, total) = (&node.status.allocatable, Amounts::parse(&node.status.allocatable));
    let usual = [("pods", 1, *pods, total.other("pods")), ("cpu", wanted.cpu, used.cpu, total.cpu)];
    let memory = ("memory", wanted.memory, used.memory, total.memory);
    let others = wanted.others.iter().map(|(name, amount)| (&**name, *amount, used.other(name), total.other(name)));
    // A kubelet ignores extended resources that its node lacks, and a Node of the user's own may state no size.
    let by_devices = || pod.status.extended_resource_claim_status.iter().flat_map(|it| &it.request_mappings);
    let is_limited = |name: &str| {
        (listed.contains_key(name) || name.starts_with("hugepages-")) && by_devices().all(|it| it.resource_name != name)
    };
    let mut amounts = usual.into_iter().chain([memory]).chain(others);
    let (name, wanted, used, total) =
        amounts.find(|&(name, wanted, used, total)| is_limited(name) && wanted > 0 && wanted > total - used)?;
    let message =
        format!("Node didn't have enough resource: {name}, requested: {wanted}, used: {used}, capacity: {total}");
    Some(Rejection { reason: format!("OutOf{name}"), message })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::object;

    fn asking(name: &str, amount: &str) -> Value {
        json!({"containers": [{"resources": {"requests": {name: amount}}}]})
    }

    fn pod(name: &str, phase: &str, stated: &Value) -> Arc<Pod> {
        let mut spec = json!({"tolerations": [{"key": "a"}]});
        json_patch::merge(&mut spec, stated);
        Arc::new(object(json!({"metadata": {"name": name}, "spec": spec, "status": {"phase": phase}})))
    }

    fn node() -> Node {
        object(json!({
            "metadata": {"labels": {OS_LABEL: "linux"}},
            "spec": {"taints": [{"key": "a", "effect": "NoExecute"}, {"key": "b", "effect": "NoSchedule"}]},
            "status": {"allocatable": {"cpu": "4", "pods": "3", "a.b/gpu": "1"}},
        }))
    }

    #[test]
    fn a_pod_must_fit_beside_those_that_are_there() {
        let on_port = |port: i32| json!({"containers": [{"ports": [{"hostPort": port}]}]});
        let critical = json!({"priority": CRITICAL_PRIORITY, "containers": asking("cpu", "4")["containers"]});
        let cases = [
            (asking("cpu", "2"), vec![asking("cpu", "1"); 2], ""),
            (asking("cpu", "2001m"), vec![asking("cpu", "1"); 2], "OutOfcpu"),
            (critical.clone(), vec![asking("cpu", "1"); 3], ""),
            (critical.clone(), vec![critical], "OutOfcpu"),
            (json!({}), vec![asking("cpu", "9")], ""),
            (json!({}), vec![json!({}); 3], "OutOfpods"),
            (asking("a.b/gpu", "2"), vec![], "OutOfa.b/gpu"),
            (asking("a.b/unknown", "2"), vec![], ""),
            (asking("hugepages-2Mi", "2Mi"), vec![], "OutOfhugepages-2Mi"),
            (on_port(80), vec![on_port(81), on_port(80)], "NodePorts"),
            (on_port(80), vec![on_port(81)], ""),
            (json!({"nodeSelector": {"a": "b"}}), vec![], "NodeAffinity"),
            (json!({"os": {"name": "windows"}}), vec![], "PodOSNotSupported"),
            (
                json!({"containers": [{"restartPolicyRules": [{"action": "RestartAllContainers"}]}]}),
                vec![],
                "PodFeatureUnsupported",
            ),
            (json!({"tolerations": []}), vec![], "TaintToleration"),
        ];
        for (spec, residents, expected) in cases {
            let residents = || residents.iter().map(|spec| pod("old", "Running", spec)).collect();
            let verdict = Ledger::default().admit(&pod("new", "Pending", &spec), &node(), residents);
            assert_eq!(verdict.err().map(|it| it.reason).unwrap_or_default(), expected, "{spec}");
        }
        let on_a_node_of_no_size =
            Ledger::default().admit(&pod("new", "Pending", &asking("cpu", "1")), &object(json!({})), Vec::new);
        assert!(on_a_node_of_no_size.is_ok());
    }

    #[test]
    fn a_resize_waits_for_room_that_no_other_has_been_granted() {
        let resized = |name: &str, from: &str, to: &str| -> Arc<Pod> {
            let status = json!({"phase": "Running", "containerStatuses": asking("cpu", from)["containers"]});
            Arc::new(object(json!({"metadata": {"name": name}, "spec": asking("cpu", to), "status": status})))
        };
        let cases = [
            // (the CPUs of two pods before and after, on a node with four, and why each must wait)
            (["1", "2", "1", "2"], ["", ""]),
            (["1", "3", "1", "2"], ["", "Deferred"]),
            (["1", "4", "1", "3"], ["Deferred", ""]),
            (["1", "5", "9", "8"], ["Infeasible", ""]),
        ];
        for (sizes, expected) in cases {
            let (mut ledger, pods) =
                (Ledger::default(), [resized("a", sizes[0], sizes[1]), resized("b", sizes[2], sizes[3])]);
            let verdicts = pods.each_ref().map(|pod| ledger.resize(pod, &node(), pods.to_vec()));
            assert_eq!(verdicts.map(|it| it.map(|it| it.reason).unwrap_or_default()), expected, "{sizes:?}");
        }
    }

    #[test]
    fn a_node_is_counted_again_only_when_it_may_be_full() {
        let (mut ledger, node, two) = (Ledger::default(), node(), asking("cpu", "2"));
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| pod(name, "Pending", &two));
        assert!(ledger.admit(&a, &node, Vec::new).is_ok());
        assert!(ledger.admit(&b, &node, || panic!("there is room")).is_ok());
        assert!(ledger.admit(&b, &node, || panic!("it is in already")).is_ok());
        assert!(
            ledger.admit(&c, &node, || vec![a.clone(), b.clone(), c.clone()]).is_err(),
            "before any status is written"
        );
        assert!(ledger.admit(&c, &node, || vec![pod("a", "Succeeded", &two), b.clone(), c.clone()]).is_ok());

        let mut ledger = Ledger::default();
        assert!(ledger.admit(&a, &node, Vec::new).is_ok());
        let (key, running, grown) =
            (&a.metadata.key(), pod("a", "Running", &two), pod("a", "Running", &asking("cpu", "3")));
        ledger.follow(&Change { key, old: Some(&*a), new: Some(&*running) });
        assert!(ledger.entering.is_empty() && ledger.at_most.is_some());
        ledger.follow(&Change { key, old: Some(&*running), new: Some(&*grown) });
        assert!(ledger.admit(&d, &node, || vec![grown]).is_err(), "beside a pod that has grown");
    }
}
