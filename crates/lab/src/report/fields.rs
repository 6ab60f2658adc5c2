//! The fields in which two versions of an object differ.

use std::collections::{BTreeMap, BTreeSet};

use kelson_store::Body;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The items of a list are matched up by the first of these that tells them all apart, or else by their place.
const ITEM_KEYS: [&str; 3] = ["name", "type", "uid"];
/// Whatever lies under a longer path counts as one value, so that paths cannot outgrow their object by much.
const MAX_PATH_BYTES: usize = 256;

/// One field that a write set, changed or removed.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub struct FieldChange {
    /// Such as `spec.containers[name=web].image`.
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<Value>,
}

/// Without the managed fields, which change with every writer and would drown the rest. No object is `null`.
pub(super) fn tree(body: Option<&Body>) -> Value {
    let mut tree = body.and_then(|body| body.parse().ok()).unwrap_or_default();
    if let Some(metadata) = tree.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    tree
}

pub(super) fn compare(old: &Value, new: &Value) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    walk("", Some(old).filter(|it| !it.is_null()), Some(new).filter(|it| !it.is_null()), &mut changes);
    changes
}

fn walk(path: &str, old: Option<&Value>, new: Option<&Value>, changes: &mut Vec<FieldChange>) {
    if old == new {
        return;
    }
    let before = changes.len();
    if let Some((old, new)) = parts(old).zip(parts(new)).filter(|_| path.len() < MAX_PATH_BYTES) {
        for step in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            walk(&format!("{path}{step}"), old.get(step).copied(), new.get(step).copied(), changes);
        }
    }
    // No part differs if it is a single value, is empty, or has only changed its order.
    if changes.len() == before {
        let path = path.strip_prefix('.').unwrap_or(path).to_owned();
        changes.push(FieldChange { path, old: old.cloned(), new: new.cloned() });
    }
}

/// The parts of a value by their step in a path, unless it is compared as a whole.
fn parts(value: Option<&Value>) -> Option<BTreeMap<String, &Value>> {
    match value {
        None => Some(BTreeMap::new()),
        Some(Value::Object(members)) => Some(members.iter().map(|(key, value)| (member_step(key), value)).collect()),
        Some(Value::Array(items)) if items.iter().all(Value::is_object) => {
            let by_key = |key: &str| {
                let keyed = items.iter().filter_map(|item| Some((format!("[{key}={}]", item[key].as_str()?), item)));
                Some(keyed.collect::<BTreeMap<_, _>>()).filter(|keyed| keyed.len() == items.len())
            };
            let by_place = || items.iter().enumerate().map(|(place, item)| (format!("[{place}]"), item)).collect();
            Some(ITEM_KEYS.into_iter().find_map(by_key).unwrap_or_else(by_place))
        }
        Some(_) => None,
    }
}

fn member_step(key: &str) -> String {
    if key.is_empty() || key.contains(['.', '[']) { format!("[{key:?}]") } else { format!(".{key}") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn changes_are_found_at_the_deepest_field() {
        let cases = [
            (json!({"a": {"b": 1, "c": 2}}), json!({"a": {"b": 1, "c": 3}}), "a.c"),
            (json!(null), json!({"a": {"b": 1, "c/d.e": {}}}), r#"a.b a["c/d.e"]"#),
            (json!({"a": ["x"]}), json!({"a": ["x", "y"]}), "a"),
            (json!({"a": [{"name": "x"}]}), json!({"a": [{"name": "y"}, {"name": "x"}]}), "a[name=y].name"),
            (json!({"a": [{"name": "x"}, {"name": "y"}]}), json!({"a": [{"name": "y"}, {"name": "x"}]}), "a"),
            (json!({"a": [{"b": 1}, {"b": 2}]}), json!({"a": [{"b": 1}, {"b": 3}]}), "a[1].b"),
            (json!({"a": {"b": 1}}), json!({"a": 1}), "a"),
            (json!({"a": 1}), json!({"a": 1}), ""),
        ];
        for (old, new, expected) in cases {
            let paths: Vec<_> = compare(&old, &new).into_iter().map(|change| change.path).collect();
            assert_eq!(paths.join(" "), expected, "{old} to {new}");
        }
    }
}
