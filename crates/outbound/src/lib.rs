//! Calls from the server to a Service or a URL: admission webhooks, conversion webhooks, aggregated APIs and kubelets.
//!
//! `resolve` finds a target's address, `proxy` decides whether the call goes there or through HTTPS_PROXY, and `client`
//! makes it. `answer` reads what comes back. `simulation` knows what exists in name only, and so is never called.
//! `remote` calls the services that flags and files name, which need no cluster to be found.

mod answer;
mod answer_cache;
mod client;
mod connect;
mod measurements;
mod no_proxy;
mod proxy;
mod remote;
mod renewal;
mod resolve;
pub mod review;
mod selected;
mod simulation;

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;

use kelson_clock::Random;
use kelson_config::kubeconfig::Keyring;
use kelson_store::Store;
use serde_json::{Value, json};

pub use answer::{Answer, Raw};
pub use answer_cache::AnswerCache;
pub use client::{Client, MAX_HEADERS, RequestBody};
pub use kelson_pki::Identity;
pub use kelson_pki::tls::Trust;
pub use measurements::{Measurement, Measurements, NodeMeasurements};
pub use no_proxy::NoProxy;
pub use proxy::{ProxySettings, proxy_variable};
pub use remote::{Remote, Retries};
use renewal::Renewed;
pub use resolve::Fault;
use resolve::Resolver;
pub use simulation::{Simulation, Simulator, Usage, claims_to_be_simulated};

const DEFAULT_DOMAIN: &str = "cluster.local";
const HTTPS_PORT: u16 = 443;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Absent unless it was set: only then is a proxy expected to know the full names.
    pub cluster_domain: Option<String>,
    /// Call a Service's endpoints, and not its cluster IP.
    pub route_to_endpoints: bool,
    pub routes: Vec<Route>,
    pub proxy: ProxySettings,
    /// Where this server itself listens.
    pub own_address: Option<SocketAddr>,
    /// Present if the server was started with simulated nodes.
    pub simulator: Option<Arc<dyn Simulator>>,
    /// Present if the server gathers what the pods of real nodes use.
    pub measurements: Option<Arc<Measurements>>,
    /// An admission webhook's failure policy holds even if only simulated pods are behind it.
    pub strict_webhooks: bool,
}

impl Settings {
    pub fn domain(&self) -> &str {
        self.cluster_domain.as_deref().unwrap_or(DEFAULT_DOMAIN)
    }

    /// The ConfigMap that publishes the domain, and the right of every authenticated user to read it.
    pub fn published_objects(&self) -> [Value; 3] {
        let (rbac, role) = ("rbac.authorization.k8s.io", "system:cluster-domain-reader");
        let metadata = |name: &str| json!({"name": name, "namespace": "kube-public"});
        [
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata("cluster-domain"),
                   "data": {"clusterDomain": self.domain()}}),
            json!({"apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": metadata(role), "rules": [
                {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["cluster-domain"],
                 "verbs": ["get", "list", "watch"]}]}),
            json!({"apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": metadata(role),
                   "roleRef": {"apiGroup": rbac, "kind": "Role", "name": role},
                   "subjects": [{"apiGroup": rbac, "kind": "Group", "name": "system:authenticated"}]}),
        ]
    }
}

/// Sends the calls for one Service somewhere else. Written `NAMESPACE/NAME=HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    namespace: String,
    name: String,
    to: Address,
}

impl FromStr for Route {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (service, to) = text.split_once('=')?;
            let (namespace, name) = service.split_once('/')?;
            [namespace, name].iter().try_for_each(|part| kelson_meta::names::dns_label(part)).ok()?;
            let to: http::uri::Authority = to.parse().ok()?;
            let to = Address::new(Some(to.host()).filter(|host| !host.is_empty())?, to.port_u16()?);
            Some(Self { namespace: namespace.to_owned(), name: name.to_owned(), to })
        };
        parse().ok_or("must be NAMESPACE/NAME=HOST:PORT, such as system/webhook=127.0.0.1:9443")
    }
}

/// A host name or IP address, and a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// An IPv6 address has no brackets here.
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn new(host: &str, port: u16) -> Self {
        Self { host: host.trim_start_matches('[').trim_end_matches(']').to_owned(), port }
    }

    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Service { namespace: String, name: String, port: u16 },
    Host(Address),
}

