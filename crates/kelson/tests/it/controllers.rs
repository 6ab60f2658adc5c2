//! What the controllers do that the parity cases cannot show, because Kubernetes is slower or does not do it.

use kelson::Cluster;
use kube::Client;
use serde_json::{Value, json};

use crate::cluster::widgets;
use crate::support::{eventually, get, send};

pub const DEFAULT: &str = "/api/v1/namespaces/default";

pub async fn create(client: &Client, path: &str, body: Value) -> Value {
    let reply = send(client, &format!("POST {path}"), &[], Some(&body)).await;
    assert_eq!(reply.code, 201, "{}", reply.text);
    reply.json()
}

pub async fn patch(client: &Client, path: &str, body: Value) {
    let merge = [("content-type", "application/merge-patch+json")];
    let reply = send(client, &format!("PATCH {path}"), &merge, Some(&body)).await;
    assert_eq!(reply.code, 200, "{}", reply.text);
}

pub async fn delete(client: &Client, path: &str) {
    let reply = send(client, &format!("DELETE {path}"), &[], None).await;
    assert!(reply.code < 300, "{}", reply.text);
}

/// Waits until the answer for `path` has `expected` at `pointer`, and returns it.
pub async fn shows(client: &Client, path: &str, pointer: &str, expected: Value) -> Value {
    let matching = async || Some(get(client, path).await.json()).filter(|it| it.pointer(pointer) == Some(&expected));
    eventually(&format!("{path} has {expected} at {pointer}"), matching).await
}

pub async fn disappears(client: &Client, path: &str) {
    shows(client, path, "/code", json!(404)).await;
}

pub fn owned(name: &str, owner: &Value) -> Value {
    let (kind, meta) = (&owner["kind"], &owner["metadata"]);
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": kind, "name": meta["name"], "uid": meta["uid"]});
    json!({"name": name, "ownerReferences": [reference]})
}

pub fn widget(metadata: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata})
}

#[tokio::test]
async fn a_new_kind_is_collected_counted_and_cleared_with_its_namespace() {
    let cluster = Cluster::builder().start().await.unwrap();
    let client = &cluster.client();
    let (shop, all_widgets) = ("/api/v1/namespaces/shop", "/apis/example.com/v1/namespaces/shop/widgets");
    create(client, "/api/v1/namespaces", json!({"metadata": {"name": "shop"}})).await;
    let quota = json!({"metadata": {"name": "q"}, "spec": {"hard": {"count/widgets.example.com": "9"}}});
    create(client, &format!("{shop}/resourcequotas"), quota).await;
    let widgets_used = async |count: &str| {
        shows(client, &format!("{shop}/resourcequotas/q"), "/status/used/count~1widgets.example.com", json!(count))
            .await
    };
    cluster.install_crd(&widgets()).await.unwrap();
    widgets_used("0").await;

    let parent = create(client, all_widgets, widget(json!({"name": "parent"}))).await;
    let child = create(client, all_widgets, widget(owned("child", &parent))).await;
    create(client, &format!("{shop}/configmaps"), json!({"metadata": owned("grandchild", &child)})).await;
    create(client, all_widgets, widget(json!({"name": "held", "finalizers": ["example.com/hold"]}))).await;
    delete(client, &format!("{all_widgets}/parent")).await;
    disappears(client, &format!("{shop}/configmaps/grandchild")).await;
    widgets_used("1").await;

    delete(client, shop).await;
    shows(client, shop, "/status/conditions/3/message", json!("Objects left: 1 widgets.example.com")).await;
    patch(client, &format!("{all_widgets}/held"), json!({"metadata": {"finalizers": null}})).await;
    disappears(client, shop).await;
}

