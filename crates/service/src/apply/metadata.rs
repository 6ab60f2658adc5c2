//! Merges metadata with other people's. An annotation records which entries came from the desired Service, so that
//! exactly those go when they leave it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

pub(super) const RECORD: &str = "kelson.dev/applied-metadata";

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Ours {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    labels: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    annotations: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    finalizers: BTreeSet<String>,
    /// By UID.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    owners: BTreeSet<String>,
}

impl Ours {
    /// A damaged record claims nothing, so nothing of anyone else's is removed.
    fn recorded_in(live: &ObjectMeta) -> Self {
        let record = live.annotations.as_ref().and_then(|annotations| annotations.get(RECORD));
        record.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    fn all_of(desired: &ObjectMeta) -> Self {
        Self {
            labels: desired.labels.iter().flat_map(BTreeMap::keys).cloned().collect(),
            annotations: desired
                .annotations
                .iter()
                .flat_map(BTreeMap::keys)
                .filter(|k| *k != RECORD)
                .cloned()
                .collect(),
            finalizers: desired.finalizers.iter().flatten().cloned().collect(),
            owners: desired.owner_references.iter().flatten().map(|owner| owner.uid.clone()).collect(),
        }
    }
}

/// The metadata of `desired` with other people's entries from `live`, and no field that the server sets.
pub(super) fn merge(desired: &ObjectMeta, live: &ObjectMeta) -> ObjectMeta {
    let (before, now) = (Ours::recorded_in(live), Ours::all_of(desired));
    let mut annotations = merge_map(&desired.annotations, &live.annotations, &before.annotations);
    annotations.remove(RECORD);
    if now != Ours::default() {
        annotations.extend(serde_json::to_string(&now).ok().map(|record| (RECORD.to_owned(), record)));
    }
    ObjectMeta {
        name: desired.name.clone(),
        namespace: desired.namespace.clone().or_else(|| live.namespace.clone()),
        labels: unless_empty(merge_map(&desired.labels, &live.labels, &before.labels)),
        annotations: unless_empty(annotations),
        finalizers: unless_empty(merge_list(&desired.finalizers, &live.finalizers, &before.finalizers, |name| name)),
        owner_references: unless_empty(merge_list(
            &desired.owner_references,
            &live.owner_references,
            &before.owners,
            |owner| &owner.uid,
        )),
        ..ObjectMeta::default()
    }
}

/// What a new Service inherits from a deleted one. Other people's finalizers ran when the old one went, and their
/// controllers add them again if they still apply.
pub(super) fn inheritance(old: &ObjectMeta) -> ObjectMeta {
    ObjectMeta {
        name: old.name.clone(),
        namespace: old.namespace.clone(),
        labels: old.labels.clone(),
        annotations: old.annotations.clone(),
        owner_references: old.owner_references.clone(),
        finalizers: unless_empty(Ours::recorded_in(old).finalizers.into_iter().collect()),
        ..ObjectMeta::default()
    }
}

type Map = BTreeMap<String, String>;

fn merge_map(desired: &Option<Map>, live: &Option<Map>, ours: &BTreeSet<String>) -> Map {
    let theirs = live.iter().flatten().filter(|(key, _)| !ours.contains(*key));
    theirs.chain(desired.iter().flatten()).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Keeps the live order, so that order alone never causes a write.
fn merge_list<T: Clone>(
    desired: &Option<Vec<T>>,
    live: &Option<Vec<T>>,
    ours: &BTreeSet<String>,
    key: fn(&T) -> &String,
) -> Vec<T> {
    let mut merged: Vec<T> = Vec::new();
    for item in live.iter().chain(desired).flatten() {
        let wanted = desired.iter().flatten().find(|wanted| key(wanted) == key(item));
        let theirs = (!ours.contains(key(item))).then_some(item);
        if !merged.iter().any(|earlier| key(earlier) == key(item)) {
            merged.extend(wanted.or(theirs).cloned());
        }
    }
    merged
}

fn unless_empty<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}
