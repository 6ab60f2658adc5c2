//! What the server publishes for its nodes.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddrV4};

use anyhow::{Context, Result};
use ipnet::Ipv4Net;
use jiff::SignedDuration;
use kelson_controllers::real_nodes::Ranges;
use serde::{Deserialize, Serialize};

use super::Api;

pub(super) const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";
/// The ConfigMaps that a node reads, and the key in each.
pub(super) const SETTINGS: [&str; 2] = ["kelson-nodes", "settings.json"];
pub(super) const SERVER_AUTHORITY: [&str; 2] = ["kube-root-ca.crt", "ca.crt"];
pub(super) const CLIENT_AUTHORITY: [&str; 2] = ["extension-apiserver-authentication", "client-ca-file"];

/// A part of the cluster that can be turned off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum BuiltIn {
    PodNetwork,
    Dns,
    LocalVolumes,
    LoadBalancers,
    Metrics,
    CredentialRenewal,
    KubeletVerification,
    KubeProxy,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    /// The minor version of Kubernetes, and the whole of it.
    pub minor: u32,
    pub release: String,
    /// Where the API is advertised.
    pub api: SocketAddrV4,
    pub domain: String,
    pub dns: Ipv4Addr,
    #[serde(with = "as_text")]
    pub pod_range: Ipv4Net,
    #[serde(with = "as_text")]
    pub service_range: Ipv4Net,
    pub certificate_lifetime: SignedDuration,
    pub disabled: BTreeSet<BuiltIn>,
}

impl Settings {
    /// Nothing if the cluster was never started with `--node`.
    pub async fn read(api: &Api) -> Result<Option<Self>> {
        let parse = |text: String| serde_json::from_str(&text);
        let settings = entry(api, SETTINGS).await?.map(parse).transpose();
        settings.context("cannot understand the cluster's settings for nodes: is its kelson newer than this one?")
    }

    pub fn has(&self, part: BuiltIn) -> bool {
        !self.disabled.contains(&part)
    }

    pub fn ranges(&self) -> Ranges {
        Ranges { pods: self.pod_range, services: self.service_range }
    }
}

/// All that a node's programs are configured from. When it changes, they are started again.
#[derive(Clone, PartialEq)]
pub(crate) struct Published {
    pub settings: Settings,
    /// The UID of `kube-system`, which tells one cluster from another.
    pub cluster: String,
    /// As PEM: those that vouch for the server, and those whose clients the kubelet believes.
    pub server_authority: String,
    pub client_authority: String,
}

impl Published {
    pub async fn read(api: &Api) -> Result<Self> {
        let namespace = api.get("/api/v1/namespaces/kube-system");
        let (settings, namespace, servers, clients) = futures::try_join!(
            Settings::read(api),
            namespace,
            entry(api, SERVER_AUTHORITY),
            entry(api, CLIENT_AUTHORITY)
        )?;
        let lacks = |[name, _]: [&str; 2]| format!("the ConfigMap kube-system/{name} is missing or empty");
        Ok(Self {
            settings: settings.context("the cluster takes no such nodes: start it with `kelson up --node`")?,
            cluster: namespace.unwrap_or_default()["metadata"]["uid"]
                .as_str()
                .context("kube-system is missing")?
                .into(),
            server_authority: servers.with_context(|| lacks(SERVER_AUTHORITY))?,
            client_authority: clients.with_context(|| lacks(CLIENT_AUTHORITY))?,
        })
    }
}

async fn entry(api: &Api, [name, key]: [&str; 2]) -> Result<Option<String>> {
    let map = api.get(&format!("{CONFIG_MAPS}/{name}")).await?;
    Ok(map.and_then(|map| map["data"][key].as_str().map(str::to_owned)))
}

mod as_text {
    use ipnet::Ipv4Net;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(range: &Ipv4Net, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(range)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Ipv4Net, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}
