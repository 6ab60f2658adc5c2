//! A stored cluster's version over its life.

use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;

use kelson_table::Version;
use kube::Client;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::{Process, client_of, complaint, eventually, get, kelson, printed, program, send, up};
use crate::versions::{VARIABLE, version_of};

const DRIVERS: &str = "/apis/storage.k8s.io/v1/csidrivers";
const NODES: &str = "/apis/storage.k8s.io/v1/csinodes";
const BUNDLES: &str = "/apis/certificates.k8s.io/v1/clustertrustbundles";
const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/mutatingadmissionpolicybindings";

/// Where a cluster keeps its data.
struct Place {
    home: TempDir,
    flags: Vec<String>,
    _etcd: Option<Process>,
}

struct Server {
    process: Process,
    client: Client,
}

impl Place {
    fn folder() -> Self {
        Self { home: tempdir().unwrap(), flags: vec!["--data-dir=data".into()], _etcd: None }
    }

    /// `./test` sets ETCD. Without it, the tests on etcd are left out.
    fn etcd() -> Option<Self> {
        let Some(etcd) = std::env::var_os("ETCD") else {
            eprintln!("skipped: ETCD does not name an etcd program");
            return None;
        };
        let mut place = Self::folder();
        let ports = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [url, peer] = ports.map(|port| format!("http://{}", port.local_addr().unwrap()));
        let mut command = program(etcd.as_ref(), place.home.path());
        command.args(["--listen-client-urls", &url, "--advertise-client-urls", &url, "--listen-peer-urls", &peer]);
        command.args(["--unsafe-no-fsync", "--heartbeat-interval=20", "--election-timeout=100"]);
        place._etcd = Some(Process(command.stderr(Stdio::null()).spawn().unwrap()));
        place.flags.push(format!("--etcd-servers={url}"));
        Some(place)
    }

    fn flags<'a>(&'a self, more: &'a str) -> Vec<&'a str> {
        self.flags.iter().map(String::as_str).chain(["--controllers=none"]).chain(more.split_whitespace()).collect()
    }

    async fn start(&self, flags: &str) -> Server {
        let (process, kubeconfig) = up(self.home.path(), &self.flags(flags));
        Server { process, client: client_of(&kubeconfig).await }
    }

    async fn version(&self, flags: &str) -> String {
        let server = self.start(flags).await;
        let version = version_of(&server.client).await;
        server.stop().await;
        version
    }

    fn refusal(&self, flags: &str) -> String {
        complaint(kelson(self.home.path()).args(["up", "--secure-port=0"]).args(self.flags(flags)))
    }

    fn run(&self, words: &str) -> String {
        printed(kelson(self.home.path()).args(words.split(' ')))
    }
}

impl Server {
    async fn create(&self, path: &str, name: &str, spec: Value) {
        let object = json!({"metadata": {"name": name}, "spec": spec});
        let created = send(&self.client, &format!("POST {path}"), &[], Some(&object)).await;
        assert_eq!(created.code, 201, "{}", created.text);
    }

    async fn read(&self, path: &str, name: &str) -> Value {
        get(&self.client, &format!("{path}/{name}")).await.json()
    }

    async fn can_label(&self, path: &str, name: &str) -> bool {
        let patch = json!({"metadata": {"labels": {"by": version_of(&self.client).await}}});
        let headers = [("content-type", "application/merge-patch+json")];
        send(&self.client, &format!("PATCH {path}/{name}"), &headers, Some(&patch)).await.code == 200
    }

    async fn delete(&self, path: &str, name: &str) {
        assert_eq!(send(&self.client, &format!("DELETE {path}/{name}"), &[], None).await.code, 200);
    }

    async fn stop(mut self) {
        self.process.signal(Signal::TERM);
        assert!(self.process.exit().await.success());
    }
}

