use k8s_openapi::api::core::v1::{Service, ServiceSpec};

use super::change::{self, Change};
use super::{allocated, defaults, metadata};
use crate::Error;
use crate::facts::SpecFacts;

pub(super) const CLASS_FIELD: &str = "spec.loadBalancerClass";

/// What it takes to bring a Service in line.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Plan {
    /// Nothing differs.
    Unchanged,
    /// There is no live Service.
    #[non_exhaustive]
    Create {
        /// What to create.
        service: Box<Service>,
    },
    /// The API allows every change in place.
    #[non_exhaustive]
    Update {
        /// What to replace the live Service with. It carries the live UID and resource version.
        service: Box<Service>,
        /// What differs.
        changes: Vec<Change>,
    },
    /// The live Service must be deleted first.
    #[non_exhaustive]
    Recreate {
        /// What to create afterwards.
        service: Box<Service>,
        /// The changes that the API does not allow in place.
        immutable: Vec<Change>,
    },
    /// The live Service is being deleted, so nothing can be done yet.
    #[non_exhaustive]
    WaitForDeletion {
        /// What the deletion waits for.
        finalizers: Vec<String>,
    },
}

/// Decides how to take `live` to `desired`, without any request.
///
/// A spec field that `desired` leaves out returns to its default, whoever set it. Cluster IPs, IP families, node ports
/// and the health-check port are kept while they still apply. Other people's labels, annotations, finalizers and owner
/// references stay. The status of `desired` and its server-set metadata are ignored.
///
/// # Errors
///
/// [`Error::Invalid`] if `desired` has no name, or sets a field that its type forbids.
pub fn plan(desired: &Service, live: Option<&Service>) -> Result<Plan, Error> {
    let Some(live) = live else {
        return Ok(Plan::Create { service: Box::new(successor(desired, &Service::default())?) });
    };
    let mut service = Box::new(successor(desired, live)?);
    if live.metadata.deletion_timestamp.is_some() {
        return Ok(Plan::WaitForDeletion { finalizers: live.metadata.finalizers.clone().unwrap_or_default() });
    }
    let immutable = match (&live.spec, &service.spec) {
        (Some(old), Some(new)) => immutable_changes(old, new),
        _ => Vec::new(),
    };
    if !immutable.is_empty() {
        return Ok(Plan::Recreate { service, immutable });
    }
    edit_in_place(&mut service, desired, live);
    let changes = change::between(live, &service);
    Ok(if changes.is_empty() { Plan::Unchanged } else { Plan::Update { service, changes } })
}

/// `desired` as a new Service that takes over from `old`.
pub(super) fn successor(desired: &Service, old: &Service) -> Result<Service, Error> {
    if desired.metadata.name.as_deref().unwrap_or_default().is_empty() {
        return Err(Error::invalid("metadata.name", "is required, to find the Service again"));
    }
    let mut spec = defaults::complete(desired.spec.as_ref().unwrap_or(&ServiceSpec::default()))?;
    if let Some(old) = &old.spec {
        allocated::keep(&mut spec, old);
    }
    let metadata = metadata::merge(&desired.metadata, &metadata::inheritance(&old.metadata));
    Ok(Service { metadata, spec: Some(spec), status: None })
}

/// Turns a [`successor`] of `live` into an update of it.
pub(super) fn edit_in_place(service: &mut Service, desired: &Service, live: &Service) {
    service.metadata = metadata::merge(&desired.metadata, &live.metadata);
    service.metadata.generate_name.clone_from(&live.metadata.generate_name);
    service.metadata.uid.clone_from(&live.metadata.uid);
    service.metadata.resource_version.clone_from(&live.metadata.resource_version);
}

fn immutable_changes(old: &ServiceSpec, new: &ServiceSpec) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut note =
        |field: &str, from: serde_json::Value, to| changes.push(Change { field: field.to_owned(), from, to });
    // An ExternalName Service has no address, so one can come or go with that type.
    if !old.is_external_name() && !new.is_external_name() {
        let (old_primary, new_primary) = (old.families().first(), new.families().first());
        if old.cluster_ip != new.cluster_ip && !old.is_headless() && old_primary != new_primary {
            note("spec.ipFamilies[0]", old_primary.cloned().into(), new_primary.cloned().into());
        } else if old.cluster_ip != new.cluster_ip {
            note("spec.clusterIP", old.cluster_ip.clone().into(), new.cluster_ip.clone().into());
        } else if let (Some(from), Some(to)) = (old.addresses().get(1), new.addresses().get(1))
            && from != to
        {
            note("spec.clusterIPs[1]", (*from).into(), (*to).into());
        }
    }
    if old.is_load_balancer() && new.is_load_balancer() && old.load_balancer_class != new.load_balancer_class {
        note(CLASS_FIELD, old.load_balancer_class.clone().into(), new.load_balancer_class.clone().into());
    }
    let (from, to) = (old.health_check_node_port, new.health_check_node_port);
    if old.needs_health_check_port() && new.needs_health_check_port() && from != to {
        note("spec.healthCheckNodePort", from.into(), to.into());
    }
    changes
}

#[cfg(test)]
mod tests;
