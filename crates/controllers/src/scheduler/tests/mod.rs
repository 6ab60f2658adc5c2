//! Tables of small clusters, and what the scheduler makes of them.

mod costs;
mod device_features;
mod devices;
mod filters;
mod preemption;
mod scores;
mod volumes;
mod waking;

use std::sync::Arc;

use kelson_clock::{Instant, Random};
use kelson_table::{Gate, Profile};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    NAME,
    objects::Objects,
    plugins::{Cycle, Fit},
    round::{State, Step},
    search::{Placement, Remedy},
    snapshot::PodInfo,
};
use crate::{
    objects::{Node, Pod},
    testing::object,
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

fn profile(version: &str) -> Profile {
    Profile::of(version.parse().unwrap())
}

fn merged(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

fn named<T: DeserializeOwned>(name: &str, json: Value) -> Arc<T> {
    Arc::new(object(merged(json, json!({"metadata": {"name": name}}))))
}

fn global<T: DeserializeOwned>(name: &str, json: Value) -> Arc<T> {
    named(name, merged(json, json!({"metadata": {"namespace": ""}})))
}

/// `a` and `b` are in the zone `x`, `c` is in `y`, and `d` is in none. Each has four CPUs.
fn node(name: &str, patch: Value) -> Arc<Node> {
    let zone = [("a", "x"), ("b", "x"), ("c", "y")].into_iter().find(|it| it.0 == name).map(|it| it.1);
    let node = json!({"status": {"allocatable": {"cpu": "4", "memory": "4Gi", "pods": "9"}}});
    let node = merged(node, json!({"metadata": {"labels": {Node::HOSTNAME: name, Node::ZONE: zone}}}));
    global(name, merged(node, patch))
}

fn pod(app: &str, spec: Value) -> Value {
    json!({"metadata": {"labels": {"app": app}}, "spec": merged(json!({"schedulerName": NAME}), spec)})
}

fn on(node: &str, pod: Value) -> Value {
    merged(pod, json!({"spec": {"nodeName": node}}))
}

fn cpu(amount: u32) -> Value {
    json!({"containers": [{"resources": {"requests": {"cpu": amount.to_string()}}}]})
}

fn term(app: &str, key: &str) -> Value {
    json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}})
}

fn near(term: Value) -> Value {
    json!({"affinity": {"podAffinity": {REQUIRED: [term]}}})
}

fn apart(term: Value) -> Value {
    json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}})
}

fn spread(key: &str, patch: Value) -> Value {
    let constraint = merged(term("web", key), json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}));
    json!({"topologySpreadConstraints": [merged(constraint, patch)]})
}

/// The placed pods are named `p0`, `p1` and so on.
fn cluster(nodes: &str, placed: &[Value]) -> State {
    let mut state = State::new(Objects::default(), Random::seeded(0));
    nodes.split(' ').for_each(|name| _ = state.snapshot.set_node(node(name, json!({}))));
    placed.iter().enumerate().for_each(|(number, pod)| state.add(&format!("p{number}"), pod.clone()));
    state
}

impl State {
    fn add(&mut self, name: &str, pod: Value) {
        let pod: Arc<Pod> = named(name, pod);
        self.observe(&pod.metadata.key(), Some(pod));
    }

    /// The nodes that the pod may take, or what rules out all of them.
    fn fitting(&mut self, pod: Value) -> String {
        self.snapshot.mark_usable(|_| true);
        let pod = PodInfo::new(named("new", pod));
        match Cycle::new(&pod, &self.snapshot, &self.objects) {
            Err(blocked) => blocked.why,
            Ok(mut cycle) => {
                let fitting = self.snapshot.nodes.iter().filter(|info| cycle.fits(info, &mut Vec::new()));
                Vec::from_iter(fitting.map(|info| info.name())).join(" ")
            }
        }
    }

    fn steps(&mut self) -> Vec<(Arc<Pod>, Step)> {
        self.snapshot.mark_usable(|_| true);
        self.wake(Instant::START + self.objects.now.as_duration().unsigned_abs());
        self.plan_resizes().into_iter().chain(self.plan()).collect()
    }

    /// What a round does with these new pods, which are named `w0`, `w1` and so on.
    fn round(&mut self, waiting: &[Value]) -> String {
        waiting.iter().enumerate().for_each(|(number, pod)| self.add(&format!("w{number}"), pod.clone()));
        let show = |(_, step): (_, Step)| match step {
            Step::Bind(node, _) => node,
            Step::Hold(held) if held.volumes.is_empty() => format!("{} held", held.node),
            Step::MakeRoom(it) => format!("room without {}", it.victims[0].metadata.name),
            Step::Hold(Placement { node, volumes, .. }) => {
                let volumes = volumes.iter().map(|(_, it)| it.as_ref().map_or("new", |volume| &volume.metadata.name));
                format!("{node} with {}", Vec::from_iter(volumes).join(" "))
            }
            Step::Refuse(refusal) => match refusal.remedy {
                Remedy::Preempt(it) => {
                    let victims = Vec::from_iter(it.victims.iter().map(|victim| victim.metadata.name.as_str()));
                    format!("{} without {}", it.node, victims.join(" "))
                }
                Remedy::Deallocate(claim) => format!("free {}", claim.metadata.name),
                Remedy::Wait => "wait".into(),
                Remedy::None => "refuse".into(),
            },
        };
        Vec::from_iter(self.steps().into_iter().map(show)).join(", ")
    }

    fn refusal(&mut self, pod: Value) -> String {
        self.add("new", pod);
        match self.steps().pop() {
            Some((_, Step::Refuse(refusal))) => refusal.message,
            _ => panic!("the pod was not refused"),
        }
    }
}
