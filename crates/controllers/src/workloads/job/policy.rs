//! A Job's own rules for what a failed pod means, and for when enough has succeeded.

use serde::{Deserialize, Serialize};

use super::indexes::Indexes;
use crate::{
    objects::{Condition, Conditions, Pod},
    typed::{Field, Fits},
};

view! {
    pub struct FailurePolicy: batch::v1::PodFailurePolicy {
        rules: Vec<FailureRule>,
    }

    struct FailureRule: batch::v1::PodFailurePolicyRule {
        action: Action,
        on_exit_codes: Option<ExitCodes>,
        on_pod_conditions: Option<Vec<Condition>>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub enum Action {
    FailJob,
    FailIndex,
    Ignore,
    #[default]
    #[serde(other)]
    Count,
}

impl Field for Action {}
impl Fits<String> for Action {}
fits!(Condition: kelson_types::batch::v1::PodFailurePolicyOnPodConditionsPattern { r#type, status });

view! {
    struct ExitCodes: batch::v1::PodFailurePolicyOnExitCodesRequirement {
        container_name: Option<String>,
        operator: String,
        values: Vec<i32>,
    }
}

impl FailurePolicy {
    /// What the first rule that matches a failed pod says.
    pub fn action(&self, pod: &Pod) -> Action {
        self.rules.iter().find(|rule| rule.matches(pod)).map_or(Action::Count, |rule| rule.action)
    }
}

impl FailureRule {
    fn matches(&self, pod: &Pod) -> bool {
        let has = |wanted: &Condition| {
            pod.status.conditions.of_type(&wanted.r#type).is_some_and(|it| it.status == wanted.status)
        };
        self.on_exit_codes.as_ref().is_some_and(|codes| codes.match_any_of(pod))
            || self.on_pod_conditions.iter().flatten().any(has)
    }
}

impl ExitCodes {
    fn match_any_of(&self, pod: &Pod) -> bool {
        let containers = pod.status.container_statuses.iter().chain(pod.status.init_container_statuses.iter());
        let named = containers.filter(|it| self.container_name.as_ref().is_none_or(|name| *name == it.name));
        let mut codes = named.filter_map(|container| Some(container.state.terminated.as_ref()?.exit_code));
        codes.any(|code| code != 0 && self.values.contains(&code) == (self.operator == "In"))
    }
}

view! {
    pub struct SuccessPolicy: batch::v1::SuccessPolicy {
        rules: Vec<SuccessRule>,
    }

    struct SuccessRule: batch::v1::SuccessPolicyRule {
        succeeded_indexes: Option<String>,
        succeeded_count: Option<i32>,
    }
}

impl SuccessPolicy {
    pub fn is_met(&self, succeeded: &Indexes, completions: i32) -> bool {
        self.rules.iter().any(|rule| {
            match rule.succeeded_indexes.as_deref().map(|it| Indexes::parse(it, completions)) {
                Some(listed) => listed.count_shared(succeeded) >= rule.succeeded_count.unwrap_or(listed.count()).max(1),
                None => rule.succeeded_count.is_some_and(|needed| succeeded.count() >= needed),
            }
        })
    }
}
