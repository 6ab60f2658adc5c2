use std::net::Ipv4Addr;

use clap::Parser;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kelson_clock::Clock;
use kelson_server::{Authenticator, Authorities};
use kelson_store::Options;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use serde_json::{from_value, json};

use super::*;
use crate::credentials::CertificateManager;
use crate::options::CertificateOptions;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    certificates: CertificateOptions,
}

async fn start(store: Store) -> ControlPlane {
    let address = SocketAddr::new(Ipv4Addr::new(192, 0, 2, 1).into(), 6443);
    let manager = CertificateManager::open(&Flags::parse_from([""]).certificates, None, store.clock().clone());
    let client_authorities = Authorities::from_pem(manager.unwrap().0.credentials().authority.bundle()).unwrap();
    let authenticator =
        Authenticator { client_authorities, front_proxy: None, anonymous: kelson_server::Anonymous::Nowhere };
    let settings = Settings {
        audit: None,
        limits: Default::default(),
        authenticator,
        address,
        proxy_identity: None,
        flags: Vec::new(),
        has_lab: true,
    };
    let api_service = ApiService { cluster_ip: Ipv4Addr::new(10, 96, 0, 1).into(), repairs_endpoints: true };
    let mut plane = ControlPlane::start(store, Default::default(), settings, api_service).await.unwrap();
    plane.start_controllers(&Handle::current(), Default::default(), api_service);
    plane.ready_within(Duration::from_secs(120)).await.unwrap();
    plane
}

fn named(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() }
}

#[tokio::test]
async fn a_cluster_made_from_a_snapshot_has_its_objects_and_a_life_of_its_own() {
    let parent = start(Store::in_memory(Options::default())).await;
    let maps = |plane: &ControlPlane| Api::<ConfigMap>::default_namespaced(plane.connector().admin());
    let map = |name| ConfigMap { metadata: named(name), ..ConfigMap::default() };
    let shared = maps(&parent).create(&PostParams::default(), &map("shared")).await.unwrap();

    let then = "2040-01-01T00:00:00Z".parse().unwrap();
    let options = Options { clock: Clock::paused(then), ..Options::default() };
    let child = start(Store::from_snapshot(&parent.store.snapshot(), options)).await;
    assert_eq!(maps(&child).get("shared").await.unwrap(), shared);
    let own = maps(&child).create(&PostParams::default(), &map("own")).await.unwrap();
    assert_eq!(own.metadata.creation_timestamp.unwrap().0, then);
    assert_eq!(maps(&parent).get_opt("own").await.unwrap(), None);
}

#[tokio::test]
async fn an_autoscaler_sizes_a_target_that_comes_after_it_without_time_passing() {
    let clock = Clock::paused("2040-01-01T00:00:00Z".parse().unwrap());
    let plane = start(Store::in_memory(Options { clock, ..Options::default() })).await;
    let autoscalers = Api::<HorizontalPodAutoscaler>::default_namespaced(plane.connector().admin());
    let sets = Api::<StatefulSet>::default_namespaced(plane.connector().admin());
    let (metadata, labels) = (named("db"), json!({"app": "db"}));
    let target = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db"});
    let autoscaler =
        json!({"metadata": metadata, "spec": {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 3}});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    let set = json!({"metadata": metadata, "spec": {"selector": {"matchLabels": labels}, "template": template}});
    let pause = || kelson_clock::real::sleep(Duration::from_millis(5));
    let sized = async {
        autoscalers.create(&PostParams::default(), &from_value(autoscaler).unwrap()).await.unwrap();
        while autoscalers.get("db").await.unwrap().status.and_then(|status| status.conditions).is_none() {
            pause().await;
        }
        sets.create(&PostParams::default(), &from_value(set).unwrap()).await.unwrap();
        while sets.get("db").await.unwrap().spec.replicas != Some(2) {
            pause().await;
        }
    };
    assert!(timeout(Duration::from_secs(60), sized).await.is_ok());
}

#[tokio::test]
async fn a_dropped_cluster_leaves_no_task_and_frees_its_objects() {
    let plane = start(Store::in_memory(Options::default())).await;
    let namespace = Namespace { metadata: named("shop"), ..Namespace::default() };
    Api::all(plane.connector().admin()).create(&PostParams::default(), &namespace).await.unwrap();
    let stored = Arc::downgrade(&plane.store.collection("namespaces").cached().all(None)[0]);
    drop(plane);
    let tasks = || Handle::current().metrics().num_alive_tasks();
    let all_gone = async {
        while tasks() > 0 || stored.strong_count() > 0 {
            kelson_clock::real::sleep(Duration::from_millis(5)).await;
        }
    };
    let outcome = timeout(Duration::from_secs(60), all_gone).await;
    assert!(outcome.is_ok(), "{} tasks and {} owners of an object are left", tasks(), stored.strong_count());
}
