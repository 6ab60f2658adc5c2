//! Streams against a stand-in for a kubelet, and WebSockets. A real kubelet is in `conformance/journeys/real-node`.

use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures::{SinkExt, StreamExt};
use kelson::Cluster;
use kelson_clock::Clock;
use kelson_pki::tls::{ProofOfKey, crypto};
use kelson_pki::{Certificate, pem};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::support::{config_of, eventually, get, send};

const POD: &str = "/api/v1/namespaces/default/pods/a";
const SECRETS: &str = "/api/v1/namespaces/kube-system/secrets";
const TOKEN: &str = "abcdef.0123456789abcdef";

type Socket = WebSocketStream<client::TlsStream<TcpStream>>;

struct Setting {
    cluster: Cluster,
    kubelet: TcpListener,
    tls: TlsAcceptor,
}

impl Setting {
    /// A cluster with a pod on a node, and a token that may do anything.
    async fn new(flags: &[&str]) -> Self {
        let always = ["--controllers=token-cleaner", "--disable-admission-plugins=ServiceAccount"];
        let builder = always.iter().chain(flags).fold(Cluster::builder(), |builder, flag| builder.flag(*flag));
        let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivateKeyDer::try_from(own.signing_key.serialize_der()).unwrap();
        let tls = ServerConfig::builder_with_provider(crypto().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(Arc::new(ProofOfKey))
            .with_single_cert(vec![own.cert.der().clone()], key);
        let kubelet = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let status = json!({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
                            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.local_addr().unwrap().port()}}});
        let this = Self { cluster: builder.start().await.unwrap(), kubelet, tls: Arc::new(tls.unwrap()).into() };
        this.create("/api/v1/nodes", json!({"metadata": {"name": "n"}, "status": status})).await;
        let spec = json!({"nodeName": "n", "containers": [{"name": "c", "image": "app:1"}]});
        this.create("/api/v1/namespaces/default/pods", json!({"metadata": {"name": "a"}, "spec": spec})).await;
        this.create_token("abcdef", "2999-01-01T00:00:00Z").await;
        let binding = json!({"metadata": {"name": "a"}, "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
                             "subjects": [{"kind": "Group", "name": "system:bootstrappers"}]});
        this.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding).await;
        this
    }

    async fn create(&self, path: &str, body: Value) {
        let reply = send(&self.cluster.client(), &format!("POST {path}"), &[], Some(&body)).await;
        assert_eq!(reply.code, 201, "{}", reply.text);
    }

    async fn create_token(&self, id: &str, expiration: &str) {
        let data = json!({"token-id": id, "token-secret": &TOKEN[7..], "expiration": expiration,
                          "usage-bootstrap-authentication": "true"});
        let metadata = json!({"name": format!("bootstrap-token-{id}")});
        self.create(
            SECRETS,
            json!({"metadata": metadata, "type": "bootstrap.kubernetes.io/token", "stringData": data}),
        )
        .await;
    }

    /// Gives the kubelet's next caller this answer. Returns the head of the request too.
    async fn answer(&self, answer: &str) -> (String, server::TlsStream<TcpStream>) {
        let mut stream = self.tls.accept(self.kubelet.accept().await.unwrap().0).await.unwrap();
        let head = read_head(&mut stream).await;
        stream.write_all(format!("HTTP/1.1 {answer}").as_bytes()).await.unwrap();
        (head, stream)
    }

    /// Asks for a WebSocket as a browser would, with the token among the subprotocols.
    async fn dial(&self, path: &str, protocol: &str) -> (String, Socket) {
        let config = config_of(self.cluster.kubeconfig()).await;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(config.root_cert.unwrap().into_iter().map(Into::into));
        let tls = TlsConnector::from(Arc::new(
            ClientConfig::builder_with_provider(crypto().into())
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_root_certificates(roots)
                .with_no_client_auth(),
        ));
        let socket = TcpStream::connect(config.cluster_url.authority().unwrap().as_str()).await.unwrap();
        let mut stream = tls.connect("localhost".try_into().unwrap(), socket).await.unwrap();
        let request = format!(
            "GET {path} HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
             Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\
             Sec-WebSocket-Protocol: base64url.bearer.authorization.k8s.io.{}, {protocol}\r\n\r\n",
            BASE64_URL_SAFE_NO_PAD.encode(TOKEN)
        );
        stream.write_all(request.as_bytes()).await.unwrap();
        (read_head(&mut stream).await, WebSocketStream::from_raw_socket(stream, Role::Client, None).await)
    }
}

