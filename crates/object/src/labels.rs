//! Labels, annotations and label selectors.

use std::collections::BTreeMap;

use kelson_meta::{FieldErrors, FieldPath, LabelOperator, LabelRequirement, SelectorError, names};
use kelson_types::meta::v1::LabelSelector;

use crate::checks::Checks;

const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

pub fn validate_labels(labels: &BTreeMap<String, String>, path: &FieldPath, errors: &mut FieldErrors) {
    for (key, value) in labels {
        errors.check(path, key, names::qualified_name);
        errors.check(path, value, names::label_value);
    }
}

pub fn validate_annotations(annotations: &BTreeMap<String, String>, path: &FieldPath, errors: &mut FieldErrors) {
    for key in annotations.keys() {
        // Unlike a label's, an annotation's prefix may have capitals.
        errors
            .check(path, key, |key| names::qualified_name(key).or_else(|_| names::qualified_name(&key.to_lowercase())));
    }
    let size = annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
    errors.max_bytes(path, size, MAX_ANNOTATION_BYTES);
}

pub fn validate_label_selector(selector: &LabelSelector, path: &FieldPath, errors: &mut FieldErrors) {
    validate_labels(&selector.match_labels, &path.child("matchLabels"), errors);
    for (expression, path) in path.child("matchExpressions").items(&selector.match_expressions) {
        let values = path.child("values");
        match (expression.operator.as_str(), expression.values.is_empty()) {
            ("In" | "NotIn", true) => errors.required(&values, "the operators In and NotIn need values"),
            ("Exists" | "DoesNotExist", false) => {
                errors.forbidden(&values, "the operators Exists and DoesNotExist take no values");
            }
            ("In" | "NotIn" | "Exists" | "DoesNotExist", _) => {}
            (other, _) => errors.invalid(&path.child("operator"), other, "must be In, NotIn, Exists or DoesNotExist"),
        }
        errors.check(&path.child("key"), &expression.key, names::qualified_name);
        for (value, path) in values.items(&expression.values) {
            errors.check(&path, value, names::label_value);
        }
    }
}

/// The selector in the form that matches labels. An empty one selects everything.
pub fn to_selector(selector: &LabelSelector) -> Result<kelson_meta::LabelSelector, SelectorError> {
    let labels = selector.match_labels.iter();
    let labels = labels.map(|(key, value)| LabelRequirement::new(key, LabelOperator::Equals, vec![value.clone()]));
    let expressions = selector.match_expressions.iter().map(|expression| {
        LabelRequirement::from_expression(&expression.key, &expression.operator, expression.values.clone())
    });
    labels.chain(expressions).collect()
}

/// The selector as a table cell.
pub fn format_selector(selector: Option<&LabelSelector>) -> String {
    match selector.map(to_selector) {
        Some(Err(_)) => "<error>".to_owned(),
        Some(Ok(selector)) if !selector.is_empty() => selector.to_string(),
        _ => "<none>".to_owned(),
    }
}
