//! Snapshots, encryption at rest, and data from earlier releases.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::json;
use tempfile::tempdir;

use crate::support::{client_of, complaint, config_of, get, kelson, printed, send, up};

const SECRETS: &str = "/api/v1/namespaces/default/secrets";
const FLAGS: [&str; 2] = ["--data-dir=data", "--controllers=none"];
/// `hunter2hunter2!`, as a Secret holds it.
const PASSWORD: &str = "aHVudGVyMmh1bnRlcjIh";

async fn create_secret(kubeconfig: &Path, name: &str) -> String {
    let secret = json!({"metadata": {"name": name}, "data": {"password": PASSWORD}});
    let created = send(&client_of(kubeconfig).await, &format!("POST {SECRETS}"), &[], Some(&secret)).await;
    created.json()["metadata"]["resourceVersion"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_snapshot_comes_back_and_old_watches_expire() {
    let home = tempdir().unwrap();
    let (server, kubeconfig) = up(home.path(), &FLAGS);
    create_secret(&kubeconfig, "saved").await;
    printed(kelson(home.path()).args(["snapshot", "save", "copy", FLAGS[0]]));
    let last_seen = create_secret(&kubeconfig, "later").await;
    let restore = ["snapshot", "restore", "copy", FLAGS[0], "--replace"];
    assert!(complaint(kelson(home.path()).args(restore)).contains("in use"));
    drop(server);
    printed(kelson(home.path()).args(restore));

    let (_server, kubeconfig) = up(home.path(), &FLAGS);
    let client = client_of(&kubeconfig).await;
    assert_eq!(get(&client, &format!("{SECRETS}/saved")).await.code, 200);
    assert_eq!(get(&client, &format!("{SECRETS}/later")).await.code, 404);
    assert_eq!(
        get(&client, &format!("{SECRETS}?watch=1&resourceVersion={last_seen}")).await.json()["object"]["code"],
        410
    );
}

#[tokio::test]
async fn the_right_to_every_path_is_no_right_to_a_snapshot() {
    let cluster = kelson::Cluster::builder().flag("--controllers=none").start().await.unwrap();
    let (client, rbac) = (cluster.client(), "POST /apis/rbac.authorization.k8s.io/v1");
    let role = json!({"metadata": {"name": "paths"}, "rules": [{"nonResourceURLs": ["*"], "verbs": ["get"]}]});
    let (role_ref, subjects) =
        (json!({"kind": "ClusterRole", "name": "paths"}), json!([{"kind": "User", "name": "ann"}]));
    let binding = json!({"metadata": {"name": "paths"}, "roleRef": role_ref, "subjects": subjects});
    assert_eq!(send(&client, &format!("{rbac}/clusterroles"), &[], Some(&role)).await.code, 201);
    assert_eq!(send(&client, &format!("{rbac}/clusterrolebindings"), &[], Some(&binding)).await.code, 201);
    assert_eq!(send(&client, "GET /kelson/snapshot", &[("impersonate-user", "ann")], None).await.code, 403);
}

#[tokio::test]
async fn a_key_that_would_not_read_back_is_not_stored() {
    let cluster = kelson::Cluster::builder().flag("--controllers=none").start().await.unwrap();
    let (client, key) = (cluster.client(), "$serde_json::private::RawValue");
    let create = "POST /apis/apps/v1/namespaces/default/controllerrevisions";
    for (data, code) in [(json!({"a": {key: "x"}}), 400), (json!({"a": key, "b": format!(r#"{{"{key}":1}}"#)}), 201)] {
        let revision = json!({"metadata": {"name": "a"}, "revision": 1, "data": data});
        assert_eq!(send(&client, create, &[], Some(&revision)).await.code, code, "{data}");
    }
}

#[tokio::test]
async fn encryption_leaves_no_secret_in_the_clear() {
    let home = tempdir().unwrap();
    let leaks = || {
        let files = walkdir::WalkDir::new(home.path()).into_iter().filter_map(|it| fs::read(it.unwrap().path()).ok());
        files.filter(|bytes| bytes.windows(PASSWORD.len()).any(|part| part == PASSWORD.as_bytes())).count()
    };
    let (server, kubeconfig) = up(home.path(), &FLAGS);
    create_secret(&kubeconfig, "before").await;
    drop(server);
    assert!(leaks() > 0);

    let providers = json!([{"aesgcm": {"keys": [{"name": "one", "secret": "A".repeat(32)}]}}, {"identity": {}}]);
    let resources = json!([{"resources": ["secrets"], "providers": providers}]);
    let keys =
        json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": resources});
    fs::write(home.path().join("keys"), keys.to_string()).unwrap();
    for name in ["after", "after-a-restart"] {
        let (_server, kubeconfig) = up(home.path(), &[FLAGS[0], FLAGS[1], "--encryption-provider-config=keys"]);
        create_secret(&kubeconfig, name).await;
        printed(kelson(home.path()).args(["snapshot", "save", "copy", FLAGS[0]]));
        let all = get(&client_of(&kubeconfig).await, SECRETS).await.json();
        assert!(all["items"].as_array().unwrap().iter().all(|secret| secret["data"]["password"] == PASSWORD));
        assert_eq!(leaks(), 0);
    }
    assert!(complaint(kelson(home.path()).arg("up").args(FLAGS)).contains("pass the --encryption-provider-config"));
}

#[tokio::test]
async fn a_refusal_leads_to_a_salvage_that_names_what_is_lost() {
    let home = tempdir().unwrap();
    let (mut server, kubeconfig) = up(home.path(), &FLAGS);
    create_secret(&kubeconfig, "whole").await;
    let last_seen = create_secret(&kubeconfig, "spoilt").await;
    server.signal(Signal::TERM);
    server.exit().await;
    let file = home.path().join("data/kelson.db");
    let mut bytes = fs::read(&file).unwrap();
    let at = bytes.windows(15).rposition(|text| text == br#""name":"spoilt""#).unwrap();
    bytes[at] ^= 1;
    fs::write(&file, bytes).unwrap();

    let refusal = complaint(kelson(home.path()).arg("up").args(FLAGS));
    assert!(refusal.contains("data/kelson.db is corrupt") && refusal.contains("kelson salvage"), "{refusal}");
    let report = printed(kelson(home.path()).args(["salvage", FLAGS[0]]));
    assert!(report.contains(r#""secrets/default/spoilt" is damaged"#) && report.contains(".replaced"), "{report}");
    let (_server, kubeconfig) = up(home.path(), &FLAGS);
    let left = get(&client_of(&kubeconfig).await, SECRETS).await.json();
    assert_eq!((left["items"].as_array().unwrap().len(), &left["items"][0]["metadata"]["name"]), (1, &json!("whole")));
    let number = |revision: &str| revision.parse::<u64>().unwrap();
    assert!(number(left["metadata"]["resourceVersion"].as_str().unwrap()) >= number(&last_seen) + 1_000_000_000);
}

#[tokio::test]
async fn a_server_whose_folder_is_gone_takes_no_write_and_can_still_be_saved() {
    let home = tempdir().unwrap();
    let (_server, kubeconfig) = up(home.path(), &[FLAGS[0], FLAGS[1], "--kubeconfig=kubeconfig"]);
    create_secret(&kubeconfig, "before").await;
    fs::remove_dir_all(home.path().join("data")).unwrap();
    let mut config = config_of(&kubeconfig).await;
    config.default_retry = false;
    let client = config.try_into().unwrap();
    let refused = send(&client, &format!("POST {SECRETS}"), &[], Some(&json!({"metadata": {"name": "after"}}))).await;
    assert!(refused.code == 503 && refused.text.contains("kelson.db was removed"), "{}", refused.text);
    assert_eq!(get(&client, "/readyz").await.code, 500);

    printed(kelson(home.path()).args(["snapshot", "save", "copy", "--kubeconfig=kubeconfig"]));
    printed(kelson(home.path()).args(["snapshot", "restore", "copy", FLAGS[0]]));
    let (_successor, kubeconfig) = up(home.path(), &FLAGS);
    assert_eq!(get(&client_of(&kubeconfig).await, &format!("{SECRETS}/before")).await.code, 200);
}

/// The fixtures are never regenerated: they stand for the data that users have.
#[tokio::test]
async fn data_of_format_1_opens_whole() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1");
    for origin in ["stopped", "killed", "snapshot"] {
        let home = tempdir().unwrap();
        let place = |from: &str, to: &str| fs::copy(fixture.join(from), home.path().join("data").join(to)).unwrap();
        fs::create_dir(home.path().join("data")).unwrap();
        match origin {
            "stopped" => drop(place("kelson.db", "kelson.db")),
            "killed" => drop([place("kelson.db", "kelson.db"), place("killed.db-wal", "kelson.db-wal")]),
            _ => drop(printed(
                kelson(home.path()).args(["snapshot", "restore", FLAGS[0]]).arg(fixture.join("snapshot.db")),
            )),
        }
        // The first start migrates, and the second reads what that left.
        for _ in 0..2 {
            assert_has_format_1_objects(home.path(), &fixture, origin != "stopped").await;
        }
    }
}

async fn assert_has_format_1_objects(home: &Path, fixture: &Path, has_later_writes: bool) {
    let keys = format!("--encryption-provider-config={}", fixture.join("encryption.yaml").display());
    let (_server, kubeconfig) = up(home, &[FLAGS[0], FLAGS[1], &keys]);
    let client = client_of(&kubeconfig).await;

    let code = async |name: &str| get(&client, &format!("/api/v1/namespaces/default/configmaps/{name}")).await.code;
    assert_eq!((code("in-the-log").await == 200, code("deleted").await), (has_later_writes, 404));
    let expected: serde_json::Map<_, _> =
        serde_json::from_slice(&fs::read(fixture.join("objects.json")).unwrap()).unwrap();
    for (path, object) in &expected {
        assert_eq!(get(&client, path).await.json(), *object, "{path}");
    }
    for spec in [json!({"clusterIP": "10.96.0.7"}), json!({"ports": [{"port": 80, "nodePort": 30007}]})] {
        let mut service = json!({"metadata": {"name": "thief"}, "spec": {"type": "NodePort", "ports": [{"port": 80}]}});
        service["spec"].as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
        let refused = send(&client, "POST /api/v1/namespaces/default/services", &[], Some(&service)).await;
        assert!(refused.text.contains("already allocated"), "{}", refused.text);
    }
}