#[tokio::test]
async fn deleting_a_definition_collects_what_its_objects_owned() {
    let cluster = Cluster::builder().crd(widgets()).start().await.unwrap();
    let client = &cluster.client();
    let owner = create(client, "/apis/example.com/v1/namespaces/default/widgets", widget(json!({"name": "w"}))).await;
    create(client, &format!("{DEFAULT}/configmaps"), json!({"metadata": owned("child", &owner)})).await;
    // Once an object of the kind has been collected, the collector is watching it.
    let stray = owned("stray", &widget(json!({"name": "absent", "uid": "0"})));
    create(client, "/apis/example.com/v1/namespaces/default/widgets", widget(stray)).await;
    disappears(client, "/apis/example.com/v1/namespaces/default/widgets/stray").await;

    delete(client, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com").await;
    disappears(client, &format!("{DEFAULT}/configmaps/child")).await;
}

#[tokio::test]
async fn a_repair_keeps_foreign_labels_and_says_what_it_put_back() {
    let cluster = Cluster::builder().flag("--controllers=none").start().await.unwrap();
    let (client, service) = (&cluster.client(), format!("{DEFAULT}/services/kubernetes"));
    let metadata = json!({"labels": {"team": "red", "component": null}, "annotations": {"note": "mine"}});
    let spec = json!({"type": "ExternalName", "externalName": "elsewhere.example"});
    patch(client, &service, json!({"metadata": metadata, "spec": spec})).await;

    let repaired = shows(client, &service, "/spec/clusterIP", json!("10.96.0.1")).await;
    assert_eq!(repaired["spec"]["externalName"], Value::Null);
    assert_eq!(
        repaired["metadata"]["labels"],
        json!({"component": "apiserver", "provider": "kubernetes", "team": "red"})
    );
    assert_eq!(repaired["metadata"]["annotations"]["note"], "mine");
    let events = shows(client, &format!("{DEFAULT}/events"), "/items/0/reason", json!("Repaired")).await;
    let message = events["items"][0]["message"].as_str().unwrap();
    assert!(message.contains("spec.type") && message.contains("the label component"), "{message}");
}

#[tokio::test]
async fn without_a_reconciler_there_is_only_the_service() {
    let cluster = Cluster::builder().flag("--endpoint-reconciler-type=none").start().await.unwrap();
    let client = &cluster.client();
    assert_eq!(get(client, &format!("{DEFAULT}/services/kubernetes")).await.code, 200);
    assert_eq!(get(client, &format!("{DEFAULT}/endpoints/kubernetes")).await.code, 404);
}

#[tokio::test]
async fn nodes_get_distinct_pod_ranges_outside_the_service_range() {
    let flags = ["--cluster-cidr=10.96.0.0/15,fd00::/56", "--node-cidr-mask-size-ipv4=17"];
    let cluster = flags.into_iter().fold(Cluster::builder(), |builder, flag| builder.flag(flag)).start().await.unwrap();
    let client = &cluster.client();
    let given =
        async |node: &str, cidrs| shows(client, &format!("/api/v1/nodes/{node}"), "/spec/podCIDRs", cidrs).await;
    let register = async |node: &str| create(client, "/api/v1/nodes", json!({"metadata": {"name": node}})).await;
    register("a").await;
    given("a", json!(["10.97.0.0/17", "fd00::/64"])).await;
    register("b").await;
    given("b", json!(["10.97.128.0/17", "fd00:0:0:1::/64"])).await;

    register("c").await;
    shows(client, &format!("{DEFAULT}/events"), "/items/0/reason", json!("CIDRNotAvailable")).await;
    delete(client, "/api/v1/nodes/a").await;
    given("c", json!(["10.97.0.0/17", "fd00:0:0:2::/64"])).await;
}

#[tokio::test]
async fn a_kubelet_with_the_right_gets_its_certificate_unasked() {
    let cluster = Cluster::builder().start().await.unwrap();
    let (client, requests) = (&cluster.client(), "/apis/certificates.k8s.io/v1/certificatesigningrequests");
    let role =
        json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "system:node-bootstrapper"});
    let binding =
        json!({"metadata": {"name": "may-ask"}, "roleRef": role, "subjects": [{"kind": "User", "name": "stranger"}]});
    create(client, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding).await;

    let mut params = rcgen::CertificateParams::default();
    params.distinguished_name.push(rcgen::DnType::CommonName, "system:node:a");
    params.distinguished_name.push(rcgen::DnType::OrganizationName, "system:nodes");
    let pem = params.serialize_request(&rcgen::KeyPair::generate().unwrap()).unwrap().pem().unwrap();
    let spec = json!({
        "request": k8s_openapi::ByteString(pem.into_bytes()),
        "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
        "usages": ["digital signature", "client auth"],
    });
    let request = |name| json!({"metadata": {"name": name}, "spec": spec});
    let stranger = [("impersonate-user", "stranger")];
    assert_eq!(send(client, &format!("POST {requests}"), &stranger, Some(&request("unauthorized"))).await.code, 201);
    create(client, requests, request("authorized")).await;

    let issued =
        async || get(client, &format!("{requests}/authorized")).await.json()["status"].get("certificate").cloned();
    eventually("the certificate is issued", issued).await;
    assert_eq!(get(client, &format!("{requests}/unauthorized")).await.json()["status"], json!({}));
}

#[tokio::test]
async fn a_watch_until_current_gives_what_was_missed_and_ends() {
    let cluster = Cluster::builder().flag("--controllers=none").start().await.unwrap();
    let (client, maps) = (&cluster.client(), format!("{DEFAULT}/configmaps"));
    let mut versions = Vec::new();
    for name in ["a", "b", "c"] {
        let created = create(client, &maps, json!({"metadata": {"name": name}})).await;
        versions.push(created["metadata"]["resourceVersion"].as_str().unwrap().to_owned());
    }
    for (version, expected) in versions.iter().zip(["ADDED ADDED BOOKMARK", "ADDED BOOKMARK", "BOOKMARK"]) {
        let text = get(client, &format!("{maps}?watch=true&untilCurrent=true&resourceVersion={version}")).await.text;
        let events = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["type"].to_string());
        assert_eq!(Vec::from_iter(events).join(" ").replace('"', ""), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_forced_deletion_succeeds_even_if_the_kubelet_removes_the_pod_first() {
    let cluster = Cluster::builder().simulated_nodes(1).start().await.unwrap();
    let (client, pods) = (&cluster.client(), format!("{DEFAULT}/pods"));
    shows(client, &format!("{DEFAULT}/serviceaccounts/default"), "/kind", json!("ServiceAccount")).await;
    let spec = json!({"nodeName": "simulated-0", "containers": [{"name": "c", "image": "app"}]});
    let come_and_go = async |number: u32| {
        create(client, &pods, json!({"metadata": {"name": format!("p{number}")}, "spec": spec})).await;
        delete(client, &format!("{pods}/p{number}?gracePeriodSeconds=0")).await;
    };
    futures::future::join_all((0..60).map(come_and_go)).await;
}