async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap().into());
    }
    head
}

/// The first word, the flags and the payload of a SPDY frame.
async fn read_frame(stream: &mut (impl AsyncRead + Unpin)) -> (u32, u32, Vec<u8>) {
    let (first, second) = (stream.read_u32().await.unwrap(), stream.read_u32().await.unwrap());
    let mut payload = vec![0; (second & 0xff_ffff) as usize];
    stream.read_exact(&mut payload).await.unwrap();
    (first, second >> 24, payload)
}

async fn next(socket: &mut Socket) -> Message {
    socket.next().await.unwrap().unwrap()
}

#[tokio::test]
async fn a_log_comes_from_the_kubelet_as_a_body_or_in_messages() {
    let setting = Setting::new(&[]).await;
    let (client, path) = (setting.cluster.client(), format!("{POD}/log?follow=1&tailLines=5&other=x"));
    let log = "200 OK\r\nContent-Length: 4\r\n\r\none\n";
    let (reply, (asked, _kubelet)) = tokio::join!(get(&client, &path), setting.answer(log));
    assert!(asked.starts_with("GET /containerLogs/default/a/c?follow=true&tailLines=5 "), "{asked}");
    assert_eq!((reply.code, &*reply.text), (200, "one\n"));

    for (protocol, expected) in
        [("binary.k8s.io", Message::binary("one\n")), ("base64.binary.k8s.io", Message::text("b25lCg=="))]
    {
        let ((head, mut socket), _kubelet) = tokio::join!(setting.dial(&path, protocol), setting.answer(log));
        assert!(head.contains("s3pPLMBiTxaQ9kYGzzhZRbK+xOo=") && head.contains(&format!(": {protocol}\r")), "{head}");
        assert_eq!(next(&mut socket).await, expected);
        assert!(next(&mut socket).await.is_close());
    }
    assert!(setting.dial(&path, "other").await.0.starts_with("HTTP/1.1 400"));
    assert!(setting.dial(&path, "").await.0.starts_with("HTTP/1.1 401"));

    let redirect = "302 Found\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n";
    assert_eq!(tokio::join!(get(&client, &path), setting.answer(redirect)).0.code, 502);
}

#[tokio::test]
async fn a_kubelet_is_verified_if_there_is_an_authority() {
    let authority = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&authority, rcgen::generate_simple_self_signed([]).unwrap().cert.pem()).unwrap();
    let setting = Setting::new(&[&format!("--kubelet-certificate-authority={}", authority.path().display())]).await;
    let (client, path) = (setting.cluster.client(), format!("{POD}/log"));
    let handshake = async { setting.tls.accept(setting.kubelet.accept().await.unwrap().0).await };
    let (reply, handshake) = tokio::join!(get(&client, &path), handshake);
    assert!(handshake.is_err() && reply.code == 500 && reply.text.contains("certificate"), "{}", reply.text);

    let path = format!("{path}?insecureSkipTLSVerifyBackend=true");
    assert_eq!(tokio::join!(get(&client, &path), setting.answer("200 OK\r\nContent-Length: 0\r\n\r\n")).0.code, 200);
}

