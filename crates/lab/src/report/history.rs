//! One object's revisions, each as a diff.

use std::time::Duration;

use jiff::Timestamp;
use kelson_catalog::{Catalog, Resource};
use kelson_clock::real::{self, Instant};
use kelson_meta::ApiError;
use kelson_store::{Body, Key};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use similar::TextDiff;

use super::FieldChange;
use super::fields::{compare, tree};
use crate::record::{Cut, Recording, Version};
use crate::{find_resource, secrets};

/// After this long, the diffs of a history are still right but no longer the shortest.
const DIFF_TIME: Duration = Duration::from_secs(2);
const HIDDEN_AND_CHANGED: &str = "(hidden, changed)";

/// The object whose history is wanted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HistoryQuery {
    /// A resource as kubectl names it, such as `configmap` or `deployments.apps`.
    pub resource: String,
    /// It does not matter for a resource that is in no namespace.
    pub namespace: String,
    pub name: String,
    /// Whether to show the values of Secrets.
    pub show_secrets: bool,
}

impl HistoryQuery {
    /// With the values of Secrets hidden.
    pub fn new(resource: impl Into<String>, namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { resource: resource.into(), namespace: namespace.into(), name: name.into(), show_secrets: false }
    }
}

/// What has happened to the objects of one name.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct History {
    /// Such as `deployments.apps`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    /// The object's revision before the first of `revisions`, if it was there already.
    pub earlier_revision: Option<u64>,
    /// Oldest first.
    pub revisions: Vec<HistoryEntry>,
    /// Set if changes to objects of this resource have been dropped.
    pub cut: Option<Cut>,
}

/// One change to an object.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HistoryEntry {
    /// The `resourceVersion` of the change.
    pub revision: u64,
    /// By the cluster's clock.
    pub time: Timestamp,
    #[serde(rename = "type")]
    pub change_type: ChangeType,
    /// `system:apiserver` where the server wrote on its own account.
    pub user: String,
    /// The field manager, or for a delete the client's program.
    pub manager: String,
    /// The verb of the request.
    pub verb: String,
    pub subresource: String,
    /// Whether the patch was a server-side apply.
    pub apply: bool,
    /// A unified diff of the object as YAML, without its managed fields.
    pub diff: String,
    /// The same, field by field.
    pub changes: Vec<FieldChange>,
}

/// What a change did to its object, in the words of a watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum ChangeType {
    Added,
    Modified,
    Deleted,
}

impl Recording {
    pub fn history(&self, query: &HistoryQuery, catalog: &Catalog) -> Result<History, ApiError> {
        let served = find_resource(catalog, &query.resource);
        let storage = served.map(|it| it.storage().ok_or_else(|| not_stored(it))).transpose()?;
        let (prefix, key, kind) = match served.zip(storage) {
            Some((resource, storage)) => {
                let key = Key::new(if resource.namespaced { &query.namespace } else { "" }, &query.name);
                (storage.prefix().to_owned(), key, &*resource.form.kind)
            }
            None => self.undefined(query).map(|(prefix, key)| (prefix, key, ""))?,
        };
        let (versions, cut) = self.changes.of_object(&prefix, &key);
        let earlier = match versions.first() {
            Some(first) => first.old.as_ref().map(|(revision, _)| *revision),
            None => storage.and_then(|storage| storage.collection.cached().get(&key)).map(|it| it.revision()),
        };
        let resource = super::resource_at(catalog, &prefix);
        if versions.is_empty() && earlier.is_none() && cut.is_none() {
            let why = format!("{resource} {:?} not found, now or in the recording", key.as_str());
            return Err(ApiError::new(404, "NotFound", why));
        }
        let deadline = real::now() + DIFF_TIME;
        let entries = versions.iter().map(|version| entry(version, kind, query.show_secrets, deadline));
        Ok(History {
            resource,
            namespace: key.namespace().into(),
            name: key.name().into(),
            earlier_revision: earlier.map(|revision| revision.0),
            revisions: entries.collect::<Result<_, _>>()?,
            cut,
        })
    }

