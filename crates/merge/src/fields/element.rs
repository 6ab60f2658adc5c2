//! The steps of a path, spelled as FieldsV1 does: `f:name` for a member, `k:{"name":"a"}` for an item of a keyed
//! list, `v:"a"` for an item of a set. Equal steps must be equal strings, so there is one spelling of each.

use kelson_schema::{ListType, Schema};
use kelson_types::Json;
use serde_json::Value;

use super::shape;
use crate::json::{GO_ESCAPES, push_go_json};

pub(crate) fn field(name: &str) -> String {
    ["f:", name].concat()
}

pub(crate) fn field_name(element: &str) -> Option<&str> {
    element.strip_prefix("f:")
}

/// The step from a granular list to one of its items.
pub(crate) fn item(item: &dyn Json, list: &Schema) -> String {
    let mut element = String::with_capacity(48);
    let ListType::Map(keys) = &list.list_type else {
        element.push_str("v:");
        push_go_json(&mut element, &item.to_value());
        return element;
    };
    let mut keys: Vec<(&str, Option<Value>)> = keys.iter().map(|key| (key.as_str(), None)).collect();
    keys.sort_unstable_by_key(|(key, _)| *key);
    item.members(&mut |name, member| {
        if let Ok(position) = keys.binary_search_by_key(&name, |(key, _)| key) {
            keys[position].1 = Some(member.to_value());
        }
    });
    element.push_str("k:{");
    let mut separator = "\"";
    for (key, own) in &keys {
        if let Some(value) = own.as_ref().or_else(|| key_value(&Value::Null, key, list)) {
            element.extend([separator, key, "\":"]);
            push_go_json(&mut element, value);
            separator = ",\"";
        }
    }
    element.push('}');
    element
}

/// The value of one of an item's keys, which its default completes.
pub(crate) fn key_value<'a>(item: &'a Value, key: &str, list: &'a Schema) -> Option<&'a Value> {
    item.get(key).or_else(|| shape::member(shape::item(list), key).default.as_ref())
}

/// Respells a step that a client wrote. `Ok(None)` is a sort of step that is unknown, and so left out.
pub(crate) fn canonical(element: &str) -> Result<Option<String>, Malformed> {
    let (sort, text) = element.split_at_checked(2).filter(|(sort, _)| sort.ends_with(':')).ok_or(Malformed)?;
    let is_right: fn(&Value) -> bool = match sort {
        "f:" => return Ok(Some(element.to_owned())),
        "k:" => Value::is_object,
        "i:" => Value::is_i64,
        "v:" => |_| true,
        _ => return Ok(None),
    };
    let mut respelled = sort.to_owned();
    push_go_json(&mut respelled, &serde_json::from_str(text).ok().filter(is_right).ok_or(Malformed)?);
    Ok(Some(respelled))
}

/// The one spelling of a step that a newer Kubernetes has stored with no escapes for HTML, if it is such a step.
pub(crate) fn escaped(element: &str) -> Option<String> {
    let needs_escapes = !element.starts_with("f:") && element.contains(GO_ESCAPES);
    needs_escapes.then(|| canonical(element).ok().flatten())?
}

/// The opposite of [`escaped`].
pub(crate) fn unescaped(element: &str) -> Option<String> {
    let (sort, text) = element.split_at_checked(2).filter(|(sort, text)| *sort != "f:" && text.contains("\\u"))?;
    Some(format!("{sort}{}", serde_json::from_str::<Value>(text).ok()?))
}

/// Managed fields that cannot be read.
#[derive(Debug)]
pub(crate) struct Malformed;

/// The step as messages show it: `.name`, `[name="a"]` or `[="a"]`.
pub(crate) fn display(element: &str) -> String {
    let (sort, text) = element.split_at_checked(2).unwrap_or(("", element));
    let shown = match (sort, serde_json::from_str::<Value>(text)) {
        ("f:", _) => format!(".{text}"),
        ("k:", Ok(Value::Object(keys))) => {
            let keys: Vec<String> = keys.iter().map(|(key, value)| format!("{key}={value}")).collect();
            format!("[{}]", keys.join(","))
        }
        ("v:", Ok(value)) => format!("[={value}]"),
        _ => format!("[{text}]"),
    };
    shown.replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
}
