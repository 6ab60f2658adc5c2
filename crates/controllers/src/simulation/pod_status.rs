//! The status of a simulated pod. It follows from the pod and the time alone, so a restart of the server loses nothing.

use jiff::{SignedDuration, Timestamp};
use kelson_types::core::v1::PodStatus;

use super::behaviour::{Behaviour, Course};
use crate::{
    objects::{
        Condition, Conditions, Container, ContainerState, ContainerStatus, Phase, Pod, Running, Terminated, Waiting,
    },
    typed::Partial,
};

/// A pod that its owner would replace takes this long to end, or a template that says so would make pods without pause.
const SHORTEST_LIFE: SignedDuration = SignedDuration::from_secs(5);
const FIRST_CRASH_BACKOFF_SECONDS: i64 = 10;
const MAX_CRASH_BACKOFF_SECONDS: i64 = 300;
const KILLED: i32 = 137;

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// With the reason that each container gives.
    Starting(&'static str),
    Running {
        is_ready: bool,
    },
    Crashing {
        restarts: i32,
    },
    Ended {
        exit_code: i32,
    },
    TimedOut,
}

impl Stage {
    pub const KILLED: Self = Self::Ended { exit_code: KILLED };
}

fn after(time: Timestamp, duration: SignedDuration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}

/// Where the pod is now, and when that changes by itself.
pub fn stage(pod: &Pod, behaviour: Behaviour, now: Timestamp) -> (Stage, Option<Timestamp>) {
    let start = pod.status.start_time.unwrap_or(now);
    let deadline = pod.spec.active_deadline_seconds.map(|seconds| after(start, SignedDuration::from_secs(seconds)));
    let up = after(start, behaviour.delay);
    let end = if *pod.spec.restart_policy == "Always" { after(up, SHORTEST_LIFE) } else { up };
    let (stage, next) = match behaviour.course {
        _ if deadline.is_some_and(|deadline| deadline <= now) => return (Stage::TimedOut, None),
        _ if now < up && pod.spec.init_containers.is_empty() => (Stage::Starting("ContainerCreating"), Some(up)),
        _ if now < up => (Stage::Starting("PodInitializing"), Some(up)),
        Course::Running => (Stage::Running { is_ready: true }, None),
        Course::Unready => (Stage::Running { is_ready: false }, None),
        Course::CrashLoop if *pod.spec.restart_policy != "Never" => {
            let (restarts, next) = restarts_after(now.duration_since(up).as_secs());
            (Stage::Crashing { restarts }, Some(after(up, SignedDuration::from_secs(next))))
        }
        // Whoever watches sees it run before it ends.
        course if now < end || pod.status.phase == Phase::Pending => {
            (Stage::Running { is_ready: course == Course::Succeeded }, Some(end))
        }
        course => (Stage::Ended { exit_code: i32::from(course != Course::Succeeded) }, None),
    };
    (stage, next.into_iter().chain(deadline).min())
}

/// How often a crashing container has restarted after this many seconds, and the second of its next restart.
fn restarts_after(seconds: i64) -> (i32, i64) {
    let (mut restarts, mut next, mut backoff) = (1, FIRST_CRASH_BACKOFF_SECONDS, FIRST_CRASH_BACKOFF_SECONDS);
    while next <= seconds {
        backoff = MAX_CRASH_BACKOFF_SECONDS.min(backoff * 2);
        (restarts, next) = (restarts + 1, next + backoff);
    }
    (restarts, next)
}

