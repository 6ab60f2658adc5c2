//! Node ports and health-check ports, claimed in one bitmap.

use std::collections::{BTreeSet, HashMap};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kelson_catalog::{Call, Failure, Result};
use kelson_clock::Random;
use kelson_kinds::core::service::ServiceShape;
use kelson_meta::{ApiError, FieldErrors, FieldPath};
use kelson_store::{Body, Collection, Freshness, Key, Revision, Store, Write};
use kelson_types::Json;
use kelson_types::core::v1::{Service, ServiceSpec};
use serde_json::json;

use super::pool::Pool;
use crate::ranges::PortRange;

const RECORD: &str = "servicenodeports";

pub(super) struct NodePorts {
    range: PortRange,
    records: Collection,
    services: Collection,
    random: Random,
}

/// The ports that a stored Service has claimed.
pub(super) fn held_by(service: Option<&Service>) -> BTreeSet<i32> {
    service.map(|service| ports_of(&service.spec)).unwrap_or_default()
}

fn ports_of(spec: &ServiceSpec) -> BTreeSet<i32> {
    let node_ports = spec.ports.iter().map(|port| port.node_port).filter(|_| spec.may_have_node_ports());
    node_ports.chain([spec.health_check_node_port]).filter(|&port| port != 0).collect()
}

impl NodePorts {
    pub fn new(store: &Store, range: PortRange, random: &Random) -> Self {
        Self {
            range,
            random: random.clone(),
            records: store.collection(kelson_catalog::PORT_CLAIMS),
            services: kelson_catalog::collection(store, "", "services"),
        }
    }

    /// Gives a port to each entry that needs one, and checks those that the Service newly asks for.
    pub fn assign(
        &self,
        call: &Call,
        service: &mut Service,
        old: Option<&ServiceSpec>,
        freshness: Freshness,
    ) -> Result<()> {
        let spec = &mut service.spec;
        if !spec.may_have_node_ports() {
            return Ok(());
        }
        let mut taken = self.read(freshness)?.0;
        let mut errors = FieldErrors::default();
        self.check_requested(call, spec, old, &taken, &mut errors);
        call.refuse_invalid(&service.metadata.name, errors)?;
        ports_of(spec).into_iter().for_each(|port| taken.set(port, true));

        // On a create, entries that differ only in their protocol share a node port.
        let mut shared: HashMap<i32, i32> = HashMap::new();
        for port in spec.ports.iter().filter(|port| old.is_none() && port.node_port != 0) {
            shared.entry(port.port).or_insert(port.node_port);
        }
        let assigns = spec.assigns_node_ports();
        for port in spec.ports.iter_mut().filter(|port| assigns && port.node_port == 0) {
            port.node_port =
                shared.get(&port.port).map_or_else(|| taken.take_any(&self.random), |&number| Ok(number))?;
            if old.is_none() {
                shared.insert(port.port, port.node_port);
            }
        }
        if spec.has_health_check_port() && spec.health_check_node_port == 0 {
            spec.health_check_node_port = taken.take_any(&self.random)?;
        }
        Ok(())
    }

    fn check_requested(
        &self,
        call: &Call,
        spec: &ServiceSpec,
        old: Option<&ServiceSpec>,
        taken: &Bitmap,
        errors: &mut FieldErrors,
    ) {
        let mut check = |number: i32, is_repeat: bool, path: &FieldPath| {
            if is_repeat || taken.has(number) {
                errors.invalid(path, number, "provided port is already allocated");
            } else if self.range.position(number).is_none() && !call.options.is_dry_run() {
                // Kubernetes does not check the range in a dry run either.
                errors.invalid(
                    path,
                    number,
                    format!("provided port is not in the valid range, which is {}", self.range),
                );
            }
        };
        let own: BTreeSet<i32> = old.iter().flat_map(|old| &old.ports).map(|port| port.node_port).collect();
        let mut first_user = HashMap::new();
        for (port, path) in FieldPath::new("spec.ports").items(&spec.ports) {
            if port.node_port != 0 && !own.contains(&port.node_port) {
                let serves_another_port = *first_user.entry(port.node_port).or_insert(port.port) != port.port;
                check(port.node_port, old.is_none() && serves_another_port, &path.child("nodePort"));
            }
        }
        // A change to the port that a Service already has is for validation to refuse.
        let number = spec.health_check_node_port;
        if spec.has_health_check_port() && number != 0 && !old.is_some_and(ServiceSpec::has_health_check_port) {
            check(number, first_user.contains_key(&number), &FieldPath::new("spec.healthCheckNodePort"));
        }
    }

    /// The write that moves a Service's claims from `before` to `after`.
    pub fn claims(&self, after: &BTreeSet<i32>, before: &BTreeSet<i32>) -> Result<Write, Failure> {
        // The write is guarded by the revision that was read.
        let (mut taken, revision) = self.read(Freshness::CACHED)?;
        if after.difference(before).any(|&port| taken.has(port)) {
            return Err(Failure::Raced);
        }
        before.iter().for_each(|&port| taken.set(port, false));
        after.iter().for_each(|&port| taken.set(port, true));
        Ok(self.write(&taken, revision))
    }

