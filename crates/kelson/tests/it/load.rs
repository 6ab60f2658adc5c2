//! Busy users, large requests and large answers.

use std::net::TcpListener;

use http_body_util::BodyExt;
use kelson::Cluster;
use kelson_clock::real;
use kube::Client;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use crate::metrics::until;
use crate::support::{Reply, config_of, eventually, get, send};

const CORE: &str = "/api/v1/namespaces/default";
const PLAIN_LIMITS: &str = "--enable-priority-and-fairness=false";
const OTHER_USER: &[(&str, &str)] = &[("impersonate-user", "other"), ("impersonate-group", "system:masters")];

/// The client has a socket, so limits apply to it, and it shows a 429 instead of trying again.
async fn start(flags: &[&str]) -> (Cluster, Client) {
    let builder = flags.iter().fold(Cluster::builder().flag("--controllers=none"), |it, flag| it.flag(*flag));
    let cluster = builder.start().await.unwrap();
    let mut config = config_of(cluster.kubeconfig()).await;
    config.default_retry = false;
    (cluster, config.try_into().unwrap())
}

async fn create(client: &Client, path: &str, headers: &[(&str, &str)]) -> Reply {
    send(client, &format!("POST {path}"), headers, Some(&json!({"metadata": {"generateName": "a-"}}))).await
}

/// Creating a ConfigMap hangs until the socket is dropped.
async fn stall_config_maps(client: &Client) -> TcpListener {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let hook = json!({"metadata": {"name": "stall"}, "webhooks": [{
        "name": "a.b.c", "sideEffects": "None", "admissionReviewVersions": ["v1"], "failurePolicy": "Ignore",
        "timeoutSeconds": 30, "clientConfig": {"url": format!("https://{}/", socket.local_addr().unwrap())},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
    }]});
    let line = "POST /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    assert_eq!(send(client, line, &[], Some(&hook)).await.code, 201);
    socket
}

#[tokio::test]
async fn without_flow_control_writes_share_their_seats_while_leases_go_on() {
    let (cluster, client) = start(&["--max-mutating-requests-inflight=4", PLAIN_LIMITS]).await;
    let webhook = stall_config_maps(&client).await;
    let (maps, secrets) = (format!("{CORE}/configmaps"), format!("{CORE}/secrets"));
    let stalled = futures::future::join_all((0..4).map(|_| create(&client, &maps, &[])));
    let meanwhile = async {
        until(&client, "apiserver_current_inflight_requests", "request_kind=mutating", 4.0).await;
        let refused = create(&client, &secrets, &[]).await;
        assert_eq!((refused.code, &refused.json()["reason"]), (429, &json!("TooManyRequests")));
        assert_eq!(refused.headers["retry-after"], "1");
        assert_eq!(create(&client, &secrets, OTHER_USER).await.code, 429);
        assert_eq!(create(&cluster.client(), &secrets, &[]).await.code, 201);
        assert_eq!(create(&client, "/apis/coordination.k8s.io/v1/namespaces/default/leases", &[]).await.code, 201);
        drop(webhook);
    };
    assert!(tokio::join!(stalled, meanwhile).0.iter().all(|reply| reply.code == 201));
    until(&client, "apiserver_current_inflight_requests", "request_kind=mutating", 0.0).await;
}

