//! `/metrics`.

use kelson::Cluster;
use kube::Client;
use serde_json::json;

use crate::support::{client_of, eventually, get, send};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// The sum of the series with this name whose labels include all of `labels`, written as `a=b c=d`.
pub fn sum(page: &str, name: &str, labels: &str) -> Option<f64> {
    let wanted: Vec<_> = labels.split_whitespace().map(|pair| pair.replacen('=', "=\"", 1) + "\"").collect();
    let values = page.lines().filter_map(|line| {
        let (series, value) = line.rsplit_once(' ')?;
        let parts: Vec<_> = series.split(['{', ',', '}']).collect();
        (parts[0] == name && wanted.iter().all(|label| parts.contains(&&**label))).then(|| value.parse().unwrap())
    });
    values.reduce(|a: f64, b| a + b)
}

pub async fn until(client: &Client, name: &str, labels: &str, value: f64) {
    let is_there = async || (sum(&get(client, "/metrics").await.text, name, labels) == Some(value)).then_some(());
    eventually(&format!("{name} with {labels} is {value}"), is_there).await;
}

#[tokio::test]
async fn requests_storage_webhooks_and_queues_are_counted_under_kubernetes_names() {
    let cluster = Cluster::builder()
        .flag("--controllers=namespace")
        .flag("--feature-gates=StorageVersionHash=false")
        .start()
        .await
        .unwrap();
    let client = client_of(cluster.kubeconfig()).await;
    let watch = http::Request::get(format!("{MAPS}?watch=1")).body(Vec::new().into()).unwrap();
    let watch = client.send(watch).await.unwrap();
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    for code in [201, 409] {
        assert_eq!(send(&client, &format!("POST {MAPS}"), &[], Some(&map)).await.code, code);
    }
    let apply = [("content-type", "application/apply-patch+yaml")];
    send(&client, &format!("PATCH {MAPS}/a?fieldManager=m&dryRun=All"), &apply, Some(&map)).await;
    let hook = |name: &str, policy: &str| {
        json!({"name": name, "sideEffects": "None", "admissionReviewVersions": ["v1"], "failurePolicy": policy,
            "clientConfig": {"url": "https://127.0.0.1:1/"},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["configmaps"]}]})
    };
    let hooks = json!({"metadata": {"name": "w"}, "webhooks": [hook("a.b.c", "Ignore"), hook("d.e.f", "Fail")]});
    send(&client, "POST /apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", &[], Some(&hooks)).await;
    assert_eq!(send(&client, &format!("DELETE {MAPS}/a"), &[], None).await.code, 500);
    until(&client, "apiserver_watch_events_total", "group= resource=configmaps version=v1", 1.0).await;

    let page = get(&client, "/metrics").await.text;
    let maps = "component=apiserver group= version=v1 resource=configmaps subresource=";
    let exact = [
        ("apiserver_request_total", format!("{maps} verb=POST scope=resource dry_run= code=409"), 1.0),
        ("apiserver_request_total", format!("{maps} verb=APPLY dry_run=All code=200"), 1.0),
        ("apiserver_request_duration_seconds_bucket", format!("{maps} verb=POST le=+Inf"), 2.0),
        ("apiserver_longrunning_requests", format!("{maps} verb=WATCH scope=namespace"), 1.0),
        ("apiserver_resource_objects", "resource=namespaces".into(), 4.0),
        ("kubernetes_feature_enabled", "name=OpenAPIEnums stage=BETA".into(), 1.0),
        ("kubernetes_feature_enabled", "name=StorageVersionHash stage=BETA".into(), 0.0),
        ("apiserver_resource_objects", "resource=mutatingwebhookconfigurations".into(), 1.0),
        ("etcd_request_duration_seconds_count", "operation=create resource=mutatingwebhookconfigurations".into(), 1.0),
        ("apiserver_admission_webhook_request_total", "type=admit operation=DELETE code=503".into(), 2.0),
        ("apiserver_admission_webhook_admission_duration_seconds_count", "name=d.e.f rejected=true".into(), 1.0),
        ("apiserver_admission_webhook_rejection_count", "name=d.e.f error_type=calling_webhook_error".into(), 1.0),
        ("apiserver_admission_webhook_fail_open_count", "name=a.b.c".into(), 1.0),
        ("kubernetes_build_info", format!("major=1 minor={}", kelson_table::Version::DEFAULT.minor()), 1.0),
    ];
    for (name, labels, value) in exact {
        assert_eq!(sum(&page, name, &labels), Some(value), "{name} {labels}");
    }
    for name in
        ["workqueue_adds_total", "workqueue_work_duration_seconds_count", "workqueue_queue_duration_seconds_count"]
    {
        assert!(sum(&page, name, "") > Some(0.0), "{name}");
    }
    assert!(sum(&page, "workqueue_depth", "name=namespace").is_some());
    assert!(sum(&page, "process_cpu_seconds_total", "") > Some(0.0));
    for name in ["process_resident_memory_bytes", "process_start_time_seconds"] {
        assert_eq!(sum(&page, name, "") > Some(0.0), cfg!(target_os = "linux"), "{name}");
    }

    drop(watch);
    until(&client, "apiserver_longrunning_requests", maps, 0.0).await;
    until(&client, "apiserver_request_total", &format!("{maps} verb=WATCH code=200"), 1.0).await;
}

#[tokio::test]
async fn no_client_and_no_deleted_definition_leaves_a_label_behind() {
    let cluster = Cluster::builder().flag("--controllers=none").crd(crate::cluster::widgets()).start().await.unwrap();
    let client = cluster.client();
    let odd = ["GET /odd", "GET /readyz/odd", "ODD /api/v1/pods", "GET /api/v1/odd", "GET /api/odd/pods"];
    for line in
        odd.into_iter().chain(["GET /apis/odd/v1/pods", "GET /api/v1/nodes/a/odd", "PUT /api/v1/nodes/a?dryRun=odd"])
    {
        assert!(send(&client, line, &[], None).await.code >= 400, "{line}");
    }
    assert_eq!(send(&client, "GET /metrics", &[("impersonate-user", "odd")], None).await.code, 403);
    get(&client, "/apis/example.com/v1/widgets").await;
    let page = get(&client, "/metrics").await.text;
    assert_eq!(page.lines().find(|line| line.to_lowercase().contains("odd\"")), None);
    assert_eq!(sum(&page, "apiserver_request_total", "code=403"), Some(1.0));
    assert_eq!(sum(&page, "apiserver_request_total", "resource=widgets verb=LIST scope=cluster"), Some(1.0));

    let definition = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";
    send(&client, &format!("DELETE {definition}"), &[], None).await;
    let is_gone = async || (!get(&client, "/metrics").await.text.contains("widgets")).then_some(());
    eventually("the definition's series are gone", is_gone).await;
}
