//! Frees claims that no Service holds. kube-apiserver claims first and writes the Service later, so a crash leaks.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Weak;
use std::time::Duration;

use kelson_store::{Collection, Revision, Store};

use super::{Addresses, NodePorts};
use crate::store_error::api_error;
use crate::{Config, Registry, Result, catalog};

const INTERVAL: Duration = Duration::from_secs(40);
/// A claim is a leak once this many rounds have found it spare before. Together they outlast any request.
const ROUNDS_OF_GRACE: u32 = 2;

pub(crate) struct LeakRepair {
    store: Store,
    services: Collection,
    addresses: Addresses,
    node_ports: NodePorts,
    spare_addresses: Sightings<Revision>,
    spare_ports: Sightings<i32>,
}

/// In how many rounds in a row each was found.
#[derive(Default)]
struct Sightings<T>(HashMap<T, u32>);

impl<T: Copy + Eq + Hash> Sightings<T> {
    fn is_leak(&self, claim: T) -> bool {
        self.0.get(&claim).is_some_and(|&rounds| rounds >= ROUNDS_OF_GRACE)
    }

    fn note(&mut self, claims: impl Iterator<Item = T>) {
        self.0 = claims.map(|claim| (claim, self.0.get(&claim).map_or(1, |rounds| rounds.saturating_add(1)))).collect();
    }
}

impl LeakRepair {
    pub fn new(store: &Store, config: &Config) -> Self {
        Self {
            store: store.clone(),
            services: catalog::collection(store, "", "services"),
            addresses: Addresses::new(store, config.service_ranges.first_address()),
            node_ports: NodePorts::new(store, config.node_ports),
            spare_addresses: Sightings::default(),
            spare_ports: Sightings::default(),
        }
    }

    pub async fn run(mut self, registry: Weak<Registry>) {
        while registry.strong_count() > 0 {
            if let Err(error) = self.round().await {
                tracing::info!(%error, "the claims on addresses and ports were not checked");
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }

    async fn round(&mut self) -> Result<()> {
        self.store.confirm_current().await.map_err(api_error)?;
        let (mut commits, spare) = self.addresses.audit(&self.services);
        let leaked = spare.iter().filter(|claim| self.spare_addresses.is_leak(claim.revision()));
        commits.extend(leaked.map(|claim| vec![self.addresses.release(claim)]));
        self.spare_addresses.note(spare.iter().map(|claim| claim.revision()));

        let (spare, fix) = self.node_ports.audit(|port| self.spare_ports.is_leak(port))?;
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

#[cfg(test)]
mod tests {
    use kelson_store::Write;
    use serde_json::json;

    use super::*;
    use crate::Call;

    #[tokio::test]
    async fn claims_without_a_service_are_freed_after_their_grace_and_others_stay() {
        let registry = Registry::start(Store::in_memory(Default::default()), Config::default()).await.unwrap();
        let call = Call::internal(registry.resource("v1", "services").unwrap(), "default", "");
        let create = async |name: &str, number: i32| {
            let ports = json!([{"port": 80, "nodePort": 30000 + number}]);
            let spec = json!({"type": "NodePort", "clusterIP": format!("10.96.0.{number}"), "ports": ports});
            registry.create(&call, json!({"metadata": {"name": name}, "spec": spec}).into()).await
        };
        let mut repair = LeakRepair::new(&registry.store, &registry.config);
        create("kept", 7).await.unwrap();
        let lost = create("lost", 8).await.unwrap().object().unwrap().clone();
        registry
            .store
            .commit(vec![Write::delete(&repair.services, lost.key().clone(), lost.revision())])
            .await
            .unwrap();

        for _ in 0..=ROUNDS_OF_GRACE {
            assert!(create("early", 8).await.is_err());
            repair.round().await.unwrap();
        }
        create("successor", 8).await.unwrap();
        assert!(create("thief", 7).await.is_err());
    }
}
