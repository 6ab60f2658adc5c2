//! Mirrors hand-made Endpoints to EndpointSlices, which are what proxies read.

use std::sync::Arc;

use async_trait::async_trait;

use super::{
    backends::classify,
    model::{Address, Endpoint, Endpoints, Readiness, Slice},
    packing::{self, Contents, Shape, Template},
    trigger_time::TRIGGER_TIME,
};
use crate::{
    Config,
    objects::{Labels, Service},
    repair::own_service,
    runtime::{Cache, Controller, Key, Kind, Result, Setup},
};

const MANAGER: &str = "endpointslicemirroring-controller.k8s.io";
const SKIP_LABEL: &str = "endpointslice.kubernetes.io/skip-mirror";
/// Marks Endpoints that serve as a lock.
const LEADER_ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";
const UNCOPIED_ANNOTATIONS: [&str; 2] = ["kubectl.kubernetes.io/last-applied-configuration", TRIGGER_TIME];
/// Of one subset, and of one slice.
const CAPACITY: usize = 1000;

struct Mirror {
    services: Cache<Service>,
    endpoints: Cache<Endpoints>,
    slices: Cache<Slice>,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let mirror = Mirror { services: setup.watch(), endpoints: setup.watch(), slices: setup.watch() };
    mirror.services.wakes(&setup.queue());
    mirror.endpoints.wakes(&setup.queue());
    packing::follow(&mirror.slices, MANAGER, setup.queue());
    Box::new(mirror)
}

#[async_trait]
impl Controller for Mirror {
    async fn reconcile(&self, key: &Key) -> Result {
        if *key == own_service() {
            return Ok(());
        }
        let present = packing::managed(&self.slices, MANAGER, key);
        let source = self.endpoints.get(key).filter(|source| is_mirrored(self.services.get(key).as_deref(), source));
        let Some(source) = source else {
            for slice in present {
                self.slices.delete(&slice).await?;
            }
            return Ok(());
        };
        let (template, steps) = plan(&source, &present);
        let overfull = source.subsets.iter().any(|it| it.addresses.len() + it.not_ready_addresses.len() > CAPACITY);
        if overfull && !steps.is_empty() {
            let message = format!("Only {CAPACITY} addresses of a subset are mirrored; write EndpointSlices for more");
            self.endpoints.warn(&source, "TooManyAddressesToMirror", message);
        }
        packing::apply(&self.slices, &template, steps).await.map(drop)
    }
}

fn is_mirrored(service: Option<&Service>, Endpoints { metadata, .. }: &Endpoints) -> bool {
    service.is_some_and(|service| service.spec.selector.is_empty())
        && metadata.label(SKIP_LABEL) != Some("true")
        && metadata.annotation(LEADER_ANNOTATION).is_none()
}

fn plan(source: &Endpoints, present: &[Arc<Slice>]) -> (Template, Vec<packing::Step>) {
    let meta = &source.metadata;
    let mut annotations = Labels::clone(&meta.annotations);
    annotations.retain(|key, _| !UNCOPIED_ANNOTATIONS.contains(&key.as_str()));
    let template = Template {
        annotations: Some(annotations),
        ..Template::new(MANAGER, Endpoints::RESOURCE, meta, Labels::clone(&meta.labels), CAPACITY)
    };
    let steps = packing::plan(&template, contents(source), None, present);
    (template, steps)
}

fn contents(source: &Endpoints) -> Contents {
    let mut contents = Contents::default();
    // Backwards, since of a repeated address the last counts.
    for subset in source.subsets.iter().rev() {
        let ready = subset.addresses.iter().map(|address| (address, true));
        let unready = subset.not_ready_addresses.iter().map(|address| (address, false));
        let mirrored: Vec<_> = ready.chain(unready).take(CAPACITY).collect();
        for (address, ready) in mirrored.into_iter().rev() {
            let Address { ip, hostname, node_name, target_ref } = address.clone();
            let Some((family, ip)) = classify(&ip) else { continue };
            let conditions = Readiness { ready: Some(ready), ..Readiness::default() };
            let endpoint =
                Endpoint { addresses: [ip].into(), conditions, hostname, node_name, target_ref, ..Endpoint::default() };
            contents.add(Shape { address_type: family.into(), ports: subset.ports.clone() }, endpoint);
        }
    }
    contents
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::object;

    #[test]
    fn hand_made_endpoints_become_a_slice_for_each_family() {
        let (v4, v6) = (json!({"ip": "10.0.0.1"}), json!({"ip": "fd00::1"}));
        let cases = [
            ("one address", json!({}), json!({}), json!({"addresses": [v4]}), "IPv4 true"),
            ("two families", json!({}), json!({}), json!({"addresses": [v4, v6]}), "IPv4 true, IPv6 true"),
            (
                "the last repeat counts",
                json!({}),
                json!({}),
                json!({"addresses": [v4], "notReadyAddresses": [v4]}),
                "IPv4 false",
            ),
            ("a selector", json!({"k": "v"}), json!({}), json!({"addresses": [v4]}), ""),
            ("the skip label", json!({}), json!({SKIP_LABEL: "true"}), json!({"addresses": [v4]}), ""),
        ];
        for (rule, selector, labels, subset, expected) in cases {
            let service = object(json!({"spec": {"selector": selector}}));
            let source = object(json!({"metadata": {"labels": labels}, "subsets": [subset]}));
            let steps = if is_mirrored(Some(&service), &source) { plan(&source, &[]).1 } else { Vec::new() };
            let show = |step: &packing::Step| match step {
                packing::Step::Create(shape, listed) => {
                    format!("{} {}", shape.address_type, listed[0].conditions.ready.unwrap())
                }
                other => panic!("{other:?}"),
            };
            assert_eq!(steps.iter().map(show).collect::<Vec<_>>().join(", "), expected, "{rule}");
        }
    }
}
