//! The embedded `Cluster`.

use std::net::TcpStream;

use futures::future::join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kelson::Cluster;
use kube::Api;
use kube::api::{ListParams, ObjectMeta, PostParams};
use kube::core::ResourceExt;
use serde_json::json;

use crate::support::{client_of, config_of, get};

pub fn widgets() -> CustomResourceDefinition {
    let schema = json!({"type": "object", "properties": {"size": {"type": "integer", "default": 1}}});
    serde_json::from_value(json!({
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    }))
    .unwrap()
}

#[tokio::test]
async fn fifty_clusters_run_at_once_and_share_nothing() {
    let clusters = join_all((0..50).map(|_| async { Cluster::builder().start().await.unwrap() })).await;
    for (index, cluster) in clusters.iter().enumerate() {
        let metadata = ObjectMeta { name: Some(format!("map-{index}")), ..ObjectMeta::default() };
        let map = ConfigMap { metadata, ..ConfigMap::default() };
        Api::default_namespaced(cluster.client()).create(&PostParams::default(), &map).await.unwrap();
    }
    for (index, cluster) in clusters.iter().enumerate() {
        let maps = Api::<ConfigMap>::default_namespaced(client_of(cluster.kubeconfig()).await);
        let found = maps.list(&ListParams::default().fields("metadata.name!=kube-root-ca.crt")).await.unwrap();
        assert_eq!(found.iter().map(ResourceExt::name_any).collect::<Vec<_>>(), [format!("map-{index}")]);
    }
}

#[tokio::test]
async fn dropping_it_frees_its_port_and_files_and_fails_its_clients() {
    // It keeps the shared threads running.
    let _neighbour = Cluster::builder().flag("--controllers=none").start().await.unwrap();
    let cluster = Cluster::builder().start().await.unwrap();
    let (client, kubeconfig) = (cluster.client(), cluster.kubeconfig().to_owned());
    let address = config_of(&kubeconfig).await.cluster_url.authority().unwrap().to_string();
    assert_eq!(get(&client_of(&kubeconfig).await, "/readyz").await.code, 200);

    drop(cluster);
    assert!(TcpStream::connect(address).is_err());
    assert!(!kubeconfig.parent().unwrap().exists());
    assert!(client.apiserver_version().await.is_err());
}

#[tokio::test]
async fn crds_are_there_before_the_manifests_that_use_them() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.yaml"), "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}")
        .unwrap();
    let cluster = Cluster::builder().apply(folder.path()).crd(widgets()).start().await.unwrap();
    assert_eq!(get(&cluster.client(), "/apis/example.com/v1/namespaces/default/widgets/a").await.json()["size"], 1);
}

#[tokio::test]
async fn simulated_nodes_come_from_a_count_and_from_a_settings_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("simulation.yaml");
    std::fs::write(&file, "nodes: [{name: gpu, count: 1}]").unwrap();
    let cluster = Cluster::builder().simulated_nodes(1).simulation_config(&file).start().await.unwrap();
    let nodes = get(&cluster.client(), "/api/v1/nodes").await.json();
    let names = Vec::from_iter(nodes["items"].as_array().unwrap().iter().map(|node| &node["metadata"]["name"]));
    assert_eq!(names, ["simulated-0", "simulated-gpu-0"]);
}

#[tokio::test]
async fn a_cluster_has_all_its_simulated_nodes_when_it_has_started() {
    let cluster = Cluster::builder().simulated_nodes(300).start().await.unwrap();
    assert_eq!(get(&cluster.client(), "/api/v1/nodes").await.json()["items"].as_array().unwrap().len(), 300);
}

#[tokio::test]
async fn a_failed_start_says_why() {
    let mut misnamed = widgets();
    misnamed.metadata.name = Some("gadgets.example.com".into());
    let cases = [
        (Cluster::builder().flag("--no-such-flag"), "--no-such-flag"),
        (Cluster::builder().flag("--controllers=nonsense"), "nonsense"),
        (Cluster::builder().apply("/no/such/folder"), "cannot read /no/such/folder"),
        (Cluster::builder().crd(misnamed), "CustomResourceDefinition \"gadgets.example.com\""),
    ];
    for (builder, words) in cases {
        let error = builder.start().await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
