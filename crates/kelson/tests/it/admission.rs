//! Admission under concurrency and under flags, which recorded answers cannot show.

use futures::future::join_all;
use kelson::Cluster;
use kube::Client;
use serde_json::{Value, json};

use crate::support::{Reply, complaint, get, kelson, send};

const CORE: &str = "/api/v1/namespaces/default";

async fn cluster(flags: &[&str]) -> Cluster {
    let builder = Cluster::builder().flag("--controllers=none").flag("--disable-admission-plugins=ServiceAccount");
    flags.iter().fold(builder, |builder, flag| builder.flag(*flag)).start().await.unwrap()
}

async fn post(client: &Client, path: &str, body: Value) -> Reply {
    send(client, &format!("POST {path}"), &[], Some(&body)).await
}

async fn set_status(client: &Client, path: &str, status: Value) {
    let merge = [("content-type", "application/merge-patch+json")];
    let reply = send(client, &format!("PATCH {path}/status"), &merge, Some(&json!({"status": status}))).await;
    assert_eq!(reply.code, 200, "{}", reply.text);
}

fn pod(name: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"nodeName": "n", "containers": [{"name": "c", "image": "app:1"}]}})
}

fn count(replies: &[Reply], code: u16) -> usize {
    replies.iter().filter(|reply| reply.code == code).count()
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_creates_fill_a_quota_exactly() {
    let cluster = cluster(&[]).await;
    let (client, pods) = (cluster.client(), format!("{CORE}/pods"));
    for (name, most) in [("roomy", 50), ("tight", 10)] {
        let quota = json!({"metadata": {"name": name}, "spec": {"hard": {"pods": most}}});
        post(&client, &format!("{CORE}/resourcequotas"), quota).await;
        let status = json!({"hard": {"pods": most}, "used": {"pods": 0}});
        set_status(&client, &format!("{CORE}/resourcequotas/{name}"), status).await;
    }
    // Each name is sent twice, and the one that loses must cost nothing.
    let replies = join_all((0..60).map(|i| post(&client, &pods, pod(&format!("p{}", i / 2))))).await;
    assert_eq!(count(&replies, 201), 10);
    assert_eq!(count(&replies, 403) + count(&replies, 409), 50);
    for name in ["roomy", "tight"] {
        let quota = get(&client, &format!("{CORE}/resourcequotas/{name}")).await.json();
        assert_eq!(quota["status"]["used"]["pods"], "10", "{name}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_that_fits_is_not_refused_because_the_count_is_behind() {
    let cluster = cluster(&[]).await;
    let client = cluster.client();
    // (who writes the status, what is counted, how many of ten creates then fit)
    let cases =
        [("kube-controller-manager", "pods", 2), ("kube-controller-manager", "secrets", 2), ("test", "pods", 0)];
    for (number, (manager, plural, fitting)) in cases.into_iter().enumerate() {
        post(&client, "/api/v1/namespaces", json!({"metadata": {"name": format!("n{number}")}})).await;
        let (namespace, hard) = (format!("/api/v1/namespaces/n{number}"), json!({plural: 3}));
        let (objects, quotas) = (format!("{namespace}/{plural}"), format!("{namespace}/resourcequotas"));
        post(&client, &objects, pod("standing")).await;
        post(&client, &quotas, json!({"metadata": {"name": "q"}, "spec": {"hard": hard}})).await;
        let (merge, full) =
            ([("content-type", "application/merge-patch+json")], json!({"status": {"hard": hard, "used": hard}}));
        send(&client, &format!("PATCH {quotas}/q/status?fieldManager={manager}"), &merge, Some(&full)).await;

        for round in 0..2 {
            let replies = join_all((0..10).map(|i| post(&client, &objects, pod(&format!("p{i}"))))).await;
            assert_eq!(
                (count(&replies, 201), count(&replies, 403)),
                (fitting, 10 - fitting),
                "{number}, round {round}"
            );
            for i in 0..10 {
                send(&client, &format!("DELETE {objects}/p{i}?gracePeriodSeconds=0"), &[], None).await;
            }
        }
    }
}

#[tokio::test]
async fn a_quota_shows_what_was_freed_even_if_its_controller_never_gets_a_turn() {
    let cluster = cluster(&[]).await;
    let (client, quotas) = (cluster.client(), format!("{CORE}/resourcequotas"));
    // (what is counted, how many stand, the highest count that is shown while one more comes and goes)
    for (plural, standing, highest) in [("pods", 3, 4), ("secrets", 300, 305)] {
        let (objects, hard) = (format!("{CORE}/{plural}"), json!({plural: 1000}));
        join_all((0..standing).map(|i| post(&client, &objects, pod(&format!("standing{i}"))))).await;
        post(&client, &quotas, json!({"metadata": {"name": plural}, "spec": {"hard": hard}})).await;
        let status = json!({"status": {"hard": hard, "used": {plural: standing}}});
        let request = format!("PATCH {quotas}/{plural}/status?fieldManager=kube-controller-manager");
        send(&client, &request, &[("content-type", "application/merge-patch+json")], Some(&status)).await;

        let mut shown = Vec::new();
        for _ in 0..10 {
            post(&client, &objects, pod("passing")).await;
            let quota = get(&client, &format!("{quotas}/{plural}")).await.json();
            shown.push(quota["status"]["used"][plural].as_str().unwrap().parse::<u32>().unwrap());
            send(&client, &format!("DELETE {objects}/passing?gracePeriodSeconds=0"), &[], None).await;
        }
        assert_eq!((shown.iter().min(), shown.iter().max()), (Some(&(standing + 1)), Some(&highest)), "{plural}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_evictions_spend_a_budget_exactly() {
    let cluster = cluster(&[]).await;
    let client = cluster.client();
    let names: Vec<_> = (0..12).map(|i| format!("p{i}")).collect();
    for name in &names {
        post(&client, &format!("{CORE}/pods"), pod(name)).await;
        let ready = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        set_status(&client, &format!("{CORE}/pods/{name}"), ready).await;
    }
    let budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
    post(&client, budgets, json!({"metadata": {"name": "a"}, "spec": {"maxUnavailable": 3, "selector": {}}})).await;
    set_status(&client, &format!("{budgets}/a"), json!({"observedGeneration": 1, "disruptionsAllowed": 3})).await;

    let evict =
        async |name| post(&client, &format!("{CORE}/pods/{name}/eviction"), json!({"metadata": {"name": name}})).await;
    let replies = join_all(names.iter().map(evict)).await;
    assert_eq!((count(&replies, 201), count(&replies, 429)), (3, 9));
}

#[tokio::test]
async fn flags_turn_plugins_on_and_off() {
    let extras = "--enable-admission-plugins=AlwaysPullImages,DenyServiceExternalIPs,ExtendedResourceToleration";
    let cluster = cluster(&[extras, "--default-not-ready-toleration-seconds=7"]).await;
    let client = cluster.client();
    let mut body = pod("a");
    body["spec"]["containers"][0]["resources"] = json!({"limits": {"example.com/gpu": 1}});
    let spec = post(&client, &format!("{CORE}/pods"), body).await.json()["spec"].take();
    assert_eq!(spec["containers"][0]["imagePullPolicy"], "Always");
    assert_eq!(spec["serviceAccountName"], Value::Null);
    assert_eq!(spec["tolerations"][0]["tolerationSeconds"], 7);
    assert_eq!(spec["tolerations"][2]["key"], "example.com/gpu");

    let service = json!({"metadata": {"name": "a"}, "spec": {"ports": [{"port": 80}], "externalIPs": ["192.0.2.9"]}});
    assert_eq!(post(&client, &format!("{CORE}/services"), service).await.code, 403);
}

#[test]
fn a_plugin_that_cannot_be_had_stops_the_start() {
    let home = tempfile::tempdir().unwrap();
    let cases: [(&[&str], _); 3] = [
        (&["--enable-admission-plugins=Nonsense"], "there is no plugin"),
        (&["--enable-admission-plugins=EventRateLimit"], "needs a configuration"),
        (&["--enable-admission-plugins=Priority", "--disable-admission-plugins=Priority"], "both enabled and disabled"),
    ];
    for (flags, expected) in cases {
        let said = complaint(kelson(home.path()).args(["up", "--in-memory", "--secure-port=0"]).args(flags));
        assert!(said.contains(expected), "{flags:?}: {said}");
    }
}

#[tokio::test]
async fn only_a_create_that_would_be_stored_is_refused_for_its_resource_version() {
    let cluster = cluster(&[]).await;
    let (client, maps) = (cluster.client(), format!("{CORE}/configmaps"));
    let cases = [
        ("", "taken", "0", 201),
        ("?dryRun=All", "new", "7", 201),
        ("?dryRun=All", "taken", "7", 409),
        ("?dryRun=All", "Not_A_Name", "7", 422),
        ("", "Not_A_Name", "7", 422),
        ("", "new", "7", 400),
        ("", "new", "no number", 201),
    ];
    for (query, name, version, code) in cases {
        let body = json!({"metadata": {"name": name, "resourceVersion": version}});
        let reply = post(&client, &format!("{maps}{query}"), body).await;
        assert_eq!(reply.code, code, "{query} {name} {version}: {}", reply.text);
    }
}
