use std::time::Duration;

use anyhow::{Result, bail};
use kelson_controllers::{Selection, Simulation};
use kelson_registry::ServiceRanges;

use super::api::parse_duration;

#[derive(clap::Args)]
#[command(next_help_heading = "Simulation")]
pub(crate) struct SimulationOptions {
    /// Add this many nodes on which pods run in name only, with volumes and load balancers to match
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=i64::from(Simulation::MAX_NODES)))]
    simulated_nodes: u32,

    /// How long a simulated load balancer holds up its Service's deletion [default: no time]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    simulated_load_balancer_delay: Option<Duration>,
}

impl SimulationOptions {
    pub(crate) fn config(&self, controllers: &Selection, service_ranges: &ServiceRanges) -> Result<Simulation> {
        let left_out: Vec<_> = Simulation::NEEDS.into_iter().filter(|name| !controllers.includes(name)).collect();
        if self.simulated_nodes > 0 && !left_out.is_empty() {
            bail!("--simulated-nodes needs these controllers, which --controllers leaves out: {}", left_out.join(","));
        }
        if self.simulated_load_balancer_delay.is_some()
            && (self.simulated_nodes == 0 || !controllers.includes("simulated-load-balancers"))
        {
            bail!(
                "--simulated-load-balancer-delay needs --simulated-nodes and the simulated-load-balancers controller"
            );
        }
        Ok(Simulation {
            nodes: self.simulated_nodes,
            load_balancer_delay: self.simulated_load_balancer_delay.unwrap_or_default(),
            families_are_ipv6: service_ranges.networks().iter().map(|range| range.addr().is_ipv6()).collect(),
        })
    }
}
