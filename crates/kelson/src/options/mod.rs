//! The flags that every way of starting a cluster shares, one file to a topic.

mod access;
mod admission;
mod api;
mod audit;
mod audit_delivery;
mod authentication;
mod authorization;
mod certificates;
mod controllers;
mod etcd;
mod feature_gates;
mod front_proxy;
mod kubelet;
mod load;
mod named_paths;
mod network;
mod runtime_config;
mod service_accounts;
mod serving;
mod shown_flags;
mod simulation;
mod socket;
mod storage;
mod version;

use std::path::Path;

use anyhow::{Context, Result};

#[cfg(feature = "cli")]
pub(crate) use self::api::parse_duration;
pub(crate) use self::certificates::CertificateOptions;
pub(crate) use self::controllers::token_signer;
pub(crate) use self::serving::ServingOptions;
pub(crate) use self::storage::{STORE_FILE, Storage, StorageOptions, default_data_dir};
pub(crate) use self::version::VersionOptions;
#[cfg(feature = "cli")]
pub(crate) use self::version::{AskedVersion, VersionFlag};

// A command whose defaults differ changes them with `mut_arg`, so that its help stays true.
#[derive(clap::Args)]
pub(crate) struct Options {
    // These two come first, because each later field takes its values away.
    #[command(flatten)]
    pub paths: named_paths::NamedPaths,

    #[command(flatten)]
    pub shown: shown_flags::ShownFlags,

    #[command(flatten)]
    pub version: VersionOptions,

    #[command(flatten)]
    pub serving: serving::ServingOptions,

    #[command(flatten)]
    pub certificates: certificates::CertificateOptions,

    #[command(flatten)]
    pub access: access::AccessOptions,

    #[command(flatten)]
    pub admission: admission::AdmissionOptions,

    #[command(flatten)]
    pub network: network::NetworkOptions,

    #[command(flatten)]
    pub kubelet: kubelet::KubeletOptions,

    #[command(flatten)]
    pub api: api::ApiOptions,

    #[command(flatten)]
    pub load: load::LoadOptions,

    #[command(flatten)]
    pub audit: audit::AuditOptions,

    #[command(flatten)]
    pub controllers: controllers::ControllerOptions,
}

impl Options {
    pub(crate) fn registry_config(&self, profile: kelson_table::Profile) -> Result<kelson_registry::Config> {
        let mut config = kelson_registry::Config { profile, ..Default::default() };
        self.network.configure(&mut config);
        self.api.configure(&mut config);
        self.admission.configure(&mut config.admission)?;
        Ok(config)
    }
}

/// A boolean in any of the spellings that Go's flags take.
pub(crate) fn parse_bool(text: &str) -> Result<bool, &'static str> {
    match text.trim() {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("must be true or false"),
    }
}

/// Makes a `bool` flag behave as in Go: `--flag`, `--flag=true` or `--flag=false`. Use as `#[arg(long, switch = true)]`.
trait Switch {
    fn switch(self, default: bool) -> Self;
}

impl Switch for clap::Arg {
    fn switch(self, default: bool) -> Self {
        self.action(clap::ArgAction::Set)
            .value_parser(parse_bool)
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .default_value(if default { "true" } else { "false" })
    }
}

fn read_flag_file(flag: &str, path: &Path) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("cannot read {flag} {}", path.display()))
}
