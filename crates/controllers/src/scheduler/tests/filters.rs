use super::*;

#[test]
fn a_node_must_accept_the_pod_and_have_room() {
    let port = |address| json!({"containers": [{"ports": [{"hostPort": 80, "hostIP": address}]}]});
    let disk = |is_read_only| json!({"volumes": [{"iscsi": {"iqn": "disk", "readOnly": is_read_only}}]});
    let cases = [
        ("taints and cordons repel", json!({}), "a b"),
        ("unless tolerated", json!({"tolerations": [{"operator": "Exists"}]}), "a b c d"),
        ("a selector", json!({"nodeSelector": {Node::HOSTNAME: "b"}}), "b"),
        ("an exact fit", cpu(1), "a b"),
        ("too much", cpu(2), "b"),
        ("an unknown resource", json!({"overhead": {"example.com/gpu": "1"}}), ""),
        ("a port on every address", port(""), "a"),
        ("a port on another address", port("192.0.2.2"), "a b"),
        ("a disk that another reads", disk(false), "a"),
        ("and that both read", disk(true), "a b"),
    ];
    for (rule, spec, expected) in cases {
        let placed = [on("a", pod("x", cpu(3))), on("b", pod("x", merged(port("192.0.2.1"), disk(true))))];
        let mut state = cluster("a b", &placed);
        state.snapshot.set_node(node("c", json!({"spec": {"taints": [{"key": "k", "effect": "NoExecute"}]}})));
        state.snapshot.set_node(node("d", json!({"spec": {"unschedulable": true}})));
        assert_eq!(state.fitting(pod("web", spec)), expected, "{rule}");
    }
}

#[test]
fn pods_attract_and_repel_by_domain() {
    let (host, zone) = (Node::HOSTNAME, Node::ZONE);
    let cache = |patch| near(merged(term("cache", host), patch));
    let both = json!({"affinity": {"podAffinity": {REQUIRED: [term("db", zone), term("guard", zone)]}}});
    let cases = [
        ("near, by node", "web", near(term("db", host)), "a"),
        ("near, by zone", "web", near(term("db", zone)), "a b"),
        ("apart, where a node without the label is free", "web", apart(term("db", zone)), "c d"),
        ("nobody to join", "web", near(term("none", zone)), ""),
        ("the first of its group needs only the label", "web", near(term("web", zone)), "a b c"),
        ("one pod must match all terms", "web", both, ""),
        ("a placed pod's term counts", "noisy", json!({}), "a b d"),
        ("no selector matches nothing", "web", apart(json!({"topologyKey": host})), "a b c d"),
        ("only its own namespace", "web", cache(json!({})), ""),
        ("a listed namespace", "web", cache(json!({"namespaces": ["other"]})), "b"),
        ("every namespace", "web", cache(json!({"namespaceSelector": {}})), "b"),
        ("a selected namespace", "web", cache(json!({"namespaceSelector": {"matchLabels": {"team": "1"}}})), "b"),
        ("one that is not", "web", cache(json!({"namespaceSelector": {"matchLabels": {"team": "2"}}})), ""),
    ];
    let placed = [
        on("a", pod("db", json!({}))),
        on("b", merged(pod("cache", json!({})), json!({"metadata": {"namespace": "other"}}))),
        on("c", pod("guard", apart(term("noisy", zone)))),
    ];
    for (rule, app, spec, expected) in cases {
        let mut state = cluster("a b c d", &placed);
        state.objects.namespaces.assume(global("other", json!({"metadata": {"labels": {"team": "1"}}})));
        assert_eq!(state.fitting(pod(app, spec)), expected, "{rule}");
    }
}

