//! `kelson up --node`: the server's machine as a node, and what the cluster needs in order to take others.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddrV4};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use ipnet::{IpNet, Ipv4Net};
use jiff::SignedDuration;
use kelson_controllers::real_nodes::{self, Ranges};
use kelson_controllers::{Environment, Running};
use kelson_node::{Agent, Api, BuiltIn, Entry, NodeOptions, Plans, Prepared, Settings};

use super::usage::UsageBoard;
use super::{announce_node, ipv4, require_linux, say, stop_agent};
use crate::cli::join_config::DNS_OFFSET;
use crate::cli::server_lock::ServerLock;
use crate::host::Host;
use crate::instance::Instance;
use crate::options::Options;

const POD_RANGE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 244, 0, 0), 16);
const NEEDED_CONTROLLERS: [&str; 3] = ["csr-approving", "csr-signing", "root-ca-cert-publisher"];

#[derive(clap::Args)]
#[command(next_help_heading = "Node")]
pub(in crate::cli) struct OwnNodeOptions {
    /// Run pods on this machine, and let other machines join. It needs root, and also listens on the node's address
    #[arg(long, conflicts_with_all = ["in_memory", "simulated_nodes", "simulation_config"])]
    node: bool,

    /// Leave these built-in parts out, on all nodes
    #[arg(long, value_name = "PARTS", value_delimiter = ',', requires = "node")]
    disable: Vec<BuiltIn>,

    /// The address of the DNS Service [default: the tenth of the Service range]
    #[arg(long, value_name = "IP", requires = "node")]
    cluster_dns: Option<Ipv4Addr>,

    #[command(flatten)]
    machine: NodeOptions,
}

/// The functions take an `Option`, and do nothing for a cluster without `--node`.
pub(in crate::cli) struct OwnNode {
    /// Until the start.
    prepared: Option<Prepared>,
    wishes: Wishes,
    running: Option<(Agent, Running)>,
    _lock: ServerLock,
}

/// What the flags say of the settings.
struct Wishes {
    advertised: Ipv4Addr,
    ranges: Ranges,
    dns: Ipv4Addr,
    certificate_lifetime: SignedDuration,
    disabled: BTreeSet<BuiltIn>,
}

impl OwnNodeOptions {
    /// Checks the machine, and changes the server's options to suit a cluster with nodes.
    pub(in crate::cli) async fn prepare(&self, options: &mut Options, data: Option<&Path>) -> Result<Option<OwnNode>> {
        if !self.node {
            ensure!(self.machine == NodeOptions::default(), "the flags under \"Node\" in --help need --node");
            return Ok(None);
        }
        require_linux()?;
        // Boxed, so that a cluster without a node does not hold room for it.
        Box::pin(self.prepare_node(options, data)).await.map(Some)
    }

    async fn prepare_node(&self, options: &mut Options, data: Option<&Path>) -> Result<OwnNode> {
        let address = self.machine.node_ip.or_else(|| ipv4(options.serving.advertised_address(false)));
        let wishes = self.configure(options, address)?;
        let folder = self.machine.folder.layout()?.folder;
        let data = data.map(std::path::absolute).transpose()?;
        ensure!(!data.is_some_and(|data| data.starts_with(&folder)), "--data-dir must be outside {}", folder.display());

        let asked = options.version.flag.asked()?.map(|asked| asked.version);
        let plans = Plans {
            release: asked.unwrap_or(kelson_table::Profile::default().version()).release().into(),
            minor: asked.map(|version| version.minor()),
            ranges: Some(wishes.ranges),
            disabled: wishes.disabled.clone(),
        };
        let prepared = Prepared::check(self.machine.clone(), address, &plans).await?;
        Ok(OwnNode { _lock: ServerLock::take(&folder)?, prepared: Some(prepared), wishes, running: None })
    }

