//! Server-side apply.

use serde_json::Value;

use super::entries::{self, APPLY, Entries, Entry};
use super::versions::VersionedChanges;
use super::{ApplyError, Conflict, Live, Writer, last_applied};
use crate::fields::overlay::overlay;
use crate::fields::set::{self, FieldSet};
use crate::fields::{check, diff};
use crate::json;

/// Owns what an untracked object held before anybody applied to it.
const FIRST_MANAGER: &str = "before-first-apply";

impl Writer<'_> {
    /// The object that results from applying `body`, exactly as the client sent it, to `live` or to nothing.
    ///
    /// It has its managed fields, and still needs normalising and defaulting.
    pub async fn apply(&self, live: Option<Live<'_>>, body: Value, force: bool) -> Result<Value, ApplyError> {
        self.check(&body)?;
        let (live, managed_fields) = live.map(|live| (live.object, live.managed_fields)).unzip();
        let base = live.unwrap_or(self.blank);
        let mut merged = base.clone();
        entries::take_list(&mut merged);
        let mut entries = Entries::from_stored(managed_fields.flatten());
        if live.is_some() && entries.0.is_empty() {
            let first = Writer { manager: FIRST_MANAGER, ..*self };
            first.record_update(&mut entries, VersionedChanges::new(self.changes(self.blank, &merged)));
        }
        self.follow(&mut entries);
        let annotation = last_applied::refreshed(self.manager, base, &body);

        let mut stated = diff::stated(&body, self.schema);
        overlay(&mut merged, body, self.schema);
        let former = entries.remove(self.identity(APPLY));
        if let Some(former) = &former {
            self.drop_abandoned(&mut merged, former, &stated, &entries).await.map_err(ApplyError::Conversion)?;
        }

        let changes = diff::changes(base, &merged, self.schema);
        let is_changed = !changes.is_empty();
        let mut changes = VersionedChanges::new(self.confine(changes));
        self.translate(&mut changes, &entries, base, &merged).await.map_err(ApplyError::Conversion)?;
        if !force {
            self.refuse_conflicts(base, &entries, &changes)?;
        }
        changes.release(&mut entries);
        self.scope.confine(&mut stated);
        let time = if is_changed { self.time } else { former.as_ref().map_or("", Entry::time) };
        entries.0.push(Entry::new(self.identity(APPLY), time, stated));
        entries.store(&mut merged);
        if let Some(annotation) = annotation {
            last_applied::replace(&mut merged, annotation);
        }
        Ok(merged)
    }

    fn check(&self, body: &Value) -> Result<(), ApplyError> {
        let expected = self.api_version;
        let problem = match body.get("apiVersion").and_then(Value::as_str) {
            _ if !body.is_object() => format!("it must be an object, not {}", json::describe(body)),
            found if found != Some(expected) => {
                format!("its apiVersion must be {expected:?}, not {:?}", found.unwrap_or_default())
            }
            _ if entries::list(body).is_some_and(|list| !list.is_null()) => {
                "metadata.managedFields must be nil: the server keeps them".to_owned()
            }
            _ => check::problems(body, self.schema).join("; "),
        };
        if problem.is_empty() { Ok(()) } else { Err(ApplyError::Malformed(problem)) }
    }

    fn refuse_conflicts(&self, live: &Value, others: &Entries, changes: &VersionedChanges) -> Result<(), ApplyError> {
        let overlaps =
            others.0.iter().map(|entry| (entry, set::intersection(&entry.fields, &changes.seen_by(entry).written)));
        let contested: Vec<(&Entry, FieldSet)> = overlaps.filter(|(_, fields)| !fields.is_empty()).collect();
        if contested.is_empty() {
            return Ok(());
        }
        let inherited = last_applied::inherited(self, live).unwrap_or_default();
        let mut conflicts = Vec::new();
        for (entry, mut fields) in contested {
            set::subtract(&mut fields, &inherited);
            conflicts.extend(set::paths(&fields).into_iter().map(|path| Conflict { owner: entry.into(), path }));
        }
        if conflicts.is_empty() { Ok(()) } else { Err(ApplyError::Conflicts(conflicts)) }
    }
}
