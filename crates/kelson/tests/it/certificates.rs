//! Certificates that are renewed, replaced or shared while servers run.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use kelson_clock::Clock;
use kube::{Client, Config};
use serde_json::json;
use tempfile::tempdir;

use crate::support::{
    Process, client_of, complaint, config_of, eventually, first_line, get, kelson, printed, send, up,
};

const PODS: &str = "/api/v1/pods";
const PUBLISHED: &str = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";

/// The code with which a new connection is answered, or `None` if the handshake fails.
async fn code(config: &Config) -> Option<u16> {
    let request = http::Request::get(PODS).body(Vec::new().into()).unwrap();
    Some(Client::try_from(config.clone()).ok()?.send(request).await.ok()?.status().as_u16())
}

/// One field of a ConfigMap, through a kubeconfig whose certificates may just have run out.
async fn field(kubeconfig: &Path, map: &str, key: &str) -> Option<String> {
    let request = http::Request::get(map).body(Vec::new()).unwrap();
    let map: serde_json::Value = client_of(kubeconfig).await.request(request).await.ok()?;
    map["data"][key].as_str().map(str::to_owned)
}

fn der(pem: &str) -> Vec<u8> {
    pem::parse(pem).unwrap().into_contents()
}

fn expiry(pem: &str) -> i64 {
    x509_parser::parse_x509_certificate(&der(pem)).unwrap().1.validity().not_after.timestamp()
}

fn openssl(home: &Path, arguments: &str) {
    printed(Command::new("openssl").current_dir(home).args(arguments.split(' ')));
}

/// An authority, with a certificate from it that is good for localhost and for an administrator.
struct Outsider {
    authority: String,
    certificate: String,
    key: String,
}

impl Outsider {
    fn new(name: &str, last_year: i32) -> Self {
        let mut params = rcgen::CertificateParams::default();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        let authority = rcgen::CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap();
        let mut params = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        params.distinguished_name.push(rcgen::DnType::OrganizationName, "system:masters");
        params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        let key = rcgen::KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, &authority).unwrap().pem();
        Self { authority: authority.pem(), certificate, key: key.serialize_pem() }
    }

    fn as_client(&self, mut config: Config) -> Config {
        config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(&self.certificate));
        config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(&self.key).into());
        config
    }

    fn serve_from(&self, folder: &Path) {
        fs::write(folder.join("apiserver.crt"), format!("{}{}", self.certificate, self.authority)).unwrap();
        fs::write(folder.join("apiserver.key"), &self.key).unwrap();
    }
}

