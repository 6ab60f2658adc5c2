//! Forks, and a start from a snapshot.

use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

use kelson::Cluster;
use kube::Client;
use serde_json::{Value, json};

use crate::clock::{client_with_token, create_hourly, items, jobs, leave_the_hour, new_token};
use crate::cluster::widgets;
use crate::controllers::{DEFAULT, create, delete, disappears, owned, patch, shows, widget};
use crate::settle::{DEPLOYMENTS, deployment, settle};
use crate::support::{client_of, complaint, config_of, get, kelson, printed, send};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const WIDGETS: &str = "/apis/example.com/v1/namespaces/default/widgets";
const HOUR: Duration = Duration::from_secs(3600);

fn named(name: &str) -> Value {
    json!({"metadata": {"name": name}})
}

async fn lists(client: &Client) -> Vec<Value> {
    let mut lists = Vec::new();
    for path in ["/api/v1/configmaps", "/api/v1/pods", "/api/v1/endpoints", "/api/v1/namespaces", DEPLOYMENTS, WIDGETS]
    {
        lists.push(get(client, path).await.json());
    }
    lists
}

async fn is_listening(kubeconfig: &Path) -> bool {
    TcpStream::connect(config_of(kubeconfig).await.cluster_url.authority().unwrap().to_string()).is_ok()
}

#[tokio::test]
async fn a_fork_has_the_same_objects_revision_and_time_and_then_its_own() {
    let parent = Cluster::builder().simulated_nodes(1).crd(widgets()).start().await.unwrap();
    create(&parent.client(), DEPLOYMENTS, deployment("web", 2)).await;
    create(&parent.client(), WIDGETS, widget(json!({"name": "a"}))).await;
    // What every cluster starts with is not made again.
    delete(&parent.client(), "/api/v1/namespaces/kube-public/configmaps/cluster-domain").await;
    parent.advance_clock(2 * HOUR).await.unwrap();
    let (before, fork) = (lists(&parent.client()).await, parent.fork().await.unwrap());
    let (client, grandchild) = (&client_of(fork.kubeconfig()).await, fork.fork().await.unwrap());
    // Even a deletion of nothing starts all controllers, and none of them may find anything to change.
    assert_eq!(send(client, &format!("DELETE {MAPS}/none"), &[], None).await.code, 404);
    settle(&fork).await;
    assert_eq!(lists(client).await, before);
    assert_eq!(fork.clock().await.unwrap().ahead_seconds, 7200.0);

    patch(client, &format!("{DEPLOYMENTS}/web"), json!({"spec": {"replicas": 5}})).await;
    assert_eq!(create(client, WIDGETS, widget(json!({"name": "b"}))).await["size"], 1);
    fork.advance_clock(HOUR).await.unwrap();
    assert_eq!(items(client, &format!("{DEFAULT}/pods")).await.len(), 5);
    for other in [&parent, &grandchild] {
        assert_eq!(lists(&other.client()).await, before);
        assert_eq!(other.clock().await.unwrap().ahead_seconds, 7200.0);
    }
}

