//! The status that shows a simulated pod's progress.

use kelson_table::Gate;
use kelson_types::core::v1::PodStatus;

use super::{
    kubelet::Kubelet,
    progress::{HAS_SANDBOX, Member, Obstacle, Progress, Role, State},
    resize,
    stage::Stage,
};
use crate::{
    objects::{Condition, Conditions, ContainerState, ContainerStatus, Pod, Running, Terminated, Waiting},
    typed::Partial,
};

/// The fields of the status, or nothing if the pod shows them already.
pub fn render(pod: &Pod, progress: &Progress, kubelet: &Kubelet) -> Option<Partial<PodStatus>> {
    let (status, phase, conditions) = (&pod.status, progress.phase(pod), conditions(pod, progress, kubelet));
    let (is_on, restarts) = (|gate| kubelet.profile.is_on(gate), progress.joint_restarts(pod));
    let follows_spec = is_on(Gate::InPlacePodLevelResourcesVerticalScaling) && kubelet.pending_resize.is_none();
    let size = follows_spec.then(|| resize::of_pod(pod)).flatten();
    let generation = is_on(Gate::PodObservedGenerationTracking).then_some(pod.metadata.generation);
    let report = |roles: &[Role]| -> Vec<ContainerStatus> {
        let members = progress.members.iter().filter(|it| roles.contains(&it.role));
        members.map(|member| container_status(pod, member, restarts, kubelet)).collect()
    };
    let [init, main, ephemeral] = [&[Role::Init, Role::Sidecar][..], &[Role::Main], &[Role::Ephemeral]].map(report);
    let is_shown = status.phase == phase
        && status.start_time.is_some()
        && size.is_none()
        && generation.is_none_or(|generation| generation == status.observed_generation)
        && pod.pending_resize().is_some() == kubelet.pending_resize.is_some()
        && conditions.iter().all(|condition| status.conditions.contains(condition))
        && init == *status.init_container_statuses
        && main == *status.container_statuses
        && ephemeral == pod.ephemeral_statuses();
    if is_shown {
        return None;
    }
    let foreign = status
        .conditions
        .iter()
        .filter(|it| conditions.of_type(&it.r#type).is_none() && it.r#type != Pod::RESIZE_PENDING);
    let in_full = |status| in_full(status, pod, is_on(Gate::ContainerStopSignals));
    let mut fields = size.unwrap_or_else(Partial::object);
    set!(fields,
        observed_generation: generation,
        phase: phase,
        reason: (progress.stage == Stage::TimedOut).then_some("DeadlineExceeded"),
        start_time: status.start_time.unwrap_or(kubelet.now),
        conditions: Vec::from_iter(foreign.chain(&conditions)),
        container_statuses: Vec::from_iter(main.iter().map(in_full)),
        init_container_statuses: Vec::from_iter(init.iter().map(in_full)),
        ephemeral_container_statuses: Vec::from_iter(ephemeral.iter().map(in_full)),
    );
    Some(fields)
}

fn conditions(pod: &Pod, progress: &Progress, Kubelet { now, pending_resize, .. }: &Kubelet) -> Vec<Condition> {
    let present = &pod.status.conditions;
    let naming = |reason, trait_: &str, has_it: fn(&&Member) -> bool| {
        let names = Vec::from_iter(progress.members.iter().filter(has_it).map(|it| it.container.name.as_str()));
        (!names.is_empty()).then(|| (reason, format!("containers with {trait_} status: [{}]", names.join(" "))))
    };
    let plain = |reason| (reason, String::new());
    let unready = match progress.stage {
        Stage::Ended { exit_code: 0 } => Some(plain("PodCompleted")),
        _ if progress.stage.is_over() => Some(plain("PodFailed")),
        _ => naming("ContainersNotReady", "unready", |it| {
            matches!(it.role, Role::Sidecar | Role::Main) && !it.is_ready()
        }),
    };
    let are_open = pod.spec.readiness_gates.iter().all(|gate| present.is_true(&gate.condition_type));
    let has_begun = progress.members.iter().any(|it| it.role == Role::Main && it.has_run() && !it.is_waiting());
    let uninitialized = naming("ContainersNotInitialized", "incomplete", |it| it.is_initializing());
    let obstacles = [
        (HAS_SANDBOX, (!progress.has_sandbox).then(|| plain(""))),
        ("Initialized", uninitialized.filter(|_| !has_begun)),
        ("Ready", unready.clone().or((!are_open).then(|| plain("ReadinessGatesNotReady")))),
        ("ContainersReady", unready),
        ("PodScheduled", None),
    ];
    let condition = |(r#type, obstacle): (&str, Option<(&str, String)>)| {
        let (holds, (reason, message)) = (obstacle.is_none(), obstacle.unwrap_or_default());
        Condition::new(r#type, holds, reason, message).after(present, *now)
    };
    // A simulated restart of all containers takes no time.
    let restarting = pod.may_restart_all().then(|| condition(("AllContainersRestarting", Some(plain("")))));
    let resizing = pending_resize.iter().map(|it| Condition::new(Pod::RESIZE_PENDING, true, &it.reason, &it.message));
    obstacles.map(condition).into_iter().chain(restarting).chain(resizing.map(|it| it.after(present, *now))).collect()
}

/// The reason and the message of a container that waits.
pub fn waiting(pod: &Pod, obstacle: &Obstacle) -> Waiting {
    let usual = if pod.spec.init_containers.is_empty() { "ContainerCreating" } else { "PodInitializing" };
    let (reason, message) = match obstacle {
        Obstacle::Turn => (usual, ""),
        Obstacle::Volumes(why) => (usual, &**why),
        Obstacle::Image(why) => ("InvalidImageName", &**why),
        Obstacle::Configuration(why) | Obstacle::Annotation(why) => ("CreateContainerConfigError", &**why),
    };
    Waiting { reason: reason.into(), message: message.into() }
}

fn container_status(pod: &Pod, member: &Member, joint_restarts: i32, kubelet: &Kubelet) -> ContainerStatus {
    let (&Member { container, shown, role, .. }, now) = (member, kubelet.now);
    let (ran, ended) = shown.map_or((None, None), |it| (it.state.running.as_ref(), it.state.terminated.as_ref()));
    let started_at = ran.and_then(|ran| ran.started_at).or(ended.and_then(|ended| ended.started_at)).or(Some(now));
    let finished_at = ended.and_then(|ended| ended.finished_at).or(Some(now));
    let (mut state, mut restart_count) = (ContainerState::default(), shown.map_or(0, |it| it.restart_count));
    if role == Role::Init {
        restart_count = restart_count.max(joint_restarts);
    }
    match &member.state {
        State::Waiting(obstacle) => state.waiting = Some(waiting(pod, obstacle)),
        State::Running { .. } => state.running = Some(Running { started_at }),
        State::Crashing { restarts } => {
            state.waiting = Some(Waiting { reason: "CrashLoopBackOff".into(), message: String::new() });
            restart_count = restart_count.max(*restarts);
        }
        &State::Exited(exit_code) => {
            let reason = if exit_code == 0 { "Completed" } else { "Error" }.into();
            state.terminated = Some(Terminated { exit_code, reason, started_at, finished_at });
        }
    }
    let is_started = matches!(member.state, State::Running { is_started: true, .. });
    let has_size = role != Role::Ephemeral && kubelet.profile.is_on(Gate::InPlacePodVerticalScaling);
    let kept = shown.and_then(|it| it.resources.clone());
    let kept = kept.filter(|kept| kubelet.pending_resize.is_some() || **kept == container.resources);
    let resources = has_size.then(|| kept.unwrap_or_else(|| container.resources.clone().into()));
    ContainerStatus {
        name: container.name.clone(),
        image: container.image.clone(),
        ready: member.is_ready(),
        started: (role != Role::Ephemeral).then_some(is_started),
        restart_count,
        state: state.into(),
        allocated_resources: resources
            .as_ref()
            .filter(|it| !it.requests.is_empty())
            .map(|it| it.requests.clone().into()),
        resources,
    }
}

/// With the fields that follow from those in the cache.
fn in_full(
    status: &ContainerStatus,
    pod: &Pod,
    has_stop_signal: bool,
) -> Partial<kelson_types::core::v1::ContainerStatus> {
    let mut full = Partial::<kelson_types::core::v1::ContainerStatus>::of(status);
    if has_stop_signal && let Some(container) = pod.all_containers().find(|it| it.name == status.name) {
        set!(full, stop_signal: container.lifecycle.stop_signal.as_deref().unwrap_or("SIGTERM"));
    }
    let is_init = pod.spec.init_containers.iter().any(|it| it.name == status.name && !it.is_sidecar());
    if status.restart_count > 0 && !is_init {
        set!(full, last_state.terminated.exit_code: 1, last_state.terminated.reason: "Error");
    }
    full
}
