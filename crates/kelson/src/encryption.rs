//! Encryption at rest in a running server: the health of KMS plugins, reloading, and moving to a new key.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kelson_clock::real;
use kelson_persistence::Encryption;
use kelson_server::{Probe, Server};
use kelson_store::Store;

use crate::reload::{self, ConfigFile};

const POLL: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(10);

pub(crate) struct AtRest {
    pub encryption: Arc<Encryption>,
    /// Present if it is to be reloaded.
    file: Option<ConfigFile>,
    /// As it was before the store was opened.
    epoch: u64,
}

impl AtRest {
    pub(crate) fn load(path: &Path, reloads: bool) -> Result<Self> {
        let file = ConfigFile::read("--encryption-provider-config", path)?;
        let encryption = Arc::new(file.parse(Encryption::start)?);
        Ok(Self { epoch: encryption.epoch(), encryption, file: reloads.then_some(file) })
    }

    /// Works in the background until `server` stops.
    pub(crate) fn follow(&self, server: &Server, store: &Store) {
        if self.file.is_none() && !self.encryption.has_plugins() {
            return;
        }
        let (checked, reloaded) = (self.encryption.clone(), self.encryption.clone());
        server.health().register("kms-providers", Probe::Readiness, move || checked.health());
        if let Some(file) = self.file.clone() {
            let apply = move |content: Vec<u8>| {
                let encryption = reloaded.clone();
                reload::blocking(move || encryption.replace(&content))
            };
            file.reloader("encryption", apply).start(server);
        }
        let resealing = reseal(self.encryption.clone(), self.epoch, store.clone());
        tokio::spawn(server.stopping().clone().run_until_cancelled_owned(resealing));
    }
}

/// Keeps the store's own file under the key that writes, so that the old one can be withdrawn.
async fn reseal(encryption: Arc<Encryption>, mut sealed_in: u64, store: Store) {
    loop {
        real::sleep(POLL).await;
        let (epoch, store) = (encryption.epoch(), store.clone());
        if epoch == sealed_in {
            continue;
        }
        match reload::blocking(move || store.reseal().map_err(|why| why.to_string())).await {
            Ok(()) => sealed_in = epoch,
            Err(why) => {
                tracing::error!("keep the old key, since the stored objects have not moved to the new one yet: {why}");
                real::sleep(RETRY).await;
            }
        }
    }
}
