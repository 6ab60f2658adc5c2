//! `kelson move-to-etcd`: from the embedded store to etcd.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use kelson_registry::catalog;
use kelson_store::{CollectionSpec, Key, Store, Write};

use crate::options::{STORE_FILE, StorageOptions};

const CONCURRENT_WRITES: usize = 64;

#[derive(clap::Args)]
#[command(mut_arg("etcd_servers", |flag| flag.required(true).help("The URLs of the etcd cluster to fill")))]
#[command(mut_arg("in_memory", |flag| flag.hide(true)))]
pub(super) struct MoveToEtcd {
    #[command(flatten)]
    storage: StorageOptions,
}

impl MoveToEtcd {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let storage = self.storage.given_or_default()?;
        let file = storage.file(STORE_FILE).filter(|file| file.exists());
        let file = file.context("there is no cluster in the data folder: pass another --data-dir")?;
        let source = Store::open(&file, storage.options.clone())?;
        let (target, root) = (storage.open().await?, &self.storage.etcd.etcd_prefix);
        ensure!(target.prefixes().is_empty(), "etcd already has a cluster under {root}: pass another --etcd-prefix");

        let writes = plan(&source, &target);
        let count = writes.len();
        let commits = stream::iter(writes).map(async |write| target.commit(vec![write]).await.map(drop));
        commits.buffer_unordered(CONCURRENT_WRITES).try_collect::<()>().await.with_context(|| {
            format!("the copy stopped half way; the data folder is unchanged, so delete {root}/ in etcd and try again")
        })?;
        println!("Copied {count} objects. Start kelson with the same --data-dir and these --etcd flags.");
        Ok(ExitCode::SUCCESS)
    }
}

fn plan(source: &Store, target: &Store) -> Vec<Write> {
    let definitions = catalog::collection(source, "apiextensions.k8s.io", "customresourcedefinitions");
    let mut writes = Vec::new();
    for prefix in source.prefixes() {
        let name = prefix.split_once('/').map(|(group, plural)| Key::new("", &format!("{plural}.{group}")));
        let definition = name.and_then(|name| definitions.get(&name));
        let kind = definition.as_ref().and_then(|definition| definition.field("spec.names.kind"));
        let spec = CollectionSpec::new(&prefix);
        let collection = target.collection(kind.map_or(spec, |kind| spec.of_kind(kind)));
        writes.extend(source.collection(spec).all(None).iter().map(|object| {
            let write = Write::create(&collection, object.key().clone(), object.body().clone());
            if let Some(ttl) = object.time_left() { write.expiring_after(ttl) } else { write }
        }));
    }
    writes
}
