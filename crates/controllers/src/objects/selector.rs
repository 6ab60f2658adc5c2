//! Label selectors as objects state them.

use kelson_meta::{LabelOperator, LabelRequirement, LabelSelector};
use serde::{Deserialize, Serialize};

use super::Labels;
use crate::typed::{Field, Fits};

/// The empty selector matches everything. One that is not valid matches nothing.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(from = "Stated", into = "Stated")]
pub struct Selector {
    pub match_labels: Labels,
    match_expressions: Vec<Expression>,
    parsed: Option<LabelSelector>,
}

/// A selector that is stated as a plain map, as a ReplicationController's is.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(from = "Labels", into = "Labels")]
pub struct PlainSelector(pub Selector);

view! {
    struct Stated: meta::v1::LabelSelector {
        match_labels: Labels,
        match_expressions: Vec<Expression>,
    }

    struct Expression: meta::v1::LabelSelectorRequirement {
        key: String,
        operator: String,
        values: Vec<String>,
    }
}

impl Field for Selector {}
impl Fits<kelson_types::meta::v1::LabelSelector> for Selector {}
impl Field for PlainSelector {}
impl Fits<Labels> for PlainSelector {}

impl From<Selector> for Stated {
    fn from(Selector { match_labels, match_expressions, .. }: Selector) -> Self {
        Self { match_labels, match_expressions }
    }
}

impl From<PlainSelector> for Labels {
    fn from(selector: PlainSelector) -> Self {
        selector.0.match_labels
    }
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

impl From<Labels> for PlainSelector {
    fn from(match_labels: Labels) -> Self {
        Self(Stated { match_labels, match_expressions: Vec::new() }.into())
    }
}

impl Default for Selector {
    fn default() -> Self {
        Stated::default().into()
    }
}

impl Selector {
    /// As a request's `labelSelector` states it. Nothing if it is not valid.
    pub fn to_query(&self) -> Option<String> {
        let expressions = self.parsed.as_ref()?.requirements().iter().map(ToString::to_string);
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        Some(labels.chain(expressions).collect::<Vec<_>>().join(","))
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.parsed.as_ref().is_some_and(|expressions| expressions.matches_labels(labels))
    }
}
