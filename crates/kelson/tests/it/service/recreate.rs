use kelson_service::{Error, Options, Outcome, reconcile_with};
use kube::ResourceExt;
use serde_json::json;

use super::{Sandbox, service};

fn recreate() -> Options {
    Options::default().recreate(true)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replacement_that_would_fail_deletes_nothing() {
    let sandbox = Sandbox::new().await;
    let ports = |node_port: i32| json!([{"port": 80, "nodePort": node_port}]);
    sandbox
        .create(&service("other", json!({"type": "NodePort", "clusterIP": "10.96.0.51", "ports": ports(30051)})))
        .await;
    let before = sandbox.create(&service("web", json!({"type": "NodePort"}))).await;
    let cases = [
        (json!({"clusterIP": "None", "sessionAffinity": "Sticky"}), "sessionAffinity"),
        (json!({"clusterIP": "10.96.0.51"}), "10.96.0.51 belongs to"),
        (json!({"clusterIP": "10.1.1.1"}), "10.1.1.1"),
        (json!({"clusterIP": "10.96.0.52", "type": "NodePort", "ports": ports(30051)}), "30051"),
        (json!({"clusterIP": "10.96.0.52", "type": "NodePort", "ports": ports(80)}), "nodePort 80"),
    ];
    for (spec, cause) in cases {
        let error = reconcile_with(&sandbox.client, &service("web", spec), &recreate()).await.unwrap_err();
        assert!(matches!(error, Error::ReplacementRefused { .. }) && error.to_string().contains(cause), "{error}");
        assert_eq!(sandbox.services.get("web").await.unwrap(), before, "{cause}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slow_deletion_is_waited_for_and_the_successor_inherits() {
    let sandbox = Sandbox::new().await;
    let before = sandbox.create(&service("web", json!({"type": "LoadBalancer"}))).await;
    sandbox.set_metadata("web", json!({"finalizers": ["example.com/cloud"], "labels": {"theirs": "1"}})).await;
    let desired = service("web", json!({"type": "LoadBalancer", "loadBalancerClass": "example.com/lb"}));

    let first = reconcile_with(&sandbox.client, &desired, &recreate()).await.unwrap();
    let Outcome::WaitingForDeletion { finalizers, old, .. } = first else { panic!("{first:?}") };
    assert_eq!(finalizers, ["example.com/cloud"]);
    let options = recreate().replacing(*old);
    let second = reconcile_with(&sandbox.client, &desired, &options).await.unwrap();
    assert!(matches!(second, Outcome::WaitingForDeletion { .. }), "{second:?}");

    sandbox.set_metadata("web", json!({"finalizers": null})).await;
    let third = reconcile_with(&sandbox.client, &desired, &options).await.unwrap();
    let Outcome::Recreated { service: after, changes, .. } = third else { panic!("{third:?}") };
    let changed: Vec<_> = changes.iter().map(|change| change.field.as_str()).collect();
    assert_eq!(changed, ["metadata.finalizers", "spec.loadBalancerClass"]);
    assert_ne!(after.uid(), before.uid());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_old_service_comes_back_when_its_replacement_fails_late() {
    let sandbox = Sandbox::new().await;
    let before = sandbox.create(&service("web", json!({"type": "NodePort"}))).await;
    sandbox.set_metadata("web", json!({"finalizers": ["example.com/cloud"]})).await;
    let desired = service("web", json!({"clusterIP": "10.96.0.61"}));
    let waiting = reconcile_with(&sandbox.client, &desired, &recreate()).await.unwrap();
    let Outcome::WaitingForDeletion { old, .. } = waiting else { panic!("{waiting:?}") };

    sandbox.create(&service("latecomer", json!({"clusterIP": "10.96.0.61"}))).await;
    sandbox.set_metadata("web", json!({"finalizers": null})).await;
    let error = reconcile_with(&sandbox.client, &desired, &recreate().replacing(*old)).await.unwrap_err();
    assert!(matches!(error, Error::Restored { .. }), "{error}");
    assert_eq!(sandbox.services.get("web").await.unwrap().spec, before.spec);
}
