//! A node's programs and controllers, for as long as its settings and certificates stay the same.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use ipnet::Ipv4Net;
use jiff::Timestamp;
use kelson_clock::{Clock, Random, real};
use kelson_controllers::real_nodes::DNS_PORT;
use kelson_controllers::real_nodes::agent::{self, Routes};
use kelson_controllers::{Environment, Running};
use kelson_dns::{Directory, Resolver, Upstream};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::Prepared;
use crate::cluster::{Api, Role, own_client};
use crate::machine::{Footprint, Volumes, facts, files, network};
use crate::programs::runtime::Runtime;
use crate::programs::{Supervised, config, import_images};
use crate::{BuiltIn, Layout, Settings};

/// A kubelet that starts without a network looks for one only every few seconds.
const NETWORK_PATIENCE: Duration = Duration::from_secs(3);
const START_PATIENCE: Duration = Duration::from_secs(60);
const READY_POLL: Duration = Duration::from_millis(50);

pub(crate) struct Session {
    /// In the order of their start.
    programs: Vec<Supervised>,
    controllers: Running,
    name_server: Option<AbortOnDropHandle<()>>,
}

impl Session {
    pub const PROGRAMS: [&str; 3] = ["kubelet", "kube-proxy", "containerd"];

    /// The first also imports the images, and waits for the kubelet.
    pub async fn start(node: &Prepared, server: &str, settings: &Settings, is_first: bool) -> Result<Self> {
        let layout = &node.layout;
        files::create_folder(&layout.config())?;
        let network_file = network_folder(node, settings)?.join(network::FILE);
        let socket =
            note_network_file(layout, settings.has(BuiltIn::PodNetwork).then_some(&network_file))?.runtime_socket();
        let mut programs = Vec::new();
        if node.options.container_runtime_endpoint.is_none() {
            programs.push(start_containerd(node, &network_folder(node, settings)?)?);
        }
        network::set_up(settings, node.address).await.context("cannot set up the network")?;

        let kubelet = own_client(layout, server, Role::Kubelet)?;
        let machine = Arc::new(Machine {
            node_path: format!("/api/v1/nodes/{}", node.name),
            kubelet: kubelet.clone(),
            volumes: Volumes::new(layout),
            network_file,
            mtu: facts::mtu(node.address)?,
            has_network: watch::Sender::new(!settings.has(BuiltIn::PodNetwork)),
            directory: watch::Sender::new(None),
        });
        let name_server = match settings.has(BuiltIn::Dns) {
            true => Some(serve_names(node, settings, machine.directory.subscribe()).await?),
            false => None,
        };
        let controllers = start_controllers(node, settings, own_client(layout, server, Role::Agent)?, machine.clone());
        let mut session = Self { programs, controllers, name_server };

        let answering = session.unless_failing(real::timeout(START_PATIENCE, Runtime::wait_for(&socket))).await?;
        if answering.is_err() {
            Runtime::connect(&socket).await.with_context(|| format!("see the logs in {}", layout.logs().display()))?;
        }
        if is_first {
            import_images(layout, &node.options.image_archive).await?;
        }
        let _ = real::timeout(NETWORK_PATIENCE, machine.has_network.subscribe().wait_for(|it| *it)).await;
        let began = Clock::real().now();
        session.programs.push(start_kubelet(node, server, settings, &socket)?);
        match settings.has(BuiltIn::KubeProxy) {
            true => session.programs.push(start_proxy(node, server, settings)?),
            false => network::remove_proxy_rules().await?,
        }
        if is_first {
            let reported = has_reported(&kubelet, &machine.node_path, began, settings.has(BuiltIn::PodNetwork));
            if session.unless_failing(real::timeout(START_PATIENCE, reported)).await?.is_err() {
                let logs = layout.logs();
                tracing::warn!(
                    "the node is not Ready yet: see `kubectl describe node`, and the logs in {}",
                    logs.display()
                );
            }
        }
        Ok(session)
    }