#[tokio::test]
async fn the_certificate_shown_to_kubelets_has_rights_on_them_alone_in_every_mode() {
    for mode in ["Node,RBAC", "Node", "AlwaysDeny"] {
        let setting = Setting::new(&[&format!("--authorization-mode={mode}")]).await;
        let (client, path) = (setting.cluster.client(), format!("{POD}/log"));
        let (_, (_, kubelet)) =
            tokio::join!(get(&client, &path), setting.answer("200 OK\r\nContent-Length: 0\r\n\r\n"));
        let shown = pem::encode_certificate(&kubelet.get_ref().1.peer_certificates().unwrap()[0]);
        let name = Certificate::first_in(&shown).unwrap().name;
        let cases = [
            ("create", "nodes", "proxy", true),
            ("get", "nodes", "log", true),
            ("get", "nodes", "metrics", true),
            ("update", "nodes", "status", false),
            ("list", "nodes", "", false),
            ("get", "pods", "proxy", false),
            ("get", "secrets", "", false),
        ];
        for (verb, resource, subresource, expected) in cases {
            let asked = json!({"verb": verb, "resource": resource, "subresource": subresource, "name": "n"});
            let spec = json!({"user": name.common_name(), "groups": name.organizations, "resourceAttributes": asked});
            let line = "POST /apis/authorization.k8s.io/v1/subjectaccessreviews";
            let review = send(&client, line, &[], Some(&json!({"spec": spec}))).await.json();
            assert_eq!(review["status"]["allowed"], expected, "{mode}: {asked}");
        }
    }
}

#[tokio::test]
async fn exec_becomes_spdy_and_a_lost_kubelet_is_no_success() {
    let setting = Setting::new(&[]).await;
    let path = format!("{POD}/exec?command=cat&command=a+b&stdin=1&stdout=1");
    let upgrade = "101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\n";
    let ((_, mut socket), (asked, mut kubelet)) =
        tokio::join!(setting.dial(&path, "v5.channel.k8s.io"), setting.answer(upgrade));
    assert!(asked.starts_with("POST /exec/default/a/c?input=1&output=1&command=cat&command=a+b "), "{asked}");
    assert!(asked.contains("v4.channel.k8s.io") && !asked.contains("bearer"), "{asked}");
    for stream_type in ["stdin", "stdout", "error"] {
        let (_, _, payload) = read_frame(&mut kubelet).await;
        assert!(String::from_utf8_lossy(&payload).contains(stream_type));
        kubelet.write_all(&[&[0x80, 3, 0, 2, 0, 0, 0, 4], &payload[..4]].concat()).await.unwrap();
    }
    for message in [&b""[..], b"\x09unknown", b"\x00in", b"\xff\x00"] {
        socket.send(Message::binary(message)).await.unwrap();
    }
    assert_eq!(read_frame(&mut kubelet).await, (1, 0, b"in".to_vec()));
    assert_eq!(read_frame(&mut kubelet).await, (1, 1, Vec::new()));
    kubelet.write_all(b"\0\0\0\x03\0\0\0\x03out").await.unwrap();
    kubelet.shutdown().await.unwrap();

    assert_eq!(next(&mut socket).await, Message::binary("\x01"));
    assert_eq!(next(&mut socket).await, Message::binary("\x01out"));
    let outcome = next(&mut socket).await.into_data();
    assert_eq!(
        (outcome[0], &serde_json::from_slice::<Value>(&outcome[1..]).unwrap()["status"]),
        (3, &json!("Failure"))
    );
}

#[tokio::test]
async fn older_websockets_pass_as_bytes_without_the_token() {
    let setting = Setting::new(&[]).await;
    let upgrade = "101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
    let path = format!("{POD}/portforward?ports=80,81");
    let ((_, mut socket), (asked, kubelet)) =
        tokio::join!(setting.dial(&path, "v4.channel.k8s.io"), setting.answer(upgrade));
    assert!(asked.starts_with("GET /portForward/default/a?port=80%2C81 ") && !asked.contains("bearer"), "{asked}");
    let mut kubelet = WebSocketStream::from_raw_socket(kubelet, Role::Server, None).await;
    socket.send(Message::binary("there")).await.unwrap();
    assert_eq!(kubelet.next().await.unwrap().unwrap(), Message::binary("there"));
    kubelet.send(Message::binary("back")).await.unwrap();
    assert_eq!(next(&mut socket).await, Message::binary("back"));
}

