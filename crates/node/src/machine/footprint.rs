//! What the machine had before it became a node, so that a reset can tell what kelson and its programs made.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{KUBELET_FOLDER, Layout, files};

/// Only a kubelet writes to these, so whatever is new in them is this node's.
const KUBELETS_OWN: [&str; 3] = [KUBELET_FOLDER, "/var/log/pods", "/var/log/containers"];
/// containerd makes these wherever its own folders are, and shares them with other programs. Each precedes its parent.
const SHARED: [&str; 6] =
    ["/var/lib/cni/results", "/var/lib/cni", "/run/containerd/s", "/run/containerd", "/etc/cni/net.d", "/etc/cni"];

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Footprint {
    /// The entries of each of the kubelet's folders that existed.
    kept: BTreeMap<PathBuf, Vec<String>>,
    absent: Vec<PathBuf>,
    pub had_host_port_rules: bool,
    /// The socket of a runtime that is not kelson's.
    pub runtime: Option<PathBuf>,
    /// The file that configures the pod network, if kelson does.
    pub network_file: Option<PathBuf>,
}

impl Footprint {
    pub fn load(layout: &Layout) -> Result<Option<Self>> {
        let path = layout.footprint();
        let parsed = files::read(&path)?.map(|text| serde_json::from_str(&text)).transpose();
        parsed.with_context(|| format!("{} is damaged", path.display()))
    }

    pub fn survey(runtime: Option<PathBuf>, had_host_port_rules: bool) -> Result<Self> {
        let mut kept = BTreeMap::new();
        for folder in KUBELETS_OWN.map(PathBuf::from) {
            kept.extend(files::list(&folder)?.map(|entries| (folder, entries)));
        }
        let absent = KUBELETS_OWN.into_iter().chain(SHARED).map(PathBuf::from).filter(|it| !it.exists()).collect();
        Ok(Self { kept, absent, had_host_port_rules, runtime, network_file: None })
    }

    pub fn save(&self, layout: &Layout) -> Result<()> {
        files::write(&layout.footprint(), &serde_json::to_string_pretty(self)?)
    }

    pub fn runtime_socket(&self) -> PathBuf {
        self.runtime.clone().unwrap_or_else(Layout::runtime_socket)
    }

    /// What the kubelet has added to its folders.
    pub fn additions(&self) -> Result<Vec<PathBuf>> {
        let mut added = Vec::new();
        for folder in KUBELETS_OWN.map(Path::new) {
            let is_new = |name: &String| !self.kept.get(folder).is_some_and(|kept| kept.contains(name));
            added.extend(files::list(folder)?.into_iter().flatten().filter(is_new).map(|name| folder.join(name)));
        }
        Ok(added)
    }

    pub fn absent(&self) -> &[PathBuf] {
        &self.absent
    }
}
