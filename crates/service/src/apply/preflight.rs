//! Finds out whether a replacement would be accepted, while the old Service still exists.

use std::ops::RangeInclusive;

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use kube::api::{DeleteParams, ListParams, ObjectMeta};
use kube::{Api, ResourceExt};

use super::allocated;
use super::reconcile::write_params;
use crate::Error;
use crate::error::{explain, status_code};
use crate::facts::{SpecFacts, canonical};

const USUAL_NODE_PORTS: RangeInclusive<i32> = 30000..=32767;

pub(super) async fn check(api: &Api<Service>, new: &Service, old: &Service, dry_run: bool) -> Result<(), Error> {
    let (Some(new_spec), Some(old_spec)) = (&new.spec, &old.spec) else { return Ok(()) };
    let claims = allocated::without_claims_of(old_spec, new_spec);
    let candidate = Service { spec: Some(claims.clone()), ..new.clone() };
    match api.create(&write_params(true), &candidate).await {
        Ok(_) => {}
        // The name is checked last, so everything else has passed.
        Err(kube::Error::Api(status)) if status.is_already_exists() => {}
        Err(kube::Error::Api(status)) => return Err(Error::ReplacementRefused { reason: status.message }),
        Err(error) => return Err(Error::during("check the replacement")(error)),
    }
    check_holders(api, new_spec, old).await?;
    if dry_run { Ok(()) } else { check_port_range(api, &claims).await }
}

/// A dry run does not notice that another Service holds an address.
async fn check_holders(api: &Api<Service>, new: &ServiceSpec, old: &Service) -> Result<(), Error> {
    let addresses: Vec<String> = new.addresses().into_iter().map(canonical).collect();
    let node_ports = new.node_ports();
    if addresses.is_empty() && node_ports.is_empty() {
        return Ok(());
    }
    for other in visible_services(api).await?.iter().filter(|other| other.uid() != old.uid()) {
        let Some(spec) = &other.spec else { continue };
        let address = spec.addresses().into_iter().find(|ip| addresses.contains(&canonical(ip)));
        let port = spec.node_ports().into_iter().find(|port| node_ports.contains(port));
        let claim = address.map(|ip| format!("cluster IP {ip}")).or(port.map(|port| format!("node port {port}")));
        if let Some(claim) = claim {
            let holder = format!("{}/{}", other.namespace().unwrap_or_default(), other.name_any());
            return Err(Error::ReplacementRefused { reason: format!("{claim} belongs to the Service {holder}") });
        }
    }
    Ok(())
}

/// The Services of the cluster, or else of the namespace, as far as the user may list them.
async fn visible_services(namespaced: &Api<Service>) -> Result<Vec<Service>, Error> {
    for api in [&Api::all(namespaced.clone().into_client()), namespaced] {
        match api.list(&ListParams::default()).await {
            Ok(list) => return Ok(list.items),
            Err(error) if status_code(&error) == Some(403) => {}
            Err(error) => return Err(Error::during("list Services")(error)),
        }
    }
    Ok(Vec::new())
}

/// No API tells the node port range, and a dry run does not check it. So a port outside the usual range is tried for
/// real, on a Service that selects nothing and is deleted at once.
async fn check_port_range(api: &Api<Service>, claims: &ServiceSpec) -> Result<(), Error> {
    for node_port in claims.node_ports().into_iter().filter(|port| !USUAL_NODE_PORTS.contains(port)) {
        let port = ServicePort { port: 1, node_port: Some(node_port), ..ServicePort::default() };
        let probe = Service {
            metadata: ObjectMeta { generate_name: Some("kelson-port-check-".to_owned()), ..ObjectMeta::default() },
            spec: Some(ServiceSpec {
                type_: Some("NodePort".to_owned()),
                ports: Some(vec![port]),
                ..Default::default()
            }),
            status: None,
        };
        match api.create(&write_params(false), &probe).await {
            Ok(probe) => {
                let deleted = api.delete_opt(&probe.name_any(), &DeleteParams::default()).await;
                deleted.map_err(Error::during("delete the kelson-port-check Service"))?;
            }
            Err(kube::Error::Api(status)) if status.is_invalid() => {
                let cause = status.details.as_ref().and_then(|details| details.causes.first());
                let why = cause.map_or(&status.message, |cause| &cause.message);
                return Err(Error::ReplacementRefused { reason: format!("nodePort {node_port}: {why}") });
            }
            // A quota or a policy against the probe says nothing about the port.
            Err(error) if status_code(&error) == Some(403) => {}
            Err(error) => {
                let reason = format!("nodePort {node_port} could not be checked: {}", explain(&error));
                return Err(Error::ReplacementRefused { reason });
            }
        }
    }
    Ok(())
}
