//! Who may use the test lab, and in which clusters.

use kelson::Cluster;
use serde_json::json;

use crate::controllers::create;
use crate::support::{client_of, complaint, kelson, send, up};

const ROUTES: [&str; 6] = [
    "GET /kelson/forks",
    "POST /kelson/forks",
    "DELETE /kelson/forks/fork-1",
    "GET /kelson/clock",
    "POST /kelson/clock/advance",
    "POST /kelson/settle",
];

#[tokio::test]
async fn only_a_user_with_every_right_may_use_it() {
    let cluster = Cluster::builder().start().await.unwrap();
    let (client, rbac) = (&cluster.client(), "/apis/rbac.authorization.k8s.io/v1");
    let paths = json!({"nonResourceURLs": ["*"], "verbs": ["*"]});
    let users = [
        ("paths", json!([paths]), false),
        ("reader", json!([paths, {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]), false),
        ("core", json!([paths, {"apiGroups": [""], "resources": ["*"], "verbs": ["*"]}]), false),
        ("all", json!([paths, {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]), true),
    ];
    for (name, rules, is_allowed) in users {
        create(client, &format!("{rbac}/clusterroles"), json!({"metadata": {"name": name}, "rules": rules})).await;
        let (role, subjects) = (json!({"kind": "ClusterRole", "name": name}), json!([{"kind": "User", "name": name}]));
        let binding = json!({"metadata": {"name": name}, "roleRef": role, "subjects": subjects});
        create(client, &format!("{rbac}/clusterrolebindings"), binding).await;
        for route in ROUTES {
            let reply = send(client, route, &[("impersonate-user", name)], None).await;
            assert_eq!(reply.code != 403, is_allowed, "{name}: {route}: {}", reply.text);
        }
    }
}

#[tokio::test]
async fn a_stored_cluster_refuses_and_says_where_to_find_one() {
    let home = tempfile::tempdir().unwrap();
    let (_server, kubeconfig) = up(home.path(), &["--data-dir=data"]);
    let client = client_of(&kubeconfig).await;
    for route in ROUTES {
        assert_eq!(send(&client, route, &[], None).await.code, 400, "{route}");
    }
    for command in ["fork --output fork", "fork list", "clock", "clock advance 1h", "settle"] {
        let why = complaint(kelson(home.path()).env("KUBECONFIG", &kubeconfig).args(command.split(' ')));
        assert!(why.contains("keeps its data") && why.contains("--in-memory"), "{command}: {why}");
    }
    assert!(!home.path().join("fork").exists());
}