/// Starts a server, and returns with it a function that waits until its log holds some words.
fn up_with_log(home: &Path, flags: &str) -> (Process, impl FnMut(&str) + use<>) {
    let mut command = kelson(home);
    command.args(["up", "--secure-port=0", "--controllers=none", "--data-dir=."]).args(flags.split(' '));
    let mut server = Process(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    assert!(first_line(server.0.stdout.take().unwrap()).starts_with("export"));
    let (sender, lines) = std::sync::mpsc::channel();
    let log = BufReader::new(server.0.stderr.take().unwrap());
    std::thread::spawn(move || log.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    let wait = move |words: &str| {
        while !lines.recv_timeout(std::time::Duration::from_secs(120)).expect(words).contains(words) {}
    };
    (server, wait)
}

#[tokio::test]
async fn a_running_cluster_outlives_all_its_first_certificates() {
    let home = tempdir().unwrap();
    let flags = ["--certificate-lifetime=6s", "--ca-lifetime=9s", "--controllers=root-ca-cert-publisher,csr-signing"];
    let (_server, kubeconfig) = up(home.path(), &flags);
    let kept = |name: &str| fs::read_to_string(kubeconfig.with_file_name("pki").join(name)).unwrap();
    let (first, key, end) = (config_of(&kubeconfig).await, kept("ca.key"), expiry(&kept("ca.crt")));
    eventually("the first authority expires", async || (Clock::real().now().as_second() > end).then_some(())).await;

    let root = "/api/v1/namespaces/default/configmaps/kube-root-ca.crt";
    for (map, key) in [(root, "ca.crt"), (PUBLISHED, "client-ca-file"), (PUBLISHED, "requestheader-client-ca-file")] {
        eventually(key, async || field(&kubeconfig, map, key).await.filter(|pem| expiry(pem) > end)).await;
    }
    // The first kubeconfig still trusts the server, which no longer trusts it.
    eventually("the old certificate is refused", async || code(&first).await.filter(|code| *code == 401)).await;
    assert!(["ca.crt", "admin.crt"].iter().all(|name| expiry(&kept(name)) > end));
    assert_eq!(kept("ca.key"), key);
    eventually("the signer signs", async || {
        fs::copy(&kubeconfig, home.path().join("copy")).unwrap();
        let mut command = kelson(home.path());
        command.args(["kubeconfig", "--user=a", "--kubeconfig=copy"]).output().unwrap().status.success().then_some(())
    })
    .await;
}

async fn serving_pair_is_reloaded(flags: &str) {
    let home = tempdir().unwrap();
    let (home, kubeconfig) = (home.path(), home.path().join("kubeconfig"));
    let [old, new, expired] = [("old", 2999), ("new", 2999), ("expired", 2001)].map(|(a, b)| Outsider::new(a, b));
    old.serve_from(home);
    let (_server, mut logs) = up_with_log(home, flags);
    let trusts_old = config_of(&kubeconfig).await;

    fs::write(home.join("apiserver.key"), &new.key).unwrap();
    logs("keeping the old serving certificate: cannot serve TLS");
    expired.serve_from(home);
    logs("keeping the old serving certificate: the new one is valid from");
    assert_eq!(code(&trusts_old).await, Some(200));

    new.serve_from(home);
    eventually("the kubeconfig trusts the new one", async || {
        config_of(&kubeconfig).await.root_cert.filter(|trusted| trusted.contains(&der(&new.authority)))
    })
    .await;
    assert_eq!((code(&config_of(&kubeconfig).await).await, code(&trusts_old).await), (Some(200), None));
}

#[tokio::test]
async fn a_given_serving_pair_is_reloaded_unless_it_is_broken() {
    serving_pair_is_reloaded("--tls-cert-file=apiserver.crt --tls-private-key-file=apiserver.key").await;
}

#[tokio::test]
async fn so_is_the_pair_in_a_certificate_folder() {
    serving_pair_is_reloaded("--cert-dir=.").await;
}

#[tokio::test]
async fn an_authority_that_leaves_its_file_is_no_longer_believed_even_on_open_connections() {
    let home = tempdir().unwrap();
    let (home, kubeconfig) = (home.path(), home.path().join("kubeconfig"));
    let [old, new, old_proxy, new_proxy] = ["a", "b", "c", "d"].map(|name| Outsider::new(name, 2999));
    fs::write(home.join("clients"), &old.authority).unwrap();
    fs::write(home.join("proxies"), &old_proxy.authority).unwrap();
    let proxies = "--requestheader-client-ca-file=proxies --requestheader-username-headers=x-user";
    let (_server, mut logs) = up_with_log(home, &format!("--client-ca-file=clients {proxies}"));
    let config = config_of(&kubeconfig).await;
    let connect = |outsider: &Outsider| Client::try_from(outsider.as_client(config.clone())).unwrap();
    let ask = async |client: &Client| send(client, "GET /api", &[("x-user", "ann")], None).await.code;
    let (admin, open, open_proxy) = (client_of(&kubeconfig).await, connect(&old), connect(&old_proxy));
    assert_eq!([ask(&admin).await, ask(&open).await, ask(&open_proxy).await], [200; 3]);

    // One broken file does not hold up the other.
    fs::write(home.join("clients"), &new.authority[..100]).unwrap();
    fs::write(home.join("proxies"), &new_proxy.authority).unwrap();
    logs("keeping the old client authorities");
    eventually("the old proxy is refused", async || (ask(&open_proxy).await == 401).then_some(())).await;
    assert_eq!(
        [ask(&connect(&old)).await, ask(&connect(&new_proxy)).await, ask(&connect(&new)).await],
        [200, 200, 401]
    );

    fs::write(home.join("clients"), &new.authority).unwrap();
    let published = async || field(&kubeconfig, PUBLISHED, "client-ca-file").await;
    let published = eventually("it is published", async || published().await.filter(|it| it.contains(&new.authority)));
    assert!(!published.await.contains(&old.authority));
    assert_eq!([ask(&admin).await, ask(&open).await, ask(&connect(&new)).await], [200, 401, 200]);
}

#[tokio::test]
async fn flags_can_name_the_files_that_the_first_start_makes() {
    for flag in ["kubelet-certificate-authority", "client-ca-file"] {
        let home = tempdir().unwrap();
        let (_server, kubeconfig) = up(home.path(), &["--data-dir=a", &format!("--{flag}=a/pki/ca.crt")]);
        assert_eq!(code(&config_of(&kubeconfig).await).await, Some(200), "{flag}");
    }
}

#[tokio::test]
async fn servers_with_a_copied_folder_believe_each_others_clients_and_tokens() {
    let home = tempdir().unwrap();
    let home = home.path();
    let (_first, first) = up(home, &["--data-dir=a", "--controllers=none"]);
    // The second has run by itself before, so its administrator's certificate is from another authority.
    drop(up(home, &["--data-dir=b", "--controllers=none"]));
    for file in ["ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "service-account.key"] {
        fs::copy(home.join("a/pki").join(file), home.join("b/pki").join(file)).unwrap();
    }
    let (_second, second) = up(home, &["--data-dir=b", "--controllers=none"]);
    let mut crossed = config_of(&second).await;
    crossed.cluster_url = config_of(&first).await.cluster_url;
    assert_eq!(code(&crossed).await, Some(200));
    let (first, second) = (client_of(&first).await, client_of(&second).await);
    for (path, field) in [("/openid/v1/jwks", "keys"), (PUBLISHED, "data")] {
        let shared = get(&first, path).await.json()[field].take();
        assert!(shared != json!(null) && shared == get(&second, path).await.json()[field], "{path}");
    }
}

#[tokio::test]
async fn an_authority_from_openssl_signs_in_each_form_of_key() {
    let home = tempdir().unwrap();
    let home = home.path();
    let flags = ["--controllers=none", "--cluster-signing-cert-file=ca.crt", "--cluster-signing-key-file=ca.key"];
    let forms = [
        ("genrsa -traditional -out ca.key 2048", "BEGIN RSA PRIVATE KEY"),
        ("ecparam -genkey -name prime256v1 -out ca.key", "BEGIN EC PRIVATE KEY"),
        ("ecparam -genkey -name secp384r1 -noout -out ca.key", "BEGIN EC PRIVATE KEY"),
        ("genpkey -algorithm ed25519 -out ca.key", "BEGIN PRIVATE KEY"),
    ];
    // All use one data folder, so each start finds certificates that its authority did not sign.
    for (generate, label) in forms {
        openssl(home, generate);
        assert!(fs::read_to_string(home.join("ca.key")).unwrap().contains(label), "{generate}");
        openssl(home, "req -x509 -key ca.key -days 900 -subj /DC=a/DC=b/CN=kubernetes -out ca.crt");
        let (_server, kubeconfig) = up(home, &flags);
        let config = config_of(&kubeconfig).await;
        assert_eq!(config.root_cert, Some(vec![der(&fs::read_to_string(home.join("ca.crt")).unwrap())]));
        assert_eq!(code(&config).await, Some(200), "{generate}");
        openssl(home, "verify -CAfile ca.crt -purpose sslclient .local/share/kelson/pki/admin.crt");
    }

    let refusal = |words: &str| {
        let said = complaint(kelson(home).args(["up", "--secure-port=0"]).args(flags));
        assert!(said.contains(words) && said.lines().count() == 1, "{said}");
    };
    openssl(home, "ecparam -genkey -name secp521r1 -out ca.key");
    refusal("the key is not RSA");
    openssl(home, "ecparam -genkey -name prime256v1 -out ca.key");
    refusal("the key does not belong");
    fs::write(home.join("ca.crt"), Outsider::new("a", 2999).certificate).unwrap();
    refusal("not that of a certificate authority");
}