impl Target {
    /// Reads a `clientConfig`, or an APIService's `spec`. Returns the path too.
    pub fn from_config(config: &Value) -> Result<(Self, String), String> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        if let Some(url) = config["url"].as_str() {
            let url = url::Url::parse(url).map_err(|why| format!("its URL is unusable: {why}"))?;
            let address = Address::new(url.host_str().unwrap_or_default(), url.port().unwrap_or(HTTPS_PORT));
            return Ok((Self::Host(address), url.path().to_owned()));
        }
        let service = config.get("service").ok_or("it names neither a URL nor a Service")?;
        let port = service["port"].as_u64().and_then(|port| port.try_into().ok()).unwrap_or(HTTPS_PORT);
        Ok((
            Self::Service { namespace: text(&service["namespace"]), name: text(&service["name"]), port },
            text(&service["path"]),
        ))
    }

    /// What the target is called: for a Service the short name, then the full one.
    fn names(&self, domain: &str) -> Vec<Address> {
        match self {
            Self::Host(address) => vec![address.clone()],
            Self::Service { namespace, name, port } => {
                let short = format!("{name}.{namespace}.svc");
                vec![Address::new(&short, *port), Address::new(&format!("{short}.{domain}"), *port)]
            }
        }
    }
}

/// Makes clients. It is cheap to clone.
#[derive(Clone)]
pub struct Outbound(Arc<Resolver>);

impl Outbound {
    pub fn new(store: &Store, settings: &Settings, random: &Random) -> Self {
        Self(Arc::new(Resolver::new(store, settings.clone(), random)))
    }

    pub fn simulation(&self) -> &Simulation {
        &self.0.simulation
    }

    pub fn measurements(&self) -> Option<&Measurements> {
        self.0.settings.measurements.as_deref()
    }

    /// Whether the target is a Service with pods, all simulated, in a cluster where no real one could join them.
    pub fn is_simulated(&self, target: &Target) -> bool {
        self.0.is_simulated(target)
    }

    /// Whether a request goes on without the admission webhook at this target.
    pub fn passes_over(&self, target: &Target) -> bool {
        !self.0.settings.strict_webhooks && self.is_simulated(target)
    }

    /// A client with its own pool of connections.
    pub fn client(&self, target: Target, trust: &Trust, identity: Option<&Identity>) -> Result<Client, String> {
        Client::new(self.0.clone(), target, Some((trust, identity)))
    }

    /// A client that speaks no TLS.
    pub fn plain_client(&self, address: Address) -> Result<Client, String> {
        Client::new(self.0.clone(), Target::Host(address), None)
    }

    /// The client for a webhook's `clientConfig`. It shows what the keyring has for that host.
    pub fn webhook(&self, config: &Value, keyring: &Keyring) -> Result<Webhook, String> {
        let (target, path) = Target::from_config(config)?;
        let credentials = target.names(DEFAULT_DOMAIN).first().map(|it| keyring.credentials(&it.host, it.port).clone());
        let (client, trust) = (Renewed::new(credentials.unwrap_or_default()), Trust::from_config(config));
        Ok(Webhook { outbound: self.clone(), target, trust, client, path: tidy(&path) })
    }
}

pub struct Webhook {
    outbound: Outbound,
    target: Target,
    trust: Trust,
    client: Renewed<Client>,
    path: String,
}

impl Webhook {
    /// Posts a review and returns the answer. An error has the URL, and says which route was taken, and why.
    pub async fn post(&self, review: Vec<u8>, timeout: std::time::Duration) -> Result<Answer, String> {
        let _waiting = kelson_catalog::Waiting::begin();
        let (client, authorization) = self
            .client
            .get(|secrets| self.outbound.client(self.target.clone(), &self.trust, secrets.identity.as_ref()))?;
        let path = format!("{}?timeout={}s", self.path, timeout.as_secs());
        let answer = client.post_json(&path, authorization, review.into(), timeout).await;
        answer.map_err(|why| format!("Post \"https://{}{path}\": {why}", client.authority()))
    }
}

/// Without repeated or trailing slashes, as Kubernetes calls it. envtest's webhook URLs begin with two, which Go's
/// servers answer with a redirect.
fn tidy(path: &str) -> String {
    format!("/{}", path.split('/').filter(|segment| !segment.is_empty()).collect::<Vec<_>>().join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_webhook_path_loses_needless_slashes() {
        for (given, called) in [("", "/"), ("/", "/"), ("//mutate", "/mutate"), ("/a//b/", "/a/b")] {
            assert_eq!(tidy(given), called);
        }
    }

    #[test]
    fn a_route_names_a_service_a_host_and_a_port() {
        let cases = [
            ("a/b=localhost:9443", Some("localhost:9443")),
            ("a/b=[::1]:9443", Some("[::1]:9443")),
            ("a/b=localhost", None),
            ("b=localhost:1", None),
            ("a/B=localhost:1", None),
            ("a/b=:1", None),
        ];
        for (text, expected) in cases {
            assert_eq!(text.parse::<Route>().ok().map(|route| route.to.to_string()).as_deref(), expected, "{text}");
        }
    }
}
