//! What `kelson history`, `kelson requests` and `kelson rbac` tell of a cluster.

use kelson::Cluster;
use kelson::lab::{ChangeType, HistoryQuery, Names};
use serde_json::{Value, json};

use crate::support::{eventually, kelson, printed, send};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

async fn start() -> Cluster {
    Cluster::builder().flag("--controllers=none").start().await.unwrap()
}

/// Sends a request as a user, whose name may be followed by a group. `APPLY` is a server-side apply.
async fn ask(cluster: &Cluster, user: &str, line: &str, body: Value) -> u16 {
    let names = ["impersonate-user", "impersonate-group"].into_iter().zip(user.split(' '));
    let media_type = match line.split(' ').next() {
        Some("APPLY") => "application/apply-patch+yaml",
        Some("PATCH") => "application/merge-patch+json",
        _ => "application/json",
    };
    let headers = Vec::from_iter(names.chain([("content-type", media_type), ("user-agent", "tool/1")]));
    send(&cluster.client(), &line.replace("APPLY", "PATCH"), &headers, Some(&body).filter(|it| !it.is_null()))
        .await
        .code
}

fn command(cluster: &Cluster, words: &str) -> String {
    let home = tempfile::tempdir().unwrap();
    printed(kelson(home.path()).env("KUBECONFIG", cluster.kubeconfig()).args(words.split(' ')))
}

fn map(name: &str, mode: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"mode": mode}})
}

#[tokio::test]
async fn a_history_has_each_change_with_its_author() {
    let cluster = start().await;
    ask(&cluster, "ann system:masters", &format!("POST {MAPS}"), map("a", "slow")).await;
    for _ in 0..2 {
        ask(&cluster, "bob system:masters", &format!("APPLY {MAPS}/a?fieldManager=tuner&force=true"), map("a", "fast"))
            .await;
    }
    ask(&cluster, "cy system:masters", &format!("DELETE {MAPS}"), Value::Null).await;

    let history = cluster.history(&HistoryQuery::new("ConfigMap", "default", "a")).await.unwrap();
    let entries = history.revisions.iter().map(|it| (it.change_type, &*it.user, &*it.manager, &*it.verb));
    let expected = [
        (ChangeType::Added, "ann", "tool", "create"),
        (ChangeType::Modified, "bob", "tuner", "patch"),
        (ChangeType::Deleted, "cy", "tool", "deletecollection"),
    ];
    assert_eq!(Vec::from_iter(entries), expected);
    assert_eq!(json!(history.revisions[1].changes), json!([{"path": "data.mode", "old": "slow", "new": "fast"}]));
    let text = command(&cluster, "history configmap/a");
    assert!(
        text.contains("patch (apply) by bob, manager tuner") && text.contains("\n-  mode: slow\n+  mode: fast\n"),
        "{text}"
    );

    assert!(command(&cluster, "history namespace/default").contains("when the recording began"));
    let missing = cluster.history(&HistoryQuery::new("cm", "default", "b")).await.unwrap_err().to_string();
    assert!(missing.contains("not found"), "{missing}");
}

#[tokio::test]
async fn a_history_has_what_controllers_and_the_server_wrote() {
    let cluster = Cluster::builder().start().await.unwrap();
    let service = json!({"metadata": {"name": "a"}, "spec": {"clusterIP": "10.96.0.77", "selector": {"a": "b"}, "ports": [{"port": 80}]}});
    assert_eq!(ask(&cluster, "ann system:masters", "POST /api/v1/namespaces/default/services", service).await, 201);
    for (kind, name, user) in [("endpoints", "a", "endpoint"), ("ipaddress", "10.96.0.77", "system:apiserver")] {
        let query = HistoryQuery::new(kind, "default", name);
        let history = eventually("it is written", async || cluster.history(&query).await.ok()).await;
        assert!(history.revisions[0].user.contains(user), "{history:?}");
    }
}

