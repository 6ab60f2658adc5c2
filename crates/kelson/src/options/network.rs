use std::net::IpAddr;

use kelson_registry::outbound::{self, ProxySettings, Route};
use kelson_registry::{Config, PortRange, ServiceRanges};

use super::Switch;

#[derive(clap::Args)]
#[command(next_help_heading = "Services")]
pub(crate) struct NetworkOptions {
    /// The range of cluster IPs, or one of each family
    #[arg(long, value_name = "CIDRS", default_value = "10.96.0.0/16")]
    pub service_cluster_ip_range: ServiceRanges,

    /// The range of node ports
    #[arg(long, value_name = "FIRST-LAST", default_value = "30000-32767")]
    service_node_port_range: PortRange,

    /// The DNS domain of the cluster's Services [default: cluster.local]
    #[arg(long, value_name = "DOMAIN", value_parser = parse_domain)]
    cluster_domain: Option<String>,

    /// Call webhooks and aggregated APIs at a ready endpoint, not at their Service's cluster IP
    #[arg(long, switch = false)]
    enable_aggregator_routing: bool,

    /// Send the calls for a Service to a process of yours; may be repeated
    #[arg(long, value_name = "NAMESPACE/NAME=HOST:PORT")]
    webhook_route: Vec<Route>,

    /// Apply the failure policy of an admission webhook whose pods are all simulated [default: it is skipped]
    #[arg(long, switch = false)]
    strict_webhooks: bool,

    /// How the `kubernetes` Service and its endpoints are kept right; none leaves them to you
    #[arg(long, value_name = "TYPE", default_value = "lease", value_parser = ["lease", "none"])]
    endpoint_reconciler_type: String,

    #[arg(skip)]
    pub measurements: Option<std::sync::Arc<outbound::Measurements>>,
}

impl NetworkOptions {
    pub(super) fn configure(&self, config: &mut Config) {
        config.service_ranges = self.service_cluster_ip_range.clone();
        config.node_ports = self.service_node_port_range;
        config.outbound = self.outbound();
    }

    fn outbound(&self) -> outbound::Settings {
        outbound::Settings {
            cluster_domain: self.cluster_domain.clone(),
            route_to_endpoints: self.enable_aggregator_routing,
            routes: self.webhook_route.clone(),
            proxy: ProxySettings::from_environment(),
            strict_webhooks: self.strict_webhooks,
            measurements: self.measurements.clone(),
            ..Default::default()
        }
    }

    /// The cluster IP of the `kubernetes` Service.
    pub(crate) fn api_service_ip(&self) -> IpAddr {
        self.service_cluster_ip_range.first_address()
    }

    /// What pods call the API server.
    pub(crate) fn api_service_names(&self) -> Vec<String> {
        let full_name = format!("kubernetes.default.svc.{}", self.outbound().domain());
        let ip = self.api_service_ip().to_string();
        ["kubernetes", "kubernetes.default", "kubernetes.default.svc", &full_name, &ip].map(String::from).into()
    }

    pub(crate) fn repairs_endpoints(&self) -> bool {
        self.endpoint_reconciler_type != "none"
    }
}

fn parse_domain(text: &str) -> Result<String, String> {
    let domain = text.trim_end_matches('.');
    kelson_meta::names::dns_subdomain(domain).map(|()| domain.to_owned()).map_err(|why| why.to_string())
}