#[tokio::test]
async fn without_their_gates_the_newer_websockets_are_left_to_the_kubelet() {
    let gates = "--feature-gates=TranslateStreamCloseWebsocketRequests=false,PortForwardWebsockets=false";
    let setting = Setting::new(&["--kubernetes-version=1.37", gates]).await;
    for (stream, protocol) in [("exec?stdout=1", "v5.channel.k8s.io"), ("portforward", "SPDY/3.1+portforward.k8s.io")] {
        let (path, refusal) =
            (format!("{POD}/{stream}"), "400 Bad Request\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        let ((head, _), (asked, _)) = tokio::join!(setting.dial(&path, protocol), setting.answer(refusal));
        assert!(asked.contains(protocol) && head.starts_with("HTTP/1.1 400"), "{asked}{head}");
    }
}

#[tokio::test]
async fn a_watch_sends_one_event_to_a_message() {
    let setting = Setting::new(&[]).await;
    let (_, mut socket) = setting.dial("/api/v1/namespaces?watch=1", "any").await;
    setting.create("/api/v1/namespaces", json!({"metadata": {"name": "later"}})).await;
    let mut names = Vec::new();
    for _ in 0..5 {
        let event: Value = serde_json::from_str(next(&mut socket).await.to_text().unwrap()).unwrap();
        names.push(event["object"]["metadata"]["name"].as_str().unwrap().to_owned());
    }
    assert_eq!(names, ["default", "kube-node-lease", "kube-public", "kube-system", "later"]);
}

#[tokio::test]
async fn a_watch_in_protobuf_or_yaml_is_split_into_events_too() {
    let setting = Setting::new(&[]).await;
    let starts = [("application/vnd.kubernetes.protobuf", &b"\n\x05ADDED"[..]), ("application/yaml", b"object:")];
    for (media_type, start) in starts {
        let (_, mut socket) = setting.dial("/api/v1/namespaces?watch=1", &format!("any\r\nAccept: {media_type}")).await;
        for name in ["default", "kube-node-lease", "kube-public", "kube-system"] {
            let event = next(&mut socket).await.into_data();
            let text = String::from_utf8_lossy(&event);
            assert!(event.starts_with(start) && text.contains(name) && text.matches("ADDED").count() == 1, "{text}");
        }
    }
}

#[tokio::test]
async fn nothing_simulated_is_dialled() {
    let setting = Setting::new(&[]).await;
    let (client, label) = (setting.cluster.client(), json!({"metadata": {"labels": {"kelson.dev/simulated": "true"}}}));
    send(&client, "PATCH /api/v1/nodes/n", &[("content-type", "application/merge-patch+json")], Some(&label)).await;
    let paths = ["log", "exec", "attach", "portforward", "proxy/"].map(|part| format!("{POD}/{part}"));
    for path in paths.iter().map(String::as_str).chain(["/api/v1/nodes/n/proxy/"]) {
        let reply = get(&client, path).await;
        assert!(reply.code == 400 && reply.text.contains("simulated"), "{path}: {}", reply.text);
    }
}

#[tokio::test]
async fn bootstrap_tokens_can_be_turned_off_and_expired_ones_are_deleted() {
    let setting = Setting::new(&["--enable-bootstrap-token-auth=false"]).await;
    assert!(setting.dial("/api/v1/namespaces?watch=1", "any").await.0.starts_with("HTTP/1.1 401"));
    let soon = Clock::real().now() + jiff::SignedDuration::from_millis(300);
    setting.create_token("aaaaaa", &soon.to_string()).await;
    setting.create_token("bbbbbb", "never").await;
    let client = setting.cluster.client();
    let left = eventually("two tokens are gone", async || {
        Some(get(&client, SECRETS).await.json()["items"].take()).filter(|items| items[1].is_null())
    });
    assert_eq!(left.await[0]["metadata"]["name"], "bootstrap-token-abcdef");
}