    async fn unless_failing<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut failures = futures::stream::FuturesUnordered::from_iter(self.programs.iter().map(Supervised::failure));
        tokio::select! {
            done = work => Ok(done),
            Some(failure) = futures::StreamExt::next(&mut failures) => Err(failure),
        }
    }

    pub async fn stop(self) {
        drop(self.controllers);
        for program in self.programs.into_iter().rev() {
            program.stop().await;
        }
        if let Some(name_server) = self.name_server {
            name_server.abort();
            let _ = name_server.await;
        }
    }
}

fn network_folder(node: &Prepared, settings: &Settings) -> Result<PathBuf> {
    let is_private = node.options.container_runtime_endpoint.is_none() && settings.has(BuiltIn::PodNetwork);
    let usual = if is_private { node.layout.config().join("cni") } else { network::USUAL_FOLDER.into() };
    Ok(std::path::absolute(node.options.cni_conf_dir.as_ref().unwrap_or(&usual))?)
}

/// Notes the file before it is written, and removes one that an earlier session wrote elsewhere.
fn note_network_file(layout: &Layout, file: Option<&PathBuf>) -> Result<Footprint> {
    let mut footprint = Footprint::load(layout)?.context("the node's folder has been emptied")?;
    footprint
        .network_file
        .iter()
        .filter(|earlier| Some(*earlier) != file)
        .try_for_each(|earlier| files::remove(earlier))?;
    footprint.network_file = file.cloned();
    footprint.save(layout).map(|()| footprint)
}

fn flag(name: &str, value: impl AsRef<std::ffi::OsStr>) -> OsString {
    OsString::from_iter([format!("--{name}=").as_ref(), value.as_ref()])
}

fn write_config(layout: &Layout, name: &str, config: &Value) -> Result<PathBuf> {
    let path = layout.config().join(name);
    files::write(&path, &format!("{config:#}\n")).map(|()| path)
}

pub(crate) fn containerd_config(layout: &Layout) -> PathBuf {
    layout.config().join("containerd.toml")
}

/// As it was last configured.
pub(crate) fn run_containerd(layout: &Layout) -> Result<Supervised> {
    Supervised::start(layout, "containerd", vec![flag("config", containerd_config(layout))])
}

fn start_containerd(node: &Prepared, networks: &Path) -> Result<Supervised> {
    let config = config::Containerd {
        layout: &node.layout,
        plugins: &node.found.plugins,
        networks,
        pause_image: node.options.pause_image.as_deref(),
        uses_systemd: config::uses_systemd(&node.kubelet_fields),
    };
    files::write(&containerd_config(&node.layout), &config.text()?)?;
    run_containerd(&node.layout)
}

fn start_kubelet(node: &Prepared, server: &str, settings: &Settings, runtime: &Path) -> Result<Supervised> {
    let layout = &node.layout;
    let config = config::kubelet(layout, settings, runtime, &node.kubelet_fields);
    let flags = vec![
        flag("config", write_config(layout, "kubelet.json", &config)?),
        flag(
            "kubeconfig",
            write_config(layout, "kubelet.kubeconfig", &config::kubeconfig(layout, server, Role::Kubelet))?,
        ),
        flag("hostname-override", &node.name),
        flag("node-ip", node.address.to_string()),
    ];
    Supervised::start(layout, "kubelet", flags)
}

fn start_proxy(node: &Prepared, server: &str, settings: &Settings) -> Result<Supervised> {
    let layout = &node.layout;
    let kubeconfig = write_config(layout, "kube-proxy.kubeconfig", &config::kubeconfig(layout, server, Role::Agent))?;
    let config = write_config(layout, "kube-proxy.json", &config::proxy(&node.name, settings, &kubeconfig))?;
    Supervised::start(layout, "kube-proxy", vec![flag("config", config)])
}