#[tokio::test]
async fn each_controller_starts_when_there_is_work_for_it() {
    let parent = Cluster::builder().simulated_nodes(1).crd(widgets()).start().await.unwrap();
    let client = &parent.client();
    leave_the_hour(&parent).await;
    create_hourly(client).await;
    let owner = create(client, WIDGETS, widget(json!({"name": "owner"}))).await;
    create(client, MAPS, json!({"metadata": owned("dependent", &owner)})).await;
    let service = json!({"metadata": {"name": "manual"}, "spec": {"ports": [{"port": 80}]}});
    create(client, &format!("{DEFAULT}/services"), service).await;
    create(client, &format!("{DEFAULT}/endpoints"), named("manual")).await;
    let quota = json!({"metadata": {"name": "q"}, "spec": {"hard": {"count/widgets.example.com": "9"}}});
    create(client, "/api/v1/namespaces/kube-public/resourcequotas", quota).await;
    parent.advance_clock(HOUR / 60).await.unwrap();

    let fork = parent.fork().await.unwrap();
    create(&fork.client(), "/api/v1/namespaces", named("shop")).await;
    shows(&fork.client(), "/api/v1/namespaces/shop/serviceaccounts/default", "/metadata/name", json!("default")).await;
    create(&fork.client(), DEPLOYMENTS, deployment("web", 2)).await;
    shows(&fork.client(), &format!("{DEPLOYMENTS}/web"), "/status/readyReplicas", json!(2)).await;

    let fork = parent.fork().await.unwrap();
    fork.advance_clock(3 * HOUR).await.unwrap();
    assert_eq!((jobs(&fork.client()).await.len(), jobs(client).await.len()), (3, 0));

    let (fork, mut gone) = (parent.fork().await.unwrap(), owner.clone());
    gone["metadata"]["uid"] = "another".into();
    create(&fork.client(), WIDGETS, widget(owned("orphan", &gone))).await;
    disappears(&fork.client(), &format!("{WIDGETS}/orphan")).await;

    // Only a controller that saw the deletion cleans up after these.
    let deletions = [
        (format!("{WIDGETS}/owner"), format!("{MAPS}/dependent")),
        (format!("{DEFAULT}/services/manual"), format!("{DEFAULT}/endpoints/manual")),
        (
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com".into(),
            format!("{MAPS}/dependent"),
        ),
    ];
    for (deleted, leftover) in deletions {
        let fork = parent.fork().await.unwrap();
        delete(&fork.client(), &deleted).await;
        disappears(&fork.client(), &leftover).await;
        assert_eq!(get(client, &leftover).await.code, 200);
    }

    // Here a controller deletes the Service.
    let holder = create(client, MAPS, named("holder")).await;
    let service = json!({"metadata": owned("held", &holder), "spec": {"ports": [{"port": 80}]}});
    create(client, &format!("{DEFAULT}/services"), service).await;
    create(client, &format!("{DEFAULT}/endpoints"), named("held")).await;
    settle(&parent).await;
    let fork = parent.fork().await.unwrap();
    delete(&fork.client(), &format!("{MAPS}/holder")).await;
    disappears(&fork.client(), &format!("{DEFAULT}/endpoints/held")).await;
}

#[tokio::test]
async fn a_fork_that_is_made_in_mid_work_finishes_it() {
    let parent = Cluster::builder().simulated_nodes(1).start().await.unwrap();
    create(&parent.client(), DEPLOYMENTS, deployment("web", 30)).await;
    for fork in [parent.fork().await.unwrap(), parent.fork().await.unwrap(), parent.fork().await.unwrap()] {
        shows(&fork.client(), &format!("{DEPLOYMENTS}/web"), "/status/readyReplicas", json!(30)).await;
        settle(&fork).await;
        assert_eq!(items(&fork.client(), &format!("{DEFAULT}/pods")).await.len(), 30);
    }
}

#[tokio::test]
async fn forks_that_change_one_definition_in_step_each_get_their_own_schema() {
    let parent = Cluster::builder().flag("--controllers=none").crd(widgets()).start().await.unwrap();
    create(&parent.client(), WIDGETS, widget(json!({"name": "a"}))).await;
    let forks = [parent.fork().await.unwrap(), parent.fork().await.unwrap()];
    for (fork, colour) in forks.iter().zip(["crimson", "teal"]) {
        let mut crd = json!(widgets());
        let field = json!({"type": "string", "default": colour});
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["colour"] = field;
        fork.install_crd(&serde_json::from_value(crd).unwrap()).await.unwrap();
    }
    for (cluster, colour) in [(&forks[0], Some("crimson")), (&forks[1], Some("teal")), (&parent, None)] {
        assert_eq!(get(&cluster.client(), &format!("{WIDGETS}/a")).await.json()["colour"].as_str(), colour);
        let document = get(&cluster.client(), "/openapi/v3/apis/example.com/v1").await.text;
        assert_eq!(["crimson", "teal"].into_iter().find(|it| document.contains(it)), colour);
    }
}

