//! The rules that turn what was read into findings. A cause is reported once, by its most specific code.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Endpoints, ServiceSpec};
use kube::ResourceExt;

use super::FindingCode::*;
use super::wire::{NamedPort, Pod, Slice};
use super::{Finding, Port, Report, State, legacy, pods, some_of};
use crate::facts::{SpecFacts, family_of};

pub(super) struct Case<'a> {
    pub report: &'a Report,
    pub spec: &'a ServiceSpec,
    pub slices: &'a [Slice],
}

impl Case<'_> {
    pub fn diagnose(&self, pods: Option<&[Pod]>, endpoints: Option<&Endpoints>, now: Timestamp) -> Vec<Finding> {
        let mut findings = Vec::from_iter(self.stuck_deleting(now).or_else(|| self.load_balancer_pending()));
        if self.spec.is_external_name() {
            return findings;
        }
        let selector = self.spec.selector.as_ref().filter(|selector| !selector.is_empty());
        let mut selected = Vec::new();
        let mut causes = Vec::new();
        if let (Some(selector), Some(pods)) = (selector, pods) {
            selected.extend(pods.iter().filter(|pod| pod.is_active() && pod.matches(selector)));
            causes.extend(selected.is_empty().then(|| pods::no_match(selector, pods)));
        }
        causes.extend(self.not_ready(&selected));
        causes.extend(self.report.ports.iter().filter_map(|port| self.unserved(port, &selected)));
        causes.extend(self.family_mismatch(&selected));
        if causes.is_empty() && self.report.ready == 0 {
            causes.push(self.no_endpoints(&selected));
        }
        findings.append(&mut causes);
        findings.extend(endpoints.into_iter().flat_map(|endpoints| legacy::compare(self, endpoints)));
        findings
    }

    fn stuck_deleting(&self, now: Timestamp) -> Option<Finding> {
        let service = &self.report.service;
        let seconds = now.duration_since(service.metadata.deletion_timestamp.as_ref()?.0).as_secs().max(0);
        let waited = jiff::SignedDuration::from_secs(seconds);
        let cause = format!("Its deletion has waited {waited:#} for {}.", service.finalizers().join(", "));
        let next_step = "Check the controller behind each finalizer. Removing one by hand can leak what it guards.";
        Some(Finding::new(StuckDeleting, cause, next_step))
    }

    fn load_balancer_pending(&self) -> Option<Finding> {
        let status = self.report.service.status.as_ref();
        let ingress = status.and_then(|status| status.load_balancer.as_ref()?.ingress.as_ref()?.first());
        if !self.spec.is_load_balancer() || ingress.is_some() {
            return None;
        }
        let next_step = match &self.spec.load_balancer_class {
            Some(class) => format!("Read the Events, and check that a controller for the class {class} runs."),
            None => "Read the Events, and check that the cluster has a load-balancer controller.".to_owned(),
        };
        Some(Finding::new(LoadBalancerPending, "No load balancer has given the Service an address.", next_step))
    }

    /// Pods know why they are not ready, and show up before they have an address. Slices cover what has no pod.
    fn not_ready(&self, selected: &[&Pod]) -> Option<Finding> {
        let endpoints = self.report.endpoints.iter().filter(|endpoint| endpoint.state == State::NotReady);
        let mut unready: BTreeMap<&str, Option<&str>> =
            endpoints.map(|endpoint| (endpoint.pod.as_deref().unwrap_or(&endpoint.address), None)).collect();
        let publishes_all = self.spec.publish_not_ready_addresses == Some(true);
        for pod in selected.iter().filter(|pod| !publishes_all || pod.status.pod_ips.is_empty()) {
            if let Some(trouble) = pod.trouble() {
                unready.insert(&pod.metadata.name, Some(trouble));
            }
        }
        let names =
            unready.iter().map(|(name, why)| why.map_or_else(|| (*name).to_owned(), |why| format!("{name} ({why})")));
        let cause = format!("Not ready, and so without traffic: {}.", some_of(names));
        let first = unready.keys().next()?;
        let next_step = match family_of(first) {
            Some(_) => "Check these backends, and whatever sets their readiness in the slices.".to_owned(),
            None => format!("See why with: kubectl -n {} describe pod {first}", self.report.namespace),
        };
        Some(Finding::new(PodsNotReady, cause, next_step))
    }

    fn unserved(&self, port: &Port, selected: &[&Pod]) -> Option<Finding> {
        let has_no_backend = port.backends.is_empty() && self.report.total > 0;
        if self.spec.has_selector() && port.target_port.parse::<i32>().is_err() {
            let target = (port.target_port.as_str(), port.protocol.as_str());
            let lacking = selected.iter().filter(|pod| !pod.ports().any(|port| port.identity() == target));
            let lacking: Vec<&str> = lacking.map(|pod| pod.metadata.name.as_str()).collect();
            if !lacking.is_empty() || (has_no_backend && selected.is_empty()) {
                let pods = if lacking.is_empty() { "the pods".to_owned() } else { some_of(lacking) };
                let cause = format!("Port {} targets {}, which is missing from {pods}.", port.port, show_port(target));
                let next_step = "Give a container port that name and protocol, or set targetPort to a number.";
                return Some(Finding::new(NamedPortMissing, cause, next_step));
            }
        }
        has_no_backend.then(|| {
            let offered: BTreeSet<_> = self.slices.iter().flat_map(Slice::ports).map(NamedPort::identity).collect();
            let offered =
                if offered.is_empty() { "no ports".to_owned() } else { some_of(offered.into_iter().map(show_port)) };
            let wanted = show_port((&port.name, &port.protocol));
            let cause = format!("Port {} needs {wanted} in a slice, but the slices have {offered}.", port.port);
            Finding::new(PortNameMismatch, cause, "Give the slice's port the same name and protocol as the Service's.")
        })
    }

    fn family_mismatch(&self, selected: &[&Pod]) -> Option<Finding> {
        let filled = self.slices.iter().filter(|slice| !slice.endpoints().is_empty());
        let mut present: BTreeSet<&str> = filled.map(|slice| slice.address_type.as_str()).collect();
        if present.is_empty() {
            present.extend(selected.iter().flat_map(|pod| &pod.status.pod_ips).filter_map(|ip| family_of(&ip.ip)));
        }
        let wanted = self.spec.families();
        let unserved: Vec<&String> = wanted.iter().filter(|family| !present.contains(family.as_str())).collect();
        // A headless Service has no address that could lead nowhere: one family with backends is enough.
        let is_fine = unserved.is_empty() || (self.spec.is_headless() && unserved.len() < wanted.len());
        if present.is_empty() || is_fine {
            return None;
        }
        let cause = format!("The Service has no backend for {}: they are all {}.", some_of(unserved), some_of(present));
        let next_step = "Give the backends addresses of the Service's family, or change spec.ipFamilies.";
        Some(Finding::new(AddressFamilyMismatch, cause, next_step))
    }

    fn no_endpoints(&self, selected: &[&Pod]) -> Finding {
        let (cause, next_step) = if self.report.total > 0 {
            ("Every endpoint is terminating.", "Check why nothing replaces them.".to_owned())
        } else if !self.spec.has_selector() {
            let label = format!("kubernetes.io/service-name={}", self.report.name);
            (
                "There is no selector, and no slice lists an endpoint.",
                format!("Add a selector, or a slice labelled {label}."),
            )
        } else if selected.is_empty() {
            ("No slice lists an endpoint.", "Check that ready pods match the selector.".to_owned())
        } else {
            (
                "Pods match and are ready, but no slice lists them.",
                "Check that the EndpointSlice controller runs.".to_owned(),
            )
        };
        Finding::new(NoEndpoints, cause, next_step)
    }
}

fn show_port((name, protocol): (&str, &str)) -> String {
    if name.is_empty() { format!("an unnamed {protocol} port") } else { format!("the {protocol} port {name:?}") }
}
