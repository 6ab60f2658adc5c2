//! Removes what a manager has stopped applying.

use kelson_schema::Schema;
use serde_json::Value;

use super::set::{self, FieldSet};
use super::{element, shape};

/// Removes each field of `former` that none of `owners` holds, with everything below it.
pub(crate) fn prune(value: &mut Value, schema: &Schema, former: &FieldSet, owners: &[&FieldSet]) {
    if former.is_empty() || shape::is_leaf(value, schema) {
        return;
    }
    let emptied = match value {
        Value::Object(members) => {
            let mut removed = false;
            for (element, former) in set::children(former) {
                let Some(name) = element::field_name(element) else { continue };
                let Some(member) = members.get_mut(name) else { continue };
                // Whoever holds a part of a declared field needs that field.
                let implied = schema.properties.get(name).is_some();
                if !keep(member, shape::member(schema, name), element, former, owners, implied) {
                    members.remove(name);
                    removed = true;
                }
            }
            removed && members.is_empty()
        }
        Value::Array(items) if !items.is_empty() => {
            items.retain_mut(|item| {
                let element = element::item(item, schema);
                let former = set::child(former, &element);
                former.is_none_or(|former| keep(item, shape::item(schema), &element, former, owners, false))
            });
            items.is_empty()
        }
        _ => false,
    };
    if emptied {
        *value = Value::Null;
    }
}

/// Prunes below one part of a container, or tells that the whole part must go.
fn keep(
    value: &mut Value,
    schema: &Schema,
    element: &str,
    former: &FieldSet,
    owners: &[&FieldSet],
    implied: bool,
) -> bool {
    let owners: Vec<&FieldSet> = owners.iter().filter_map(|owner| set::child(owner, element)).collect();
    let holds = |node: &FieldSet| implied || set::is_member(node);
    if holds(former) && !owners.iter().any(|owner| holds(owner)) {
        return false;
    }
    prune(value, schema, former, &owners);
    true
}
