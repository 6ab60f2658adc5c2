//! Strategic merge patch: a merge patch in which the schema says which lists merge, and `$` keys give directions.

use std::collections::HashSet;

use kelson_meta::ApiError;
use kelson_schema::Schema;
use serde_json::{Map, Value};

use super::strategic_list::ListPatch;
use crate::fields::shape;
use crate::json::describe;

pub(super) const PATCH: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const SET_ORDER: &str = "$setElementOrder/";
const DELETE_VALUES: &str = "$deleteFromPrimitiveList/";

/// Applies a strategic merge patch.
pub fn strategic_patch(object: &mut Value, patch: Value, schema: &Schema) -> Result<(), ApiError> {
    let outcome = match (object, patch) {
        (Value::Object(object), Value::Object(patch)) => patch_object(object, patch, schema),
        (_, Value::Null) => Ok(()),
        (_, patch) => Err(format!("it must be an object, not {}", describe(&patch))),
    };
    outcome.map_err(|why| ApiError::bad_request(format!("the strategic merge patch is malformed: {why}")))
}

pub(super) fn patch_object(
    object: &mut Map<String, Value>,
    mut patch: Map<String, Value>,
    schema: &Schema,
) -> Result<(), String> {
    if let Some(directive) = patch.remove(PATCH) {
        *object = match directive.as_str() {
            Some("replace") => patch,
            Some("delete") => Map::new(),
            _ => return Err(format!(r#"{PATCH} must be "replace" or "delete", not {directive}"#)),
        };
        return Ok(());
    }
    if let Some(retained) = patch.remove(RETAIN_KEYS) {
        retain_keys(object, &patch, list_of(RETAIN_KEYS, retained)?)?;
    }
    for (name, unwanted) in take_directives(&mut patch, DELETE_VALUES)? {
        if let Some(Value::Array(items)) = object.get_mut(&name) {
            let unwanted: HashSet<Value> = unwanted.into_iter().collect();
            items.retain(|item| !unwanted.contains(item));
        }
    }
    for (name, order) in take_directives(&mut patch, SET_ORDER)? {
        let items = patch.remove(&name).map(|items| list_of(&name, items)).transpose()?;
        let list = ListPatch { name: &name, schema: shape::member(schema, &name) };
        match (object.get_mut(&name), items) {
            (Some(Value::Array(live)), items) => list.merge_in_order(live, items, &order)?,
            (_, Some(items)) => {
                let (mut live, items) = (Vec::new(), items.into_iter().filter_map(literal).collect());
                list.merge_in_order(&mut live, Some(items), &order)?;
                object.insert(name, Value::Array(live));
            }
            (_, None) => {}
        }
    }
    for (name, change) in patch {
        let member = shape::member(schema, &name);
        match (object.get_mut(&name), change) {
            (Some(Value::Object(live)), Value::Object(change)) if !member.patch_replace => {
                patch_object(live, change, member)?;
            }
            (Some(Value::Array(live)), Value::Array(items)) if member.patch_merge => {
                ListPatch { name: &name, schema: member }.merge(live, items)?;
            }
            (Some(Value::Array(live)), Value::Array(items)) => *live = items,
            (_, change) => drop(match literal(change) {
                Some(value) => object.insert(name, value),
                None => object.remove(&name),
            }),
        }
    }
    Ok(())
}

fn list_of(name: &str, value: Value) -> Result<Vec<Value>, String> {
    match value {
        Value::Array(items) => Ok(items),
        other => Err(format!("{name} must be a list, not {}", describe(&other))),
    }
}

/// Removes the directives of one sort, and returns the field that each names with its list.
fn take_directives(patch: &mut Map<String, Value>, prefix: &str) -> Result<Vec<(String, Vec<Value>)>, String> {
    let names: Vec<String> = patch.keys().filter_map(|key| key.strip_prefix(prefix)).map(str::to_owned).collect();
    let take = |name: String| {
        let key = format!("{prefix}{name}");
        Ok((name, list_of(&key, patch.remove(&key).unwrap_or_default())?))
    };
    names.into_iter().map(take).collect()
}

fn retain_keys(object: &mut Map<String, Value>, patch: &Map<String, Value>, names: Vec<Value>) -> Result<(), String> {
    let names: HashSet<&str> = names.iter().filter_map(Value::as_str).collect();
    let is_directive = |key: &str| key.starts_with(SET_ORDER) || key.starts_with(DELETE_VALUES);
    let mut set = patch.iter().filter(|(key, value)| !value.is_null() && !is_directive(key));
    if let Some((stray, _)) = set.find(|(key, _)| !names.contains(key.as_str())) {
        return Err(format!("it sets {stray:?}, which its {RETAIN_KEYS} does not list"));
    }
    object.retain(|key, _| names.contains(key.as_str()));
    Ok(())
}

/// What a part of a patch means where there is nothing to merge it with: nulls and `$patch` objects vanish.
fn literal(mut value: Value) -> Option<Value> {
    fn keep(value: &mut Value) -> bool {
        match value {
            Value::Null => return false,
            Value::Object(members) if members.contains_key(PATCH) => return false,
            Value::Object(members) => members.retain(|_, member| keep(member)),
            Value::Array(items) => items.retain_mut(|item| item.is_null() || keep(item)),
            _ => {}
        }
        true
    }
    keep(&mut value).then_some(value)
}