#[tokio::test]
async fn a_cluster_keeps_its_version_through_a_kill_a_snapshot_a_salvage_and_a_move_to_etcd() {
    assert_eq!(Place::folder().version("").await, Version::DEFAULT.name());
    let place = Place::folder();
    let server = place.start("--kubernetes-version=1.35").await;
    place.run("snapshot save copy --data-dir=data");
    drop(server);
    assert_eq!(place.version("").await, "1.35");

    // A start that fails for another reason moves nothing.
    place.refusal("--kubernetes-version=1.36 --client-ca-file=absent");
    assert_eq!(place.version("").await, "1.35");
    printed(
        kelson(place.home.path()).env(VARIABLE, "1.36").args(["up", "-d", "--secure-port=0"]).args(place.flags("")),
    );
    place.run("down --data-dir=data");
    assert_eq!(place.version("").await, "1.36");

    place.run("snapshot restore copy --data-dir=data --replace");
    let (file, name) = (place.home.path().join("data/kelson.db"), br#""name":"system:basic-user""#);
    let mut bytes = std::fs::read(&file).unwrap();
    let at = bytes.windows(name.len()).rposition(|text| text == name).unwrap();
    bytes[at] ^= 1;
    std::fs::write(file, bytes).unwrap();
    place.run("salvage --data-dir=data");
    assert_eq!(place.version("").await, "1.35");
    let Some(etcd) = Place::etcd() else { return };
    place.run(&format!("move-to-etcd {}", etcd.flags.join(" ")));
    assert_eq!(etcd.version("").await, "1.35");
}

#[tokio::test]
async fn the_data_of_a_release_that_kept_no_version_is_1_34_and_can_move_up() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1");
    let objects: serde_json::Map<_, _> =
        serde_json::from_slice(&std::fs::read(fixture.join("objects.json")).unwrap()).unwrap();
    for (flag, version) in [("", "1.34"), ("--kubernetes-version=1.38", "1.38")] {
        let mut place = Place::folder();
        place.flags.push(format!("--encryption-provider-config={}", fixture.join("encryption.yaml").display()));
        printed(
            kelson(place.home.path()).args(["snapshot", "restore", "--data-dir=data"]).arg(fixture.join("snapshot.db")),
        );
        assert_eq!(place.version(flag).await, version);
        let server = place.start("").await;
        assert_eq!(version_of(&server.client).await, version);
        for (path, object) in &objects {
            let found = get(&server.client, path).await.json();
            for part in ["/metadata/uid", "/data", "/spec"] {
                assert_eq!(found.pointer(part), object.pointer(part), "{path}");
            }
        }
    }
}

