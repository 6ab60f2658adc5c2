//! What the pods behind a selector say.

use std::collections::BTreeMap;

use super::wire::{NamedPort, Pod};
use super::{Finding, FindingCode};

pub(super) type Labels = BTreeMap<String, String>;

impl Pod {
    pub(super) fn matches(&self, selector: &Labels) -> bool {
        selector.iter().all(|(key, value)| self.metadata.labels.get(key) == Some(value))
    }

    pub(super) fn is_active(&self) -> bool {
        self.metadata.deletion_timestamp.is_none() && !matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    /// Why the pod is not ready, or `None` if it is.
    pub(super) fn trouble(&self) -> Option<&str> {
        let status = &self.status;
        if status.conditions.iter().any(|condition| condition.r#type == "Ready" && condition.status == "True") {
            return None;
        }
        let mut containers = status.init_container_statuses.iter().chain(&status.container_statuses);
        let waiting = containers.find_map(|container| container.state.waiting.reason.as_deref());
        Some(waiting.unwrap_or(match status.phase.as_str() {
            "Running" => "running, not ready",
            _ if self.spec.node_name.is_empty() => "not scheduled",
            _ => "not started",
        }))
    }

    /// The ports that a named target can resolve to: those of containers and of sidecars.
    pub(super) fn ports(&self) -> impl Iterator<Item = &NamedPort> {
        let sidecars = self.spec.init_containers.iter().filter(|container| container.restart_policy == "Always");
        self.spec.containers.iter().chain(sidecars).flat_map(|container| &container.ports)
    }
}

pub(super) fn show_selector(selector: &Labels) -> String {
    show(selector.iter())
}

fn show<'a>(labels: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    labels.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

/// The finding for a selector that matches none of the active `pods` of its namespace.
pub(super) fn no_match(selector: &Labels, pods: &[Pod]) -> Finding {
    let wanted = show_selector(selector);
    let finding = |cause: String, next_step| Finding::new(FindingCode::NoMatchingPods, cause, next_step);
    if pods.iter().any(|pod| pod.matches(selector)) {
        let cause = format!("Every pod with {wanted} has finished or is being deleted.");
        return finding(cause, "Check why the workload does not replace them.");
    }
    let scored = pods.iter().filter(|pod| pod.is_active()).map(|pod| (nearest_labels(selector, pod), pod));
    match scored.max_by(|((a, _), _), ((b, _), _)| a.total_cmp(b)) {
        Some(((_, labels), pod)) if !labels.is_empty() => finding(
            format!("No pod has {wanted}. The nearest is {}, with {}.", pod.metadata.name, show(labels.into_iter())),
            "Correct the selector or the pods' labels.",
        ),
        _ => finding(
            format!("No pod has {wanted}, and none in this namespace has labels like it."),
            "Start the workload, or check that it is in the Service's namespace.",
        ),
    }
}

/// For each term of the selector, the pod's most similar label; and how similar they are in all.
fn nearest_labels<'a>(selector: &Labels, pod: &'a Pod) -> (f64, BTreeMap<&'a String, &'a String>) {
    let similarity = strsim::normalized_damerau_levenshtein;
    let (mut total, mut nearest) = (0.0, BTreeMap::new());
    for (key, value) in selector {
        let scored = pod.metadata.labels.iter().map(|(k, v)| (similarity(key, k) + similarity(value, v), k, v));
        if let Some((score, key, value)) = scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
            total += score;
            nearest.insert(key, value);
        }
    }
    (total, nearest)
}
