//! The flags of a node, which `kelson up --node` and `kelson node` share.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::Result;

use crate::Layout;

/// It is also the value of a label.
const MAX_NAME: usize = 63;

#[derive(Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Node")]
pub struct NodeOptions {
    /// The name of the node [default: the one that it joined with, or the machine's host name]
    #[arg(long, value_name = "NAME", value_parser = node_name)]
    pub node_name: Option<String>,

    /// The IPv4 address at which other machines reach this one [default: the one from which it reaches the
    /// server, or the server's advertised one]
    #[arg(long, value_name = "IP")]
    pub node_ip: Option<Ipv4Addr>,

    #[command(flatten)]
    pub folder: NodeFolder,

    /// Use the container runtime that runs at this socket [default: kelson runs a containerd of its own]
    #[arg(long, value_name = "SOCKET", value_parser = socket_path)]
    pub container_runtime_endpoint: Option<PathBuf>,

    /// The folder of the standard CNI plugins [default: the first of the usual ones that has them]
    #[arg(long, value_name = "FOLDER")]
    pub cni_bin_dir: Option<PathBuf>,

    /// Where the runtime reads its network configuration [default: /etc/cni/net.d, unless both the runtime and the
    /// pod network are kelson's]
    #[arg(long, value_name = "FOLDER")]
    pub cni_conf_dir: Option<PathBuf>,

    /// The image that holds each pod's namespaces [default: containerd's]
    #[arg(long, value_name = "IMAGE", conflicts_with = "container_runtime_endpoint")]
    pub pause_image: Option<String>,

    /// Import the images in this OCI or Docker archive at the start; may be repeated
    #[arg(long, value_name = "FILE")]
    pub image_archive: Vec<PathBuf>,

    /// A YAML file with fields of a KubeletConfiguration, to lay over kelson's
    #[arg(long, value_name = "FILE")]
    pub kubelet_config: Option<PathBuf>,
}

#[derive(Clone, Default, PartialEq, clap::Args)]
pub struct NodeFolder {
    /// The folder for the node's credentials, images, logs and volumes [default: /var/lib/kelson-node]
    #[arg(long, value_name = "FOLDER")]
    node_dir: Option<PathBuf>,
}

impl NodeFolder {
    pub fn layout(&self) -> Result<Layout> {
        Ok(Layout::new(std::path::absolute(self.node_dir.as_deref().unwrap_or("/var/lib/kelson-node".as_ref()))?))
    }
}

pub(crate) fn node_name(text: &str) -> Result<String, String> {
    kelson_meta::names::dns_subdomain(text).map_err(|why| why.to_string())?;
    (text.len() <= MAX_NAME).then(|| text.to_owned()).ok_or(format!("must have at most {MAX_NAME} characters"))
}

fn socket_path(text: &str) -> Result<PathBuf, &'static str> {
    let path = text.strip_prefix("unix://").unwrap_or(text);
    path.starts_with('/').then(|| path.into()).ok_or("must be a socket such as unix:///run/containerd/containerd.sock")
}