#[tokio::test]
async fn a_full_level_refuses_its_own_requests_and_a_limit_of_zero_refuses_none() {
    const NOISY: &[(&str, &str)] = &[("impersonate-user", "noisy")];
    for (writes, noisy_gets) in [(200, 429), (0, 201)] {
        let writes = format!("--max-mutating-requests-inflight={writes}");
        let (_cluster, client) = start(&["--authorization-mode=AlwaysAllow", &writes]).await;
        // One share is three of the 600 seats.
        let limited =
            json!({"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
        let all = json!({"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]});
        let rule = json!({"subjects": [{"kind": "User", "user": {"name": "noisy"}}], "resourceRules": [all]});
        for (plural, spec) in [
            ("prioritylevelconfigurations", json!({"type": "Limited", "limited": limited})),
            ("flowschemas", json!({"priorityLevelConfiguration": {"name": "a"}, "rules": [rule]})),
        ] {
            let line = format!("POST /apis/flowcontrol.apiserver.k8s.io/v1/{plural}");
            assert_eq!(
                send(&client, &line, &[], Some(&json!({"metadata": {"name": "a"}, "spec": spec}))).await.code,
                201
            );
        }
        let webhook = stall_config_maps(&client).await;
        let (maps, secrets) = (format!("{CORE}/configmaps"), format!("{CORE}/secrets"));
        let stalled = futures::future::join_all((0..3).map(|_| create(&client, &maps, NOISY)));
        let meanwhile = async {
            until(&client, "apiserver_flowcontrol_current_executing_requests", "flow_schema=a", 3.0).await;
            assert_eq!(create(&client, &secrets, NOISY).await.code, noisy_gets);
            assert_eq!(create(&client, &secrets, &[("impersonate-user", "quiet")]).await.code, 201);
            drop(webhook);
        };
        assert!(tokio::join!(stalled, meanwhile).0.iter().all(|reply| reply.code == 201));
    }
}

#[tokio::test]
async fn a_burst_waits_its_turn() {
    let flags = ["--authorization-mode=AlwaysAllow", "--max-requests-inflight=1", "--max-mutating-requests-inflight=1"];
    let ((_cluster, client), line) = (start(&flags).await, format!("GET {CORE}"));
    let burst = (0..8).map(|_| send(&client, &line, &[("impersonate-user", "ann")], None));
    assert!(futures::future::join_all(burst).await.iter().all(|reply| reply.code == 200));
}

#[tokio::test]
async fn a_probe_needs_no_seat() {
    let (cluster, client) = start(&["--max-requests-inflight=1", PLAIN_LIMITS]).await;
    // A read of a revision that is yet to come keeps the only seat for seconds.
    let slow = format!("{CORE}?resourceVersion=999999999");
    let meanwhile = async {
        until(&cluster.client(), "apiserver_current_inflight_requests", "request_kind=readOnly", 1.0).await;
        assert_eq!(get(&client, "/readyz?timeout=1s").await.code, 200);
    };
    tokio::select! {
        _ = async { loop { get(&client, &slow).await; } } => {}
        () = meanwhile => {}
    }
}

#[tokio::test]
async fn watches_hold_no_seat_and_are_bounded_for_each_user() {
    let (_cluster, client) = start(&["--max-requests-inflight=1", "--max-watches-per-user=2", PLAIN_LIMITS]).await;
    let watch = async |headers: &[(&str, &str)]| {
        let request = http::Request::get(format!("{CORE}/configmaps?watch=1"));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        client.send(request.body(Vec::new().into()).unwrap()).await.unwrap()
    };
    let open = [watch(&[]).await, watch(&[]).await, watch(&[]).await, watch(OTHER_USER).await];
    assert_eq!(open.each_ref().map(|response| response.status().as_u16()), [200, 200, 429, 200]);
    assert_eq!(get(&client, CORE).await.code, 200);
    drop(open);
    eventually("a closed watch makes room", async || watch(&[]).await.status().is_success().then_some(())).await;
}

#[tokio::test]
async fn a_websocket_counts_as_open_until_its_socket_closes() {
    let (_cluster, client) = start(&["--max-watches-per-user=1"]).await;
    let request = http::Request::get(format!("{CORE}/configmaps?watch=1"))
        .version(http::Version::HTTP_11)
        .header("connection", "upgrade")
        .header("upgrade", "websocket")
        .header("sec-websocket-version", "13")
        .header("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA==");
    let response = client.send(request.body(Vec::new().into()).unwrap()).await.unwrap();
    let socket = hyper::upgrade::on(response).await.unwrap();
    assert_eq!(get(&client, &format!("{CORE}/secrets?watch=1&timeoutSeconds=1")).await.code, 429);
    until(&client, "apiserver_longrunning_requests", "resource=configmaps", 1.0).await;
    drop(socket);
    until(&client, "apiserver_longrunning_requests", "resource=configmaps", 0.0).await;
}

/// An embedded cluster has one request thread, and a dry run never waits, so only stepping aside lets reads through.
#[tokio::test]
async fn reads_go_on_during_a_large_apply_and_a_long_expression() {
    let (_cluster, client) = start(&[]).await;
    let data: Value = (0..5000).map(|key| (key.to_string(), "")).collect();
    let large = json!({"metadata": {"name": "a"}, "data": data});
    assert_eq!(send(&client, &format!("POST {CORE}/configmaps"), &[], Some(&large)).await.code, 201);
    let rules = json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["secrets"]}]);
    let policy = json!({"matchConstraints": {"resourceRules": rules},
        "variables": [{"name": "l", "expression": json!((0..50).collect::<Vec<_>>()).to_string()}],
        "validations": [{"expression": "variables.l.all(a, variables.l.all(b, variables.l.all(c, c < 50)))"}]});
    for (plural, spec) in
        [("policies", policy), ("policybindings", json!({"policyName": "p", "validationActions": ["Warn"]}))]
    {
        let line = format!("POST /apis/admissionregistration.k8s.io/v1/validatingadmission{plural}");
        assert_eq!(send(&client, &line, &[], Some(&json!({"metadata": {"name": "p"}, "spec": spec}))).await.code, 201);
    }

    for (plural, kind) in [("configmaps", "ConfigMap"), ("secrets", "Secret")] {
        let line = format!("PATCH {CORE}/{plural}/a?dryRun=All&fieldManager=m");
        let body = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "labels": {"a": "b"}}});
        let apply =
            async || send(&client, &line, &[("content-type", "application/apply-patch+yaml")], Some(&body)).await;
        // The first use compiles the policy, which is slow in its own way.
        assert!(apply().await.code < 300);
        let reads = async || {
            for _ in 0..10 {
                assert_eq!(get(&client, CORE).await.code, 200);
            }
        };
        eventually(&format!("ten reads overtake the apply of a {kind}"), async || {
            tokio::select! { biased; _ = apply() => None, () = reads() => Some(()) }
        })
        .await;
    }
}

