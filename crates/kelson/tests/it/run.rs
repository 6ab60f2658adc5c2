//! `kelson run`.

use std::process::Stdio;

use rustix::process::Signal;
use tempfile::tempdir;

use crate::support::{Process, client_of, complaint, first_line, get, kelson};

/// Prints its kubeconfig's path, and waits.
const WAITER: &str = r#"trap 'exit 42' TERM INT HUP; echo "$KUBECONFIG"; while :; do sleep 0.05; done"#;

#[test]
fn the_exit_code_is_the_commands() {
    let home = tempdir().unwrap();
    let cases: [(&[&str], i32); 5] = [
        (&["sh", "-c", r#"test -r "$KUBECONFIG""#], 0),
        (&["sh", "-c", "exit 7"], 7),
        (&["sh", "-c", "kill -KILL $$"], 137),
        (&["/"], 126),
        (&["no-such-command"], 127),
    ];
    for (command, code) in cases {
        let output = kelson(home.path()).args(["run", "--"]).args(command).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{command:?}");
        assert!(output.stdout.is_empty());
        assert_eq!(std::fs::read_dir(home.path()).unwrap().count(), 0, "{command:?} left something behind");
    }
}

#[tokio::test]
async fn signals_reach_the_command() {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let home = tempdir().unwrap();
        let mut command = kelson(home.path());
        let mut run = Process(command.args(["run", "sh", "-c", WAITER]).stdout(Stdio::piped()).spawn().unwrap());
        first_line(run.0.stdout.take().unwrap());
        run.signal(signal);
        assert_eq!(run.exit().await.code(), Some(42), "{signal:?}");
        assert_eq!(std::fs::read_dir(home.path()).unwrap().count(), 0);
    }
}

#[tokio::test]
async fn manifests_load_in_the_order_that_they_need() {
    let home = tempdir().unwrap();
    std::fs::create_dir_all(home.path().join("deploy/more")).unwrap();
    let files = [
        ("a.yaml", "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: shop}}".to_owned()),
        ("b.yml", "---\n{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: shop}, \
                   spec: {containers: [{name: c, image: i}]}}]}\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop}}".to_owned()),
        ("more/c.json", serde_json::to_string(&crate::cluster::widgets()).unwrap()),
        ("README.md", "not a manifest".to_owned()),
    ];
    for (name, text) in files {
        std::fs::write(home.path().join("deploy").join(name), text).unwrap();
    }
    let mut command = kelson(home.path());
    command.args(["run", "--apply", "deploy", "--", "sh", "-c", WAITER]).stdout(Stdio::piped());
    let mut run = Process(command.spawn().unwrap());
    let client = client_of(first_line(run.0.stdout.take().unwrap()).as_ref()).await;
    let paths = ["/apis/example.com/v1/namespaces/shop/widgets/w", "/api/v1/namespaces/shop/pods/p"];
    let codes = [get(&client, paths[0]).await.code, get(&client, paths[1]).await.code];
    run.signal(Signal::TERM);
    run.exit().await;
    assert_eq!(codes, [200, 200]);
}

#[test]
fn a_bad_manifest_is_named_and_the_command_never_runs() {
    let home = tempdir().unwrap();
    let cases = [
        ("{apiVersion: v1, kind: ConfigMap, metadata: {name: Bad}}", r#"m.yaml:3: cannot apply ConfigMap "Bad""#),
        ("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {}}", "dta"),
        ("{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}", "is its CRD among the manifests?"),
        ("{apiVersion: v1, metadata: {name: a}}", "m.yaml:3: the object has no kind"),
        ("a: [", "m.yaml is malformed: line 4"),
    ];
    for (manifest, words) in cases {
        let text = format!("{{apiVersion: v1, kind: Secret, metadata: {{name: fine}}}}\n---\n{manifest}\n");
        std::fs::write(home.path().join("m.yaml"), text).unwrap();
        let said = complaint(kelson(home.path()).args(["run", "--apply=m.yaml", "--", "touch", "ran"]));
        assert!(said.contains(words), "{said}");
        assert!(!home.path().join("ran").exists());
    }
}
