//! The resource versions and tokens that answers and audit events show.

use kelson_catalog::ServedObject;
use kelson_verbs::List;
use serde_json::{Map, Value, json};

pub(crate) fn list_metadata(list: &List) -> Value {
    let fields = [
        ("resourceVersion", list.revision.map(|revision| revision.to_string().into())),
        ("continue", list.continue_token.as_deref().map(Value::from)),
        ("remainingItemCount", list.remaining.map(Value::from)),
        ("shardInfo", list.shard.as_ref().map(|selector| json!({"selector": selector}))),
    ];
    Value::Object(fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect::<Map<_, _>>())
}

/// An object that was never stored has none.
pub(crate) fn revision(object: &ServedObject) -> Option<kelson_catalog::Revision> {
    Some(object.revision()).filter(|revision| revision.0 > 0)
}
