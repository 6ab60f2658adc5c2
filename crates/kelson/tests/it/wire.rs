//! Addresses, headers and proxies, between the binary and its clients.

use std::io::Write;
use std::net::TcpListener;

use kelson::Cluster;
use kube::Client;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::{complaint, config_of, eventually, first_line, get, kelson, printed, send};

#[tokio::test]
async fn clients_of_either_family_are_served_and_audited_by_their_own_address() {
    let folder = tempdir().unwrap();
    let (policy, log) = (folder.path().join("policy.yaml"), folder.path().join("audit.log"));
    std::fs::write(&policy, "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata}]}").unwrap();
    let cluster = Cluster::builder()
        .flag("--controllers=none")
        .flag("--bind-address=0.0.0.0")
        .flag(format!("--audit-policy-file={}", policy.display()))
        .flag(format!("--audit-log-path={}", log.display()));
    let cluster = cluster.start().await.unwrap();
    let mut config = config_of(cluster.kubeconfig()).await;
    let port = config.cluster_url.port_u16().unwrap();
    for host in ["127.0.0.1", "[::1]"].into_iter().filter(|host| TcpListener::bind(format!("{host}:0")).is_ok()) {
        config.cluster_url = format!("https://{host}:{port}").parse().unwrap();
        let reply = get(&Client::try_from(config.clone()).unwrap(), "/api").await;
        let id = reply.headers["audit-id"].to_str().unwrap();
        let event = eventually("the request is audited", async || {
            std::fs::read_to_string(&log).ok()?.lines().find(|line| line.contains(id))?.parse::<Value>().ok()
        });
        assert_eq!(event.await["sourceIPs"], json!([host.trim_matches(['[', ']'])]));
    }
}

#[tokio::test]
async fn a_user_may_be_in_thousands_of_groups() {
    let cluster = Cluster::builder().flag("--controllers=none").start().await.unwrap();
    let client = Client::try_from(config_of(cluster.kubeconfig()).await).unwrap();
    let groups: Vec<_> = (0..2000).map(|i| format!("g{i}")).collect();
    let mut headers: Vec<_> = groups.iter().map(|group| ("impersonate-group", group.as_str())).collect();
    headers.push(("impersonate-user", "ann"));
    let line = "POST /apis/authentication.k8s.io/v1/selfsubjectreviews";
    let review = send(&client, line, &headers, Some(&json!({}))).await.json();
    assert_eq!(review["status"]["userInfo"]["groups"][1999], "g1999");
}

#[tokio::test(flavor = "multi_thread")]
async fn commands_read_the_proxy_variables_as_kubectl_does() {
    let (home, cluster) = (tempdir().unwrap(), Cluster::builder().flag("--controllers=none").start().await.unwrap());
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = proxy.local_addr().unwrap().to_string();
    let command = |line: &str, kubeconfig: &std::path::Path| {
        let mut command = kelson(home.path());
        command.args(line.split(' ')).env("KUBECONFIG", kubeconfig);
        command.env("https_proxy", &address).env("NO_PROXY", "a b,, other.invalid,");
        command
    };
    assert!(printed(&mut command("service describe kubernetes", cluster.kubeconfig())).contains("kubernetes"));

    let far = home.path().join("far");
    let text = std::fs::read_to_string(cluster.kubeconfig()).unwrap();
    let port = config_of(cluster.kubeconfig()).await.cluster_url.port_u16().unwrap();
    std::fs::write(&far, text.replace("127.0.0.1", "api.invalid")).unwrap();
    let (sender, asked) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in proxy.incoming().flatten() {
            let _ = sender.send(first_line(&stream));
            let _ = stream.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n");
        }
    });
    for line in ["service describe kubernetes", "snapshot save file", "kubeconfig --user=ann"] {
        let complaint = complaint(&mut command(line, &far));
        let expected = format!("CONNECT api.invalid:{port} HTTP/1.1");
        assert_eq!(asked.try_iter().last(), Some(expected), "{line}: {complaint}");
    }
}