#[tokio::test]
async fn a_move_gives_newer_defaults_and_loses_nothing() {
    const NEWER_FIELD: &str = "preventPodSchedulingIfMissing";
    for place in [Some(Place::folder()), Place::etcd()].into_iter().flatten() {
        let server = place.start("--kubernetes-version=1.34").await;
        server.create(DRIVERS, "old", json!({})).await;
        server.stop().await;

        let server = place.start("--kubernetes-version=1.37").await;
        server.create(DRIVERS, "plain", json!({})).await;
        let spec = server.read(DRIVERS, "old").await["spec"].take();
        assert_eq!((&spec, &spec[NEWER_FIELD]), (&server.read(DRIVERS, "plain").await["spec"], &json!(false)));
        assert!(server.can_label(DRIVERS, "old").await);
        server.create(DRIVERS, "new", json!({NEWER_FIELD: true})).await;
        server.create(POLICIES, "new", json!({"policyName": "a"})).await;
        server.create(NODES, "plain", json!({"drivers": []})).await;
        let authority = std::fs::read_to_string(place.home.path().join("data/pki/ca.crt")).unwrap();
        let published = json!({"signerName": "kubernetes.io/kube-apiserver-serving", "trustBundle": authority});
        server.create(BUNDLES, "kubernetes.io:kube-apiserver-serving:a", published).await;
        let before = get(&server.client, DRIVERS).await.json()["items"].take();
        server.stop().await;

        let refusal = place.refusal("--kubernetes-version=1.35");
        let losses = [format!(r#"spec.{NEWER_FIELD} of CSIDriver "new""#), r#"PolicyBinding "new""#.into()];
        assert!(losses.iter().all(|loss| refusal.contains(loss)), "{refusal}");
        assert!(!refusal.contains("plain") && !refusal.contains("Bundle"), "{refusal}");
        let server = place.start("").await;
        assert_eq!(get(&server.client, DRIVERS).await.json()["items"], before);
        server.delete(DRIVERS, "new").await;
        server.delete(POLICIES, "new").await;
        server.stop().await;

        assert_eq!(place.version("--kubernetes-version=1.35").await, "1.35");
        let server = place.start("").await;
        assert_eq!(server.read(DRIVERS, "plain").await["spec"].get(NEWER_FIELD), None);
        assert!(server.can_label(DRIVERS, "plain").await && server.can_label(NODES, "plain").await);
        let services = "/apis/apiregistration.k8s.io/v1/apiservices";
        assert_eq!(server.read(services, "v1.storagemigration.k8s.io").await["code"], 404);
    }
}

#[tokio::test]
async fn a_gate_that_is_turned_on_gives_stored_objects_its_defaults() {
    let place = Place::folder();
    let server = place.start("--kubernetes-version=1.37 --feature-gates=VolumeLimitScaling=false").await;
    server.create(DRIVERS, "a", json!({})).await;
    let field = async |server: &Server| server.read(DRIVERS, "a").await["spec"]["preventPodSchedulingIfMissing"].take();
    assert_eq!(field(&server).await, Value::Null);
    server.stop().await;
    assert_eq!(field(&place.start("").await).await, false);
}

#[tokio::test]
async fn servers_on_one_etcd_may_be_one_minor_version_apart() {
    let Some(place) = Place::etcd() else { return };
    let older = place.start("--kubernetes-version=1.36").await;
    assert!(place.refusal("--kubernetes-version=1.38").contains("is Kubernetes 1.36, and this one is 1.38"));
    let newer = place.start("--kubernetes-version=1.37").await;
    assert!(place.refusal("--kubernetes-version=1.35").contains("is Kubernetes 1.37, and this one is 1.35"));

    // The older one can be restarted, which is no move down, and it keeps its hands off what it does not know.
    older.stop().await;
    let older = place.start("--kubernetes-version=1.36").await;
    assert_eq!(place.version("").await, "1.37");
    newer.create(NODES, "a", json!({"drivers": []})).await;
    assert!(!older.can_label(NODES, "a").await && newer.can_label(NODES, "a").await);
    older.stop().await;
    newer.stop().await;

    // No start sees a server without a lease, so that server has to notice.
    let unseen = place.start("--kubernetes-version=1.36 --endpoint-reconciler-type=none").await;
    assert_eq!(place.version("--kubernetes-version=1.38").await, "1.38");
    eventually("it stops serving", async || (get(&unseen.client, "/livez").await.code == 500).then_some(())).await;
}

#[tokio::test]
async fn an_etcd_without_a_record_is_1_34_unless_its_roles_are_newer() {
    let Some(mut place) = Place::etcd() else { return };
    let etcdctl = Path::new(&std::env::var_os("ETCD").unwrap()).with_file_name("etcdctl");
    let endpoints = place.flags[1].replace("--etcd-servers", "--endpoints");
    for version in ["1.34", "1.37"] {
        place.flags.push(format!("--etcd-prefix=/{version}"));
        let flag = format!("--kubernetes-version={version}");
        place.version(&flag).await;
        let forget = [&*endpoints, "del", &format!("/{version}/kelson/version")];
        assert_eq!(printed(program(&etcdctl, place.home.path()).args(forget)).trim(), "1");
        if version != "1.34" {
            assert!(place.refusal("").contains("say which it is with --kubernetes-version"));
            place.version(&flag).await;
        }
        assert_eq!(place.version("").await, version);
    }
}
