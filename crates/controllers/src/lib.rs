//! The controllers, as ordinary clients of the API.
//!
//! [`start`] runs those that `--controllers` selects. [`start_self_repair`] keeps the `kubernetes` Service right, and
//! runs whatever is selected. [`start_elected`] is for several servers.
//! To write a controller, begin at [`runtime`].

#[macro_use]
pub mod typed;

mod autoscaling;
mod certificates;
mod changing;
mod devices;
mod election;
mod lifecycle;
mod memory;
mod migration;
mod networking;
mod nodes;
pub mod objects;
mod policies;
pub mod real_nodes;
mod repair;
pub mod runtime;
mod scheduler;
mod selection;
mod simulation;
#[cfg(test)]
mod testing;
mod volumes;
mod workloads;

use std::sync::Arc;

pub use changing::Changing;
pub use election::{Candidacy, HasKubeApiserver, start_elected};
use kelson_table::Profile;
pub use lifecycle::SignToken;
pub use networking::{PodRangeError, PodRanges};
pub use repair::{SelfRepair, start_self_repair};
pub use runtime::{Check, Connect, Environment, Handover, Interest, QueueMetrics, Running};
use runtime::{Informers, Spec};
pub use scheduler::SchedulerMetrics;
pub use selection::{Selection, UnknownController};
pub use simulation::{ContainerUsage, Settings as SimulationSettings, Simulation};
pub use workloads::PodBound;

/// Every controller. They are built in this order.
const GROUPS: &[&[Spec<Config>]] = &[
    networking::CONTROLLERS,
    workloads::CONTROLLERS,
    autoscaling::CONTROLLERS,
    devices::CONTROLLERS,
    policies::CONTROLLERS,
    scheduler::CONTROLLERS,
    simulation::CONTROLLERS,
    nodes::CONTROLLERS,
    volumes::CONTROLLERS,
    certificates::CONTROLLERS,
    migration::CONTROLLERS,
    lifecycle::CONTROLLERS,
];

/// What the controllers need to know about their cluster.
#[derive(Clone, Default)]
pub struct Config {
    pub selection: Selection,
    /// The certificates by which pods verify the server, published in every namespace.
    pub root_ca_pem: Changing<String>,
    /// Signs approved CertificateSigningRequests. Without it they get an Event that says so.
    pub certificate_authority: Option<Changing<kelson_pki::Authority>>,
    /// Signs the tokens of ServiceAccount token Secrets. Without it they get an Event that says so.
    pub sign_token: Option<SignToken>,
    pub max_workload_pods: PodBound,
    pub pod_ranges: PodRanges,
    pub simulation: Simulation,
    pub queue_metrics: QueueMetrics,
    pub scheduler_metrics: SchedulerMetrics,
}

fn informers(environment: Environment) -> Arc<Informers> {
    Informers::new(environment, "system:kube-controller-manager", "kube-controller-manager")
}

fn specs() -> impl Iterator<Item = &'static Spec<Config>> {
    GROUPS.iter().copied().flatten()
}

/// The selected controllers that the profile has.
fn chosen(config: &Config, profile: Profile) -> impl Iterator<Item = &'static Spec<Config>> {
    specs().filter(move |spec| config.selection.includes(spec.name) && spec.gate.is_none_or(|gate| profile.is_on(gate)))
}

/// Starts the selected controllers on the current tokio runtime, and returns at once.
pub fn start(environment: Environment, config: Config) -> Running {
    let (informers, config) = (informers(environment), Arc::new(config));
    let mut running = Running::default();
    for spec in chosen(&config, informers.environment.profile) {
        running.spawn(&informers, spec, &config);
    }
    config.queue_metrics.show(&running);
    running
}

#[cfg(test)]
mod tests {
    use kelson_table::{Gate, Version};

    use super::*;
    use crate::testing::LaggingServer;

    #[tokio::test(start_paused = true)]
    async fn what_a_profile_lacks_is_neither_run_nor_watched() {
        let server = LaggingServer::new(0);
        let profile = Profile::of(Version::OLDEST).with(Gate::VolumeAttributesClass, false);
        let environment =
            Environment { profile: profile.with(Gate::DynamicResourceAllocation, false), ..server.environment() };
        let selection = "volumeattributesclass-protection,scheduler".parse().unwrap();
        let claim = runtime::Resource::of::<kelson_types::resource::v1::ResourceClaim>();
        server.upsert(&claim, &runtime::Key::new("ns", "a"), &serde_json::json!({}));
        let running = start(environment.clone(), Config { selection, ..Config::default() });
        assert_eq!(running.checks().iter().map(|check| check.name).collect::<Vec<_>>(), ["scheduler"]);

        let seen = Arc::new(std::sync::OnceLock::new());
        let spec = Spec::new("reader", "reader", |setup, seen: &std::sync::OnceLock<_>| {
            seen.get_or_init(|| setup.watch::<objects::devices::ResourceClaim>());
            setup.planner(|_, _| runtime::Plan::new())
        });
        let mut reader = Running::default();
        reader.spawn(&informers(environment), &spec, &seen);
        assert!(server.settles().await);
        assert_eq!(reader.checks()[0].problem, None);
        assert!(seen.get().unwrap().all().is_empty());
    }
}
