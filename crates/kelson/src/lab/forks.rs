//! A cluster's forks. [`Cluster::fork`] itself is with the rest of a cluster's life.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Client;
use crate::{Cluster, Error};

/// A fork, as its parent lists it.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct ForkInfo {
    /// Such as `fork-1`. It is never used again.
    pub name: String,
    /// The URL of its API.
    pub server: String,
    /// The parent's `resourceVersion` when it was made.
    pub revision: String,
    /// The parent's time when it was made.
    pub created: Timestamp,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Forks {
    pub items: Vec<ForkInfo>,
}

#[cfg(feature = "cli")]
#[derive(Deserialize)]
pub(crate) struct NewFork {
    #[serde(flatten)]
    pub info: ForkInfo,
    pub kubeconfig: String,
}

impl Client {
    #[cfg(feature = "cli")]
    pub(crate) async fn fork(&self) -> anyhow::Result<NewFork> {
        self.post("forks", &serde_json::Map::new()).await
    }

    pub(crate) async fn forks(&self) -> anyhow::Result<Forks> {
        self.get("forks", &[]).await
    }

    pub(crate) async fn delete_fork(&self, name: &str) -> anyhow::Result<ForkInfo> {
        // It goes into the path.
        let is_name = kelson_meta::names::dns_label(name).is_ok();
        anyhow::ensure!(is_name, "{name:?} is not the name of a fork, such as fork-1");
        self.delete(&format!("forks/{name}")).await
    }
}

impl Cluster {
    /// This cluster's own forks, oldest first, as `kelson fork list` shows them.
    pub async fn forks(&self) -> Result<Vec<ForkInfo>, Error> {
        self.lab().forks().await.map(|forks| forks.items).map_err(Error)
    }

    /// Ends a fork and its forks, as `kelson fork delete` does. For one from [`Cluster::fork`], dropping it is enough.
    pub async fn delete_fork(&self, name: &str) -> Result<(), Error> {
        self.lab().delete_fork(name).await.map(drop).map_err(Error)
    }
}
