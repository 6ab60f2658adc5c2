//! kelson under the names `kube-apiserver` and `etcd`. The real envtest drives them in `conformance/`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::Signal;
use tempfile::tempdir;

use crate::support::{Process, complaint, eventually, first_line, kelson, printed, program};

fn assets(home: &Path) -> PathBuf {
    printed(kelson(home).arg("envtest")).trim_end().into()
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn is_listening(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

fn ask(port: u16, path: &str) -> Option<String> {
    let (mut socket, mut answer) = (TcpStream::connect(("127.0.0.1", port)).ok()?, String::new());
    write!(socket, "GET {path} HTTP/1.0\r\n\r\n").ok()?;
    socket.read_to_string(&mut answer).ok().map(|_| answer)
}

#[test]
fn the_folder_holds_kelson_twice_and_kubectl_if_there_is_one() {
    let home = tempdir().unwrap();
    let kubectl = home.path().join("kubectl");
    std::fs::write(&kubectl, "#!/bin/sh\necho the real one\n").unwrap();
    std::fs::set_permissions(&kubectl, PermissionsExt::from_mode(0o755)).unwrap();
    let folder = home.path().join("with space");
    let exports = printed(kelson(home.path()).args(["envtest", "--env", "--dir=with space"]).env("PATH", home.path()));

    let script =
        format!(r#"{exports} printf '%s\n' "$KUBEBUILDER_ASSETS" "$TEST_ASSET_KUBE_APISERVER" "$TEST_ASSET_ETCD""#);
    let values = printed(program("sh".as_ref(), home.path()).args(["-c", &script]));
    let expected = [folder.clone(), folder.join("kube-apiserver"), folder.join("etcd")];
    assert_eq!(values.lines().map(PathBuf::from).collect::<Vec<_>>(), expected);
    assert_eq!(folder.join("kubectl").read_link().unwrap(), kubectl);
    for name in ["kube-apiserver", "etcd"] {
        let help = printed(program(&folder.join(name), home.path()).arg("--help"));
        // envtest passes a flag if it finds it in the help.
        assert!(help.contains("Usage") && !help.contains("--insecure-port"), "{help}");
    }
}

#[test]
fn a_real_program_in_the_folder_is_not_replaced() {
    let home = tempdir().unwrap();
    std::fs::write(home.path().join("kube-apiserver"), "real").unwrap();
    assert!(complaint(kelson(home.path()).args(["envtest", "--dir=."])).contains("is in the way"));
    assert_eq!(std::fs::read_to_string(home.path().join("kube-apiserver")).unwrap(), "real");
}

#[tokio::test]
async fn the_pair_starts_explains_itself_and_stops() {
    let home = tempdir().unwrap();
    let (assets, port) = (assets(home.path()), free_port());
    let url = format!("http://127.0.0.1:{port}");
    let mut etcd = program(&assets.join("etcd"), home.path());
    let mut etcd = Process(etcd.args(["--data-dir=unused", "--listen-client-urls", &url]).spawn().unwrap());
    assert!(eventually("etcd answers", async || ask(port, "/health")).await.contains(" 200 OK"));
    assert!(ask(port, "/v3/kv/range").unwrap().contains("this is not etcd but kelson's stand-in"));

    let mut server = program(&assets.join("kube-apiserver"), home.path());
    server.args(["--bind-address=127.0.0.1", "--secure-port=0", "--cert-dir=certs", "--profiling=false"]);
    let mut server = Process(server.arg(format!("--etcd-servers={url}")).stderr(Stdio::piped()).spawn().unwrap());
    let mut log = server.0.stderr.take().unwrap();
    eventually("the certificate is made", async || home.path().join("certs/apiserver.crt").exists().then_some(()))
        .await;

    for process in [&mut server, &mut etcd] {
        process.signal(Signal::TERM);
        assert!(process.exit().await.success());
    }
    assert!(first_line(&mut log).contains("--profiling tunes the insides of kube-apiserver"));
}

#[tokio::test]
async fn neither_outlives_a_killed_test() {
    let home = tempdir().unwrap();
    let (assets, etcd, server) = (assets(home.path()), free_port(), free_port());
    let script = format!(
        r#""$0/etcd" --listen-client-urls=http://127.0.0.1:{etcd} &
           "$0/kube-apiserver" --etcd-servers=http://127.0.0.1:{etcd} --bind-address=127.0.0.1 --secure-port={server} &
           wait"#
    );
    let test = Process(program("sh".as_ref(), home.path()).args(["-c", &script]).arg(assets).spawn().unwrap());
    eventually("both listen", async || (is_listening(etcd) && is_listening(server)).then_some(())).await;
    drop(test);
    eventually("both are gone", async || (!is_listening(etcd) && !is_listening(server)).then_some(())).await;
}

#[test]
fn what_kelson_lacks_is_refused_by_name() {
    let home = tempdir().unwrap();
    let cases = [
        ("--secure-port=0", "--data-dir or --in-memory"),
        ("--in-memory --authorization-policy-file=x", "does not support --authorization-policy-file"),
        ("--in-memory --feature-gates=CoordinatedLeaderElection=true", "only CoordinatedLeaderElection=false"),
        ("--in-memory --runtime-config=resource.k8s.io/v1alpha3", "does not have resource.k8s.io/v1alpha3"),
    ];
    for (flags, words) in cases {
        let said =
            complaint(kelson(home.path()).args(["apiserver", "--bind-address=127.0.0.1"]).args(flags.split(' ')));
        assert!(said.contains(words), "{flags}: {said}");
    }
}
