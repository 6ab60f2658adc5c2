//! `kelson join-config`: the files with which a machine joins the cluster.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ipnet::IpNet;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::authentication::v1::TokenReview;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::networking::v1::ServiceCIDR;
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kelson_clock::{Clock, real};
use kube::Client;
use kube::api::{Api, Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use super::process::shell_word;
use super::target::{Target, plainly};
use crate::kubeconfig::Credential;
use crate::private_file;

const JOINING_GROUP: &str = "system:bootstrappers:kelson";
/// The name of each binding, its role, and the group that gets it.
const BINDINGS: [(&str, &str, &str); 3] = [
    ("kelson:request-node-certificate", "system:node-bootstrapper", JOINING_GROUP),
    (
        "kelson:approve-node-certificate",
        "system:certificates.k8s.io:certificatesigningrequests:nodeclient",
        JOINING_GROUP,
    ),
    (
        "kelson:renew-node-certificate",
        "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient",
        "system:nodes",
    ),
];
const PROXY_LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);
/// By custom, the DNS Service has this address of the Service range.
pub(super) const DNS_OFFSET: u8 = 10;
const DIAL_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(super) struct JoinConfig {
    /// The name that the node is to have
    #[arg(value_parser = node_name)]
    node: String,

    /// The folder to write to, which must be new or empty [default: ./NODE]
    #[arg(long, short, value_name = "FOLDER")]
    output: Option<PathBuf>,

    /// Where the files will be on the node
    #[arg(long, value_name = "FOLDER", default_value = "/etc/kubernetes", value_parser = absolute_path)]
    install_dir: PathBuf,

    /// The URL at which the node reaches the API [default: the advertised address]
    #[arg(long, value_name = "URL", value_parser = https_url)]
    server: Option<String>,

    /// The address of the cluster's DNS Service [default: the tenth of the Service range]
    #[arg(long, value_name = "IP")]
    cluster_dns: Option<IpAddr>,

    /// For how long the node can join
    #[arg(long, value_name = "DURATION", default_value = "24h")]
    token_ttl: SignedDuration,

    /// Have the kubelet ask the cluster for its serving certificate, as --kubelet-certificate-authority needs
    #[arg(long)]
    signed_serving_certificate: bool,

    #[command(flatten)]
    target: Target,
}

impl JoinConfig {
    pub(super) async fn run(mut self) -> Result<ExitCode> {
        let output = self.output.clone().unwrap_or_else(|| self.node.clone().into());
        let is_unused = !output.exists() || output.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        ensure!(is_unused, "{} is in the way: remove it, or pass another --output", output.display());
        let expiry = Clock::real().now().checked_add(self.token_ttl).ok().filter(|_| self.token_ttl.is_positive());
        let expiry = expiry.context("--token-ttl must be a positive duration, such as 24h")?;

        let cluster = self.target.find()?;
        let client = cluster.client()?;
        let domain = published(&client, "kube-public", "cluster-domain", "clusterDomain").await?;
        let authority =
            published(&client, "kube-system", "extension-apiserver-authentication", "client-ca-file").await?;
        if let Some((dns, verifies)) = super::node::demands_on_kubelets(&client).await {
            self.signed_serving_certificate |= verifies;
            self.cluster_dns.get_or_insert(dns);
        }
        let dns = match self.cluster_dns {
            Some(dns) => dns,
            None => usual_dns_address(&client).await?,
        };
        let server = match &self.server {
            Some(server) => server.clone(),
            None => advertised_url(&client).await?,
        };

        private_file::create_folder(&output)?;
        let proxy = cluster.issue("system:kube-proxy", &[], PROXY_LIFETIME).await?;
        allow_joining(&client).await?;
        let token = create_token(&client, &format!("for joining {}", self.node), JOINING_GROUP, expiry).await?;
        let kubeconfig = |user, credential| cluster.kubeconfig(Some(&server), user, credential);
        let files = [
            ("client-ca.crt", authority),
            ("bootstrap.kubeconfig", kubeconfig("joining", Credential::Token(token))?),
            ("kubelet.yaml", yaml(&self.kubelet_config(&domain, dns))?),
            ("kube-proxy.kubeconfig", kubeconfig("system:kube-proxy", Credential::Certificate(proxy))?),
            ("kube-proxy.yaml", yaml(&self.proxy_config())?),
        ];
        files.iter().try_for_each(|(name, text)| private_file::write(&output.join(name), text))?;
        self.explain(&output, expiry)?;
        Ok(ExitCode::SUCCESS)
    }

    fn kubelet_config(&self, domain: &str, dns: IpAddr) -> Value {
        json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {
                "anonymous": {"enabled": false},
                "webhook": {"enabled": true},
                "x509": {"clientCAFile": self.install_dir.join("client-ca.crt")},
            },
            "authorization": {"mode": "Webhook"},
            "clusterDNS": [dns.to_string()],
            "clusterDomain": domain,
            "rotateCertificates": true,
            "serverTLSBootstrap": self.signed_serving_certificate,
        })
    }

    fn proxy_config(&self) -> Value {
        json!({
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            "clientConnection": {"kubeconfig": self.install_dir.join("kube-proxy.kubeconfig")},
            "hostnameOverride": self.node,
            "mode": "nftables",
        })
    }

    fn explain(&self, output: &Path, expiry: Timestamp) -> Result<()> {
        let (node, folder) = (&self.node, self.install_dir.display());
        let file = |name: &str| shell_word(&self.install_dir.join(name));
        eprintln!("Copy the files in {} to {folder} on {node}, and before {expiry:.0} run there:", output.display());
        println!(
            "kubelet --hostname-override={node} --config={} --bootstrap-kubeconfig={} --kubeconfig=/var/lib/kubelet/kubeconfig",
            file("kubelet.yaml")?,
            file("bootstrap.kubeconfig")?,
        );
        println!("kube-proxy --config={}", file("kube-proxy.yaml")?);
        if self.signed_serving_certificate {
            eprintln!(
                "Then find the node's request with `kubectl get csr`, and run `kubectl certificate approve NAME`."
            );
        }
        Ok(())
    }
}

