//! What a kubelet does about a container that crashes, by its rules and the restart policies.

use crate::objects::{Container, Pod, RestartRule};

/// The exit code of a simulated crash.
pub const CRASHED: i32 = 1;

fn matching_rule(container: &Container) -> Option<&RestartRule> {
    let mut rules = container.restart_policy_rules.iter();
    rules.find(|rule| rule.exit_codes.values.contains(&CRASHED) == (rule.exit_codes.operator == "In"))
}

/// Whether a crash starts the pod over, with its init containers.
pub fn restarts_all(pod: &Pod) -> bool {
    pod.lasting_containers().filter_map(matching_rule).any(RestartRule::restarts_all)
}

pub fn is_restarted(container: &Container, pod: &Pod) -> bool {
    let policy =
        if container.restart_policy.is_empty() { &*pod.spec.restart_policy } else { &container.restart_policy };
    *policy != "Never" || matching_rule(container).is_some() || restarts_all(pod)
}