    /// Where a custom resource was stored whose definition has been deleted.
    fn undefined(&self, query: &HistoryQuery) -> Result<(String, Key), ApiError> {
        let prefix = query.resource.split_once('.').map(|(plural, group)| format!("{group}/{plural}"));
        let mut keys = [&*query.namespace, ""].into_iter().map(|namespace| Key::new(namespace, &query.name));
        let key = keys.find(|key| prefix.as_ref().is_some_and(|it| !self.changes.of_object(it, key).0.is_empty()));
        prefix.zip(key).ok_or_else(|| {
            let why = "name one whose definition is deleted as PLURAL.GROUP";
            ApiError::new(404, "NotFound", format!("the cluster has no resource {:?}; {why}", query.resource))
        })
    }
}

fn not_stored(resource: &Resource) -> ApiError {
    ApiError::bad_request(format!("{} are not stored, so they have no history", resource.name))
}

fn entry(version: &Version, kind: &str, show_secrets: bool, deadline: Instant) -> Result<HistoryEntry, ApiError> {
    let typed = |body: Option<&Body>| {
        let mut tree = tree(body);
        if let Some((members, body)) = tree.as_object_mut().zip(body) {
            members.insert("apiVersion".into(), body.api_version().into());
            members.extend((!kind.is_empty()).then(|| ("kind".into(), kind.into())));
        }
        tree
    };
    let (mut old, mut new) = (typed(version.old.as_ref().map(|(_, body)| body)), typed(version.new.as_ref()));
    if !show_secrets {
        (old, new) = hidden(&old, &new);
    }
    let (change_type, own_verb) = match (&version.old, &version.new) {
        (None, _) => (ChangeType::Added, "create"),
        (_, None) => (ChangeType::Deleted, "delete"),
        _ => (ChangeType::Modified, "update"),
    };
    let (author, before, after) = (version.author.as_deref(), yaml(&old)?, yaml(&new)?);
    let diff = TextDiff::configure().deadline(deadline.into_std()).diff_lines(&before, &after);
    Ok(HistoryEntry {
        revision: version.revision.0,
        time: version.time,
        change_type,
        user: author.map_or("system:apiserver", |it| &it.user).into(),
        manager: author.map_or("kube-apiserver", |it| &it.manager).into(),
        verb: author.map_or(own_verb, |it| it.verb.as_str()).into(),
        subresource: author.map_or("", |it| &it.subresource).into(),
        apply: author.is_some_and(|it| it.is_apply),
        diff: diff.unified_diff().to_string(),
        changes: compare(&old, &new),
    })
}

fn yaml(tree: &Value) -> Result<String, ApiError> {
    let text = if tree.is_null() { Vec::new() } else { kelson_codec::yaml::to_vec(tree)? };
    String::from_utf8(text).map_err(ApiError::internal)
}

/// Both versions without the values of Secrets, but so that a diff still shows which have changed.
fn hidden(old: &Value, new: &Value) -> (Value, Value) {
    let (mut shown_old, mut shown_new) = (old.clone(), new.clone());
    secrets::hide(&mut shown_old);
    secrets::hide(&mut shown_new);
    mark_changed(&mut shown_new, old, new);
    (shown_old, shown_new)
}

fn mark_changed(shown: &mut Value, old: &Value, new: &Value) {
    match shown {
        Value::Object(members) => members.iter_mut().for_each(|(key, it)| mark_changed(it, &old[key], &new[key])),
        Value::Array(items) => items.iter_mut().enumerate().for_each(|(at, it)| mark_changed(it, &old[at], &new[at])),
        _ if shown != new && old != new && !old.is_null() => *shown = HIDDEN_AND_CHANGED.into(),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_shows_which_values_changed_and_nothing_of_them() {
        let secret = |data| json!({"kind": "Secret", "data": data});
        let (old, new) = hidden(&secret(json!({"a": "1", "b": "2"})), &secret(json!({"a": "1", "b": "3", "c": "4"})));
        assert_eq!(old["data"], json!({"a": "(hidden)", "b": "(hidden)"}));
        assert_eq!(new["data"], json!({"a": "(hidden)", "b": "(hidden, changed)", "c": "(hidden)"}));
    }
}
