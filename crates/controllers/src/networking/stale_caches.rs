//! Random changes to pods, Services, nodes and slices, while every cache lags.

use std::time::Duration;

use kelson_clock::Rng;
use serde_json::{Value, json};

use super::{
    model::{Endpoints, SERVICE_NAME_LABEL, Slice},
    slices::CAPACITY,
};
use crate::{
    Config,
    objects::{Node, Pod, Service},
    runtime::{Key, Kind},
    testing::LaggingServer,
};

const APPS: [&str; 2] = ["a", "b"];

fn put_pod(server: &LaggingServer, random: &mut Rng, index: usize) {
    let ready = random.choice(["True", "False"]);
    let pod = json!({
        "metadata": {"labels": {"app": if random.u8(..8) == 0 { "b" } else { "a" }}},
        "spec": {"nodeName": format!("n{}", index % 3)},
        "status": {
            "phase": if random.u8(..20) == 0 { "Failed" } else { "Running" },
            "podIPs": [{"ip": format!("10.0.{}.{index}", random.u8(..2))}],
            "conditions": [{"type": "Ready", "status": ready}],
        },
    });
    server.upsert(Pod::RESOURCE, &Key::new("ns", &format!("p{index}")), &pod);
}

fn put_service(server: &LaggingServer, random: &mut Rng, name: &str) {
    let port = json!({"protocol": "TCP", "port": random.u16(80..82)});
    let spec = json!({"selector": {"app": random.choice(APPS)}, "ipFamilies": ["IPv4"], "ports": [port]});
    server.upsert(Service::RESOURCE, &Key::new("ns", name), &json!({"spec": spec}));
}

fn put_node(server: &LaggingServer, random: &mut Rng, index: usize) {
    let node = json!({"metadata": {"labels": {"topology.kubernetes.io/zone": random.choice(["east", "west"])}}});
    server.upsert(Node::RESOURCE, &Key::cluster(&format!("n{index}")), &node);
}

fn disturb(server: &LaggingServer, random: &mut Rng, pods: usize) {
    let (pod, node, service) = (random.usize(..pods), random.usize(..3), APPS[random.usize(..2)]);
    let slice =
        random.choice(server.all(Slice::RESOURCE)).map(|slice| Key::new("ns", text(&slice["metadata"]["name"])));
    match (random.u8(..30), slice) {
        (0, _) => put_service(server, random, service),
        (1, _) => {
            server.remove(Service::RESOURCE, &Key::new("ns", service));
            put_service(server, random, service);
        }
        (2, _) => put_node(server, random, node),
        (3, Some(slice)) => server.remove(Slice::RESOURCE, &slice),
        (4, Some(slice)) => {
            drop(server.upsert(Slice::RESOURCE, &slice, &json!({"endpoints": [{"addresses": ["10.9.9.9"]}]})))
        }
        (5..10, _) => server.remove(Pod::RESOURCE, &Key::new("ns", &format!("p{pod}"))),
        _ => put_pod(server, random, pod),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}

fn check(server: &LaggingServer, service: &Value, seed: u64) {
    let (name, port) = (&service["metadata"]["name"], &service["spec"]["ports"][0]["port"]);
    let (nodes, mut pods, mut slices) =
        (server.all(Node::RESOURCE), server.all(Pod::RESOURCE), server.all(Slice::RESOURCE));
    pods.retain(|pod| pod["metadata"]["labels"] == service["spec"]["selector"] && pod["status"]["phase"] == "Running");
    slices.retain(|slice| slice["metadata"]["labels"][SERVICE_NAME_LABEL] == *name);

    let selected = pods.iter().map(|pod| {
        let node = nodes.iter().find(|node| node["metadata"]["name"] == pod["spec"]["nodeName"]).unwrap();
        let zone = &node["metadata"]["labels"]["topology.kubernetes.io/zone"];
        let ready = pod["status"]["conditions"][0]["status"] == "True";
        format!("{} {} {port} {ready} {zone}", pod["metadata"]["uid"], pod["status"]["podIPs"][0]["ip"])
    });
    let listed = slices.iter().flat_map(|slice| {
        items(&slice["endpoints"]).iter().map(|it| {
            let (port, ready) = (&slice["ports"][0]["port"], &it["conditions"]["ready"]);
            format!("{} {} {port} {ready} {}", it["targetRef"]["uid"], it["addresses"][0], it["zone"])
        })
    });
    assert_eq!(sorted(listed), sorted(selected), "the slices of {name}, with seed {seed}");
    let sizes: Vec<_> = slices.iter().map(|slice| items(&slice["endpoints"]).len()).collect();
    let well_packed = !sizes.is_empty() && sizes.iter().all(|size| (1..=CAPACITY).contains(size));
    assert!(sizes == [0] || well_packed, "slices of {sizes:?} endpoints, with seed {seed}");

    let endpoints = server.all(Endpoints::RESOURCE).into_iter().find(|it| it["metadata"]["name"] == *name).unwrap();
    let addresses =
        ["addresses", "notReadyAddresses"].into_iter().flat_map(|list| items(&endpoints["subsets"][0][list]));
    let listed = sorted(addresses.map(|address| address["targetRef"]["uid"].to_string()));
    assert_eq!(listed, sorted(pods.iter().map(|pod| pod["metadata"]["uid"].to_string())), "seed {seed}");
}

#[tokio::test(start_paused = true)]
async fn slices_settle_on_exactly_the_selected_pods() {
    for seed in 0..24 {
        let (server, mut random) = (LaggingServer::new(seed), Rng::with_seed(seed));
        let pods = if seed % 8 == 0 { CAPACITY * 3 / 2 } else { 6 };
        (0..3).for_each(|node| put_node(&server, &mut random, node));
        (0..pods).for_each(|pod| put_pod(&server, &mut random, pod));
        APPS.iter().for_each(|name| put_service(&server, &mut random, name));
        let selection = "endpointslice,endpoints,endpointslice-mirroring".parse().unwrap();
        let _running = crate::start(server.environment(), Config { selection, ..Config::default() });
        for _round in 0..3 {
            for _ in 0..30 {
                disturb(&server, &mut random, pods);
                server.pass(Duration::from_millis(random.u64(..15))).await;
            }
            assert!(server.settles().await, "writes never stop, with seed {seed}");
            server.all(Service::RESOURCE).iter().for_each(|service| check(&server, service, seed));
        }
    }
}
