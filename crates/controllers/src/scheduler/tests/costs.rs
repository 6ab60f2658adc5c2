//! How much work the scheduler does, counted in pods looked at, searches and writes.

use super::*;
use crate::{
    objects::Selector,
    runtime::Key,
    scheduler::round::{MAX_VAIN_RETRIES, SCHEDULED},
};

/// More than one round takes.
const CROWD: usize = 600;

impl State {
    /// One round, after which the refused pods show their messages. Gives the pods that it placed, and its writes.
    fn told_round(&mut self) -> (Vec<String>, usize) {
        let (steps, mut placed) = (self.steps(), Vec::new());
        for (pod, step) in &steps {
            let Step::Refuse(refusal) = step else {
                placed.push(pod.metadata.name.clone());
                continue;
            };
            let mut told = Pod::clone(pod);
            told.status = object(json!({"conditions": [{"type": SCHEDULED, "message": refusal.message}]}));
            self.observe(&pod.metadata.key(), Some(told.into()));
        }
        (placed, steps.len())
    }

    /// Rounds until no pod is due. Gives the pods that were placed, and the numbers of searches and of writes.
    fn settle(&mut self) -> (String, usize, usize) {
        let (mut placed, mut searches, mut writes) = (Vec::new(), 0, 0);
        loop {
            let round = self.told_round();
            placed.extend(round.0);
            (searches, writes) = (searches + self.searches, writes + round.1);
            if !self.queue.has_due() {
                return (placed.join(" "), searches, writes);
            }
        }
    }
}

/// One node, with three of its four CPUs taken by `p0`, and a crowd of pods that wait.
fn crowded(spec: &Value, are_alike: bool) -> State {
    let mut state = cluster("a", &[on("a", merged(pod("db", cpu(3)), json!({"spec": {"priority": 9}})))]);
    for number in 0..CROWD {
        let app = if are_alike { "web".into() } else { format!("web-{number}") };
        state.add(&format!("w{number:04}"), pod(&app, spec.clone()));
    }
    let (placed, _, writes) = state.settle();
    assert_eq!((&*placed, writes), ("", CROWD), "{spec}");
    state
}

#[test]
fn pods_that_fit_nowhere_cost_nothing_while_others_come_and_go() {
    let cases = [
        // (what the crowd asks for, how many of it are looked at when a pod comes, and when one goes)
        (cpu(5), 0, 0),
        (json!({"nodeSelector": {"disk": "none"}}), 0, 0),
        (json!({"volumes": [{"persistentVolumeClaim": {"claimName": "missing"}}]}), 0, 0),
        (apart(term("db", Node::HOSTNAME)), 0, 1),
        (near(term("cache", Node::HOSTNAME)), 1, 1),
        (cpu(2), 0, 1),
        (merged(cpu(2), json!({"priority": 5})), 0, 1),
    ];
    for (spec, on_arrival, on_departure) in cases {
        let mut state = crowded(&spec, true);
        let looked_at = |state: &mut State| {
            let mut count = 0;
            state.queue.wake(Instant::START, state.snapshot.changes.lifted(), |_| {
                count += 1;
                false
            });
            count
        };
        state.add("one", pod("other", json!({})));
        state.add("two", pod("other", json!({})));
        assert_eq!(state.settle(), ("one two".into(), 2, 2), "{spec}");
        assert_eq!((looked_at(&mut state), state.settle()), (on_arrival, (String::new(), 0, 0)), "{spec}");
        state.observe(&Key::new("ns", "one"), None);
        assert_eq!((looked_at(&mut state), state.settle()), (on_departure, (String::new(), 0, 0)), "{spec}");
    }
}

#[test]
fn freed_room_costs_a_search_for_each_pod_that_gets_some() {
    for are_alike in [true, false] {
        let mut state = crowded(&cpu(2), are_alike);
        state.observe(&Key::new("ns", "p0"), None);
        assert_eq!(state.settle(), ("w0000 w0001".into(), 2, 2));
        state.observe(&Key::new("ns", "w0000"), None);
        assert_eq!(state.settle(), ("w0002".into(), 1, 1));
    }
}

#[test]
fn a_new_pod_does_not_wait_for_a_crowd_to_be_refused_again() {
    for are_alike in [true, false] {
        let mut state = crowded(&apart(term("db", Node::ZONE)), are_alike);
        state.snapshot.set_node(node("b", json!({})));
        state.add("young", pod("other", json!({})));
        assert_eq!(state.told_round(), (vec!["young".into()], MAX_VAIN_RETRIES + 1));
        assert_eq!(state.settle().2, CROWD - MAX_VAIN_RETRIES, "each message counts the new node");
    }
}

#[test]
fn a_selector_meets_numbered_pods_as_one_unless_it_reads_their_numbers() {
    const INDEX: &str = "apps.kubernetes.io/pod-index";
    let member = |number: usize| json!({"metadata": {"labels": {"app": "db", INDEX: number.to_string()}}});
    let mut placed = Vec::from_iter((0..1000).map(|number| on("a", member(number))));
    placed.push(on("a", pod("db", json!({}))));
    let state = cluster("a", &placed);
    let cases = [
        // (selector, cohorts, pods)
        (json!({"matchLabels": {"app": "db"}}), 2, 1001),
        (json!({"matchLabels": {"app": "db", INDEX: "7"}}), 1, 1),
        (json!({"matchExpressions": [{"key": INDEX, "operator": "NotIn", "values": ["7"]}]}), 1000, 1000),
        (json!({"matchExpressions": [{"key": INDEX, "operator": "DoesNotExist"}]}), 1, 1),
    ];
    for (stated, cohorts, pods) in cases {
        let selector: Selector = object(stated.clone());
        let found = state.snapshot.census.selected(&[&selector]);
        assert_eq!(
            (found.len(), found.iter().flat_map(|(_, nodes)| nodes).map(|(_, pods)| pods).sum()),
            (cohorts, pods),
            "{stated}"
        );
    }
}

#[test]
fn a_pod_meets_only_the_terms_that_may_match_it() {
    let about = |selector: Value| on("a", pod("any", apart(json!({"topologyKey": "k", "labelSelector": selector}))));
    let own = |number: usize| about(json!({"matchLabels": {"all": "same", "app": format!("app-{number}")}}));
    let mut placed = Vec::from_iter((0..1000).map(own));
    placed.push(about(json!({"matchExpressions": [{"key": "app", "operator": "Exists"}]})));
    placed.push(about(json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["app-7", "db"]}]})));
    let mut state = cluster("a", &placed);
    let met = |state: &State, app: &str| {
        let labels = [("all".into(), "same".into()), ("app".into(), app.into())];
        state.snapshot.census.with_terms_about(&labels.into_iter().collect()).len()
    };
    // Only the first is filed under the label that they all require.
    assert_eq!(["web", "db", "app-7"].map(|app| met(&state, app)), [2, 3, 4]);
    (0..placed.len()).for_each(|number| state.observe(&Key::new("ns", &format!("p{number}")), None));
    assert_eq!(met(&state, "app-7"), 0);
}
