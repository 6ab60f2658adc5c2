//! What the write of a Service claims and frees.

use std::sync::Arc;

use async_trait::async_trait;
use kelson_catalog::{Api, Call, Companions, Effects, Failure, Result};
use kelson_clock::Random;
use kelson_kinds::Object;
use kelson_kinds::core::service::{families, keep_allocations};
use kelson_store::{Change, ChangeKind, Freshness, Store};
use kelson_table::Profile;
use kelson_types::core::v1::Service;
use kelson_types::meta::v1::DeleteOptions;

use crate::addresses::Addresses;
use crate::node_ports::{self, NodePorts};
use crate::ranges::{PortRange, ServiceRanges};

pub struct Allocator {
    profile: Profile,
    families: Vec<&'static str>,
    addresses: Addresses,
    node_ports: NodePorts,
    /// Every change of ports rewrites one record, so they take turns instead of racing.
    port_lock: Arc<tokio::sync::Mutex<()>>,
}

impl Allocator {
    pub fn new(store: &Store, ranges: &ServiceRanges, ports: PortRange, random: &Random, profile: Profile) -> Self {
        Self {
            profile,
            families: ranges.networks().iter().map(|net| families::family_of(net.addr())).collect(),
            addresses: Addresses::new(store, ranges.first_address(), random),
            node_ports: NodePorts::new(store, ports, random),
            port_lock: Arc::default(),
        }
    }
}

#[async_trait]
impl Effects for Allocator {
    fn allocate(
        &self,
        call: &Call,
        object: &mut dyn Object,
        old: Option<&dyn Object>,
        freshness: Freshness,
    ) -> Result<()> {
        let Some(service) = object.downcast_mut::<Service>().filter(|_| call.subresource.is_none()) else {
            return Ok(());
        };
        let old = as_service(old).map(|old| &old.spec);
        keep_allocations(&mut service.spec, old);
        if let Err(errors) = families::settle(&mut service.spec, old, &self.families, self.profile) {
            return call.refuse_invalid(&service.metadata.name, errors);
        }
        self.addresses.assign(call, service, old, freshness)?;
        self.node_ports.assign(call, service, old, freshness)
    }

    async fn companions(&self, new: Option<&dyn Object>, old: Option<&dyn Object>) -> Result<Companions, Failure> {
        let (new, old) = (as_service(new), as_service(old));
        let (after, before) = (node_ports::held_by(new), node_ports::held_by(old));
        let lock = if after == before { None } else { Some(self.port_lock.clone().lock_owned().await) };
        let mut writes = self.addresses.claims(new, old);
        if lock.is_some() {
            writes.push(self.node_ports.claims(&after, &before)?);
        }
        Ok(Companions { writes, lock })
    }

    /// Endpoints have no owner reference, so the server itself removes them with their Service.
    async fn committed(&self, api: &dyn Api, call: &Call, change: &Change) {
        let Ok(endpoints) = api.resource("v1", "endpoints") else { return };
        if change.kind == ChangeKind::Deleted
            && let Err(error) =
                api.delete(&Call::internal(endpoints, &call.namespace, &call.name), &DeleteOptions::default()).await
            && !error.is_not_found()
        {
            tracing::warn!(service = %call.key(), "the Endpoints of a deleted Service remain: {error}");
        }
    }
}

fn as_service(object: Option<&dyn Object>) -> Option<&Service> {
    object?.downcast_ref()
}