#[tokio::test]
async fn no_credential_works_in_another_cluster_of_the_family() {
    let folder = tempfile::tempdir().unwrap();
    let tokens = folder.path().join("tokens.csv");
    std::fs::write(&tokens, "static-token,jane,1,system:masters\n").unwrap();
    let parent = Cluster::builder().flag(format!("--token-auth-file={}", tokens.display())).start().await.unwrap();
    settle(&parent).await;
    let (first, second) = (parent.fork().await.unwrap(), parent.fork().await.unwrap());
    let grandchild = first.fork().await.unwrap();
    let family = [&parent, &first, &second, &grandchild];
    for (issuer_number, issuer) in family.into_iter().enumerate() {
        let token = new_token(issuer).await;
        for (number, cluster) in family.into_iter().enumerate() {
            let mut config = config_of(cluster.kubeconfig()).await;
            config.auth_info = config_of(issuer.kubeconfig()).await.auth_info;
            let clients = [config.try_into().unwrap(), client_with_token(cluster, &token).await];
            for client in clients {
                let expected = if number == issuer_number { 200 } else { 401 };
                assert_eq!(get(&client, "/api").await.code, expected, "from {issuer_number} to {number}");
            }
        }
    }
    for (cluster, code) in [(&parent, 200), (&first, 401)] {
        assert_eq!(get(&client_with_token(cluster, "static-token").await, "/api").await.code, code);
    }
}

#[tokio::test]
async fn a_watch_sees_only_its_own_fork() {
    let parent = Cluster::builder().flag("--controllers=none").start().await.unwrap();
    let (first, second) = (parent.fork().await.unwrap(), parent.fork().await.unwrap());
    let revision = parent.forks().await.unwrap().remove(0).revision;
    let family = [(&parent, "parent"), (&first, "first"), (&second, "second")];
    for (cluster, name) in family {
        create(&cluster.client(), MAPS, named(name)).await;
    }
    for (cluster, name) in family {
        let path = format!("{MAPS}?watch=true&untilCurrent=true&resourceVersion={revision}");
        let events = get(&cluster.client(), &path).await.text;
        let events = events.lines().map(|line| line.parse::<Value>().unwrap()).filter(|it| it["type"] == "ADDED");
        assert_eq!(events.map(|it| it["object"]["metadata"]["name"].clone()).collect::<Vec<_>>(), [name]);
    }
}

#[tokio::test]
async fn faults_and_recordings_stay_in_their_own_cluster() {
    let parent = Cluster::builder().flag("--controllers=none").start().await.unwrap();
    let fail_in = async |cluster: &Cluster, status: u16| {
        let rule = json!({"verbs": ["create"], "resource": "configmaps", "status": status});
        assert!(send(&cluster.client(), "POST /kelson/faults", &[], Some(&rule)).await.code < 300);
    };
    fail_in(&parent, 409).await;
    let (first, second) = (parent.fork().await.unwrap(), parent.fork().await.unwrap());
    fail_in(&first, 500).await;
    for (cluster, code) in [(&second, 201), (&parent, 409), (&first, 500)] {
        assert_eq!(send(&cluster.client(), &format!("POST {MAPS}"), &[], Some(&named("a"))).await.code, code);
        let home = tempfile::tempdir().unwrap();
        let history =
            kelson(home.path()).env("KUBECONFIG", cluster.kubeconfig()).args(["history", "configmap/a"]).output();
        assert_eq!(String::from_utf8(history.unwrap().stdout).unwrap().contains("admin"), code == 201);
    }
}

#[tokio::test]
async fn forks_end_when_they_are_dropped_and_with_their_parent() {
    let parent = Cluster::builder().start().await.unwrap();
    let (dropped, child) = (parent.fork().await.unwrap(), parent.fork().await.unwrap());
    let (grandchild, client) = (child.fork().await.unwrap(), dropped.client());
    drop(dropped);
    assert!(client.apiserver_version().await.is_err());
    assert_eq!(parent.forks().await.unwrap().iter().map(|fork| &fork.name).collect::<Vec<_>>(), ["fork-2"]);

    assert!(is_listening(grandchild.kubeconfig()).await);
    drop(parent);
    for fork in [&child, &grandchild] {
        assert!(fork.client().apiserver_version().await.is_err());
        assert!(fork.fork().await.is_err());
    }
}

