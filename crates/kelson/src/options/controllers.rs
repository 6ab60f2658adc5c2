use kelson_controllers::{Config, Selection};

#[derive(clap::Args)]
#[command(next_help_heading = "Controllers")]
pub(crate) struct ControllerOptions {
    /// The controllers to run: all, none, or a list such as garbage-collector,namespace or all,-deployment
    #[arg(long, value_name = "LIST", default_value = "all", allow_hyphen_values = true)]
    controllers: Selection,
}

impl ControllerOptions {
    pub(crate) fn config(&self, root_ca_pem: String) -> Config {
        Config { selection: self.controllers.clone(), root_ca_pem }
    }
}
