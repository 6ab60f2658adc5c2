use std::process::Stdio;

use k8s_openapi::api::core::v1::Event;
use kube::Api;
use kube::api::PostParams;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::{Sandbox, service};

impl Sandbox {
    /// Runs `kelson service`, and gives its success and all that it printed.
    async fn run(&self, arguments: &str, input: Value) -> (bool, String) {
        let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_kelson"));
        command.arg("service").args(arguments.split(' ')).args(["-n", self.client.default_namespace()]);
        command
            .env_clear()
            .env("KUBECONFIG", &self.kubeconfig)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // A command that reads no input may already be gone.
        let _ = child.stdin.take().unwrap().write_all(input.to_string().as_bytes()).await;
        let output = child.wait_with_output().await.unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn apply_says_what_it_did() {
    let sandbox = Sandbox::new().await;
    let web = |spec| json!(service("web", spec));
    let headless = || web(json!({"clusterIP": "None"}));
    let steps = [
        ("apply -f -", json!([web(json!({})), {"apiVersion": "v1", "kind": "Pod"}]), false, "item 2: kind"),
        ("apply -f -", json!([web(json!({})), web(json!({}))]), false, "already in standard input:1, item 1"),
        ("apply -f - --dry-run", web(json!({})), true, "service/web created (dry run)\n"),
        ("apply -f -", web(json!({"type": "NodePort"})), true, "service/web created\n"),
        ("apply -f -", web(json!({})), true, "  spec.type: \"NodePort\" -> \"ClusterIP\"\n"),
        ("apply -f -", headless(), false, "--recreate"),
        ("apply -f - --recreate --dry-run", headless(), true, "service/web recreated (dry run)\n"),
        ("apply -f - -o json", web(json!({})), true, "\"outcome\": \"unchanged\""),
    ];
    for (arguments, input, succeeds, expected) in steps {
        let (succeeded, output) = sandbox.run(arguments, input).await;
        assert!(succeeded == succeeds && output.contains(expected), "{arguments}: {output}");
    }

    sandbox.set_metadata("web", json!({"finalizers": ["example.com/cloud"]})).await;
    let (succeeded, output) = sandbox.run("apply -f - --recreate --timeout 0s", headless()).await;
    assert!(!succeeded && output.contains("still waits for example.com/cloud"), "{output}");
    sandbox.set_metadata("web", json!({"finalizers": null})).await;
    assert_eq!(sandbox.run("apply -f - --recreate", headless()).await, (true, "service/web created\n".to_owned()));
}

#[tokio::test(flavor = "multi_thread")]
async fn describe_checks_and_keeps_control_characters_from_the_terminal() {
    let sandbox = Sandbox::new().await;
    let hostile = "clear\u{1b}[2J\u{9b}\u{7f}\u{202e}\r";
    sandbox.create(&service("web", json!({}))).await;
    sandbox.set_metadata("web", json!({"annotations": {"note": hostile}})).await;
    let about = json!({"kind": "Service", "name": "web", "namespace": sandbox.client.default_namespace()});
    let event = json!({"metadata": {"name": "a"}, "involvedObject": about, "reason": "Noted", "message": hostile});
    let event: Event = serde_json::from_value(event).unwrap();
    Api::default_namespaced(sandbox.client.clone()).create(&PostParams::default(), &event).await.unwrap();

    for arguments in ["describe web", "describe svc/web -o json", "describe web -o yaml"] {
        let (succeeded, output) = sandbox.run(arguments, Value::Null).await;
        assert!(succeeded && output.contains("Noted") && output.contains("NoEndpoints"), "{output}");
        assert!(output.chars().all(|c| c == '\n' || c == ' ' || c.is_ascii_graphic()), "{output:?}");
        if arguments.contains("-o") {
            assert_eq!(kelson_codec::yaml::parse(output.as_bytes()).unwrap().value["events"][0]["message"], hostile);
        }
    }
    let (succeeded, output) = sandbox.run("describe -A --check", Value::Null).await;
    assert!(
        !succeeded && output.lines().any(|line| line.contains(" web ") && line.ends_with("NoEndpoints")),
        "{output}"
    );
}
