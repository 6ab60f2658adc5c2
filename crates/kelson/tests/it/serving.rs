//! What the server does before a request reaches a resource.

use kelson::Cluster;
use kube::Client;
use serde_json::json;

use crate::support::{config_of, get, send};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

async fn start() -> Cluster {
    Cluster::builder().flag("--controllers=none").start().await.unwrap()
}

#[tokio::test]
async fn credentials_decide_between_200_401_and_403() {
    let tokens = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&tokens, "good,ann,1,system:masters\nweak,bob,2\n").unwrap();
    let flag = format!("--token-auth-file={}", tokens.path().display());
    let cluster = Cluster::builder().flag("--controllers=none").flag(flag).start().await.unwrap();
    let trusted = config_of(cluster.kubeconfig()).await;
    // Another cluster's administrator has the same name and group, but the wrong signature.
    let foreign = config_of(start().await.kubeconfig()).await.auth_info;

    let cases = [
        (&trusted.auth_info, None, "/api/v1/pods", 200),
        (&trusted.auth_info, Some("Bearer wrong"), "/api/v1/pods", 200),
        (&foreign, None, "/api/v1/pods", 401),
        (&foreign, None, "/readyz", 401),
        (&foreign, Some("Bearer good"), "/api/v1/pods", 200),
        (&Default::default(), Some("bearer good"), "/api/v1/pods", 200),
        (&Default::default(), Some("Bearer weak"), "/api/v1/pods", 403),
        (&Default::default(), Some("Bearer wrong"), "/readyz", 401),
        (&Default::default(), None, "/api/v1/pods", 403),
        (&Default::default(), None, "/api/v1/nothings", 403),
        (&Default::default(), None, "/readyz", 200),
        (&Default::default(), None, "/version", 200),
    ];
    for (row, (certificate, authorization, path, code)) in cases.into_iter().enumerate() {
        let mut config = trusted.clone();
        config.auth_info = certificate.clone();
        let headers: Vec<_> = authorization.map(|value| ("authorization", value)).into_iter().collect();
        let reply = send(&Client::try_from(config).unwrap(), &format!("GET {path}"), &headers, None).await;
        assert_eq!(reply.code, code, "row {row}: {}", reply.text);
    }
}

#[tokio::test]
async fn paths_that_lead_nowhere_get_a_4xx() {
    let cluster = start().await;
    let cases = [
        ("GET /nothing", 404),
        ("GET /api/v1/nothings", 404),
        ("GET /api/v1/watch", 404),
        ("GET /api/v1/namespaces/default/status/more", 404),
        ("GET /api/v1/namespaces/default/configmaps/a%25b", 400),
        ("GET /api/v1/namespaces/%2E%2E/configmaps", 400),
        ("GET /api/v1/namespaces/%ff", 400),
        ("GET /api/v1/namespaces?timeout=soon", 400),
        ("OPTIONS /api/v1/namespaces", 405),
        ("DELETE /api/v1/watch/namespaces/default/configmaps", 405),
        ("POST /api/v1", 405),
    ];
    for (line, code) in cases {
        assert_eq!(send(&cluster.client(), line, &[], None).await.code, code, "{line}");
    }
}

#[tokio::test]
async fn discovery_follows_the_catalog_and_honours_etags() {
    let cluster = start().await;
    let client = cluster.client();
    let first = send(&client, "GET /apis", &[("accept", AGGREGATED)], None).await;
    assert_eq!(first.headers["content-type"], AGGREGATED);
    let again = [("accept", AGGREGATED), ("if-none-match", first.headers["etag"].to_str().unwrap())];
    assert_eq!(send(&client, "GET /apis", &again, None).await.code, 304);
    assert_eq!(get(&client, "/apis/example.com").await.code, 404);

    cluster.install_crd(&crate::cluster::widgets()).await.unwrap();
    let changed = send(&client, "GET /apis", &again, None).await.json();
    assert_eq!(changed["items"].as_array().unwrap().last().unwrap()["metadata"], json!({"name": "example.com"}));
    assert_eq!(get(&client, "/apis/example.com/v1").await.json()["resources"][0]["kind"], "Widget");
}

#[tokio::test]
async fn every_listed_path_answers() {
    let cluster = start().await;
    let paths = get(&cluster.client(), "/").await.json()["paths"].as_array().unwrap().clone();
    assert!(paths.contains(&json!("/apis/apps/v1")));
    for path in paths.iter().map(|path| path.as_str().unwrap()) {
        assert_eq!(get(&cluster.client(), path).await.code, 200, "{path}");
    }
    for path in ["/api", "/api/v1", "/apis", "/apis/apps", "/apis/apps/v1"] {
        for media in ["application/yaml", "application/vnd.kubernetes.protobuf"] {
            let reply = send(&cluster.client(), &format!("GET {path}"), &[("accept", media)], None).await;
            assert_eq!((reply.code, reply.headers["content-type"].to_str().unwrap()), (200, media), "{path}");
        }
    }
}
