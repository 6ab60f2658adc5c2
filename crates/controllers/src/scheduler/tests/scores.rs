use super::*;
use crate::scheduler::plugins::scores::totals;

#[test]
fn each_score_has_its_weight() {
    let likes = |kind: &str| json!({"affinity": {kind: {PREFERRED: [{"weight": 5, "podAffinityTerm": term("db", Node::HOSTNAME)}]}}});
    let only_b = json!({"matchExpressions": [{"key": Node::HOSTNAME, "operator": "In", "values": ["b"]}]});
    let prefers_b = json!({"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": only_b}]}}});
    let wish = spread(Node::HOSTNAME, json!({"whenUnsatisfiable": "ScheduleAnyway"}));
    let (none, db) = (|| json!({}), || pod("db", json!({})));
    let taint = json!({"spec": {"taints": [{"key": "k", "effect": "PreferNoSchedule"}]}});
    let image = json!({"status": {"images": [{"names": ["big:latest"], "sizeBytes": 2000i64 << 20}]}});
    let cases = [
        // (rule, the node `b`, the pod on `b`, the new pod's spec, by how much `b` leads)
        ("nothing to tell them apart", none(), db(), none(), 0),
        ("a soft taint", taint, db(), none(), -300),
        ("node affinity", none(), db(), prefers_b, 200),
        ("pod affinity", none(), db(), likes("podAffinity"), 200),
        ("pod anti-affinity", none(), db(), likes("podAntiAffinity"), -200),
        ("a placed pod's affinity", none(), pod("db", near(term("web", Node::HOSTNAME))), none(), 200),
        ("spreading", none(), pod("web", none()), wish, -200),
        ("half of the CPU in use, and 200 MiB assumed", none(), pod("db", cpu(2)), none(), -28),
        ("an image on half of the nodes", image, db(), json!({"containers": [{"image": "big"}]}), 100),
    ];
    for (rule, b, placed, spec, expected) in cases {
        let mut state = cluster("a b", &[on("b", placed)]);
        state.snapshot.set_node(node("b", b));
        let pod = PodInfo::new(named("new", pod("web", spec)));
        let totals = totals(&Cycle::new(&pod, &state.snapshot, &state.objects).unwrap(), &[0, 1]);
        assert_eq!(totals[1] - totals[0], expected, "{rule}");
    }
}

#[test]
fn the_pods_of_a_service_or_a_controller_spread_by_default() {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "controller": true});
    let owned = merged(pod("web", json!({})), json!({"metadata": {"ownerReferences": [owner]}}));
    let placed = [on("a", owned.clone()), on("c", pod("db", json!({})))];
    assert_eq!(cluster("a b c", &placed).round(std::slice::from_ref(&owned)), "b");

    let mut state = cluster("a b c", &placed);
    state.objects.replica_sets.assume(named("web", json!({"spec": {"selector": {"matchLabels": {"app": "web"}}}})));
    assert_eq!(state.round(&[owned]), "c");

    let mut state = cluster("a b c", &placed);
    state.objects.services.assume(named("web", json!({"spec": {"selector": {"app": "web"}}})));
    assert_eq!(state.round(&[pod("web", json!({}))]), "c");
}

#[test]
fn scores_follow_the_version() {
    let mounting = json!({"containers": [{"image": "app"}], "volumes": [{"image": {"reference": "data:1"}}]});
    let cases = [
        // (the version, the new pod's spec, by how much `b` leads, which has an image and half of its CPU in use)
        ("1.35", cpu(1), -53),
        ("1.36", cpu(1), -28),
        ("1.34", mounting.clone(), -28),
        ("1.36", mounting.clone(), 72),
        ("1.37", mounting, 21),
    ];
    for (version, spec, expected) in cases {
        let mut state = cluster("a b", &[on("b", pod("db", cpu(2)))]);
        state.objects.profile = profile(version);
        state
            .snapshot
            .set_node(node("b", json!({"status": {"images": [{"names": ["data:1"], "sizeBytes": 2000i64 << 20}]}})));
        let pod = PodInfo::new(named("new", pod("web", spec.clone())));
        let totals = totals(&Cycle::new(&pod, &state.snapshot, &state.objects).unwrap(), &[0, 1]);
        assert_eq!(totals[1] - totals[0], expected, "{version} {spec}");
    }
}
