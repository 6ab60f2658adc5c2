//! Cluster IPs and node ports.
//!
//! The claims are records in the store, the same that Kubernetes keeps: an IPAddress for each address, and one bitmap
//! for the ports. They follow from a Service before and after a write, and commit with it, so none can leak.
//! On etcd, `leaks` cleans up after other servers.

mod addresses;
mod leaks;
mod node_ports;
mod pool;
mod ranges;

use std::sync::Arc;

use async_trait::async_trait;
use kelson_kinds::Object;
use kelson_kinds::core::service::{families, keep_allocations};
use kelson_store::{Change, ChangeKind, Store};
use kelson_types::core::v1::Service;
use kelson_types::meta::v1::DeleteOptions;

use addresses::Addresses;
pub(crate) use addresses::ClaimRepair;
pub(crate) use leaks::LeakRepair;
use node_ports::NodePorts;
pub use ranges::{PortRange, ServiceRanges};

use crate::write::{Companions, Effects, Failure};
use crate::{Call, Config, Registry, Result};

pub(crate) struct Allocator {
    families: Vec<&'static str>,
    addresses: Addresses,
    node_ports: NodePorts,
    /// Every change of ports rewrites one record, so they take turns instead of racing.
    port_turn: Arc<tokio::sync::Mutex<()>>,
}

impl Allocator {
    pub fn new(store: &Store, config: &Config) -> Self {
        Self {
            families: config.service_ranges.networks().iter().map(|net| families::family_of(net.addr())).collect(),
            addresses: Addresses::new(store, config.service_ranges.first_address()),
            node_ports: NodePorts::new(store, config.node_ports),
            port_turn: Arc::default(),
        }
    }
}

#[async_trait]
impl Effects for Allocator {
    fn allocate(&self, call: &Call, object: &mut dyn Object, old: Option<&dyn Object>) -> Result<()> {
        let Some(service) = object.downcast_mut::<Service>().filter(|_| call.subresource.is_none()) else {
            return Ok(());
        };
        let old = as_service(old).map(|old| &old.spec);
        keep_allocations(&mut service.spec, old);
        if let Err(errors) = families::settle(&mut service.spec, old, &self.families) {
            return call.refuse_invalid(&service.metadata.name, errors);
        }
        self.addresses.assign(call, service, old)?;
        self.node_ports.assign(call, service, old)
    }

    async fn companions(&self, new: Option<&dyn Object>, old: Option<&dyn Object>) -> Result<Companions, Failure> {
        let (new, old) = (as_service(new), as_service(old));
        let (after, before) = (node_ports::held_by(new), node_ports::held_by(old));
        let turn = if after == before { None } else { Some(self.port_turn.clone().lock_owned().await) };
        let mut writes = self.addresses.claims(new, old);
        if turn.is_some() {
            writes.push(self.node_ports.claims(&after, &before)?);
        }
        Ok(Companions { writes, turn })
    }

    /// Endpoints have no owner reference, so the server itself removes them with their Service.
    async fn committed(&self, registry: &Registry, call: &Call, change: &Change) {
        let Ok(endpoints) = registry.resource("v1", "endpoints") else { return };
        if change.kind == ChangeKind::Deleted
            && let Err(error) = registry
                .delete(&Call::internal(endpoints, &call.namespace, &call.name), &DeleteOptions::default())
                .await
            && !error.is_not_found()
        {
            tracing::warn!(service = %call.key(), "the Endpoints of a deleted Service remain: {error}");
        }
    }
}

fn as_service(object: Option<&dyn Object>) -> Option<&Service> {
    object?.downcast_ref()
}
