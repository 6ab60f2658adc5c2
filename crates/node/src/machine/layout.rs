//! Where a node's files are.

use std::path::{Path, PathBuf};

/// CSI drivers and device plugins take this path for granted, so a machine has one node at most.
pub(crate) const KUBELET_FOLDER: &str = "/var/lib/kubelet";
/// For what must not outlast a boot: sockets, process IDs, and the addresses in use.
pub(crate) const RUN_FOLDER: &str = "/run/kelson-node";

#[derive(Clone)]
pub struct Layout {
    pub folder: PathBuf,
}

impl Layout {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn has_node(&self) -> bool {
        self.footprint().exists()
    }

    /// Until then, nothing outside this folder has been changed.
    pub(crate) fn has_run(&self) -> bool {
        self.config().exists()
    }

    pub fn logs(&self) -> PathBuf {
        self.folder.join("logs")
    }

    pub(crate) fn credentials(&self) -> PathBuf {
        self.folder.join("credentials")
    }

    pub(crate) fn server_authority(&self) -> PathBuf {
        self.credentials().join("server-ca.crt")
    }

    pub(crate) fn client_authority(&self) -> PathBuf {
        self.credentials().join("client-ca.crt")
    }

    pub(crate) fn membership(&self) -> PathBuf {
        self.credentials().join("membership.json")
    }

    pub(crate) fn config(&self) -> PathBuf {
        self.folder.join("config")
    }

    pub(crate) fn containerd(&self) -> PathBuf {
        self.folder.join("containerd")
    }

    pub(crate) fn footprint(&self) -> PathBuf {
        self.folder.join("footprint.json")
    }

    pub(crate) fn runtime_socket() -> PathBuf {
        Path::new(RUN_FOLDER).join("containerd.sock")
    }
}
