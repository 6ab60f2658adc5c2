//! How far each container of a pod has come: as far as the pod's stage, unless something holds it up.

use super::{
    checks::{self, Assumptions},
    image,
    restarts::{CRASHED, is_restarted, restarts_all},
    sources::Sources,
    stage::{KILLED, Stage},
};
use crate::objects::{Conditions, Container, ContainerStatus, Phase, Pod};

pub const HAS_SANDBOX: &str = "PodReadyToStartContainers";

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Waiting(Obstacle),
    Running { is_started: bool, is_ready: bool },
    Crashing { restarts: i32 },
    Exited(i32),
}

/// Most have the message that the container shows.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// The pod is slow, or an earlier container is held up.
    Turn,
    Volumes(String),
    Image(String),
    Configuration(String),
    Annotation(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Init,
    Sidecar,
    Main,
    Ephemeral,
}

pub struct Member<'a> {
    pub container: &'a Container,
    pub role: Role,
    /// What the pod's status says now.
    pub shown: Option<&'a ContainerStatus>,
    pub state: State,
}

pub struct Progress<'a> {
    pub stage: Stage,
    pub has_sandbox: bool,
    /// Why each volume that holds up the pod cannot be mounted.
    pub unmounted: Vec<String>,
    /// Those that let something start just now.
    pub assumptions: Assumptions,
    /// In the order in which they start.
    pub members: Vec<Member<'a>>,
}

impl Member<'_> {
    pub fn has_run(&self) -> bool {
        self.shown.is_some_and(|it| it.state.running.is_some() || it.state.terminated.is_some() || it.restart_count > 0)
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.state, State::Waiting(_))
    }

    pub fn is_ready(&self) -> bool {
        matches!((self.role, &self.state), (Role::Init, State::Exited(0)) | (_, State::Running { is_ready: true, .. }))
    }

    /// Whether the containers after it must wait.
    pub fn is_initializing(&self) -> bool {
        match self.role {
            Role::Init => self.state != State::Exited(0),
            Role::Sidecar => matches!(self.state, State::Waiting(_) | State::Running { is_started: false, .. }),
            Role::Main | Role::Ephemeral => false,
        }
    }

    /// Its state if nothing holds it up.
    fn unhindered(&self, pod: &Pod, stage: &Stage) -> State {
        let Self { container, role, .. } = *self;
        match (role, stage) {
            (Role::Init, Stage::Ended { .. } | Stage::Killed | Stage::TimedOut) if !self.has_run() => {
                State::Exited(KILLED)
            }
            (Role::Ephemeral, _) if stage.is_over() => State::Exited(KILLED),
            (Role::Ephemeral, _) => State::Running { is_started: false, is_ready: false },
            (_, Stage::Starting) => State::Waiting(Obstacle::Turn),
            (_, Stage::Mistyped(why)) => State::Waiting(Obstacle::Annotation(why.clone())),
            (Role::Init, _) | (Role::Sidecar, Stage::Ended { .. }) => State::Exited(0),
            (_, Stage::Running { is_ready }) => {
                let is_started = container.unknown_port(&container.startup_probe).is_none();
                let can_be_probed = container.unknown_port(&container.readiness_probe).is_none();
                State::Running { is_started, is_ready: *is_ready && is_started && can_be_probed }
            }
            (_, Stage::Crashing { .. }) if !is_restarted(container, pod) => State::Exited(CRASHED),
            (_, Stage::Crashing { restarts }) => State::Crashing { restarts: *restarts },
            (_, Stage::Ended { exit_code }) => State::Exited(*exit_code),
            (_, Stage::Killed | Stage::TimedOut) => State::Exited(KILLED),
        }
    }
}