fn start_controllers(node: &Prepared, settings: &Settings, Api(client): Api, machine: Arc<Machine>) -> Running {
    let environment = Environment {
        profile: Default::default(),
        connect: Arc::new(move |_| client.clone()),
        clock: Clock::real(),
        random: Random::unseeded(),
        handover: Default::default(),
    };
    let (has_pod_network, has_dns) = (settings.has(BuiltIn::PodNetwork), settings.has(BuiltIn::Dns));
    agent::start(
        environment,
        agent::Settings { node: node.name.clone(), ranges: settings.ranges(), has_pod_network, has_dns, machine },
    )
}

/// Early queries wait in the sockets until the directory is complete.
async fn serve_names(
    node: &Prepared,
    settings: &Settings,
    mut directory: watch::Receiver<Option<Arc<dyn Directory>>>,
) -> Result<AbortOnDropHandle<()>> {
    let server = kelson_dns::Server::bind((node.address, DNS_PORT).into()).await;
    let server = server.with_context(|| format!("cannot serve DNS at {}:{DNS_PORT}", node.address))?;
    let (domain, upstream) =
        (settings.domain.clone(), Upstream::from_file(facts::RESOLV_CONF.into(), settings.dns.into()));
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        let Some(directory) = directory.wait_for(Option::is_some).await.ok().and_then(|it| it.clone()) else { return };
        match Resolver::new(&domain, directory, upstream) {
            Ok(resolver) => server.serve(resolver).await,
            Err(why) => tracing::error!("cannot serve DNS: {why}"),
        }
    })))
}

/// With another pod network, a node is Ready only once that has been installed.
async fn has_reported(api: &Api, path: &str, since: Timestamp, must_be_ready: bool) {
    let is_report = |condition: &Value| {
        let time = condition["lastHeartbeatTime"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
        let is_new = time.is_some_and(|time| time.as_second() >= since.as_second());
        condition["type"] == "Ready" && is_new && (condition["status"] == "True" || !must_be_ready)
    };
    let has_report = |node: Value| node["status"]["conditions"].as_array().is_some_and(|all| all.iter().any(is_report));
    while !api.get(path).await.ok().flatten().is_some_and(has_report) {
        real::sleep(READY_POLL).await;
    }
}

/// Does what the node's controllers decide.
struct Machine {
    node_path: String,
    kubelet: Api,
    volumes: Volumes,
    network_file: PathBuf,
    mtu: u32,
    has_network: watch::Sender<bool>,
    directory: watch::Sender<Option<Arc<dyn Directory>>>,
}

impl Machine {
    async fn on_volumes(
        &self,
        name: &str,
        uid: &str,
        work: fn(&Volumes, &str, &str) -> Result<()>,
    ) -> Result<(), String> {
        let (volumes, name, uid) = (self.volumes.clone(), name.to_owned(), uid.to_owned());
        let done = tokio::task::spawn_blocking(move || work(&volumes, &name, &uid)).await;
        done.map_err(Into::into).flatten().map_err(sentence)
    }
}

fn sentence(error: anyhow::Error) -> String {
    format!("{error:#}")
}

#[async_trait]
impl agent::Machine for Machine {
    async fn set_pod_network(&self, own: Ipv4Net, routes: &Routes) -> Result<(), String> {
        files::write(&self.network_file, &format!("{:#}\n", network::cni_config(own, self.mtu))).map_err(sentence)?;
        self.has_network.send_replace(true);
        network::set_routes(routes).await.map_err(sentence)
    }

    fn serve_names(&self, directory: Arc<dyn Directory>) {
        self.directory.send_replace(Some(directory));
    }

    async fn make_volume(&self, name: &str, uid: &str) -> Result<(), String> {
        self.on_volumes(name, uid, Volumes::make).await
    }

    async fn delete_volume(&self, name: &str, uid: &str) -> Result<(), String> {
        self.on_volumes(name, uid, Volumes::delete).await
    }

    async fn annotate(&self, key: &str, value: Option<&str>) -> Result<(), String> {
        let patch = json!({"metadata": {"annotations": {key: value}}});
        self.kubelet.merge(&self.node_path, &patch).await.map(drop).map_err(sentence)
    }
}