#[tokio::test]
async fn the_values_of_a_secret_are_shown_only_on_request() {
    let cluster = start().await;
    for value in ["hunter2", "hunter3"] {
        let copy = json!({"kubectl.kubernetes.io/last-applied-configuration": json!({"stringData": {"key": value}}).to_string()});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "annotations": copy}, "stringData": {"key": value}});
        ask(&cluster, "ann system:masters", "APPLY /api/v1/namespaces/default/secrets/a?fieldManager=a", secret).await;
    }
    for format in ["", " -o json"] {
        let [hidden, shown] =
            ["", " --show-secrets"].map(|flag| command(&cluster, &format!("history secret/a{format}{flag}")));
        assert!(hidden.contains("(hidden, changed)"), "{hidden}");
        for value in ["hunter", "aHVudGVy"] {
            assert!(!hidden.contains(value) && shown.contains(value), "{value}: {hidden}\n{shown}");
        }
    }
}

#[tokio::test]
async fn the_deepest_object_has_a_history() {
    let cluster = start().await;
    let data = (0..240).fold(json!(1), |inner, _| json!({"a-long-name": inner}));
    let revision = json!({"metadata": {"name": "a"}, "revision": 1, "data": data});
    let line = "POST /apis/apps/v1/namespaces/default/controllerrevisions";
    assert_eq!(ask(&cluster, "ann system:masters", line, revision).await, 201);
    assert_eq!(command(&cluster, "history controllerrevision/a").matches("a-long-name:").count(), 240);
}

#[tokio::test]
async fn a_flood_cuts_only_its_own_history_and_the_report_says_so() {
    let cluster = start().await;
    let secrets = "POST /api/v1/namespaces/default/secrets";
    ask(&cluster, "ann system:masters", secrets, json!({"metadata": {"name": "quiet"}})).await;
    for round in 0..20 {
        let large = map("a", &format!("{round}{}", "x".repeat(1_000_000)));
        ask(&cluster, "ann system:masters", &format!("APPLY {MAPS}/a?fieldManager=a"), large).await;
    }
    assert!(command(&cluster, "history configmap/b").contains("was cut"));
    assert!(cluster.requests("ann").await.unwrap().history_cut.is_some());
    let quiet = cluster.history(&HistoryQuery::new("secret", "default", "quiet")).await.unwrap();
    assert_eq!((quiet.revisions.len(), quiet.cut), (1, None));
}

#[tokio::test]
async fn a_summary_points_out_waste_and_fights() {
    let cluster = start().await;
    ask(&cluster, "ann system:masters", &format!("POST {MAPS}"), map("a", "slow")).await;
    for (user, mode) in [("bob", "fast"), ("ann", "slow"), ("bob", "fast"), ("bob", "fast"), ("bob", "fast")] {
        let line = format!("PATCH {MAPS}/a?fieldManager={user}-tool");
        ask(&cluster, &format!("{user} system:masters"), &line, json!({"data": {"mode": mode}})).await;
    }
    ask(&cluster, "ann system:masters", &format!("PATCH {MAPS}/a?fieldManager=ann-tool"), map("a", "slow")).await;
    ask(&cluster, "bob system:masters", &format!("PATCH {MAPS}/a?dryRun=All"), map("a", "slow")).await;
    let line = format!("GET {MAPS}/missing");
    futures::future::join_all((0..40).map(|_| ask(&cluster, "bob system:masters", &line, Value::Null))).await;

    let summary = cluster.requests("bob").await.unwrap();
    let tallies = summary.requests.iter().map(|it| format!("{} {} {:?}", it.verb, it.resource, it.codes));
    assert_eq!(Vec::from_iter(tallies), ["get configmaps {404: 40}", "patch configmaps {200: 5}"]);
    let text = command(&cluster, "requests --user bob");
    for line in [
        "Hot loops:\n  get configmaps default/missing by bob: 40 times",
        "Writes that change nothing:\n  patch configmaps default/a by bob: 2 times\n",
        "data.mode of configmaps default/a: ann-tool (user ann) and bob-tool (user bob) overwrote each other 3 times",
    ] {
        assert!(text.contains(line), "{text}");
    }
    assert!(command(&cluster, "requests --user bbo").contains("Nothing is recorded of the user \"bbo\""));
}

