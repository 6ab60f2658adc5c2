//! The parts together.

use std::sync::Arc;
use std::time::Duration;

use kelson_allocation::{LeakRepair, ROUNDS_OF_GRACE};
use kelson_catalog::{Call, ListOptions, Stored, tree_of};
use kelson_clock::{Clock, Random};
use kelson_meta::ApiError;
use kelson_store::{Options, Store, Write};
use serde_json::{Value, json};

use crate::{Config, Registry};

const START: &str = "2030-01-01T00:00:00Z";

async fn paused(config: Config) -> Arc<Registry> {
    let clock = Clock::paused(START.parse().unwrap());
    Registry::start(Store::in_memory(Options { clock, ..Options::default() }), config).await.unwrap()
}

async fn create(registry: &Registry, plural: &str, namespace: &str, object: Value) -> Stored {
    let call = Call::internal(registry.resource("v1", plural).unwrap(), namespace, "");
    registry.verbs().create(&call, object.into()).await.unwrap().object().unwrap().clone()
}

#[tokio::test]
async fn a_seed_and_a_clock_decide_names_uids_allocations_and_times() {
    let service = async |seed| {
        let registry = paused(Config { random: Random::seeded(seed), ..Config::default() }).await;
        let sent = json!({"metadata": {"generateName": "web-"}, "spec": {"type": "NodePort", "ports": [{"port": 80}]}});
        tree_of(&*create(&registry, "services", "default", sent).await).unwrap()
    };
    let (first, again, other) = (service(1).await, service(1).await, service(2).await);
    for field in ["/metadata/name", "/metadata/uid", "/spec/clusterIP", "/spec/ports/0/nodePort"] {
        assert_eq!(first.pointer(field), again.pointer(field), "{field}");
        assert_ne!(first.pointer(field), other.pointer(field), "{field}");
    }
    assert_eq!(first["metadata"]["creationTimestamp"], START);
    assert_eq!(first["metadata"]["managedFields"][0]["time"], START);
}

#[tokio::test]
async fn a_token_expires_by_the_clock_of_its_cluster() {
    let mut config = Config::default();
    config.access.accepts_bootstrap_tokens = true;
    let registry = paused(config).await;
    let data = json!({"token-id": "abcdef", "token-secret": "0123456789abcdef",
        "usage-bootstrap-authentication": "true", "expiration": "2030-01-01T01:00:00Z"});
    let metadata = json!({"name": "bootstrap-token-abcdef"});
    let secret = json!({"metadata": metadata, "type": "bootstrap.kubernetes.io/token", "stringData": data});
    create(&registry, "secrets", "kube-system", secret).await;
    for (seconds, is_good) in [(3599, true), (1, false)] {
        registry.clock().advance(Duration::from_secs(seconds));
        assert_eq!(registry.tokens().authenticate("abcdef.0123456789abcdef").await.is_ok(), is_good);
    }
}

#[tokio::test]
async fn a_dropped_registry_leaves_no_task_and_no_object() {
    let registry = paused(Config::default()).await;
    let object = Arc::downgrade(&create(&registry, "configmaps", "default", json!({"metadata": {"name": "a"}})).await);
    drop(registry);
    for _ in 0..10 {
        tokio::task::yield_now().await;
    }
    assert_eq!((tokio::runtime::Handle::current().metrics().num_alive_tasks(), object.strong_count()), (0, 0));
}

#[tokio::test]
async fn a_token_keeps_its_snapshot_for_five_minutes_and_then_offers_a_newer_one() {
    let clock = Clock::paused("2030-01-01T00:00:00Z".parse().unwrap());
    let store = Store::in_memory(Options { clock: clock.clone(), recent_bytes: 0, ..Options::default() });
    let registry = Registry::start(store, Config::default()).await.unwrap();
    let call = Call::internal(registry.resource("v1", "configmaps").unwrap(), "default", "");
    let create = async |name: &str| registry.verbs().create(&call, json!({"metadata": {"name": name}}).into()).await;
    let page = async |token: &str| {
        tokio::task::yield_now().await;
        let options = ListOptions { limit: 1, continue_token: token.into(), ..ListOptions::default() };
        let list = registry.verbs().list(&call, &options).await?;
        Ok::<_, ApiError>((list.items[0].name().to_owned(), list.continue_token.unwrap_or_default()))
    };
    for name in ["a", "c", "e"] {
        create(name).await.unwrap();
    }
    let (_, first) = page("").await.unwrap();
    for name in ["b", "d", "f"] {
        create(name).await.unwrap();
    }
    clock.advance(Duration::from_secs(300));
    let (name, second) = page(&first).await.unwrap();
    assert_eq!(name, "c");

    clock.advance(Duration::from_secs(1));
    let expired = page(&second).await.unwrap_err().to_status();
    assert_eq!(expired["code"], 410);
    assert_eq!(page(expired["metadata"]["continue"].as_str().unwrap()).await.unwrap().0, "d");
}

#[tokio::test]
async fn claims_without_a_service_are_freed_after_their_grace_and_others_stay() {
    let (store, config) = (Store::in_memory(Default::default()), Config::default());
    let registry = Registry::start(store.clone(), config.clone()).await.unwrap();
    let call = Call::internal(registry.resource("v1", "services").unwrap(), "default", "");
    let create = async |name: &str, number: i32| {
        let ports = json!([{"port": 80, "nodePort": 30000 + number}]);
        let spec = json!({"type": "NodePort", "clusterIP": format!("10.96.0.{number}"), "ports": ports});
        registry.verbs().create(&call, json!({"metadata": {"name": name}, "spec": spec}).into()).await
    };
    let mut repair = LeakRepair::new(&store, &config.service_ranges, config.node_ports, &config.random);
    let services = kelson_catalog::collection(&store, "", "services");
    create("kept", 7).await.unwrap();
    let lost = create("lost", 8).await.unwrap().object().unwrap().clone();
    store.commit(vec![Write::delete(&services, lost.key().clone(), lost.revision())]).await.unwrap();

    for _ in 0..=ROUNDS_OF_GRACE {
        assert!(create("early", 8).await.is_err());
        repair.round().await.unwrap();
    }
    create("successor", 8).await.unwrap();
    assert!(create("thief", 7).await.is_err());
}
