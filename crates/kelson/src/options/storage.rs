use std::path::PathBuf;

use anyhow::{Context, Result};
use kelson_store::Store;

/// Where a cluster's objects and credentials live.
pub(crate) enum Storage {
    Memory,
    Folder(PathBuf),
}

impl Storage {
    /// The place for a file that should last as long as the data.
    pub(crate) fn file(&self, name: &str) -> Option<PathBuf> {
        match self {
            Self::Memory => None,
            Self::Folder(folder) => Some(folder.join(name)),
        }
    }

    /// Opens the store, whose lock then keeps other servers out of the whole folder.
    pub(crate) fn open(&self) -> Result<Store> {
        let options = kelson_store::Options::default();
        Ok(match self.file("kelson.db") {
            Some(file) => Store::open(&file, options)?,
            None => Store::in_memory(options)?,
        })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Storage")]
pub(crate) struct StorageOptions {
    /// The folder for objects and credentials [default: kelson in the user's data folder]
    #[arg(long, value_name = "FOLDER")]
    data_dir: Option<PathBuf>,

    /// Keep nothing: the cluster ends with the process
    #[arg(long, conflicts_with = "data_dir")]
    in_memory: bool,
}

impl StorageOptions {
    /// What the flags ask for, if they ask for anything.
    pub(crate) fn given(&self) -> Option<Storage> {
        if self.in_memory { Some(Storage::Memory) } else { self.data_dir.clone().map(Storage::Folder) }
    }

    pub(crate) fn given_or_default(&self) -> Result<Storage> {
        let default = || Some(Storage::Folder(dirs::data_local_dir()?.join("kelson")));
        self.given().or_else(default).context("this user has no home folder: pass --data-dir or --in-memory")
    }
}
