//! `kelson kubeconfig`, and how a command finds its cluster.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::{client_of, complaint, config_of, get, kelson, printed, send, up};

fn for_jane(home: &Path) -> Command {
    let mut command = kelson(home);
    command.args(["kubeconfig", "--user=jane", "--group=a", "--group=b,c", "--group=ü"]);
    command
}

/// The name and groups that the server sees behind the kubeconfig that `command` prints.
async fn identity(home: &Path, command: &mut Command) -> Value {
    let file = home.join("issued");
    std::fs::write(&file, printed(command)).unwrap();
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let line = "POST /apis/authentication.k8s.io/v1/selfsubjectreviews";
    let user = send(&client_of(&file).await, line, &[], Some(&review)).await.json()["status"]["userInfo"].take();
    json!([user["username"], user["groups"]])
}

fn jane() -> Value {
    json!(["jane", ["a", "b,c", "ü", "system:authenticated"]])
}

#[tokio::test]
async fn with_the_data_folder_at_hand_it_needs_no_signer_and_no_server() {
    let home = tempdir().unwrap();
    let home = home.path();
    let (server, _) = up(home, &["--controllers=none", "--kubeconfig=elsewhere"]);
    let folder = home.join(".local/share/kelson");
    assert_eq!(identity(home, &mut for_jane(home)).await, jane());
    assert_eq!(identity(home, for_jane(home).env("KUBECONFIG", "junk").arg("--data-dir").arg(&folder)).await, jane());
    let list = format!("missing:{}/kubeconfig", folder.display());
    assert_eq!(identity(home, for_jane(home).env("KUBECONFIG", list)).await, jane());

    drop(server);
    let output = for_jane(home).args(["--server=https://api.test:1", "--lifetime=9999d"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("granted less than --lifetime"), "{output:?}");
    std::fs::write(home.join("issued"), output.stdout).unwrap();
    assert_eq!(config_of(&home.join("issued")).await.cluster_url, "https://api.test:1/");
}

#[test]
fn with_an_issuer_it_holds_no_credential_and_runs_the_plugin() {
    let home = tempdir().unwrap();
    let (_server, _) = up(home.path(), &["--controllers=none"]);
    let flags = ["--oidc-issuer-url=https://sso.test/a", "--oidc-client-id=a: b", "--oidc-extra-scope=email"];
    let text = printed(kelson(home.path()).arg("kubeconfig").args(flags));
    let users = kelson_codec::yaml::parse(text.as_bytes()).unwrap().value["users"].take();
    let exec = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "IfAvailable",
        "command": "kubectl", "args": ["oidc-login", "get-token", flags[0], flags[1], flags[2]],
    });
    assert_eq!(users, json!([{"name": "oidc@kelson", "user": {"exec": exec}}]));
    assert!(complaint(for_jane(home.path()).args(flags)).contains("cannot be used with"));
}

#[tokio::test]
async fn with_only_a_kubeconfig_it_goes_through_the_api() {
    let home = tempdir().unwrap();
    let home = home.path();
    let (_server, kubeconfig) = up(home, &["--in-memory", "--controllers=csr-signing"]);
    assert_eq!(identity(home, for_jane(home).arg("--kubeconfig").arg(&kubeconfig)).await, jane());
    let left = get(&client_of(&kubeconfig).await, "/apis/certificates.k8s.io/v1/certificatesigningrequests").await;
    assert_eq!(left.json()["items"], json!([]));

    let cases = [
        ("--kubeconfig=issued", "forbidden"),
        ("--group=system:masters", "system:masters"),
        ("--lifetime=5m", "less than 10m"),
        ("--group=", "cannot name a user or a group"),
        ("--server=api.test", "must be a URL"),
        ("--data-dir=nowhere", "there is no cluster in nowhere"),
        ("--kubeconfig=nothing", "cannot use the kubeconfig nothing"),
    ];
    for (flag, words) in cases {
        let said = complaint(for_jane(home).env("KUBECONFIG", &kubeconfig).arg(flag));
        assert!(said.contains(words), "{flag}: {said}");
    }
}
