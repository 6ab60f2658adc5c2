use kelson_store::Key;
use serde_json::json;

use super::*;

fn profile(version: &str) -> Profile {
    Profile::of(version.parse().unwrap())
}

/// Moves a store that has this one object. Returns what is left of it, or else the loss.
async fn moved(from: &str, to: &str, prefix: &str, mut object: Value) -> Result<Option<Value>, String> {
    let (store, resource) = (Store::in_memory(Default::default()), keys::builtin_at(prefix).unwrap());
    object["kind"] = resource.kind.into();
    let (object, is_whole) = typed(profile(from), resource, resource.api_version, object).unwrap();
    assert!(is_whole, "{object}");
    let (collection, key) =
        (store.collection(prefix), Key::new("", object["metadata"]["name"].as_str().unwrap_or("a")));
    let body = Body::encode(resource.api_version, &object);
    store.commit(vec![Write::create(&collection, key.clone(), body)]).await.unwrap();

    let Migration { writes, losses } = Migration::plan(&store, profile(from), profile(to)).unwrap();
    if !losses.is_empty() {
        return Err(losses.concat());
    }
    store.commit(writes).await.unwrap();
    Ok(collection.cached().get(&key).map(|object| object.body().parse().unwrap()))
}

#[tokio::test]
async fn a_field_that_the_older_version_lacks_is_a_loss() {
    let volumes = json!([{"name": "a", "emptyDir": {}}, {"name": "b", "emptyDir": {"mode": 448}}]);
    let lost = moved("1.38", "1.36", "pods", json!({"spec": {"volumes": volumes}})).await;
    assert_eq!(lost, Err(r#"spec.volumes[1].emptyDir.mode of Pod "a""#.into()));

    let results = json!([{"request": "a", "skipNodeOperations": ["*"]}]);
    let claim = json!({"status": {"allocation": {"devices": {"results": results}}}});
    assert!(moved("1.38", "1.36", "resourceclaims", claim).await.unwrap_err().starts_with("status.allocation"));
}

#[tokio::test]
async fn a_reported_status_is_trimmed() {
    let node = json!({"status": {"declaredFeatures": ["A"], "phase": "Running"}});
    let node = moved("1.37", "1.34", "minions", node).await.unwrap().unwrap();
    assert_eq!((node["status"].get("declaredFeatures"), &node["status"]["phase"]), (None, &json!("Running")));
}

#[tokio::test]
async fn the_apiservice_of_a_newer_group_goes_and_others_stay() {
    let service = json!({"service": {"name": "a", "namespace": "a"}});
    let cases = [
        ("v1.storagemigration.k8s.io", json!({}), false),
        ("v1.storagemigration.k8s.io", service, true),
        ("v1.apps", json!({}), true),
        ("v1.example.com", json!({}), true),
    ];
    for (name, spec, stays) in cases {
        let object = json!({"metadata": {"name": name}, "spec": spec});
        let left = moved("1.37", "1.36", "apiregistration.k8s.io/apiservices", object).await.unwrap();
        assert_eq!(left.is_some(), stays, "{name}");
    }
}
