//! A cluster's fault rules.

use serde::Deserialize;

use super::{Client, Fault, Rule};
use crate::{Cluster, Error};

#[derive(Deserialize)]
struct Rules {
    items: Vec<Rule>,
}

impl Client {
    pub(crate) async fn add_fault(&self, fault: &Fault) -> anyhow::Result<Rule> {
        // JSON would turn such a number into null, and so into a rule that always fires.
        anyhow::ensure!(fault.probability.is_none_or(f64::is_finite), "the probability must be from 0 to 1");
        self.post("faults", fault).await
    }

    pub(crate) async fn faults(&self) -> anyhow::Result<Vec<Rule>> {
        self.get("faults", &[]).await.map(|Rules { items }| items)
    }

    pub(crate) async fn clear_faults(&self, id: Option<u64>) -> anyhow::Result<Vec<Rule>> {
        self.delete(&id.map_or("faults".into(), |id| format!("faults/{id}"))).await.map(|Rules { items }| items)
    }
}

impl Cluster {
    /// Adds a fault rule, as `kelson fault add` does. It also applies to [`Cluster::client`].
    pub async fn add_fault(&self, fault: &Fault) -> Result<Rule, Error> {
        self.lab().add_fault(fault).await.map_err(Error)
    }

    /// The rules and how often each has fired, as `kelson fault list` shows them.
    pub async fn faults(&self) -> Result<Vec<Rule>, Error> {
        self.lab().faults().await.map_err(Error)
    }

    /// Removes every rule, and returns them with their last counts.
    pub async fn clear_faults(&self) -> Result<Vec<Rule>, Error> {
        self.lab().clear_faults(None).await.map_err(Error)
    }

    /// Removes the rule with this ID.
    pub async fn clear_fault(&self, id: u64) -> Result<(), Error> {
        self.lab().clear_faults(Some(id)).await.map(drop).map_err(Error)
    }
}
