//! The limits on creating pods, for each kind of workload.

use std::time::Duration;

use kelson_types::{apps::v1 as apps, batch::v1 as batch, core::v1 as core};
use serde_json::{Value, json};

use crate::{
    Config, PodBound, Running,
    runtime::{Key, Resource},
    testing::LaggingServer,
};

const PODS: &Resource = &Resource::of::<core::Pod>();
const KINDS: [(Resource, &str); 4] = [
    (Resource::of::<apps::Deployment>(), "replicas"),
    (Resource::of::<apps::ReplicaSet>(), "replicas"),
    (Resource::of::<apps::StatefulSet>(), "replicas"),
    (Resource::of::<batch::Job>(), "parallelism"),
];

fn start(kind: &Resource, spec: &Value) -> (LaggingServer, Running) {
    let server = LaggingServer::new(0);
    let labels = json!({"app": "a"});
    let common = json!({
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}},
        "podManagementPolicy": "Parallel",
        "progressDeadlineSeconds": 600,
    });
    for spec in [&common, spec] {
        server.upsert(kind, &Key::new("ns", "a"), &json!({"spec": spec}));
    }
    let selection = "deployment,replicaset,statefulset,job".parse().unwrap();
    let config = Config { selection, max_workload_pods: PodBound(100), ..Config::default() };
    let running = crate::start(server.environment(), config);
    (server, running)
}

#[tokio::test(start_paused = true)]
async fn a_workload_past_the_bound_gets_no_more_pods_and_is_told_why() {
    for (kind, field) in &KINDS {
        let (server, _running) = start(kind, &json!({}));
        // (pods asked for, pods there are, Events about the bound so far)
        for (asked, pods, warnings) in [(i32::MAX, 0, 1), (2, 2, 1), (101, 2, 2), (100, 100, 2)] {
            server.upsert(kind, &Key::new("ns", "a"), &json!({"spec": {*field: asked}}));
            assert!(server.settles().await, "{kind:?} of {asked}");
            let events = server.all(&Resource::of::<core::Event>());
            let found = (
                server.all(PODS).len(),
                events.iter().filter(|event| event["reason"] == "TooManyReplicas").count(),
                server.all(kind)[0]["status"]["conditions"].to_string().contains("--max-workload-pods"),
            );
            assert_eq!(found, (pods, warnings, asked > 100), "{kind:?} of {asked}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn pods_that_keep_being_deleted_are_replaced_slowly() {
    for (kind, field) in &KINDS[1..3] {
        let (server, _running) = start(kind, &json!({*field: 1}));
        let evict_for = async |seconds: u32| {
            let mut evicted = 0;
            for _ in 0..seconds * 50 {
                server.pass(Duration::from_millis(20)).await;
                for pod in server.all(PODS) {
                    server.remove(PODS, &Key::new("ns", pod["metadata"]["name"].as_str().unwrap()));
                    evicted += 1;
                }
            }
            evicted
        };
        assert!(evict_for(10).await > 50, "{kind:?}");
        let evicted = evict_for(5).await;
        assert!((15..=25).contains(&evicted), "{kind:?} replaced {evicted}");
        assert!(server.settles().await);
        assert_eq!(server.all(PODS).len(), 1, "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn claims_stop_with_the_first_pod_that_is_refused() {
    let spec = json!({"replicas": 100, "volumeClaimTemplates": [{"metadata": {"name": "data"}}]});
    let (server, _running) = start(&KINDS[2].0, &spec);
    // The name of the fifth pod is taken.
    server.upsert(PODS, &Key::new("ns", "a-4"), &json!({}));
    server.pass(Duration::from_secs(10)).await;
    assert_eq!(server.all(&Resource::of::<core::PersistentVolumeClaim>()).len(), 7);
}

#[test]
fn a_workload_of_any_size_is_made_in_at_most_twenty_bursts() {
    for (pods, bursts) in [(1, 1), (501, 2), (10_000_usize, 20), (150_000, 20)] {
        assert_eq!(pods.div_ceil(super::burst(pods)), bursts, "{pods}");
    }
}
