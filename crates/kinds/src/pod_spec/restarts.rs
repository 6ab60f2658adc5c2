//! When a container that has ended is started again.

use kelson_meta::{FieldErrors, FieldPath};
use kelson_table::{Change, Gate, Profile};
use kelson_types::core::v1::{Container, ContainerRestartRule, PodSpec};

use super::{ContainerList, is_sidecar};
use crate::checks::Checks;

pub(super) const RESTART_POLICIES: &[&str] = &["Always", "OnFailure", "Never"];
const RESTART_ALL: &str = "RestartAllContainers";
const MAX_RULES: usize = 20;
const MAX_EXIT_CODES: usize = 255;
const LONG_LISTS_ARE_TOO_MANY: Change = Change::since("1.36");

pub(super) fn validate_restart_rules(
    container: &Container,
    list: ContainerList,
    profile: Profile,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    errors.one_of(&path.child("restartPolicy"), &container.restart_policy, RESTART_POLICIES);
    let (rules, rules_path) = (&container.restart_policy_rules, path.child("restartPolicyRules"));
    if rules.is_empty() {
        return;
    }
    if container.restart_policy.is_none() {
        errors.required(&path.child("restartPolicy"), "a container with restartPolicyRules needs its own policy");
        if list == ContainerList::Init {
            return;
        }
    }
    let can_restart_all = profile.is_on(Gate::RestartAllContainersOnContainerExits);
    if list == ContainerList::Init && is_sidecar(container) && !can_restart_all {
        return errors.forbidden(&rules_path, "a sidecar is always restarted, so it cannot have rules");
    }
    let limit = |path: &FieldPath, count, most, errors: &mut FieldErrors| match profile.has(LONG_LISTS_ARE_TOO_MANY) {
        true => errors.max_items(path, count, most),
        false => errors.max_bytes(path, count, most),
    };
    limit(&rules_path, rules.len(), MAX_RULES, errors);
    let actions: &[_] = if can_restart_all { &["Restart", RESTART_ALL] } else { &["Restart"] };
    for (rule, path) in rules_path.items(rules) {
        errors.one_of(&path.child("action"), &rule.action, actions);
        let path = path.child("exitCodes");
        let Some(codes) = &rule.exit_codes else {
            errors.required(&path, "a rule needs the exit codes that it applies to");
            continue;
        };
        errors.one_of(&path.child("operator"), &codes.operator, &["In", "NotIn"]);
        limit(&path.child("values"), codes.values.len(), MAX_EXIT_CODES, errors);
    }
}

/// Whether some container's exit can start the whole pod over.
pub(crate) fn can_restart_all(spec: &PodSpec) -> bool {
    let mut rules = spec.containers.iter().chain(&spec.init_containers).flat_map(|it| &it.restart_policy_rules);
    rules.any(|rule| rule.action == RESTART_ALL)
}

/// The container's rules decide first, then its own policy, and then the pod's.
pub(crate) fn restarts_after(exit_code: i32, container: Option<&Container>, pod_policy: &str) -> bool {
    let applies = |rule: &ContainerRestartRule| {
        rule.exit_codes.as_ref().is_some_and(|codes| codes.values.contains(&exit_code) == (codes.operator == "In"))
    };
    let policy = container.and_then(|it| it.restart_policy.as_deref()).unwrap_or(pod_policy);
    container.is_some_and(|it| it.restart_policy_rules.iter().any(applies))
        || policy == "Always"
        || (policy == "OnFailure" && exit_code != 0)
}
