use kelson_server::Limits;

use super::Switch;

#[derive(clap::Args)]
#[command(next_help_heading = "Load")]
pub(crate) struct LoadOptions {
    /// How many reads run at once; 0 is no limit
    #[arg(long, value_name = "COUNT", default_value = "400")]
    max_requests_inflight: usize,

    /// How many writes run at once, and how many requests for Leases beside them; 0 is no limit
    #[arg(long, value_name = "COUNT", default_value = "200")]
    max_mutating_requests_inflight: usize,

    /// Whether those limits are shared fairly between users, with a queue. FlowSchemas play no part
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
            is_fair: self.enable_priority_and_fairness,
            streams_per_user: self.max_watches_per_user,
        }
    }
}
