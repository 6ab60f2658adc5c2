//! Drops what a write may not change: the status from a write to the object, and all else from a write to a part.

use kelson_catalog::Call;
use kelson_object::Object;
use serde_json::{Map, Value};

use super::Drafter;
use super::patch::Reach;

impl Drafter {
    /// The object that takes from `sent` what this write may change, and the rest from `live`.
    pub(super) fn confine(
        &self,
        call: &Call,
        mut sent: Value,
        reach: &Reach,
        live: Option<&dyn Object>,
    ) -> Box<dyn Object> {
        let (strategy, keeps_status) = (call.form().strategy(), call.has_separate_status());
        let Some(live) = live else {
            if keeps_status && !strategy.rules().status_on_create {
                set(&mut sent, &["status"], None);
            }
            return strategy.decode(sent);
        };
        let Some(part) = call.part() else {
            return strategy.amend(live, sent, &|name| reach.includes(name) && !(keeps_status && name == "status"));
        };
        let holds_part = |name: &str| reach.includes(name) && part.path.first() == Some(&name);
        let mut tree = live.tree_with(&|name| holds_part(name) && part.path.len() > 1);
        self.status_guard.protect(call, part, &mut sent["metadata"], &tree["metadata"]);
        set(&mut tree, part.path, take(&mut sent, part.path));
        set(&mut tree, &["metadata"], take(&mut sent, &["metadata"]));
        strategy.amend(live, tree, &holds_part)
    }

    /// An applier must not come to own metadata that its write is not allowed to change.
    pub(super) fn confine_applied(&self, call: &Call, body: &mut Value, live: Option<&Value>) {
        if let (Some(part), Some(live), Some(metadata)) = (call.part(), live, body.get_mut("metadata")) {
            self.status_guard.protect_applied(call, part, metadata, &live["metadata"]);
        }
    }
}

fn take(tree: &mut Value, path: &[&str]) -> Option<Value> {
    path.iter().try_fold(tree, |tree, field| tree.get_mut(field)).map(Value::take)
}

/// Sets or removes the value at a path, making the objects on the way to it.
pub(super) fn set(tree: &mut Value, path: &[&str], value: Option<Value>) {
    let Some((&field, rest)) = path.split_first() else { return };
    if !tree.is_object() {
        *tree = Value::Object(Map::new());
    }
    match (rest, value) {
        ([], Some(value)) => tree[field] = value,
        ([], None) => drop(tree.as_object_mut().and_then(|fields| fields.remove(field))),
        (_, value) => set(&mut tree[field], rest, value),
    }
}
