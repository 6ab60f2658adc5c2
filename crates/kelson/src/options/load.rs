use kelson_server::Limits;

use super::Switch;

#[derive(clap::Args)]
#[command(next_help_heading = "Load")]
pub(crate) struct LoadOptions {
    /// The seats for reads, which flow control pools with those for writes; 0 is no limit on reads
    #[arg(long, value_name = "COUNT", default_value = "400")]
    max_requests_inflight: usize,

    /// The seats for writes, and without flow control as many again for Leases; 0 is no limit on either
    #[arg(long, value_name = "COUNT", default_value = "200")]
    max_mutating_requests_inflight: usize,

    /// Whether the seats are shared out as FlowSchemas and PriorityLevelConfigurations say
    #[arg(long, switch = true)]
    enable_priority_and_fairness: bool,

    /// How many watches and streams, such as logs or exec, one user may have open; 0 is no limit
    #[arg(long, value_name = "COUNT", default_value = "10000")]
    max_watches_per_user: usize,
}

impl LoadOptions {
    pub(crate) fn limits(&self) -> Limits {
        Limits {
            reads: self.max_requests_inflight,
            writes: self.max_mutating_requests_inflight,
            has_flow_control: self.enable_priority_and_fairness,
            streams_per_user: self.max_watches_per_user,
        }
    }
}