/// The fields of the status that show `stage`, or nothing if the pod shows it already.
pub fn render(pod: &Pod, stage: &Stage, now: Timestamp) -> Option<Partial<PodStatus>> {
    let phase = match stage {
        Stage::Starting(_) => Phase::Pending,
        Stage::Running { .. } | Stage::Crashing { .. } => Phase::Running,
        Stage::Ended { exit_code: 0 } => Phase::Succeeded,
        Stage::Ended { .. } | Stage::TimedOut => Phase::Failed,
    };
    let (status, conditions) = (&pod.status, conditions(pod, stage, now));
    let report = |containers: &[Container], present: &[ContainerStatus], is_init: bool| -> Vec<ContainerStatus> {
        let report = |container: &Container| {
            let has_run = is_init && container.restart_policy != "Always" && !matches!(stage, Stage::Starting(_));
            let stage = if has_run { &Stage::Ended { exit_code: 0 } } else { stage };
            let status = container_status(container, stage, present.iter().find(|it| it.name == container.name), now);
            ContainerStatus { ready: status.ready || has_run, ..status }
        };
        containers.iter().map(report).collect()
    };
    let containers = report(&pod.spec.containers, &status.container_statuses, false);
    let init_containers = report(&pod.spec.init_containers, &status.init_container_statuses, true);
    let is_shown = status.phase == phase
        && status.start_time.is_some()
        && conditions.iter().all(|condition| status.conditions.contains(condition))
        && containers == *status.container_statuses
        && init_containers == *status.init_container_statuses;
    if is_shown {
        return None;
    }
    let foreign = status.conditions.iter().filter(|present| conditions.of_type(&present.r#type).is_none());
    Some(fields!(core::v1::PodStatus {
        phase: phase,
        reason: (*stage == Stage::TimedOut).then_some("DeadlineExceeded"),
        start_time: status.start_time.unwrap_or(now),
        conditions: Vec::from_iter(foreign.chain(&conditions)),
        container_statuses: Vec::from_iter(containers.iter().map(in_full)),
        init_container_statuses: Vec::from_iter(init_containers.iter().map(in_full)),
    }))
}

fn conditions(pod: &Pod, stage: &Stage, now: Timestamp) -> Vec<Condition> {
    let present = &pod.status.conditions;
    let has_ended = matches!(stage, Stage::Ended { .. } | Stage::TimedOut);
    let unready = match stage {
        Stage::Running { is_ready: true } => None,
        Stage::Ended { exit_code: 0 } => Some("PodCompleted"),
        _ if has_ended => Some("PodFailed"),
        _ => Some("ContainersNotReady"),
    };
    let are_open = pod.spec.readiness_gates.iter().all(|gate| present.is_true(&gate.condition_type));
    let gated = (!are_open).then_some("ReadinessGatesNotReady");
    let is_initializing = matches!(stage, Stage::Starting(_)) && !pod.spec.init_containers.is_empty();
    let obstacles = [
        ("PodReadyToStartContainers", has_ended.then_some("")),
        ("Initialized", is_initializing.then_some("ContainersNotInitialized")),
        ("Ready", unready.or(gated)),
        ("ContainersReady", unready),
        ("PodScheduled", None),
    ];
    let condition = |(r#type, obstacle): (&str, Option<&str>)| {
        Condition::new(r#type, obstacle.is_none(), obstacle.unwrap_or_default(), "").after(present, now)
    };
    obstacles.map(condition).into()
}

fn container_status(
    container: &Container,
    stage: &Stage,
    present: Option<&ContainerStatus>,
    now: Timestamp,
) -> ContainerStatus {
    let (ran, ended) = present.map_or((None, None), |it| (it.state.running.as_ref(), it.state.terminated.as_ref()));
    let started_at = ran.and_then(|ran| ran.started_at).or(ended.and_then(|ended| ended.started_at)).or(Some(now));
    let finished_at = ended.and_then(|ended| ended.finished_at).or(Some(now));
    let waiting = |reason: &str| ContainerState { waiting: Some(Waiting { reason: reason.into() }), ..<_>::default() };
    let terminated = |exit_code: i32| {
        let reason = if exit_code == 0 { "Completed" } else { "Error" }.into();
        ContainerState { terminated: Some(Terminated { exit_code, reason, started_at, finished_at }), ..<_>::default() }
    };
    let (state, restarts) = match stage {
        Stage::Starting(reason) => (waiting(reason), 0),
        Stage::Running { .. } => (ContainerState { running: Some(Running { started_at }), ..<_>::default() }, 0),
        Stage::Crashing { restarts } => (waiting("CrashLoopBackOff"), *restarts),
        Stage::Ended { exit_code } => (terminated(*exit_code), 0),
        Stage::TimedOut => (terminated(KILLED), 0),
    };
    ContainerStatus {
        name: container.name.clone(),
        image: container.image.clone(),
        ready: *stage == Stage::Running { is_ready: true },
        restart_count: restarts.max(present.map_or(0, |it| it.restart_count)),
        state: state.into(),
        ..ContainerStatus::default()
    }
}

/// With the fields that follow from those in the cache.
fn in_full(status: &ContainerStatus) -> Partial<kelson_types::core::v1::ContainerStatus> {
    let mut full = Partial::<kelson_types::core::v1::ContainerStatus>::of(status);
    set!(full, started: status.state.running.is_some());
    if status.restart_count > 0 {
        set!(full, last_state.terminated.exit_code: 1, last_state.terminated.reason: "Error");
    }
    full
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Lets the pod settle at each of these seconds, and tells its phase, readiness and restarts.
    fn life(annotation: &str, spec: Value, seconds: &[i64]) -> String {
        let mut object = json!({
            "metadata": {"annotations": {"kelson.dev/simulate": annotation}},
            "spec": {"restartPolicy": "Always", "initContainers": [{"name": "init"}], "containers": [{"name": "app"}]},
        });
        json_patch::merge(&mut object["spec"], &spec);
        let mut settle = |second: &i64| {
            let now = Timestamp::from_second(*second).unwrap();
            for _ in 0..3 {
                let pod: Pod = serde_json::from_value(object.clone()).unwrap();
                let Some(status) = render(&pod, &stage(&pod, Behaviour::of(&pod).unwrap(), now).0, now) else {
                    let restarts = "!".repeat(pod.status.container_statuses[0].restart_count as usize);
                    return format!("{:?}{}{restarts}", pod.status.phase, if pod.is_ready() { "+" } else { "" });
                };
                json_patch::merge(&mut object["status"], status.as_json());
            }
            panic!("the status never settles");
        };
        seconds.iter().map(&mut settle).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_pod_lives_as_its_annotation_says() {
        let never = || json!({"restartPolicy": "Never"});
        let cases = [
            ("", json!({}), "Running+ Running+ Running+"),
            ("slow=10s", json!({}), "Pending Pending Running+"),
            ("unready", json!({}), "Running Running Running"),
            ("crash-loop", json!({}), "Running! Running! Running!!!"),
            ("crash-loop", never(), "Failed Failed Failed"),
            ("failed", json!({}), "Running Failed Failed"),
            ("slow, succeeded", never(), "Pending Pending Succeeded"),
            ("", json!({"activeDeadlineSeconds": 20}), "Running+ Running+ Failed"),
            ("", json!({"readinessGates": [{"conditionType": "a.b/c"}]}), "Running Running Running"),
        ];
        for (annotation, spec, expected) in cases {
            assert_eq!(life(annotation, spec.clone(), &[0, 9, 30]), expected, "{annotation} {spec}");
        }
    }
}
