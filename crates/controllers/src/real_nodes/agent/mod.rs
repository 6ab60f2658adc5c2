//! The controllers that run on each node. They decide what the node needs, and a [`Machine`] does it.

mod directory;
mod routes;
mod volumes;

use std::sync::Arc;

use async_trait::async_trait;
use ipnet::Ipv4Net;
use kelson_dns::Directory;
pub use routes::Routes;

use super::Ranges;
use crate::runtime::{Environment, Informers, Running, Spec};

/// A node has one client, whatever user is asked for.
const USER: &str = "kelson:node";

/// Each error is a sentence for the log or an Event.
#[async_trait]
pub trait Machine: Send + Sync {
    /// `own` is the range of this node's pods.
    async fn set_pod_network(&self, own: Ipv4Net, routes: &Routes) -> Result<(), String>;

    /// Called once the directory is complete.
    fn serve_names(&self, directory: Arc<dyn Directory>);

    async fn make_volume(&self, name: &str, uid: &str) -> Result<(), String>;

    /// It succeeds if there is nothing to delete, and fails if the folder was made for a volume with another UID.
    async fn delete_volume(&self, name: &str, uid: &str) -> Result<(), String>;

    /// Sets or removes an annotation of the machine's own Node, which takes the kubelet's identity.
    async fn annotate(&self, key: &str, value: Option<&str>) -> Result<(), String>;
}

pub struct Settings {
    pub node: String,
    pub ranges: Ranges,
    pub has_pod_network: bool,
    pub has_dns: bool,
    pub machine: Arc<dyn Machine>,
}

/// Starts them on the current tokio runtime.
pub fn start(environment: Environment, settings: Settings) -> Running {
    let spec = |name, build| Spec { component: "kelson-node", ..Spec::new(name, USER, build) };
    let specs = [
        (settings.has_pod_network, spec("pod-network", routes::build)),
        (settings.has_dns, spec("dns", directory::build)),
        (true, spec("volume-folders", volumes::build)),
    ];
    let informers = Informers::new(environment, USER, "kelson-node");
    let (settings, mut running) = (Arc::new(settings), Running::default());
    specs.iter().filter(|(is_on, _)| *is_on).for_each(|(_, spec)| running.spawn(&informers, spec, &settings));
    running
}