    fn configure(&self, options: &mut Options, address: Option<Ipv4Addr>) -> Result<Wishes> {
        let has = |part| !self.disable.contains(&part);
        let controllers = &mut options.controllers;
        let left_out: Vec<_> =
            NEEDED_CONTROLLERS.into_iter().filter(|it| !controllers.controllers.includes(it)).collect();
        ensure!(
            left_out.is_empty(),
            "--node needs these controllers, which --controllers leaves out: {}",
            left_out.join(",")
        );
        if controllers.cluster_cidr.is_empty() {
            controllers.cluster_cidr.push(POD_RANGE.into());
        }
        let ranges = Ranges {
            pods: only_ipv4(&controllers.cluster_cidr, "--cluster-cidr")?,
            services: only_ipv4(&options.network.service_cluster_ip_range.networks(), "--service-cluster-ip-range")?,
        };
        let tenth = ranges.services.hosts().nth(usize::from(DNS_OFFSET) - 1);
        let dns = self.cluster_dns.or(tenth).context("the Service range has no tenth address: pass --cluster-dns")?;
        ensure!(
            has(BuiltIn::KubeletVerification) || options.kubelet.kubelet_certificate_authority.is_none(),
            "--disable=kubelet-verification contradicts --kubelet-certificate-authority"
        );

        options.serving.node_address = address.map(IpAddr::V4);
        options.kubelet.verifies_by_default = has(BuiltIn::KubeletVerification);
        options.admission.warns_of_network_policies = has(BuiltIn::PodNetwork);
        options.network.measurements = has(BuiltIn::Metrics).then(Arc::default);
        let IpAddr::V4(advertised) = options.serving.advertised_address(false) else {
            bail!("--node has no IPv6: pass an IPv4 --advertise-address")
        };
        let (certificate_lifetime, disabled) =
            (options.certificates.certificate_lifetime, self.disable.iter().copied().collect());
        Ok(Wishes { advertised, ranges, dns, certificate_lifetime, disabled })
    }
}

fn only_ipv4(ranges: &[IpNet], flag: &str) -> Result<Ipv4Net> {
    let [IpNet::V4(range)] = ranges else { bail!("--node has no IPv6: {flag} must be one IPv4 range") };
    Ok(range.trunc())
}

impl OwnNode {
    /// Returns once the node is ready for pods.
    pub(in crate::cli) async fn start(node: &mut Option<Self>, host: &Host, instance: &Instance) -> Result<()> {
        let Some(node) = node else { return Ok(()) };
        let Some(prepared) = node.prepared.take() else { return Ok(()) };
        node.running = Some(Box::pin(node.wishes.start(prepared, host, instance)).await?);
        Ok(())
    }

    /// Never returns.
    pub(in crate::cli) async fn run<T>(node: &mut Option<Self>) -> T {
        match node.as_mut().and_then(|node| node.running.as_mut()) {
            Some((agent, _)) => Box::pin(agent.run()).await,
            None => std::future::pending().await,
        }
    }

    pub(in crate::cli) async fn stop(mut node: Option<Self>) {
        if let Some((agent, _)) = node.as_mut().and_then(|node| node.running.take()) {
            Box::pin(stop_agent(agent)).await;
        }
    }
}

impl Wishes {
    async fn start(&self, node: Prepared, host: &Host, instance: &Instance) -> Result<(Agent, Running)> {
        let connector = instance.connector();
        let registry = connector.server().registry().clone();
        let (config, version) = (registry.config(), registry.profile().version());
        let own_address = config.outbound.own_address.context("the server has no address")?;
        let settings = Settings {
            minor: version.minor(),
            release: version.release().into(),
            api: SocketAddrV4::new(self.advertised, own_address.port()),
            domain: config.outbound.domain().into(),
            dns: self.dns,
            pod_range: self.ranges.pods,
            service_range: self.ranges.services,
            certificate_lifetime: self.certificate_lifetime,
            disabled: self.disabled.clone(),
        };
        node.check_version(&settings)?;
        let server = format!("https://{}:{}", node.address, own_address.port());
        say(&format!("kelson also listens at {server}, for pods and other nodes."));

        let admin = Api(connector.admin());
        kelson_node::install(&admin, &settings).await?;
        let for_controllers = real_nodes::Settings {
            server_names: kelson_node::hosts_at(own_address).await.context("cannot read the server's certificate")?,
            domain: settings.domain.clone(),
            ranges: self.ranges,
            api_port: own_address.port(),
            node_ports: config.node_ports.ports(),
            key_at: Arc::new(|address| Box::pin(kelson_node::key_at(address))),
            has_dns: settings.has(BuiltIn::Dns),
            has_load_balancers: settings.has(BuiltIn::LoadBalancers),
            has_local_volumes: settings.has(BuiltIn::LocalVolumes),
            usage: config.outbound.measurements.clone().map(|it| Arc::new(UsageBoard(it)) as _),
        };
        let environment = Environment {
            profile: registry.profile(),
            connect: Arc::new(move |user| connector.client(user)),
            clock: registry.clock().clone(),
            random: registry.random().clone(),
            handover: Default::default(),
        };
        let controllers = {
            let _threads = host.controllers()?.enter();
            real_nodes::start(environment, for_controllers)
        };
        let agent = Agent::start(node, Entry::as_administrator(admin, server).await?).await?;
        announce_node(agent.node());
        Ok((agent, controllers))
    }
}