    /// The claimed ports that no Service has, and the write, if any, that frees those which `is_leaked` and claims
    /// those which are missing.
    pub fn audit(&self, freshness: Freshness, is_leaked: impl Fn(i32) -> bool) -> Result<(Vec<i32>, Option<Write>)> {
        // The record comes first: a claim that changes after that fails the write.
        let (taken, revision) = self.read(freshness)?;
        let mut right = self.in_use(freshness)?;
        let ports = (0..self.range.size()).map(|position| self.range.port(position as u128));
        let spare: Vec<i32> = ports.filter(|&port| taken.has(port) && !right.has(port)).collect();
        spare.iter().for_each(|&port| right.set(port, !is_leaked(port)));
        Ok((spare, (right.low_first != taken.low_first).then(|| self.write(&right, revision))))
    }

    fn write(&self, taken: &Bitmap, revision: Option<Revision>) -> Write {
        let record =
            json!({"metadata": {}, "range": self.range.to_string(), "data": BASE64_STANDARD.encode(taken.to_bytes())});
        let (key, body) = (Key::new("", RECORD), Body::encode("v1", &record));
        match revision {
            None => Write::create(&self.records, key, body),
            Some(revision) => Write::update(&self.records, key, revision, body),
        }
    }

    /// The claims, and the revision of their record. A record for another range is worked out anew from the Services.
    fn read(&self, freshness: Freshness) -> Result<(Bitmap, Option<Revision>)> {
        let record = self.records.read(freshness).get(&Key::new("", RECORD));
        let revision = record.as_ref().map(|record| record.revision());
        if let Some(record) = record.filter(|record| record.field("range") == Some(&self.range.to_string())) {
            let bytes = BASE64_STANDARD.decode(record.field("data").unwrap_or_default()).map_err(ApiError::internal)?;
            return Ok((Bitmap::from_bytes(self.range, bytes), revision));
        }
        Ok((self.in_use(freshness)?, revision))
    }

    fn in_use(&self, freshness: Freshness) -> Result<Bitmap> {
        let mut taken = Bitmap::from_bytes(self.range, Vec::new());
        for service in self.services.read(freshness).all(None) {
            ports_of(&Service::from_value(kelson_catalog::tree_of(&service)?).spec)
                .into_iter()
                .for_each(|port| taken.set(port, true));
        }
        Ok(taken)
    }
}

/// One bit for each port of the range. It is stored as a big-endian number whose lowest bit is the first port.
struct Bitmap {
    range: PortRange,
    low_first: Vec<u8>,
}

impl Bitmap {
    fn from_bytes(range: PortRange, mut bytes: Vec<u8>) -> Self {
        bytes.reverse();
        bytes.resize(range.size().div_ceil(8), 0);
        Self { range, low_first: bytes }
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.low_first.iter().rev().skip_while(|&&byte| byte == 0).copied().collect()
    }

    fn has(&self, port: i32) -> bool {
        self.range.position(port).is_some_and(|position| self.low_first[position / 8] & (1 << (position % 8)) != 0)
    }

    /// A port outside the range, from before the range was changed, has no bit.
    fn set(&mut self, port: i32, taken: bool) {
        if let Some(position) = self.range.position(port) {
            let (byte, bit) = (&mut self.low_first[position / 8], 1 << (position % 8));
            *byte = if taken { *byte | bit } else { *byte & !bit };
        }
    }

    fn take_any(&mut self, random: &Random) -> Result<i32> {
        let (range, pool) = (self.range, Pool::of_ports(self.range.size() as u128));
        let free = pool
            .dynamic(random)
            .chain(pool.fixed(random))
            .map(|position| range.port(position))
            .find(|&port| !self.has(port));
        let port = free.ok_or_else(|| {
            ApiError::internal(format!(
                "failed to allocate a nodePort: range is full; delete a Service, or widen --service-node-port-range={range}"
            ))
        })?;
        self.set(port, true);
        Ok(port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_record_is_a_big_endian_number() {
        let mut bitmap = Bitmap::from_bytes(PortRange::default(), Vec::new());
        [30000, 30009, 29999, 40000].into_iter().for_each(|port| bitmap.set(port, true));
        assert_eq!(bitmap.to_bytes(), [0b10, 0b1]);
        let read = Bitmap::from_bytes(PortRange::default(), bitmap.to_bytes());
        assert_eq!((29990..33000).filter(|&port| read.has(port)).collect::<Vec<_>>(), [30000, 30009]);
    }

    #[test]
    fn every_port_is_given_once_and_then_the_range_is_full() {
        let mut bitmap = Bitmap::from_bytes("100-139".parse().unwrap(), Vec::new());
        let random = Random::seeded(1);
        let ports: Vec<i32> = (0..40).map(|_| bitmap.take_any(&random).unwrap()).collect();
        assert!(ports[..24].iter().all(|&port| port >= 116), "the static band goes last: {ports:?}");
        assert_eq!(ports.into_iter().collect::<BTreeSet<_>>(), (100..140).collect());
        assert!(bitmap.take_any(&random).unwrap_err().message().contains("range is full"));
    }
}
