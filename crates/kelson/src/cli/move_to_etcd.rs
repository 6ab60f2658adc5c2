//! `kelson move-to-etcd`: from the embedded store to etcd.

use std::process::ExitCode;

use anyhow::{Context, Result};
use kelson_persistence::Record;
use kelson_store::{Collection, CollectionSpec, ImportError, Key, Store};

use super::process;
use crate::options::{STORE_FILE, StorageOptions};

#[derive(clap::Args)]
#[command(mut_arg("etcd_servers", |flag| flag.required(true).help("The URLs of the etcd cluster to fill")))]
#[command(mut_arg("in_memory", |flag| flag.hide(true)))]
pub(super) struct MoveToEtcd {
    #[command(flatten)]
    storage: StorageOptions,
}

impl MoveToEtcd {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let stop = process::stop_requested()?;
        let storage = self.storage.given_or_default()?;
        let file = storage.file(STORE_FILE).filter(|file| file.exists());
        let file = file.context("there is no cluster in the data folder: pass another --data-dir")?;
        let source = Store::open(&file, storage.options.clone())?;
        let kept = Record::of_store(&source).and_then(|kept| kept.map(|kept| kept.profile()).transpose());
        let settings = self.storage.etcd.settings(kept.map_err(anyhow::Error::msg)?.unwrap_or_default())?;
        let collections = collections(&source);
        let count = tokio::select! {
            copied = kelson_store::import(&collections, settings, storage.options.cipher.clone()) => copied,
            () = stop => Err(ImportError::Stopped("it was interrupted".into())),
        }?;
        println!("Copied {count} objects. Start kelson with the same --data-dir and these --etcd flags.");
        Ok(ExitCode::SUCCESS)
    }
}

/// Those of custom resources are given their kind, which etcd's values name.
fn collections(source: &Store) -> Vec<Collection> {
    let definitions = kelson_catalog::collection(source, "apiextensions.k8s.io", "customresourcedefinitions");
    let collection = |prefix: &String| {
        let name = prefix.split_once('/').map(|(group, plural)| Key::new("", &format!("{plural}.{group}")));
        let definition = name.and_then(|name| definitions.cached().get(&name));
        let kind = definition.as_ref().and_then(|definition| definition.field("spec.names.kind"));
        let spec = CollectionSpec::new(prefix);
        source.collection(kind.map_or(spec, |kind| spec.of_kind(kind)))
    };
    source.prefixes().iter().map(collection).collect()
}
