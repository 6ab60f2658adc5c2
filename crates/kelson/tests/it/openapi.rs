//! The OpenAPI routes, as clients that cache them use them.

use serde_json::json;

use crate::support::{client_of, get, send, up};

#[tokio::test]
async fn a_document_changes_its_url_when_its_resources_change() {
    let home = tempfile::tempdir().unwrap();
    let (_server, kubeconfig) = up(home.path(), &["--in-memory", "--controllers=none"]);
    let client = client_of(&kubeconfig).await;
    let url_of = async |path: &str| {
        get(&client, "/openapi/v3").await.json()["paths"][path]["serverRelativeURL"].as_str().unwrap().to_owned()
    };
    let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    let define = async |size_type: &str| {
        let schema = json!({"type": "object", "properties": {"size": {"type": size_type}}});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": "widgets.example.com"},
            "spec": {
                "group": "example.com", "scope": "Cluster", "names": {"plural": "widgets", "kind": "Widget"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
            },
        });
        let line = format!("PATCH {definitions}/widgets.example.com?fieldManager=test");
        let reply = send(&client, &line, &[("content-type", "application/apply-patch+yaml")], Some(&definition)).await;
        assert!(reply.code < 300, "{}", reply.text);
    };

    let apps = url_of("apis/apps/v1").await;
    define("string").await;
    let first = url_of("apis/example.com/v1").await;
    let reply = get(&client, &first).await;
    assert_eq!(reply.json()["components"]["schemas"]["com.example.v1.Widget"]["properties"]["size"]["type"], "string");
    assert!(reply.headers["cache-control"].to_str().unwrap().contains("immutable"));
    let known = [("if-none-match", reply.headers["etag"].to_str().unwrap())];
    assert_eq!(send(&client, "GET /openapi/v3/apis/example.com/v1", &known, None).await.code, 304);

    define("integer").await;
    let outdated = get(&client, &first).await;
    assert_eq!(outdated.code, 301);
    assert_eq!(outdated.headers["location"], url_of("apis/example.com/v1").await);
    assert_eq!(url_of("apis/apps/v1").await, apps);
    let v2 = get(&client, "/openapi/v2").await.json();
    assert_eq!(v2["definitions"]["com.example.v1.Widget"]["properties"]["size"]["type"], "integer");
}
