//! `kelson settle`.

use std::time::Duration;

use kelson::Cluster;
use kelson_clock::real;
use kube::Client;
use serde_json::{Value, json};

use crate::controllers::{DEFAULT, create, patch};
use crate::support::{complaint, get, kelson};

pub const PATIENCE: Duration = Duration::from_secs(120);

/// Without a quiet time, so that a test sees at once if the controllers' work was not waited for.
pub async fn settle(cluster: &Cluster) {
    cluster.settle_for(Duration::ZERO, PATIENCE).await.unwrap();
}

pub fn deployment(name: &str, replicas: u32) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    json!({"metadata": {"name": name}, "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}})
}

pub const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";

async fn keep_patching(client: Client, path: String) {
    for round in 0..20_000 {
        patch(&client, &path, json!({"metadata": {"annotations": {"round": round.to_string()}}})).await;
        real::sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn it_returns_once_the_controllers_have_done_their_work() {
    let cluster = Cluster::builder().simulated_nodes(2).start().await.unwrap();
    for (name, replicas) in [("one", 1), ("many", 40)] {
        create(&cluster.client(), DEPLOYMENTS, deployment(name, replicas)).await;
        settle(&cluster).await;
        let status = get(&cluster.client(), &format!("{DEPLOYMENTS}/{name}")).await.json()["status"].take();
        assert_eq!(status["readyReplicas"], replicas, "{status}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn its_timeout_names_who_writes_what_but_a_leader_may_renew_its_lease() {
    let (cluster, home) = (Cluster::builder().start().await.unwrap(), tempfile::tempdir().unwrap());
    let (client, leases) = (cluster.client(), "/apis/coordination.k8s.io/v1/namespaces/default/leases");
    create(&client, leases, json!({"metadata": {"name": "leader"}})).await;
    let leader = tokio::spawn(keep_patching(client.clone(), format!("{leases}/leader")));
    cluster.settle(PATIENCE).await.unwrap();

    create(&client, &format!("{DEFAULT}/configmaps"), json!({"metadata": {"name": "hot"}})).await;
    let writer = tokio::spawn(keep_patching(client, format!("{DEFAULT}/configmaps/hot")));
    let run = |flags: &[&str]| {
        let mut command = kelson(home.path());
        command
            .env("KUBECONFIG", cluster.kubeconfig())
            .args(["settle", "--timeout=3s", "--quiet-for=2900ms"])
            .args(flags);
        command
    };
    let why = complaint(&mut run(&[]));
    assert!(why.contains("admin is writing: patch configmaps default/hot") && !why.contains("leader"), "{why}");
    let output = run(&["-o", "json"]).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &report["settled"]), (Some(1), &json!(false)));
    assert_eq!([&report["writers"][0]["user"], &report["writers"][0]["name"]], ["admin", "hot"]);
    assert!(complaint(&mut run(&["--timeout=1s"])).contains("must be longer than the quiet time"));
    assert!(complaint(&mut run(&["--timeout=soon"])).contains("is not a duration"));
    [leader, writer].iter().for_each(|task| task.abort());
}
