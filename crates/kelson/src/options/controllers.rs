use std::sync::Arc;

use anyhow::{Context, Result};
use ipnet::IpNet;
use kelson_controllers::{Config, PodBound, PodRanges, Selection, SignToken};
use tokio::sync::watch;

use super::simulation::SimulationOptions;
use crate::credentials::CertificateManager;

#[derive(clap::Args)]
#[command(next_help_heading = "Controllers")]
pub(crate) struct ControllerOptions {
    /// The controllers to run: all, none, or a list such as garbage-collector,namespace or all,-deployment
    #[arg(long, value_name = "LIST", default_value = "all", allow_hyphen_values = true)]
    pub controllers: Selection,

    /// Add no pods to a workload that asks for more than this many
    #[arg(long, value_name = "PODS", default_value_t = PodBound::default().0, value_parser = clap::value_parser!(u32).range(1..))]
    max_workload_pods: u32,

    /// Give each node a pod CIDR from this range, or from one of each family [default with --node: 10.244.0.0/16]
    #[arg(long, value_name = "CIDRS", value_delimiter = ',')]
    pub cluster_cidr: Vec<IpNet>,

    /// The prefix length of a node's IPv4 pod CIDR
    #[arg(long, value_name = "BITS", default_value_t = 24, requires = "cluster_cidr")]
    node_cidr_mask_size_ipv4: u8,

    /// The prefix length of a node's IPv6 pod CIDR
    #[arg(long, value_name = "BITS", default_value_t = 64, requires = "cluster_cidr")]
    node_cidr_mask_size_ipv6: u8,

    #[command(flatten)]
    simulation: SimulationOptions,
}

impl ControllerOptions {
    pub(crate) fn config(
        &self,
        root_ca_pem: watch::Receiver<String>,
        manager: &mut CertificateManager,
        registry: &kelson_registry::Config,
    ) -> Result<Config> {
        let (in_use, signer) = watch::channel(manager.credentials().authority.clone());
        manager.follow("signer", Vec::new(), move |credentials| {
            in_use.send_replace(credentials.authority.clone());
            Ok(())
        });
        Ok(Config {
            selection: self.controllers.clone(),
            max_workload_pods: PodBound(self.max_workload_pods),
            root_ca_pem: root_ca_pem.into(),
            queue_metrics: Default::default(),
            scheduler_metrics: Default::default(),
            certificate_authority: Some(signer.into()),
            sign_token: token_signer(registry),
            simulation: self.simulation.config(&self.controllers, &registry.service_ranges)?,
            pod_ranges: self.pod_ranges(registry.service_ranges.networks()).context("--cluster-cidr")?,
        })
    }

    fn pod_ranges(&self, service_ranges: Vec<IpNet>) -> Result<PodRanges> {
        anyhow::ensure!(
            self.cluster_cidr.is_empty() || self.controllers.includes("node-ipam"),
            "it needs the node-ipam controller, which --controllers leaves out"
        );
        let with_prefix = |range: &IpNet| match range {
            IpNet::V4(_) => (range.trunc(), self.node_cidr_mask_size_ipv4),
            IpNet::V6(_) => (range.trunc(), self.node_cidr_mask_size_ipv6),
        };
        Ok(PodRanges::new(self.cluster_cidr.iter().map(with_prefix).collect(), service_ranges)?)
    }
}

pub(crate) fn token_signer(registry: &kelson_registry::Config) -> Option<SignToken> {
    let tokens = registry.access.service_accounts.clone()?;
    Some(Arc::new(move |namespace, secret, account, uid| tokens.secret_token(namespace, secret, account, uid)))
}
