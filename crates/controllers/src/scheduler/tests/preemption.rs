use super::*;

fn ranked(app: &str, priority: i32, cpus: u32) -> Value {
    pod(app, merged(cpu(cpus), json!({"priority": priority})))
}

#[test]
fn the_least_harmful_victims_are_chosen() {
    let low = |node, priority, cpus| on(node, ranked("x", priority, cpus));
    let since = |hour: &str, pod| merged(pod, json!({"status": {"startTime": format!("2025-01-01T{hour}:00:00Z")}}));
    let guarded = |node, cpus| on(node, ranked("guarded", 1, cpus));
    let cases = [
        // The new pod has priority 5, and needs two of a node's four CPUs.
        ("equals are safe", vec![low("a", 5, 4), low("b", 6, 4)], "refuse"),
        ("only as many as needed", vec![low("a", 2, 2), low("a", 1, 2), low("b", 5, 4)], "a without p1"),
        ("the lowest priority", vec![low("a", 2, 4), low("b", 1, 4)], "b without p1"),
        ("the fewest", vec![low("a", 1, 1), low("a", 1, 1), low("a", 5, 2), low("b", 1, 4)], "b without p3"),
        ("the youngest", vec![since("01", low("a", 1, 4)), since("02", low("b", 1, 4))], "b without p1"),
        ("a budget outweighs priority", vec![guarded("a", 4), low("b", 4, 4)], "b without p1"),
        ("on one node too", vec![guarded("a", 2), low("a", 4, 2), low("b", 5, 4)], "a without p1"),
        ("but does not forbid", vec![guarded("a", 4), low("b", 5, 4)], "a without p0"),
        ("it must be enough", vec![low("a", 1, 1), low("a", 5, 3), low("b", 5, 4)], "refuse"),
    ];
    for (rule, placed, expected) in cases {
        let mut state = cluster("a b", &placed);
        state.objects.budgets.assume(named("b", json!({"spec": {"selector": {"matchLabels": {"app": "guarded"}}}})));
        assert_eq!(state.round(&[ranked("web", 5, 2)]), expected, "{rule}");
    }
}

#[test]
fn preemption_lifts_only_what_pods_on_the_node_cause() {
    let host = Node::HOSTNAME;
    let cases = [
        ("anti-affinity", apart(term("web", host)), "a without p0"),
        ("skew", spread(host, json!({"minDomains": 2})), "a without p0"),
        ("not the pod that it must be near", merged(cpu(4), near(term("web", host))), "refuse"),
        ("not a node that is too small", cpu(5), "refuse"),
        ("never, if the pod says so", merged(cpu(4), json!({"preemptionPolicy": "Never"})), "refuse"),
    ];
    for (rule, spec, expected) in cases {
        let app = if rule == "skew" { "web" } else { "new" };
        let mut state = cluster("a", &[on("a", ranked("web", 0, 1))]);
        assert_eq!(state.round(&[pod(app, merged(spec, json!({"priority": 1})))]), expected, "{rule}");
    }
}

#[test]
fn a_nominee_keeps_its_room_and_waits_for_its_victims() {
    let leaving = json!({
        "metadata": {"deletionTimestamp": "2025-01-01T00:00:00Z"},
        "status": {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]},
    });
    let mut state = cluster("a", &[on("a", ranked("x", 0, 3))]);
    assert_eq!(state.round(&[ranked("web", 5, 4), ranked("small", 0, 1)]), "a without p0, refuse");
    assert_eq!(state.fitting(ranked("higher", 6, 1)), "a");
    state.add("p0", merged(on("a", ranked("x", 0, 3)), leaving));
    assert_eq!(state.round(&[]), "wait");
    state.observe(&crate::runtime::Key::new("ns", "p0"), None);
    assert_eq!(state.round(&[]), "a");
}

#[test]
fn a_deferred_resize_preempts_on_its_own_node() {
    let disabled = json!({"spec": {"podPreemptionPolicy": {"disableResizePreemption": ["autoscaler"]}}});
    let cases = [
        // (rule, the version, the node, a patch of a pod that wants three CPUs of four, expected)
        ("the least important goes", "1.38", json!({}), json!({}), "room without p0"),
        ("not before the gate is on", "1.37", json!({}), json!({}), ""),
        ("not if the node says so", "1.38", disabled, json!({}), ""),
        ("nor the pod", "1.38", json!({}), json!({"spec": {"preemptionPolicy": "Never"}}), ""),
        ("equals are safe", "1.38", json!({}), json!({"spec": {"priority": 1}}), ""),
        ("there is room already", "1.38", json!({}), json!({"spec": cpu(2)}), ""),
    ];
    for (rule, version, patch, own, expected) in cases {
        let mut state =
            cluster("a b", &[on("a", ranked("x", 1, 1)), on("a", ranked("x", 2, 1)), on("b", ranked("x", 0, 4))]);
        state.objects.profile = profile(version);
        state.snapshot.set_node(node("a", patch));
        let deferred = json!({"status": {"conditions": [{"type": Pod::RESIZE_PENDING, "reason": "Deferred"}]}});
        state.add("grown", merged(merged(on("a", ranked("web", 5, 3)), deferred), own));
        assert_eq!(state.round(&[]), expected, "{rule}");
        assert_eq!(state.round(&[]), "", "{rule}: nothing has changed");
    }
}