#[tokio::test]
async fn a_list_is_the_same_in_every_form_and_a_large_one_is_streamed() {
    let (_cluster, client) = start(&[]).await;
    for name in ["a", "b", "c", "d", "e"] {
        let map = json!({"metadata": {"name": name}, "data": {"a": "x".repeat(70_000), "z": "1\n\n  2\n\n"}});
        assert_eq!(send(&client, &format!("POST {CORE}/configmaps"), &[], Some(&map)).await.code, 201);
    }
    let list = async |accept: &str, query: &str| {
        let request = http::Request::get(format!("{CORE}/configmaps?{query}")).header("accept", accept);
        let (head, body) = client.send(request.body(Vec::new().into()).unwrap()).await.unwrap().into_parts();
        let bytes = body.collect().await.unwrap().to_bytes();
        assert_eq!(head.headers.contains_key("content-length"), bytes.len() < 100_000, "{accept} {query}");
        let mut tree: Value = match accept.split(';').next().unwrap() {
            "application/json" => serde_json::from_slice(&bytes).unwrap(),
            "application/yaml" => kelson_codec::yaml::parse(&bytes).unwrap().value,
            _ => kelson_codec::protobuf::decode(Default::default(), &bytes).unwrap(),
        };
        let objects = match tree["rows"].take() {
            Value::Array(rows) => rows.iter().map(|row| row["object"].clone()).collect(),
            _ => tree["items"].as_array().cloned().unwrap_or_default(),
        };
        objects.iter().map(|it| (it["metadata"]["name"].clone(), it["data"].clone())).collect::<Vec<_>>()
    };
    let table = ";as=Table;g=meta.k8s.io;v=v1";
    for (selection, count) in [("", 5), ("fieldSelector=metadata.name=a", 1), ("labelSelector=none", 0)] {
        let plain = list("application/json", selection).await;
        assert_eq!(plain.len(), count);
        let forms = [
            ("application/json".to_owned(), "pretty=1"),
            ("application/yaml".to_owned(), ""),
            ("application/vnd.kubernetes.protobuf".to_owned(), ""),
            (format!("application/json{table}"), "includeObject=Object"),
            (format!("application/yaml{table}"), "includeObject=Object"),
        ];
        for (accept, query) in forms {
            assert!(list(&accept, &format!("{selection}&{query}")).await == plain, "{accept} {query} {selection}");
        }
    }
}

#[tokio::test]
async fn a_client_that_never_shakes_hands_is_dropped() {
    let (cluster, _) = start(&[]).await;
    let port = config_of(cluster.kubeconfig()).await.cluster_url.port_u16().unwrap();
    let mut socket = tokio::net::TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    let closed = real::timeout(std::time::Duration::from_secs(120), socket.read(&mut [0])).await;
    assert_eq!(closed.unwrap().unwrap(), 0);
}
