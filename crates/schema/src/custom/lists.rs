//! `x-kubernetes-list-type`: no two items of a set or a keyed list may be the same.

use std::collections::HashMap;

use kelson_meta::{FieldErrors, FieldPath};
use serde_json::Value;

use super::for_each_value;
use crate::{ListType, Schema};

/// The values of an item's keys.
pub(super) fn key_of<'v>(item: &'v Value, keys: &[String]) -> Vec<Option<&'v Value>> {
    keys.iter().map(|key| item.get(key)).collect()
}

/// Reports repeated items, unless the old object had some too: it may be older than its schema.
pub fn validate_list_types(object: &Value, old: Option<&Value>, schema: &Schema, errors: &mut FieldErrors) {
    let repeats = repeats(object, schema);
    if !repeats.is_empty() && old.is_none_or(|old| self::repeats(old, schema).is_empty()) {
        errors.extend(repeats);
    }
}

fn repeats(object: &Value, schema: &Schema) -> FieldErrors {
    let mut errors = FieldErrors::default();
    for_each_value(object, schema, &FieldPath::ROOT, &mut |value, schema, path| {
        let Some(items) = value.as_array().filter(|items| items.len() > 1) else { return };
        let mut counts: HashMap<Vec<Option<&Value>>, usize> = HashMap::new();
        let mut is_first_repeat = |key| *counts.entry(key).and_modify(|count| *count += 1).or_insert(1) == 2;
        for (item, path) in path.items(items) {
            match &schema.list_type {
                ListType::Atomic => return,
                ListType::Set if is_first_repeat(vec![Some(item)]) => errors.duplicate(&path, item),
                ListType::Map(keys) if item.is_object() && is_first_repeat(key_of(item, keys)) => {
                    let key: Value =
                        keys.iter().filter_map(|key| Some((key.as_str(), item.get(key)?.clone()))).collect();
                    errors.duplicate(&path, key);
                }
                _ => {}
            }
        }
    });
    errors
}