#[test]
fn spreading_keeps_domains_within_the_skew() {
    let zones = |patch| spread(Node::ZONE, patch);
    let in_x = |spec| merged(spec, json!({"nodeSelector": {Node::ZONE: "x"}}));
    let cases = [
        // (rule, the nodes of the placed pods, the spec, expected)
        ("the emptier zone, and never a node without one", "a", zones(json!({})), "c"),
        ("level zones", "a c", zones(json!({})), "a b c"),
        ("a wider skew", "a", zones(json!({"maxSkew": 2})), "a b c"),
        ("too few domains count as an empty one", "a c", zones(json!({"minDomains": 3})), ""),
        ("only selected nodes count", "a", in_x(zones(json!({}))), "a b"),
        ("unless the policy says otherwise", "a", in_x(zones(json!({"nodeAffinityPolicy": "Ignore"}))), ""),
        ("a tainted node counts", "a b d", spread(Node::HOSTNAME, json!({})), "c"),
        ("keys narrow the selector", "a", zones(json!({"matchLabelKeys": ["version"]})), "a b c"),
        ("a wish is no filter", "a", zones(json!({"whenUnsatisfiable": "ScheduleAnyway"})), "a b c d"),
    ];
    for (rule, nodes, spec, expected) in cases {
        let placed = Vec::from_iter(nodes.split(' ').map(|node| on(node, pod("web", json!({})))));
        let pod = merged(pod("web", spec), json!({"metadata": {"labels": {"version": "2"}}}));
        assert_eq!(cluster("a b c d", &placed).fitting(pod), expected, "{rule}");
    }
    for (policy, expected) in [("Ignore", ""), ("Honor", "a")] {
        let mut state = cluster("a", &[on("a", pod("web", json!({})))]);
        state.snapshot.set_node(node("c", json!({"spec": {"taints": [{"key": "k", "effect": "NoSchedule"}]}})));
        assert_eq!(state.fitting(pod("web", zones(json!({"nodeTaintsPolicy": policy})))), expected, "{policy}");
    }
}

#[test]
fn a_round_counts_its_own_placements_and_takes_the_highest_priority_first() {
    let aloof = pod("web", apart(term("web", Node::ZONE)));
    assert_eq!(cluster("a b c", &[]).round(&vec![aloof; 4]), "a, c, refuse, refuse");
    let urgent = pod("web", merged(cpu(3), json!({"priority": 1})));
    assert_eq!(cluster("a", &[]).round(&[pod("web", cpu(3)), urgent]), "a, refuse");
}

#[test]
fn a_refusal_counts_the_reasons() {
    let mut state = cluster("a b c", &[on("a", pod("db", cpu(3))), on("b", pod("db", json!({})))]);
    state.snapshot.set_node(node("c", json!({"spec": {"unschedulable": true}})));
    assert_eq!(
        state.refusal(pod("web", merged(cpu(2), apart(term("db", Node::HOSTNAME))))),
        "0/3 nodes are available: 1 Insufficient cpu, 1 node(s) didn't match pod anti-affinity rules, 1 node(s) were \
         unschedulable. no new claims to deallocate, preemption: 0/3 nodes are available: 1 Preemption is not helpful \
         for scheduling, 2 No preemption victims found for incoming pod."
    );
}

#[test]
fn removing_a_node_keeps_the_others_pods_counted() {
    let mut state = cluster("a b c", &[on("a", pod("db", json!({}))), on("c", pod("db", cpu(4)))]);
    state.snapshot.remove_node("a");
    assert_eq!(state.fitting(pod("web", near(term("db", Node::ZONE)))), "c");
    assert_eq!(state.fitting(pod("web", cpu(1))), "b");
    state.observe(&crate::runtime::Key::new("ns", "p1"), None);
    assert_eq!(state.fitting(pod("web", merged(cpu(1), apart(term("db", Node::ZONE))))), "c b");
}

#[test]
fn a_node_must_declare_the_features_that_the_pod_needs() {
    let restarting = |action| pod("web", json!({"containers": [{"restartPolicyRules": [{"action": action}]}]}));
    let mut state = cluster("a b", &[]);
    assert_eq!(state.fitting(restarting("Restart")), "a b");
    assert!(
        state.refusal(restarting("RestartAllContainers")).contains("2 node(s) didn't match Pod's required features")
    );
    state
        .snapshot
        .set_node(node("b", json!({"status": {"declaredFeatures": ["RestartAllContainersOnContainerExits"]}})));
    assert_eq!(state.round(&[]), "b");
}