#[tokio::test]
async fn their_number_is_limited_and_a_deletion_makes_room() {
    let home = tempfile::tempdir().unwrap();
    // A process of its own, so that its ports do not use up the open files of the other tests.
    let (_server, kubeconfig) = crate::support::up(home.path(), &["--in-memory"]);
    let client = &client_of(&kubeconfig).await;
    let mut made = 0;
    let refusal = loop {
        match send(client, "POST /kelson/forks", &[], None).await {
            reply if reply.code == 201 && made < 2000 => made += 1,
            reply => break reply,
        }
    };
    assert!(refusal.code == 409 && refusal.text.contains(&format!("there are {made} forks")), "{}", refusal.text);
    assert!(made == 2000 || refusal.text.contains("open files"), "{made}");
    assert_eq!(items(client, "/kelson/forks").await.len(), made);
    delete(client, "/kelson/forks/fork-7").await;
    let last = create(client, "/kelson/forks", json!({})).await;
    std::fs::write(home.path().join("last"), last["kubeconfig"].as_str().unwrap()).unwrap();
    assert_eq!(get(&client_of(&home.path().join("last")).await, "/readyz").await.code, 200);
}

#[tokio::test]
async fn the_commands_write_list_and_delete_and_lose_no_file() {
    let (parent, home) = (Cluster::builder().start().await.unwrap(), tempfile::tempdir().unwrap());
    let (file, read) = (|name: &str| home.path().join(name), |path| std::fs::read_to_string(path).unwrap());
    let run = |words: &str| {
        let mut command = kelson(home.path());
        command.env("KUBECONFIG", parent.kubeconfig()).args(words.split(' '));
        command
    };
    let listed = || {
        let list: Value = serde_json::from_str(&printed(&mut run("fork list -o json"))).unwrap();
        Vec::from_iter(list["items"].as_array().unwrap().iter().map(|fork| fork["name"].clone()))
    };
    assert_eq!(printed(&mut run("fork --output a")), "fork-1\n");
    assert_eq!(printed(&mut run("fork --output of-a --kubeconfig a")), "fork-2\n");

    std::fs::copy(parent.kubeconfig(), file("both")).unwrap();
    let described: Value = serde_json::from_str(&printed(&mut run("fork --output both -o json"))).unwrap();
    let parents_server = config_of(parent.kubeconfig()).await.cluster_url.authority().unwrap().to_string();
    assert!(read(file("both")).contains(&parents_server));
    assert_eq!(config_of(&file("both")).await.cluster_url, described["server"].as_str().unwrap());

    std::fs::write(file("notes"), "my notes").unwrap();
    assert!(complaint(&mut run("fork --output notes")).contains("is not a kubeconfig"));
    assert_eq!((read(file("notes")), listed()), ("my notes".to_owned(), vec![json!("fork-1"), json!("fork-3")]));

    assert_eq!(printed(&mut run("fork delete fork-1")), "Deleted fork-1.\n");
    assert!(complaint(&mut run("fork delete fork-1")).contains("not found"));
    assert!(complaint(&mut run("fork list --kubeconfig of-a")).starts_with("error"));
    assert_eq!(printed(&mut run("fork delete --all")), "Deleted fork-3.\n");
}

#[tokio::test]
async fn a_run_starts_from_a_snapshot_and_leaves_the_file_alone() {
    let (saved, home) = (Cluster::builder().crd(widgets()).start().await.unwrap(), tempfile::tempdir().unwrap());
    let made = create(&saved.client(), WIDGETS, widget(json!({"name": "a"}))).await;
    printed(kelson(home.path()).env("KUBECONFIG", saved.kubeconfig()).args(["snapshot", "save", "saved.db"]));
    let file = home.path().join("saved.db");
    let bytes = std::fs::read(&file).unwrap();

    let again = [env!("CARGO_BIN_EXE_kelson"), "snapshot", "save", "again.db"];
    printed(kelson(home.path()).args(["run", "--from", "saved.db", "--"]).args(again));
    let started = Cluster::builder().snapshot(home.path().join("again.db")).start().await.unwrap();
    assert_eq!(get(&started.fork().await.unwrap().client(), &format!("{WIDGETS}/a")).await.json(), made);
    assert!(std::fs::read(&file).unwrap() == bytes);

    std::fs::write(&file, &bytes[..bytes.len() / 2]).unwrap();
    for (name, phrase) in [("saved.db", "saved.db is corrupt"), ("none.db", "cannot open none.db")] {
        let why = complaint(kelson(home.path()).args(["run", "--from", name, "--", "true"]));
        assert!(why.contains(phrase), "{why}");
    }
}
