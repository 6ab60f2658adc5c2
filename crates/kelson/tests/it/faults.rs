//! Fault rules, as clients meet them.

use std::pin::pin;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{AsyncBufReadExt, StreamExt};
use kelson::Cluster;
use kelson::lab::{Effect, Fault};
use kube::Client;
use serde_json::{Value, json};

use crate::support::{client_of, complaint, eventually, get, kelson, printed, send, up};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

async fn start() -> (Cluster, Client) {
    let cluster = Cluster::builder().flag("--controllers=none").start().await.unwrap();
    let client = cluster.client();
    (cluster, client)
}

fn on_maps(effect: Effect) -> Fault {
    Fault { resource: Some("configmaps".into()), effect: Some(effect), ..Fault::default() }
}

async fn create(client: &Client, name: &str) -> u16 {
    send(client, &format!("POST {MAPS}"), &[], Some(&json!({"metadata": {"name": name}}))).await.code
}

struct Watch(BoxStream<'static, std::io::Result<String>>);

impl Watch {
    async fn open(client: &Client, query: &str) -> Self {
        let request = http::Request::get(format!("{MAPS}?watch=true&{query}")).body(Vec::new()).unwrap();
        Self(client.request_stream(request).await.unwrap().lines().boxed())
    }

    /// Such as `ADDED a`, `ERROR 410` or `end`.
    async fn next(&mut self) -> String {
        let Some(line) = self.0.next().await else { return "end".into() };
        let event: Value = line.unwrap().parse().unwrap();
        let detail = event["object"].get("code").unwrap_or(&event["object"]["metadata"]["name"]);
        format!("{} {detail}", event["type"]).replace('"', "")
    }
}

#[tokio::test]
async fn the_commands_add_count_and_clear_rules() {
    let ((cluster, client), home) = (start().await, tempfile::tempdir().unwrap());
    let fault = |words: &str| {
        let mut command = kelson(home.path());
        command.env("KUBECONFIG", cluster.kubeconfig()).arg("fault").args(words.split(' '));
        command
    };
    printed(&mut fault("add --verb create --resource cm --name b --status 409 --times 2"));
    assert_eq!(create(&client, "a").await, 201);
    let refusal = send(&client, &format!("POST {MAPS}"), &[], Some(&json!({"metadata": {"name": "b"}}))).await.json();
    assert_eq!((&refusal["reason"], &refusal["details"]["name"]), (&json!("Conflict"), &json!("b")));
    assert_eq!([create(&client, "b").await, create(&client, "b").await], [409, 201]);

    let listed = "ID  FIRED  MATCHED  RULE\n1   2      3        --verb create --resource configmaps --name b --status 409 --times 2\n";
    assert_eq!(printed(&mut fault("list")), listed);
    assert_eq!(printed(&mut fault("list -o json")).parse::<Value>().unwrap()["items"][0]["fired"], 2);
    let mistakes = [
        ("add --resource secretz --status 500", "no resource \"secretz\""),
        ("add --resource secrets/status --status 500", "no subresource \"status\""),
        ("add --resource nodes -n shop --status 500", "nodes are in no namespace"),
        ("add --status 500 --probability NaN", "from 0 to 1"),
        ("add --cut-watch --hold-watch", "cannot be used with"),
        ("clear 7", "no fault \"7\""),
    ];
    for (words, expected) in mistakes {
        let said = complaint(&mut fault(words));
        assert!(said.contains(expected), "{words}: {said}");
    }

    // A rule for everything spares the lab, the health checks and discovery.
    printed(&mut fault("add --status 503"));
    for (path, code) in [(MAPS, 503), ("/readyz", 200), ("/apis", 200)] {
        assert_eq!(get(&client, path).await.code, code, "{path}");
    }
    assert_eq!(printed(&mut fault("clear")), "Removed 2 faults.\n");
    assert_eq!(get(&client, MAPS).await.code, 200);
}

#[tokio::test]
async fn a_stored_cluster_has_no_faults_and_no_recording() {
    let home = tempfile::tempdir().unwrap();
    let (_server, kubeconfig) = up(home.path(), &["--controllers=none"]);
    for words in ["fault add --status 500", "history cm/a", "requests --user a", "rbac --user a"] {
        let said = complaint(kelson(home.path()).env("KUBECONFIG", &kubeconfig).args(words.split(' ')));
        assert!(said.contains("keeps its data"), "{words}: {said}");
    }
}

#[tokio::test]
async fn the_controllers_are_disturbed_only_by_a_rule_that_names_them() {
    let cluster = Cluster::builder().start().await.unwrap();
    let client = cluster.client();
    let rule = Fault { verbs: vec!["create".into()], ..on_maps(Effect::Fail) };
    cluster.add_fault(&rule).await.unwrap();
    let namespace =
        async |name| send(&client, "POST /api/v1/namespaces", &[], Some(&json!({"metadata": {"name": name}}))).await;
    namespace("a").await;
    let published = async || get(&client, "/api/v1/namespaces/a/configmaps/kube-root-ca.crt").await.code == 200;
    eventually("the authority is published", async || published().await.then_some(())).await;
    assert_eq!(cluster.faults().await.unwrap()[0].matched, 0);

    let history = cluster.history(&kelson::lab::HistoryQuery::new("cm", "a", "kube-root-ca.crt")).await.unwrap();
    cluster.add_fault(&Fault { user: Some(history.revisions[0].user.clone()), ..rule }).await.unwrap();
    namespace("b").await;
    eventually("the rule fires", async || (cluster.faults().await.unwrap()[1].fired > 0).then_some(())).await;
}

#[tokio::test]
async fn a_lost_answer_is_for_a_write_that_is_stored() {
    let (cluster, client) = start().await;
    create(&client, "a").await;
    cluster.add_fault(&Fault { times: Some(1), ..on_maps(Effect::LostAnswer) }).await.unwrap();
    let dry_run = send(&client, &format!("DELETE {MAPS}/a?dryRun=All"), &[], None).await.code;
    assert_eq!([dry_run, create(&client, "a").await, create(&client, "b").await], [200, 409, 504]);
    assert_eq!([get(&client, &format!("{MAPS}/b")).await.code, create(&client, "c").await], [200, 201]);

    let log = cluster.request_log("admin").await.unwrap();
    let lost = log.iter().find(|request| request.fault == Some(1)).unwrap();
    assert_eq!((&*lost.name, lost.code, lost.changed), ("b", 504, true));
}

#[tokio::test]
async fn a_delayed_request_waits_until_its_time_is_up_or_its_rule_goes() {
    let (cluster, client) = start().await;
    let delay = |delay| Fault { verbs: vec!["create".into()], delay: Some(delay), ..Fault::default() };
    cluster.add_fault(&delay(Duration::from_millis(1))).await.unwrap();
    assert_eq!(create(&client, "a").await, 201);

    cluster.add_fault(&delay(Duration::from_secs(3600))).await.unwrap();
    let release = async {
        eventually("the rule fires", async || (cluster.faults().await.unwrap()[1].fired == 1).then_some(())).await;
        assert_eq!(get(&client, &format!("{MAPS}/b")).await.code, 404);
        cluster.clear_fault(2).await.unwrap();
    };
    assert_eq!(tokio::join!(create(&client, "b"), release).0, 201);
}

#[tokio::test]
async fn a_freeze_stores_one_write_and_nothing_after_it() {
    let (cluster, client) = start().await;
    cluster.add_fault(&Fault { user: Some("admin".into()), nth: Some(2), ..on_maps(Effect::Freeze) }).await.unwrap();
    assert_eq!(create(&client, "a").await, 201);
    let recorded = async |name: &str| {
        let find = async || cluster.request_log("admin").await.unwrap().into_iter().find(|it| it.name == name);
        eventually("the request is recorded", find).await
    };
    let later = async {
        assert!(recorded("b").await.changed);
        tokio::join!(create(&client, "c"), async {
            assert_eq!(recorded("c").await.code, 499);
            cluster.clear_faults().await.unwrap();
        })
    };
    let (stored, (refused, ())) = tokio::join!(create(&client, "b"), later);
    assert_eq!([stored, refused], [504, 504]);
    assert_eq!([create(&client, "b").await, create(&client, "c").await], [409, 201]);
}

#[tokio::test]
async fn open_watches_and_new_ones_are_cut_or_expired() {
    for (effect, end) in [(Effect::CutWatch, "end"), (Effect::ExpireWatch, "ERROR 410")] {
        let (cluster, _) = start().await;
        let client = client_of(cluster.kubeconfig()).await;
        create(&client, "a").await;
        let mut open = Watch::open(&client, "").await;
        assert_eq!(open.next().await, "ADDED a");
        assert_eq!(cluster.add_fault(&Fault { times: Some(2), ..on_maps(effect) }).await.unwrap().fired, 1);
        assert_eq!(open.next().await, end);

        let (mut second, mut third) = (Watch::open(&client, "").await, Watch::open(&client, "").await);
        create(&client, "b").await;
        assert_eq!([second.next().await, second.next().await], ["ADDED a", end]);
        assert_eq!([third.next().await, third.next().await], ["ADDED a", "ADDED b"]);
    }
}

#[tokio::test]
async fn a_held_watch_gets_its_changes_late_and_in_order() {
    let (cluster, client) = start().await;
    let mut held = Watch::open(&client, "").await;
    cluster.add_fault(&Fault { times: Some(1), ..on_maps(Effect::HoldWatch) }).await.unwrap();
    let mut free = Watch::open(&client, "").await;
    create(&client, "a").await;
    create(&client, "b").await;
    assert_eq!([free.next().await, free.next().await], ["ADDED a", "ADDED b"]);
    assert!(futures::poll!(pin!(held.next())).is_pending());
    cluster.clear_faults().await.unwrap();
    assert_eq!([held.next().await, held.next().await], ["ADDED a", "ADDED b"]);

    cluster.add_fault(&Fault { delay: Some(Duration::from_millis(1)), ..on_maps(Effect::HoldWatch) }).await.unwrap();
    create(&client, "c").await;
    assert_eq!(held.next().await, "ADDED c");
}

#[tokio::test]
async fn a_list_is_stale_only_as_far_as_its_options_allow() {
    let (cluster, client) = start().await;
    create(&client, "a").await;
    let stale = cluster.add_fault(&on_maps(Effect::StaleList)).await.unwrap().fault.revision.unwrap();
    create(&client, "b").await;
    let with_b = get(&client, &format!("{MAPS}/b")).await.json()["metadata"]["resourceVersion"].take();
    let with_b = with_b.as_str().unwrap();
    send(&client, &format!("DELETE {MAPS}/a"), &[], None).await;

    let cases = [
        ("", "b"),
        ("limit=5", "b"),
        ("resourceVersion=0", "a"),
        ("resourceVersion=0&limit=500", "a"),
        ("resourceVersion=1&resourceVersionMatch=NotOlderThan", "a"),
        (&format!("resourceVersion={with_b}"), "a b"),
        (&format!("resourceVersion={with_b}&resourceVersionMatch=Exact"), "a b"),
    ];
    for (query, expected) in cases {
        let list = get(&client, &format!("{MAPS}?{query}")).await.json();
        let names = list["items"].as_array().unwrap().iter().map(|item| item["metadata"]["name"].as_str().unwrap());
        assert_eq!(Vec::from_iter(names).join(" "), expected, "{query}");
    }
    let list = get(&client, &format!("{MAPS}?resourceVersion=0")).await.json();
    assert_eq!(list["metadata"]["resourceVersion"], stale.to_string());

    let streamed = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";
    let watches = [
        (format!("resourceVersion={stale}"), &["ADDED b", "DELETED a"][..]),
        ("resourceVersion=0".into(), &["ADDED a", "ADDED b", "DELETED a"]),
        (format!("{streamed}&resourceVersion=0"), &["ADDED a", "BOOKMARK null", "ADDED b", "DELETED a"]),
        (streamed.into(), &["ADDED b", "BOOKMARK null"]),
    ];
    for (query, events) in watches {
        let mut watch = Watch::open(&client, &query).await;
        for event in events {
            assert_eq!(watch.next().await, *event, "{query}");
        }
    }
}
