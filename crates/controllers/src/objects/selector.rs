//! Label selectors as objects state them.

use kelson_meta::{LabelOperator, LabelRequirement, LabelSelector};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Labels;

/// The empty selector matches everything. One that is not valid matches nothing.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Stated")]
pub struct Selector {
    pub match_labels: Labels,
    match_expressions: Vec<Expression>,
    parsed: Option<LabelSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stated {
    match_labels: Labels,
    match_expressions: Vec<Expression>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
struct Expression {
    key: String,
    operator: String,
    values: Vec<String>,
}

impl From<Stated> for Selector {
    fn from(stated: Stated) -> Self {
        let requirement = |stated: &Expression| {
            LabelRequirement::new(&stated.key, LabelOperator::from_name(&stated.operator)?, stated.values.clone()).ok()
        };
        let parsed = stated.match_expressions.iter().map(requirement).collect();
        Self { match_labels: stated.match_labels, match_expressions: stated.match_expressions, parsed }
    }
}

impl From<Labels> for Selector {
    fn from(match_labels: Labels) -> Self {
        Stated { match_labels, match_expressions: Vec::new() }.into()
    }
}

impl Default for Selector {
    fn default() -> Self {
        Stated::default().into()
    }
}

impl Selector {
    pub fn to_json(&self) -> Value {
        json!({"matchLabels": self.match_labels, "matchExpressions": self.match_expressions})
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.parsed.as_ref().is_some_and(|expressions| expressions.matches_labels(labels))
    }
}
