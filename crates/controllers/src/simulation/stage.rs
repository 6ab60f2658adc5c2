//! Where a simulated pod is in its life. It follows from the pod and the time alone, so a restart loses nothing.

use jiff::{SignedDuration, Timestamp};

use super::{
    behaviour::{Behaviour, Course},
    restarts::is_restarted,
};
use crate::objects::{Phase, Pod};

/// A pod that its owner would replace takes this long to end, or a template that says so would make pods without pause.
const SHORTEST_LIFE: SignedDuration = SignedDuration::from_secs(5);
const FIRST_CRASH_BACKOFF_SECONDS: i64 = 10;
const MAX_CRASH_BACKOFF_SECONDS: i64 = 300;
pub const KILLED: i32 = 137;

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    Starting,
    /// With what is wrong with its annotation.
    Mistyped(String),
    Running {
        is_ready: bool,
    },
    Crashing {
        restarts: i32,
    },
    Ended {
        exit_code: i32,
    },
    Killed,
    TimedOut,
}

impl Stage {
    /// Where the pod is now, and when that changes by itself.
    pub fn of(pod: &Pod, behaviour: Behaviour, now: Timestamp) -> (Self, Option<Timestamp>) {
        let start = pod.status.start_time.unwrap_or(now);
        let deadline = pod.spec.active_deadline_seconds.map(|seconds| after(start, SignedDuration::from_secs(seconds)));
        let up = after(start, behaviour.delay);
        let end = if *pod.spec.restart_policy == "Always" { after(up, SHORTEST_LIFE) } else { up };
        let (stage, next) = match behaviour.course {
            _ if deadline.is_some_and(|deadline| deadline <= now) => return (Self::TimedOut, None),
            _ if now < up => (Self::Starting, Some(up)),
            Course::Running => (Self::Running { is_ready: true }, None),
            Course::Unready => (Self::Running { is_ready: false }, None),
            Course::CrashLoop if pod.spec.containers.iter().any(|it| is_restarted(it, pod)) => {
                let (restarts, next) = restarts_after(now.duration_since(up).as_secs());
                (Self::Crashing { restarts }, Some(after(up, SignedDuration::from_secs(next))))
            }
            // Whoever watches sees it run before it ends. That write wakes it again.
            course if now < end || pod.status.phase == Phase::Pending => {
                (Self::Running { is_ready: course == Course::Succeeded }, (now < end).then_some(end))
            }
            course => (Self::Ended { exit_code: i32::from(course != Course::Succeeded) }, None),
        };
        (stage, next.into_iter().chain(deadline).min())
    }

    pub fn is_over(&self) -> bool {
        matches!(self, Self::Ended { .. } | Self::Killed | Self::TimedOut)
    }
}

fn after(time: Timestamp, duration: SignedDuration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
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
