//! The annotation that tells a simulated pod how to behave.

use jiff::SignedDuration;

use crate::objects::Pod;

pub const ANNOTATION: &str = "kelson.dev/simulate";
const USUAL_SLOWNESS: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Behaviour {
    /// How long the pod takes to start.
    pub delay: SignedDuration,
    pub course: Course,
}

/// What a pod does once it has started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Course {
    Running,
    Unready,
    CrashLoop,
    Failed,
    Succeeded,
}

impl Behaviour {
    pub fn of(pod: &Pod) -> Result<Self, String> {
        let is_work = pod.metadata.controller().is_some_and(|owner| owner.kind == "Job" && owner.group() == "batch");
        let mut behaviour =
            Self { delay: SignedDuration::ZERO, course: if is_work { Course::Succeeded } else { Course::Running } };
        for word in pod.metadata.annotation(ANNOTATION).unwrap_or_default().split(',').map(str::trim) {
            match word {
                "" => {}
                "running" => behaviour.course = Course::Running,
                "unready" => behaviour.course = Course::Unready,
                "crash-loop" => behaviour.course = Course::CrashLoop,
                "failed" => behaviour.course = Course::Failed,
                "succeeded" => behaviour.course = Course::Succeeded,
                "slow" => behaviour.delay = USUAL_SLOWNESS,
                _ => {
                    let delay = word.strip_prefix("slow=").and_then(|delay| delay.parse().ok());
                    behaviour.delay = delay.filter(SignedDuration::is_positive).ok_or_else(|| {
                        format!("{ANNOTATION} has {word:?}; use slow, slow=5s, unready, crash-loop, failed, succeeded or running")
                    })?;
                }
            }
        }
        Ok(behaviour)
    }
}
