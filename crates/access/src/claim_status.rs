//! The parts of a ResourceClaim's status that need rights of their own: the scheduler's, and each driver's.

use std::collections::{BTreeMap, BTreeSet};

use kelson_catalog::{Attributes, Authorizer, Call, Verb};
use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::resource::v1::{AllocatedDeviceStatus, AllocationResult, ResourceClaimStatus};

use crate::users::associated_node;

pub(crate) async fn check(
    authorizer: &dyn Authorizer,
    call: &Call,
    new: &ResourceClaimStatus,
    old: &ResourceClaimStatus,
) -> FieldErrors {
    let mut errors = FieldErrors::default();
    let verb = if call.options.is_patch { Verb::Patch } else { Verb::Update };
    if new.allocation != old.allocation || new.reserved_for != old.reserved_for {
        // Devices belong to the whole cluster, so a right within a namespace is not enough.
        let (subresource, namespace, name) = ("binding".into(), String::new(), String::new());
        let binding = Attributes { subresource, namespace, name, ..call.attributes(verb.clone()) };
        if let Err(refusal) = authorizer.require(&binding).await {
            errors.forbidden(&FieldPath::new("status.allocation"), refusal.message());
        }
    }
    // The status of devices goes with their allocation.
    let Some(allocation) = &new.allocation else { return errors };
    let is_on_node = associated_node(&call.user).is_some_and(|node| only_node(allocation) == Some(node));
    for driver in changed_drivers(&new.devices, &old.devices) {
        let question = |scope: &str| Attributes {
            subresource: "driver".into(),
            name: driver.into(),
            ..call.attributes(format!("{scope}:{verb}").as_str().into())
        };
        if !(is_on_node && authorizer.allows(&question("associated-node")).await)
            && let Err(refusal) = authorizer.require(&question("arbitrary-node")).await
        {
            errors.forbidden(&FieldPath::new("status.devices"), refusal.message());
        }
    }
    errors
}

/// The node that an allocation selects by its name and by nothing else.
fn only_node(allocation: &AllocationResult) -> Option<&str> {
    let [term] = &allocation.node_selector.as_ref()?.node_selector_terms[..] else { return None };
    let ([field], []) = (&term.match_fields[..], &term.match_expressions[..]) else { return None };
    match (&*field.key, &*field.operator, &field.values[..]) {
        ("metadata.name", "In", [node]) => Some(node),
        _ => None,
    }
}

/// Those with an entry that is added, changed or removed. The order of entries does not count.
fn changed_drivers<'a>(new: &'a [AllocatedDeviceStatus], old: &'a [AllocatedDeviceStatus]) -> BTreeSet<&'a str> {
    let mut devices: BTreeMap<_, [Vec<_>; 2]> = BTreeMap::new();
    for (side, entries) in [new, old].into_iter().enumerate() {
        for entry in entries {
            devices.entry((&*entry.driver, &entry.pool, &entry.device, &entry.share_id)).or_default()[side].push(entry);
        }
    }
    devices.into_iter().filter(|(_, [new, old])| new != old).map(|((driver, ..), _)| driver).collect()
}
