//! `kelson up`: its files, its errors, and its end.

use std::net::TcpListener;
use std::os::unix::fs::{FileExt, PermissionsExt};

use http_body_util::BodyExt;
use rustix::process::Signal;
use serde_json::json;
use tempfile::tempdir;

use crate::support::{client_of, complaint, config_of, get, kelson, send, up};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

#[tokio::test]
async fn with_no_flags_it_keeps_private_files_in_the_data_folder() {
    let home = tempdir().unwrap();
    let (_server, kubeconfig) = up(home.path(), &[]);
    let client = client_of(&kubeconfig).await;
    assert_eq!(get(&client, "/readyz").await.text, "ok");
    assert_eq!(get(&client, "/api/v1/namespaces/default/services/kubernetes").await.code, 200);

    assert!(kubeconfig.starts_with(home.path()) && kubeconfig.ends_with("kelson/kubeconfig"), "{kubeconfig:?}");
    assert!(!home.path().join(".kube").exists());
    for entry in walkdir::WalkDir::new(kubeconfig.parent().unwrap()) {
        let entry = entry.unwrap();
        assert_eq!(entry.path().metadata().unwrap().permissions().mode() & 0o077, 0, "others can reach {entry:?}");
    }
}

#[tokio::test]
async fn data_and_credentials_outlive_a_kill() {
    let home = tempdir().unwrap();
    let flags = ["--data-dir=data", "--kubeconfig=elsewhere/config"];
    let (server, kubeconfig) = up(home.path(), &flags);
    let mut config = config_of(&kubeconfig).await;
    let map = json!({"metadata": {"name": "kept"}, "data": {"a": "b"}});
    let created = send(&config.clone().try_into().unwrap(), &format!("POST {MAPS}"), &[], Some(&map)).await;
    assert_eq!(created.code, 201);
    drop(server);

    let (_server, kubeconfig) = up(home.path(), &flags);
    config.cluster_url = config_of(&kubeconfig).await.cluster_url;
    assert_eq!(get(&config.try_into().unwrap(), &format!("{MAPS}/kept")).await.json(), created.json());
}

#[tokio::test]
async fn a_signal_ends_open_watches_cleanly_and_leaves_nothing() {
    for signal in [Signal::TERM, Signal::INT] {
        let home = tempdir().unwrap();
        let (mut server, kubeconfig) = up(home.path(), &["--in-memory"]);
        let request = http::Request::get("/api/v1/namespaces?watch=true").body(Vec::new().into()).unwrap();
        let mut watch = client_of(&kubeconfig).await.send(request).await.unwrap().into_body();
        watch.frame().await.unwrap().unwrap();

        server.signal(signal);
        watch.collect().await.expect("the stream ends, and is not cut off");
        assert!(server.exit().await.success());
        assert_eq!(std::fs::read_dir(home.path()).unwrap().count(), 0);
    }
}

#[test]
fn what_stops_a_start_is_said_in_one_line() {
    let home = tempdir().unwrap();
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let busy = format!("--secure-port={}", busy.local_addr().unwrap().port());
    let _holder = up(home.path(), &["--data-dir=held"]);
    std::fs::write(home.path().join("notes"), "just,words\n").unwrap();

    let cases = [
        (&*busy, "is in use: stop what listens there, or pass another --secure-port"),
        ("--data-dir=held", "is in use by another kelson"),
        ("--data-dir=notes/data", "cannot open notes/data"),
        ("--kubeconfig=notes", "notes is not a kubeconfig"),
        ("--kubeconfig=held", "held is not a file"),
        ("--token-auth-file=missing", "cannot read --token-auth-file missing"),
        ("--token-auth-file=notes", "line 1 is not of the form"),
        ("--client-ca-file=notes", "no PEM certificate"),
        ("--tls-cert-file=notes --tls-private-key-file=notes", "no PEM certificate"),
        ("--tls-cert-file=held/pki/admin.crt --tls-private-key-file=held/pki/ca.key", "cannot serve TLS"),
        ("--tls-cipher-suites=TLS_RSA_WITH_RC4_128_SHA", "none of the cipher suites"),
    ];
    for (flags, words) in cases {
        let said = complaint(kelson(home.path()).args(["up", "--secure-port=0"]).args(flags.split(' ')));
        assert!(said.contains(words) && said.lines().count() == 1, "{flags}: {said}");
    }
}

#[tokio::test]
async fn data_from_a_newer_format_is_refused() {
    /// Where a SQLite file keeps its `user_version`.
    const FORMAT_OFFSET: u64 = 60;
    let home = tempdir().unwrap();
    let (mut server, _) = up(home.path(), &["--data-dir=data"]);
    server.signal(Signal::TERM);
    server.exit().await;
    let file = std::fs::File::options().write(true).open(home.path().join("data/kelson.db")).unwrap();
    file.write_all_at(&99u32.to_be_bytes(), FORMAT_OFFSET).unwrap();

    let said = complaint(kelson(home.path()).args(["up", "--secure-port=0", "--data-dir=data"]));
    assert!(said.contains("format 99") && said.contains("run a newer kelson") && said.lines().count() == 1, "{said}");
}
