//! Frees claims that no Service holds. kube-apiserver claims first and writes the Service later, so a crash leaks.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use kelson_catalog::{Result, api_error};
use kelson_clock::Random;
use kelson_store::{Collection, Revision, Store};

use crate::addresses::Addresses;
use crate::node_ports::NodePorts;
use crate::ranges::{PortRange, ServiceRanges};

const INTERVAL: Duration = Duration::from_secs(40);
/// A claim is a leak once this many rounds have found it spare before. Together they outlast any request.
pub const ROUNDS_OF_GRACE: u32 = 2;

pub struct LeakRepair {
    store: Store,
    services: Collection,
    addresses: Addresses,
    node_ports: NodePorts,
    spare_addresses: Suspects<Revision>,
    spare_ports: Suspects<i32>,
}

/// In how many rounds in a row each was found.
#[derive(Default)]
struct Suspects<T>(HashMap<T, u32>);

impl<T: Copy + Eq + Hash> Suspects<T> {
    fn is_leak(&self, claim: T) -> bool {
        self.0.get(&claim).is_some_and(|&rounds| rounds >= ROUNDS_OF_GRACE)
    }

    fn note(&mut self, claims: impl Iterator<Item = T>) {
        self.0 = claims.map(|claim| (claim, self.0.get(&claim).map_or(1, |rounds| rounds.saturating_add(1)))).collect();
    }
}

impl LeakRepair {
    pub fn new(store: &Store, ranges: &ServiceRanges, ports: PortRange, random: &Random) -> Self {
        Self {
            store: store.clone(),
            services: kelson_catalog::collection(store, "", "services"),
            addresses: Addresses::new(store, ranges.first_address(), random),
            node_ports: NodePorts::new(store, ports, random),
            spare_addresses: Suspects::default(),
            spare_ports: Suspects::default(),
        }
    }

    pub async fn run(mut self) {
        loop {
            if let Err(error) = self.round().await {
                tracing::info!(%error, "the claims on addresses and ports were not checked");
            }
            self.store.clock().sleep(INTERVAL).await;
        }
    }

    /// Checks every claim once.
    pub async fn round(&mut self) -> Result<()> {
        let freshness = self.store.catch_up().await.map_err(api_error)?;
        let (mut commits, spare) = self.addresses.audit(&self.services, freshness);
        let leaked = spare.iter().filter(|claim| self.spare_addresses.is_leak(claim.revision()));
        commits.extend(leaked.map(|claim| vec![self.addresses.release(claim)]));
        self.spare_addresses.note(spare.iter().map(|claim| claim.revision()));

        let (spare, fix) = self.node_ports.audit(freshness, |port| self.spare_ports.is_leak(port))?;
        commits.extend(fix.map(|write| vec![write]));
        self.spare_ports.note(spare.into_iter());

        for writes in commits {
            // One that fails has lost a race, and the next round looks again.
            for change in self.store.commit(writes).await.unwrap_or_default() {
                tracing::info!(claim = change.object.name(), "repaired a claim on an address or on node ports");
            }
        }
        Ok(())
    }
}
