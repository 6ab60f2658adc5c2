//! Ownership after a create, an update or a patch: the writer takes what it changed, and never conflicts.

use serde_json::{Map, Value};

use super::entries::{self, Entries, Identity, UPDATE};
use super::versions::VersionedChanges;
use super::{Live, Writer};
use crate::fields::diff::{self, Changes};

impl Writer<'_> {
    /// Sets the managed fields of `new`, which is about to replace `live` or to be created.
    pub async fn track(&self, live: Option<Live<'_>>, new: &mut Value) {
        let (live, managed_fields) = live.map(|live| (live.object, live.managed_fields)).unzip();
        let mut entries = self.starting_entries(managed_fields.flatten(), entries::take_list(new));
        // An object whose entries were cleared stays untracked until somebody applies to it.
        if live.is_none() || !entries.0.is_empty() {
            self.follow(&mut entries);
            let old = live.unwrap_or(self.blank);
            let mut changes = VersionedChanges::new(self.changes(old, new));
            // An update must get through while a conversion webhook is down, if only to remove a finalizer. Owners
            // in the versions that could not be reached are then judged by path.
            let _ = self.translate(&mut changes, &entries, old, new).await;
            self.record_update(&mut entries, changes);
            entries.store(new);
        }
    }

    /// A client may clear or rewrite the entries, though not through a subresource. One that leaves them out or
    /// garbles them, as old clients do, changes nothing.
    fn starting_entries(&self, live: Option<Value>, sent: Option<Value>) -> Entries {
        if sent == live {
            return Entries::from_stored(sent);
        }
        let chosen = match sent.as_ref().and_then(Value::as_array).map(Vec::as_slice) {
            _ if !self.subresource.is_empty() => None,
            Some([]) => Some(Entries::default()),
            Some([only]) if only.as_object().is_some_and(Map::is_empty) => Some(Entries::default()),
            sent => sent.and_then(|list| Entries::from_client(list).ok()),
        };
        chosen.unwrap_or_else(|| Entries::from_stored(live))
    }

    pub(super) fn record_update(&self, entries: &mut Entries, changes: VersionedChanges) {
        changes.release(entries);
        if !changes.own.written.is_empty() {
            entries.grant(self.identity(UPDATE), self.time, changes.own.written);
        }
        entries.fold_old_updates();
    }

    pub(super) fn changes(&self, old: &Value, new: &Value) -> Changes {
        self.confine(diff::changes(old, new, self.schema))
    }

    pub(super) fn confine(&self, mut changes: Changes) -> Changes {
        self.scope.confine(&mut changes.written);
        self.scope.confine(&mut changes.removed);
        changes
    }

    pub(super) fn identity(&self, operation: &'static str) -> Identity<'_> {
        Identity { manager: self.manager, operation, api_version: self.api_version, subresource: self.subresource }
    }
}

/// Whether `new` equals `live`, apart from the times of its managed-fields entries and the order that follows.
///
/// Such a write changes nothing: what seemed a change was undone by defaults, canonical forms or admission.
pub fn differs_only_in_times(live: &Value, new: &Value) -> bool {
    let same_entry = |a: &Value, b: &Value| same_except(a, b, "time", |_, _| true);
    let same_entries = |a: Option<&Value>, b: Option<&Value>| match (a, b) {
        (Some(Value::Array(a)), Some(Value::Array(b))) if a.len() == b.len() => {
            by_owner(a).into_iter().zip(by_owner(b)).all(|(a, b)| same_entry(a, b))
        }
        _ => a == b,
    };
    same_except(live, new, "metadata", |a, b| match (a, b) {
        (Some(a), Some(b)) => same_except(a, b, "managedFields", same_entries),
        _ => a == b,
    })
}

fn by_owner(entries: &[Value]) -> Vec<&Value> {
    let mut sorted: Vec<&Value> = entries.iter().collect();
    sorted.sort_by_key(|entry| entry.as_object().map(entries::identity));
    sorted
}

/// Compares two objects, and leaves one of their members to `same_member`.
fn same_except(a: &Value, b: &Value, name: &str, same_member: impl Fn(Option<&Value>, Option<&Value>) -> bool) -> bool {
    let (Some(a), Some(b)) = (a.as_object(), b.as_object()) else { return a == b };
    let is_other = |(key, _): &(&String, &Value)| *key != name;
    a.iter().filter(is_other).eq(b.iter().filter(is_other)) && same_member(a.get(name), b.get(name))
}
