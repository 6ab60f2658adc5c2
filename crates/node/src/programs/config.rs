//! The configuration files of containerd, the kubelet and kube-proxy.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use crate::cluster::{Role, Settings};
use crate::machine::{KUBELET_FOLDER, Layout, RUN_FOLDER, facts};

/// The kubelet's fields that kelson must decide. The Node exists before the kubelet could register it.
const OWN_FIELDS: [&str; 14] = [
    "authentication",
    "authorization",
    "clusterDNS",
    "clusterDomain",
    "containerRuntimeEndpoint",
    "podLogsDir",
    "port",
    "providerID",
    "registerNode",
    "registerWithTaints",
    "rotateCertificates",
    "serverTLSBootstrap",
    "tlsCertFile",
    "tlsPrivateKeyFile",
];

/// The fields of `--kubelet-config`.
pub fn read_kubelet_fields(file: &Path) -> Result<Value> {
    let fields = std::fs::read(file).map_err(Into::into).and_then(|text| kubelet_fields(&text));
    fields.with_context(|| format!("--kubelet-config {}", file.display()))
}

fn kubelet_fields(text: &[u8]) -> Result<Value> {
    let documents =
        kelson_codec::yaml::parse_stream(text).map_err(|why| anyhow!("it is malformed: {}", why.cause()))?;
    let mut documents = documents.into_iter().filter(|(_, document)| !document.value.is_null());
    let Some((_, document)) = documents.next() else { return Ok(json!({})) };
    if let Some((line, _)) = documents.next() {
        bail!("a second document begins at line {line}; put all the fields into one");
    }
    if let Some(field) = document.duplicates.first() {
        bail!("{field} is given twice");
    }
    let fields = document.value.as_object().context("it must be a map of fields")?;
    ensure!(fields.get("kind").is_none_or(|kind| kind == "KubeletConfiguration"), "it is not a KubeletConfiguration");
    let own: Vec<_> = OWN_FIELDS.into_iter().filter(|name| fields.contains_key(*name)).collect();
    ensure!(own.is_empty(), "kelson sets these fields itself: {}", own.join(", "));
    Ok(document.value)
}

/// Whether systemd manages the pods' cgroups. The kubelet and the runtime must agree on it.
pub fn uses_systemd(kubelet_fields: &Value) -> bool {
    kubelet_fields["cgroupDriver"].as_str().map_or_else(facts::runs_systemd, |driver| driver == "systemd")
}

pub struct Containerd<'a> {
    pub layout: &'a Layout,
    pub plugins: &'a Path,
    pub networks: &'a Path,
    pub pause_image: Option<&'a str>,
    pub uses_systemd: bool,
}

impl Containerd<'_> {
    /// In version 2 of the format, which containerd 1 and 2 both read. A string in JSON is one in TOML too.
    pub fn text(&self) -> Result<String> {
        let quoted = |path: &Path| serde_json::to_string(path);
        let (root, socket) = (quoted(&self.layout.containerd())?, quoted(&Layout::runtime_socket())?);
        let (plugins, networks, uses_systemd) = (quoted(self.plugins)?, quoted(self.networks)?, self.uses_systemd);
        let pause_image = self.pause_image.map(|image| format!("sandbox_image = {}", json!(image))).unwrap_or_default();
        let restricts_scores = !facts::may_lower_oom_scores();
        let oom_score = if restricts_scores { 0 } else { -999 };
        Ok(format!(
            r#"version = 2
root = {root}
oom_score = {oom_score}
state = "{RUN_FOLDER}/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]

[grpc]
address = {socket}

[plugins."io.containerd.grpc.v1.cri"]
netns_mounts_under_state_dir = true
restrict_oom_score_adj = {restricts_scores}
enable_unprivileged_ports = true
enable_unprivileged_icmp = true
{pause_image}

[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "/etc/containerd/certs.d"

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = {plugins}
conf_dir = {networks}

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
Root = "{RUN_FOLDER}/runc"
SystemdCgroup = {uses_systemd}
"#
        ))
    }
}

pub fn kubelet(layout: &Layout, settings: &Settings, runtime: &Path, given: &Value) -> Value {
    let [certificate, key] = Role::Serving.files(layout);
    let mut config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": false},
            "webhook": {"enabled": true},
            "x509": {"clientCAFile": layout.client_authority()},
        },
        "authorization": {"mode": "Webhook"},
        "tlsCertFile": certificate,
        "tlsPrivateKeyFile": key,
        "clusterDNS": [settings.dns],
        "clusterDomain": settings.domain,
        "resolvConf": facts::resolv_conf_for_pods(),
        "containerRuntimeEndpoint": format!("unix://{}", runtime.display()),
        "cgroupDriver": if uses_systemd(given) { "systemd" } else { "cgroupfs" },
        // Pods still get no swap.
        "failSwapOn": false,
        "failCgroupV1": false,
        "hairpinMode": "hairpin-veth",
        // kelson's own table guards the loopback addresses.
        "makeIPTablesUtilChains": false,
        "volumePluginDir": format!("{KUBELET_FOLDER}/volume-plugins"),
    });
    json_patch::merge(&mut config, given);
    config
}

pub fn proxy(name: &str, settings: &Settings, kubeconfig: &Path) -> Value {
    json!({
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clientConnection": {"kubeconfig": kubeconfig},
        "hostnameOverride": name,
        "mode": "nftables",
        "clusterCIDR": settings.pod_range.to_string(),
        // The kernel sizes the table by the machine's memory, and a container may not change that.
        "conntrack": {"maxPerCore": 0},
    })
}

pub fn kubeconfig(layout: &Layout, server: &str, role: Role) -> Value {
    let ([certificate, key], authority) = (role.files(layout), layout.server_authority());
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "kelson", "cluster": {"server": server, "certificate-authority": authority}}],
        "users": [{"name": "node", "user": {"client-certificate": certificate, "client-key": key}}],
        "contexts": [{"name": "node", "context": {"cluster": "kelson", "user": "node"}}],
        "current-context": "node",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kubelets_fields_are_taken_or_refused_with_the_cause() {
        let cases = [
            ("", "{}"),
            ("\u{feff}---\r\nmaxPods: 5\r\n", r#"{"maxPods":5}"#),
            ("maxPods: 5\nmaxPods: 6", "given twice"),
            ("maxPods: 5\n---\nmaxPods: 6", "a second document"),
            ("- maxPods", "a map"),
            ("kind: Pod", "not a KubeletConfiguration"),
            ("authorization: {mode: AlwaysAllow}", "itself: authorization"),
        ];
        for (text, expected) in cases {
            let outcome = kubelet_fields(text.as_bytes()).map_or_else(|why| why.to_string(), |it| it.to_string());
            assert!(outcome.contains(expected), "{text}: {outcome}");
        }
    }
}
