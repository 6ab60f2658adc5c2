//! `kelson clock`.

use std::time::Duration;

use jiff::Timestamp;
use kelson::Cluster;
use kube::Client;
use serde_json::{Value, json};

use crate::controllers::{DEFAULT, create};
use crate::settle::{DEPLOYMENTS, deployment};
use crate::support::{client_of, complaint, config_of, get, kelson, printed};

const BATCH: &str = "/apis/batch/v1/namespaces/default";
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

fn job_spec() -> Value {
    json!({"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}})
}

pub async fn create_hourly(client: &Client) {
    let spec = json!({"schedule": "0 * * * *", "successfulJobsHistoryLimit": 100, "jobTemplate": {"spec": job_spec()}});
    create(client, &format!("{BATCH}/cronjobs"), json!({"metadata": {"name": "hourly"}, "spec": spec})).await;
}

pub async fn items(client: &Client, path: &str) -> Vec<Value> {
    serde_json::from_value(get(client, path).await.json()["items"].take()).unwrap()
}

pub async fn jobs(client: &Client) -> Vec<Value> {
    items(client, &format!("{BATCH}/jobs")).await
}

/// Moves the clock to a quarter past an hour, so that the real time that a test takes passes no full hour.
pub async fn leave_the_hour(cluster: &Cluster) {
    let past = cluster.clock().await.unwrap().now.as_second().unsigned_abs() % 3600;
    cluster.advance_clock(HOUR + 15 * MINUTE - Duration::from_secs(past)).await.unwrap();
}

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

/// A client that proves itself by a token alone.
pub async fn client_with_token(cluster: &Cluster, token: &str) -> Client {
    let mut config = config_of(cluster.kubeconfig()).await;
    config.auth_info = Default::default();
    config.auth_info.token = Some(token.to_owned().into());
    config.try_into().unwrap()
}

pub async fn new_token(cluster: &Cluster) -> String {
    let request = json!({"spec": {"expirationSeconds": 3600}});
    let issued = create(&cluster.client(), &format!("{DEFAULT}/serviceaccounts/default/token"), request).await;
    issued["status"]["token"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_day_runs_each_hourly_job_at_its_own_time() {
    let cluster = Cluster::builder().simulated_nodes(1).start().await.unwrap();
    let client = &cluster.client();
    leave_the_hour(&cluster).await;
    create_hourly(client).await;
    let first_hour = cluster.clock().await.unwrap().now.as_second() / 3600 + 1;
    cluster.advance_clock(24 * HOUR).await.unwrap();

    let hours = |job: &Value| {
        [&job["metadata"]["creationTimestamp"], &job["status"]["completionTime"]].map(|it| time(it).as_second() / 3600)
    };
    let expected: Vec<_> = (first_hour..first_hour + 24).map(|hour| [hour, hour]).collect();
    assert_eq!(jobs(client).await.iter().map(hours).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_deadline_sets_off_a_time_to_live_and_events_and_tokens_expire() {
    let cluster = Cluster::builder().start().await.unwrap();
    let (client, mut spec) = (&cluster.client(), job_spec());
    (spec["activeDeadlineSeconds"], spec["ttlSecondsAfterFinished"]) = (1200.into(), 1200.into());
    create(client, &format!("{BATCH}/jobs"), json!({"metadata": {"name": "slow"}, "spec": spec})).await;
    let holder = client_with_token(&cluster, &new_token(&cluster).await).await;
    let state = async |minutes: u32| {
        cluster.advance_clock(minutes * MINUTE).await.unwrap();
        let reason = |job: &Value| job["status"]["conditions"][0]["reason"].as_str().unwrap_or("running").to_owned();
        let job = jobs(client).await.first().map_or("gone".to_owned(), reason);
        let has_events = !items(client, &format!("{DEFAULT}/events")).await.is_empty();
        format!("{job}, events: {has_events}, token: {}", get(&holder, "/api").await.code)
    };
    assert_eq!(state(10).await, "running, events: true, token: 200");
    assert_eq!(state(20).await, "DeadlineExceeded, events: true, token: 200");
    assert_eq!(state(20).await, "gone, events: true, token: 200");
    assert_eq!(state(60).await, "gone, events: false, token: 401");
}

#[tokio::test]
async fn a_silent_node_is_lost_and_its_pods_evicted_while_simulated_ones_last_for_years() {
    let cluster = Cluster::builder().simulated_nodes(2).start().await.unwrap();
    let client = &cluster.client();
    let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    create(client, "/api/v1/nodes", json!({"metadata": {"name": "silent"}, "status": status})).await;
    let spec = json!({"nodeName": "silent", "containers": [{"name": "a", "image": "a"}]});
    create(client, &format!("{DEFAULT}/pods"), json!({"metadata": {"name": "stranded"}, "spec": spec})).await;
    create(client, DEPLOYMENTS, deployment("web", 2)).await;
    // It polls every 15 seconds, which must not take a step each.
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let autoscaler = json!({"metadata": {"name": "web"}, "spec": {"scaleTargetRef": target, "maxReplicas": 3}});
    create(client, "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers", autoscaler).await;

    let start = cluster.clock().await.unwrap().now;
    cluster.advance_clock(3 * 365 * 24 * HOUR).await.unwrap();
    let ready = |node: &Value| {
        let conditions = node["status"]["conditions"].as_array().unwrap();
        conditions.iter().find(|it| it["type"] == "Ready").unwrap()["status"].clone()
    };
    assert_eq!(items(client, "/api/v1/nodes").await.iter().map(ready).collect::<Vec<_>>(), ["Unknown", "True", "True"]);
    let evicted = time(&get(client, &format!("{DEFAULT}/pods/stranded")).await.json()["metadata"]["deletionTimestamp"]);
    assert!((start + 5 * MINUTE..start + HOUR).contains(&evicted), "{start} {evicted}");
    assert_eq!(get(client, &format!("{DEPLOYMENTS}/web")).await.json()["status"]["readyReplicas"], 2);
}

#[tokio::test]
async fn old_and_new_certificates_work_after_decades() {
    let (cluster, home) = (Cluster::builder().start().await.unwrap(), tempfile::tempdir().unwrap());
    let run = |words: &str| {
        let mut command = kelson(home.path());
        command.env("KUBECONFIG", cluster.kubeconfig()).args(words.split(' '));
        command
    };
    let before = std::fs::read(cluster.kubeconfig()).unwrap();
    printed(&mut run("clock advance 175200h"));
    let time: Value = serde_json::from_str(&printed(&mut run("clock -o json"))).unwrap();
    assert_eq!(time["aheadSeconds"], 175_200.0 * 3600.0);
    assert_eq!(std::fs::read(cluster.kubeconfig()).unwrap(), before);

    // A report gives ages by the cluster's time.
    complaint(&mut run("clock advance never"));
    printed(&mut run("clock advance 30m"));
    assert!(printed(&mut run("status")).contains("(30m ago)"));

    std::fs::write(home.path().join("jane"), printed(&mut run("kubeconfig --user jane"))).unwrap();
    printed(&mut run("fork --output fork"));
    for file in ["jane", "fork"] {
        assert_eq!(get(&client_of(&home.path().join(file)).await, "/api").await.code, 200, "{file}");
    }
    for (duration, phrase) in [("-1h", "only moves forward"), ("24", "is not a duration"), ("90y", "at most 100 years")]
    {
        assert!(complaint(&mut run(&format!("clock advance {duration}"))).contains(phrase), "{duration}");
    }
}