impl<'a> Progress<'a> {
    /// What has started is not checked again, so it outlives its ConfigMaps and Secrets, as on a real node.
    pub fn of(pod: &'a Pod, stage: Stage, sources: &dyn Sources) -> Self {
        let is_settled = had_sandbox(pod) || stage.is_over();
        let (assumptions, unmounted) =
            match if is_settled { Ok(Assumptions::new()) } else { checks::volumes(pod, sources) } {
                Ok(assumptions) => (assumptions, Vec::new()),
                Err(unmounted) => (Assumptions::new(), unmounted),
            };
        let has_sandbox = unmounted.is_empty() && !stage.is_over();
        let mut progress = Self { stage, has_sandbox, unmounted, assumptions, members: Vec::new() };
        let (spec, status) = (&pod.spec, &pod.status);
        let init = spec.init_containers.iter().map(|it| (it, if it.is_sidecar() { Role::Sidecar } else { Role::Init }));
        let main = spec.containers.iter().map(|it| (it, Role::Main));
        let ephemeral = pod.ephemeral_containers().iter().map(|it| (it, Role::Ephemeral));
        let mut is_initializing = false;
        for (container, role) in init.chain(main).chain(ephemeral) {
            let statuses = match role {
                Role::Init | Role::Sidecar => &status.init_container_statuses[..],
                Role::Main => &status.container_statuses,
                Role::Ephemeral => pod.ephemeral_statuses(),
            };
            let shown = statuses.iter().find(|it| it.name == container.name);
            let mut member = Member { container, role, shown, state: State::Waiting(Obstacle::Turn) };
            member.state = member.unhindered(pod, &progress.stage);
            if let Err(obstacle) = progress.let_start(pod, &member, is_initializing, sources) {
                member.state = State::Waiting(obstacle);
            }
            is_initializing |= member.is_initializing();
            progress.members.push(member);
        }
        progress
    }

    fn let_start(
        &mut self,
        pod: &Pod,
        member: &Member,
        is_initializing: bool,
        sources: &dyn Sources,
    ) -> Result<(), Obstacle> {
        let (container, has_run) = (member.container, member.has_run());
        if !self.unmounted.is_empty() {
            return Err(Obstacle::Volumes(self.unmounted.join("; ")));
        }
        if self.stage.is_over() || member.is_waiting() || (has_run && member.role == Role::Init) {
            return Ok(());
        }
        if is_initializing && !has_run && member.role != Role::Ephemeral {
            return Err(Obstacle::Turn);
        }
        let mounted = pod.spec.volumes.images().iter().filter(|(volume, _)| container.mounts(volume));
        let mut images = [&container.image].into_iter().chain(mounted.map(|(_, image)| image));
        if let Some((image, why)) = images.find_map(|image| Some((image, image::fault(image)?))) {
            return Err(Obstacle::Image(format!(
                "couldn't parse image name {image:?}: invalid reference format: {why}"
            )));
        }
        if !has_run {
            let assumptions = checks::configuration(pod, container, sources);
            self.assumptions.extend(assumptions.map_err(Obstacle::Configuration)?);
        }
        Ok(())
    }

    /// How often all of the containers have been restarted together.
    pub fn joint_restarts(&self, pod: &Pod) -> i32 {
        let crashes = self
            .members
            .iter()
            .find_map(|it| if let State::Crashing { restarts } = it.state { Some(restarts) } else { None });
        crashes.filter(|_| restarts_all(pod)).unwrap_or(0)
    }

    pub fn phase(&self, pod: &Pod) -> Phase {
        let is_held_up = self.members.iter().any(|it| it.role == Role::Main && it.is_waiting());
        match self.stage {
            Stage::Starting | Stage::Mistyped(_) => Phase::Pending,
            Stage::Ended { exit_code: 0 } => Phase::Succeeded,
            Stage::Ended { .. } | Stage::Killed | Stage::TimedOut => Phase::Failed,
            _ if is_held_up && pod.status.phase == Phase::Pending => Phase::Pending,
            Stage::Running { .. } | Stage::Crashing { .. } => Phase::Running,
        }
    }
}

pub fn had_sandbox(pod: &Pod) -> bool {
    pod.status.phase != Phase::Pending || pod.status.conditions.is_true(HAS_SANDBOX)
}
