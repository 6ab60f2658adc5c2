use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Switch;
use super::etcd::EtcdOptions;
use crate::encryption::AtRest;

pub(crate) const STORE_FILE: &str = "kelson.db";

/// Where a cluster's objects and credentials live. The default keeps nothing.
#[derive(Default)]
pub(crate) struct Storage {
    /// For the credentials, and for the objects unless they are in etcd.
    pub folder: Option<PathBuf>,
    pub etcd: Option<EtcdOptions>,
    /// A snapshot whose objects a cluster that keeps nothing starts with.
    pub from: Option<PathBuf>,
    pub options: kelson_store::Options,
    /// What the cipher in the options comes from.
    pub at_rest: Option<AtRest>,
}

impl Storage {
    pub(crate) fn keeps_nothing(&self) -> bool {
        self.folder.is_none() && self.etcd.is_none()
    }

    /// The place for a file that should last as long as the data.
    pub(crate) fn file(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(name))
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Storage")]
pub(crate) struct StorageOptions {
    /// The folder for objects and credentials [default: kelson in the user's data folder]
    #[arg(long, value_name = "FOLDER")]
    pub data_dir: Option<PathBuf>,

    /// Keep nothing: the cluster ends with the process
    #[arg(long, conflicts_with_all = ["data_dir", "etcd_servers"])]
    pub in_memory: bool,

    /// The most that all objects may take together, such as 500Mi; past it only reads and deletions work [default: 4Gi]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, conflicts_with = "etcd_servers")]
    max_storage_bytes: Option<usize>,

    /// Encrypt stored objects as this EncryptionConfiguration says
    #[arg(long, value_name = "FILE")]
    encryption_provider_config: Option<PathBuf>,

    /// Whether a change to that file takes effect while the server runs
    #[arg(long, switch = false)]
    encryption_provider_config_automatic_reload: bool,

    #[command(flatten)]
    pub etcd: EtcdOptions,
}

impl StorageOptions {
    /// Just what the flags ask for.
    pub(crate) fn given(&self) -> Result<Storage> {
        let mut options = kelson_store::Options::default();
        options.max_bytes = self.max_storage_bytes.unwrap_or(options.max_bytes);
        let (file, reloads) = (&self.encryption_provider_config, self.encryption_provider_config_automatic_reload);
        ensure!(
            file.is_some() || !reloads,
            "--encryption-provider-config-automatic-reload needs --encryption-provider-config"
        );
        let at_rest = file.as_ref().map(|file| AtRest::load(file, reloads)).transpose()?;
        if let Some(at_rest) = &at_rest {
            options.cipher = at_rest.encryption.clone();
        }
        let etcd = (!self.etcd.etcd_servers.is_empty()).then(|| self.etcd.clone());
        Ok(Storage { folder: self.data_dir.clone(), etcd, from: None, options, at_rest })
    }

    pub(crate) fn given_or_default(&self) -> Result<Storage> {
        Ok(Storage { folder: self.folder()?, ..self.given()? })
    }

    /// The data folder that was given, or else the default one.
    pub(crate) fn folder(&self) -> Result<Option<PathBuf>> {
        (!self.in_memory).then(|| self.data_dir.clone().map_or_else(default_data_dir, Ok)).transpose()
    }
}

/// Less could not hold what every cluster starts with.
fn parse_size(text: &str) -> Result<usize> {
    let bytes = usize::try_from(kelson_meta::Quantity::parse(text)?.value()).ok();
    bytes.filter(|bytes| *bytes >= 1 << 20).context("it must be at least 1Mi")
}

pub(crate) fn default_data_dir() -> Result<PathBuf> {
    Ok(dirs::data_local_dir().context("this user has no home folder: pass --data-dir")?.join("kelson"))
}
