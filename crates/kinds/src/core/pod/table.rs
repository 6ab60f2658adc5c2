//! The line that `kubectl get pods` shows.

use std::borrow::Cow;

use jiff::Timestamp;
use kelson_table::{Change, Profile};
use kelson_types::core::v1::{ContainerStateTerminated, ContainerStatus, Pod};
use serde_json::{Value, json};

use super::{condition_is_true, is_finished};
use crate::Column;
use crate::checks::Seen;
use crate::common::table::{self, row};
use crate::pod_spec::is_sidecar;
use kelson_object::age;

const SHOWS_A_FAILURE_OVER_COMPLETED: Change = Change::since("1.35");

pub(super) const COLUMNS: &[Column] = &[
    Column::NAME,
    Column::string("Ready"),
    Column::string("Status"),
    Column::string("Restarts"),
    Column::AGE,
    Column::wide("IP"),
    Column::wide("Node"),
    Column::wide("Nominated Node"),
    Column::wide("Readiness Gates"),
];

pub(super) fn cells(pod: &Pod, now: Timestamp, profile: Profile) -> Vec<Value> {
    let Pod { metadata, spec, status } = pod;
    let sidecars: Seen<&String> = spec.init_containers.iter().filter(|it| is_sidecar(it)).map(|it| &it.name).collect();
    let is_sidecar_status = |container: &ContainerStatus| sidecars.contains(&&container.name);
    let started_sidecar = |container: &ContainerStatus| is_sidecar_status(container) && container.started == Some(true);

    // Init containers count up to the first that the pod still waits for.
    let inits = &status.init_container_statuses;
    let blocker = inits.iter().enumerate().find(|(_, it)| !succeeded(it) && !started_sidecar(it));
    let reached = inits.iter().take(blocker.map_or(inits.len(), |(i, _)| i + 1));
    let initialized = blocker.is_none() || condition_is_true(pod, "Initialized");
    let regular = if initialized { status.container_statuses.as_slice() } else { &[] };

    let ready = reached.clone().filter(|it| !succeeded(it) && started_sidecar(it) && it.ready).count()
        + regular.iter().filter(|it| is_serving(it)).count();
    let total = spec.containers.len() + spec.init_containers.iter().filter(|it| is_sidecar(it)).count();
    let restarting = reached.filter(|it| !initialized || is_sidecar_status(it)).chain(regular);

    let init_summary = blocker.map(|(i, container)| match trouble(container) {
        Some(reason) if reason != "PodInitializing" => format!("Init:{reason}").into(),
        _ => format!("Init:{i}/{}", spec.init_containers.len()).into(),
    });
    let met: Seen<&String> = status.conditions.iter().filter(|it| it.status == "True").map(|it| &it.r#type).collect();
    let gates = match spec.readiness_gates.as_slice() {
        [] => "<none>".to_owned(),
        gates => format!("{}/{}", gates.iter().filter(|it| met.contains(&&it.condition_type)).count(), gates.len()),
    };
    row![
        metadata.name,
        format!("{ready}/{total}"),
        summary(pod, regular, init_summary, profile),
        restarts(restarting, now),
        table::age(metadata, now),
        table::or(&status.pod_ip, "<none>"),
        table::or(&spec.node_name, "<none>"),
        table::or(&status.nominated_node_name, "<none>"),
        gates,
    ]
}

fn succeeded(container: &ContainerStatus) -> bool {
    container.state.terminated.as_ref().is_some_and(|ended| ended.exit_code == 0)
}

fn is_serving(container: &ContainerStatus) -> bool {
    container.ready && container.state.running.is_some() && trouble(container).is_none()
}

/// Why a container is not running, if its state says.
fn trouble(container: &ContainerStatus) -> Option<Cow<'_, str>> {
    let waiting = container.state.waiting.as_ref().filter(|waiting| !waiting.reason.is_empty());
    waiting.map(|waiting| waiting.reason.as_str().into()).or_else(|| container.state.terminated.as_deref().map(ending))
}

fn ending(ended: &ContainerStateTerminated) -> Cow<'_, str> {
    match (ended.reason.as_str(), ended.signal) {
        ("", 0) => format!("ExitCode:{}", ended.exit_code).into(),
        ("", signal) => format!("Signal:{signal}").into(),
        (reason, _) => reason.into(),
    }
}

/// The one word for the pod: the most specific thing that is known to hold it up.
fn summary<'a>(
    pod: &'a Pod,
    regular: &'a [ContainerStatus],
    init_summary: Option<Cow<'a, str>>,
    profile: Profile,
) -> Cow<'a, str> {
    let status = &pod.status;
    if pod.metadata.deletion_timestamp.is_some() {
        if status.reason == "NodeLost" {
            return "Unknown".into();
        } else if !is_finished(pod) {
            return "Terminating".into();
        }
    }
    let gated = status.conditions.iter().any(|it| it.r#type == "PodScheduled" && it.reason == "SchedulingGated");
    match regular.iter().find_map(trouble).or(init_summary) {
        Some(reason) if reason == "Completed" => {
            let failed = regular.iter().filter_map(|it| it.state.terminated.as_deref()).find(|it| it.exit_code != 0);
            let serving = regular.iter().any(is_serving);
            match failed.filter(|_| profile.has(SHOWS_A_FAILURE_OVER_COMPLETED)) {
                _ if serving && condition_is_true(pod, "Ready") => "Running".into(),
                Some(failed) => ending(failed),
                None if serving => "NotReady".into(),
                None => reason,
            }
        }
        Some(reason) => reason,
        None if gated => "SchedulingGated".into(),
        None if status.reason.is_empty() => status.phase.as_str().into(),
        None => status.reason.as_str().into(),
    }
}

fn restarts<'a>(containers: impl Iterator<Item = &'a ContainerStatus> + Clone, now: Timestamp) -> String {
    let count: i64 = containers.clone().map(|container| i64::from(container.restart_count)).sum();
    let endings = containers.filter_map(|container| container.last_state.terminated.as_ref());
    match endings.map(|ended| ended.finished_at).max().filter(|last| count != 0 && !last.is_zero()) {
        Some(last) => format!("{count} ({} ago)", age(last, now)),
        None => count.to_string(),
    }
}

pub(super) fn row_conditions(pod: &Pod) -> Vec<Value> {
    let phase = &pod.status.phase;
    let completed = || json!({"type": "Completed", "status": "True", "reason": phase, "message": "The pod has ended."});
    is_finished(pod).then(completed).into_iter().collect()
}