fn node_name(text: &str) -> Result<String, String> {
    kelson_meta::names::dns_subdomain(text).map(|()| text.to_owned()).map_err(|why| why.to_string())
}

fn absolute_path(text: &str) -> Result<PathBuf, &'static str> {
    text.starts_with('/').then(|| text.into()).ok_or("must be an absolute path")
}

pub(super) fn https_url(text: &str) -> Result<String, &'static str> {
    let is_https = text.parse().is_ok_and(|url: http::Uri| url.scheme_str() == Some("https"));
    is_https.then(|| text.to_owned()).ok_or("must be a URL such as https://192.0.2.1:6443")
}

fn yaml(value: &Value) -> Result<String> {
    Ok(String::from_utf8(kelson_codec::yaml::to_vec(value)?)?)
}

async fn published(client: &Client, namespace: &str, name: &str, key: &str) -> Result<String> {
    let found = Api::<ConfigMap>::namespaced(client.clone(), namespace).get(name).await.map_err(plainly);
    let found = found.with_context(|| format!("cannot read the ConfigMap {namespace}/{name}"))?;
    found.data.unwrap_or_default().remove(key).with_context(|| format!("the ConfigMap {namespace}/{name} lacks {key}"))
}

async fn usual_dns_address(client: &Client) -> Result<IpAddr> {
    let found = Api::<ServiceCIDR>::all(client.clone()).get("kubernetes").await.map_err(plainly);
    let ranges = found.context("cannot read the Service range")?.spec.and_then(|spec| spec.cidrs).unwrap_or_default();
    let range: IpNet = ranges.first().context("the ServiceCIDR kubernetes has no range")?.parse()?;
    let address = match range.network() {
        IpAddr::V4(first) => IpAddr::V4(first.to_bits().saturating_add(DNS_OFFSET.into()).into()),
        IpAddr::V6(first) => IpAddr::V6(first.to_bits().saturating_add(DNS_OFFSET.into()).into()),
    };
    ensure!(range.contains(&address), "the Service range {range} has no tenth address: pass --cluster-dns");
    Ok(address)
}

/// A server on loopback advertises an address too, so this tries it.
async fn advertised_url(client: &Client) -> Result<String> {
    let slice = Api::<EndpointSlice>::namespaced(client.clone(), "default").get_opt("kubernetes").await;
    let address = slice.map_err(plainly)?.and_then(|slice| {
        let port = slice.ports?.first()?.port?.try_into().ok()?;
        Some(SocketAddr::new(slice.endpoints?.first()?.addresses.first()?.parse().ok()?, port))
    });
    let address =
        address.context("the cluster advertises no address: start it with --advertise-address, or pass --server")?;
    let dialled = real::timeout(DIAL_TIMEOUT, tokio::net::TcpStream::connect(address)).await;
    ensure!(
        matches!(dialled, Ok(Ok(_))),
        "nothing answers at the advertised address {address}: start the cluster with --bind-address=0.0.0.0, or pass --server"
    );
    Ok(format!("https://{address}"))
}

async fn allow_joining(client: &Client) -> Result<()> {
    const RBAC: &str = "rbac.authorization.k8s.io";
    for (name, role, group) in BINDINGS {
        let binding = json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": "ClusterRoleBinding",
            "metadata": {"name": name},
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": group}],
        });
        let (bindings, manager) = (Api::<ClusterRoleBinding>::all(client.clone()), PatchParams::apply("kelson"));
        let applied = bindings.patch(name, &manager, &Patch::Apply(binding)).await.map_err(plainly);
        applied.with_context(|| format!("cannot apply the ClusterRoleBinding {name}"))?;
    }
    Ok(())
}

pub(super) async fn create_token(client: &Client, description: &str, group: &str, expiry: Timestamp) -> Result<String> {
    let (id, secret) = (random_word(6)?, random_word(16)?);
    let token = serde_json::from_value(json!({
        "metadata": {"name": format!("bootstrap-token-{id}")},
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {
            "description": description,
            "token-id": id,
            "token-secret": secret,
            "expiration": format!("{expiry:.0}"),
            "usage-bootstrap-authentication": "true",
            "auth-extra-groups": group,
        },
    }))?;
    let secrets = Api::<Secret>::namespaced(client.clone(), "kube-system");
    secrets.create(&PostParams::default(), &token).await.map_err(plainly).context("cannot create a bootstrap token")?;
    let token = format!("{id}.{secret}");

    let review = serde_json::from_value(json!({"metadata": {}, "spec": {"token": token}}))?;
    let reviews = Api::<TokenReview>::all(client.clone());
    let review = reviews.create(&PostParams::default(), &review).await.map_err(plainly)?;
    if review.status.and_then(|status| status.authenticated) != Some(true) {
        secrets.delete(&format!("bootstrap-token-{id}"), &Default::default()).await.map_err(plainly)?;
        bail!("the cluster accepts no bootstrap tokens: start it with --enable-bootstrap-token-auth");
    }
    Ok(token)
}

/// Each character holds five random bits.
fn random_word(length: usize) -> Result<String> {
    const ALPHABET: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz234567";
    let mut bytes = vec![0; length];
    let random = kelson_pki::tls::crypto().secure_random;
    random.fill(&mut bytes).map_err(|_| anyhow!("the system gives no random bytes"))?;
    Ok(bytes.into_iter().map(|byte| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()])).collect())
}