/// Requests that need more than their own verb, among others.
async fn work(cluster: &Cluster, user: &str) -> Vec<u16> {
    let role =
        json!({"metadata": {"name": "r"}, "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]});
    let binding = json!({"metadata": {"name": "b"}, "roleRef": {"kind": "ClusterRole", "name": "view"}});
    let review = json!({"spec": {"resourceAttributes": {"verb": "delete", "resource": "nodes"}}});
    let requests = [
        ("GET /apis".to_owned(), Value::Null),
        ("GET /metrics".into(), Value::Null),
        ("POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews".into(), review),
        (format!("APPLY {MAPS}/a?fieldManager=a"), map("a", "slow")),
        (format!("GET {MAPS}/missing"), Value::Null),
        ("GET /api/v1/namespaces/default/status".into(), Value::Null),
        ("GET /api/v1/secrets".into(), Value::Null),
        (format!("POST {RBAC}/namespaces/default/roles"), role),
        (format!("POST {RBAC}/namespaces/default/rolebindings"), binding),
        ("POST /api/v1/namespaces".into(), json!({"metadata": {"name": "own"}})),
        ("POST /api/v1/namespaces/own/serviceaccounts".into(), json!({"metadata": {"name": "a"}})),
    ];
    let mut codes = Vec::new();
    for (line, body) in requests {
        codes.push(ask(cluster, user, &line, body).await);
    }
    codes
}

#[tokio::test]
async fn the_printed_roles_allow_the_same_work_and_no_other() {
    let (first, user) = (start().await, "system:serviceaccount:default:operator");
    let codes = work(&first, &format!("{user} system:masters")).await;
    assert_eq!(codes, [200, 200, 201, 201, 404, 200, 200, 201, 201, 201, 201]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, command(&first, &format!("rbac --user {user}"))).unwrap();

    let second = Cluster::builder().flag("--controllers=none").apply(file.path()).start().await.unwrap();
    assert_eq!(work(&second, user).await, codes);
    assert_eq!(second.unused_rights(user).await.unwrap().unused, []);
    let others = [
        format!("GET {MAPS}"),
        format!("GET {MAPS}/a"),
        format!("DELETE {MAPS}/a"),
        "GET /api/v1/namespaces/kube-system/configmaps/missing".into(),
        "GET /api/v1/namespaces/default".into(),
        "DELETE /api/v1/nodes/a".into(),
    ];
    for line in others {
        assert_eq!(ask(&second, user, &line, Value::Null).await, 403, "{line}");
    }
    let any_name = json!(first.rbac(user, Names::Any).await.unwrap().items).to_string();
    assert!(any_name.contains(r#""resourceNames":["view"]"#) && !any_name.contains("missing"), "{any_name}");
}

#[tokio::test]
async fn a_right_that_is_passed_on_counts_as_used() {
    let cluster = start().await;
    let rule = |group, resource, verbs: &[&str]| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
    let role = |name, rules| json!({"metadata": {"name": name}, "rules": rules});
    let held = json!([rule("rbac.authorization.k8s.io", "roles", &["create"]), rule("", "pods", &["get", "delete"])]);
    let binding = json!({
        "metadata": {"name": "ann"}, "roleRef": {"kind": "Role", "name": "held"}, "subjects": [{"kind": "Group", "name": "team"}],
    });
    let roles = format!("POST {RBAC}/namespaces/default/roles");
    ask(&cluster, "root system:masters", &roles, role("held", held)).await;
    ask(&cluster, "root system:masters", &format!("POST {RBAC}/namespaces/default/rolebindings"), binding).await;
    assert_eq!(ask(&cluster, "ann team", &roles, role("given", json!([rule("", "pods", &["get"])]))).await, 201);

    let needed = json!([rule("", "pods", &["get"]), rule("rbac.authorization.k8s.io", "roles", &["create"])]);
    assert_eq!(cluster.rbac("ann", Names::Used).await.unwrap().items[0]["rules"], needed);
    let unused = "NAMESPACE  RESOURCE  UNUSED VERBS  ROLE       BINDING\ndefault    pods      delete        Role/held  RoleBinding/ann\n";
    assert_eq!(command(&cluster, "rbac --user ann --unused"), unused);
}
