//! The one rule for what a write to `/status` may do to an object's metadata.
//!
//! A kind is protected unless its [`MetadataAccess`] says what Kubernetes lets through. `--status-metadata` can
//! narrow that, and never widens it.

use std::collections::BTreeSet;
use std::str::FromStr;

use kelson_catalog::{Call, Recent};
use kelson_object::{MetadataAccess, Part};
use prometheus_client::metrics::counter::Counter;
use serde_json::{Map, Value};

/// What the standard components change through `/status`.
const STANDARD_ALLOWANCES: &[&str] = &[
    "deployments.apps:annotations:deployment.kubernetes.io/revision",
    "services:finalizers:service.kubernetes.io/load-balancer-cleanup",
    "customresourcedefinitions.apiextensions.k8s.io:finalizers:customresourcecleanup.apiextensions.k8s.io",
    "persistentvolumeclaims:annotations:volume.kubernetes.io/storage-resizer",
    "nodes:labels:kubernetes.io/hostname",
    "nodes:labels:kubernetes.io/os",
    "nodes:labels:kubernetes.io/arch",
    "nodes:labels:beta.kubernetes.io/*",
    "nodes:labels:failure-domain.beta.kubernetes.io/*",
    "nodes:labels:topology.kubernetes.io/*",
    "nodes:labels:node.kubernetes.io/*",
    "nodes:labels:kubelet.kubernetes.io/*",
    "nodes:annotations:volumes.kubernetes.io/*",
    "nodes:annotations:csi.volume.kubernetes.io/nodeid",
    "nodes:annotations:alpha.kubernetes.io/provided-node-ip",
];

/// What becomes of a metadata field in a write to a part.
#[derive(Clone, Copy)]
enum Decision {
    /// Taken as sent, because the write path checks or sets it.
    Checked,
    /// Always the old value.
    Kept,
    /// The old value for a protected kind. The others pass it on, and validation refuses a change.
    Refused,
    /// Writable where the kind says so.
    Declared(fn(&MetadataAccess) -> bool),
}

const DECISIONS: &[(&str, Decision)] = &[
    ("name", Decision::Checked),
    ("namespace", Decision::Checked),
    ("uid", Decision::Checked),
    ("resourceVersion", Decision::Checked),
    ("managedFields", Decision::Checked),
    ("creationTimestamp", Decision::Kept),
    ("generation", Decision::Kept),
    ("selfLink", Decision::Kept),
    ("deletionTimestamp", Decision::Refused),
    ("deletionGracePeriodSeconds", Decision::Refused),
    ("labels", Decision::Declared(|access| access.labels)),
    ("annotations", Decision::Declared(|access| access.annotations)),
    ("finalizers", Decision::Declared(|access| access.finalizers)),
    ("ownerReferences", Decision::Declared(|access| access.owner_references)),
    ("generateName", Decision::Declared(|access| access.generate_name)),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StatusMetadata {
    /// As Kubernetes.
    #[default]
    Compatible,
    /// As Kubernetes, with a warning and a count.
    Warn,
    /// The old metadata stays, with a warning and a count.
    Strict,
}

impl FromStr for StatusMetadata {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "compatible" => Ok(Self::Compatible),
            "warn" => Ok(Self::Warn),
            "strict" => Ok(Self::Strict),
            _ => Err("must be compatible, warn or strict".into()),
        }
    }
}

/// A key that status writes may always change, written `RESOURCE[.GROUP]:FIELD:KEY`. A `*` ends a prefix of keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allowance {
    resource: String,
    field: String,
    key: String,
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.splitn(3, ':').collect::<Vec<_>>()[..] {
            [resource, field @ ("labels" | "annotations" | "finalizers"), key]
                if !resource.is_empty() && !key.is_empty() && !key.trim_end_matches('*').contains('*') =>
            {
                Ok(Self { resource: resource.into(), field: field.into(), key: key.into() })
            }
            _ => Err("must be RESOURCE[.GROUP]:labels|annotations|finalizers:KEY, such as \
                      nodes:annotations:example.com/*"
                .into()),
        }
    }
}

impl Allowance {
    /// Written `RESOURCE[.GROUP]`.
    pub fn resource(&self) -> &str {
        &self.resource
    }

    fn covers(&self, resource: &str, field: &str, key: &str) -> bool {
        let key_matches = self.key.strip_suffix('*').map_or(self.key == key, |prefix| key.starts_with(prefix));
        self.resource == resource && self.field == field && key_matches
    }
}

pub(crate) struct StatusGuard {
    mode: StatusMetadata,
    allowances: Vec<Allowance>,
    offences: Recent<Counter>,
}

impl StatusGuard {
    pub fn new(
        mode: StatusMetadata,
        allowed: &[Allowance],
        metrics: &mut prometheus_client::registry::Registry,
    ) -> Self {
        let standard = STANDARD_ALLOWANCES.iter().filter_map(|text| text.parse().ok());
        let help = "Status writes that changed metadata, or tried to";
        let offences = Recent::register(metrics, "kelson_status_metadata_changes", help, Counter::default);
        let allowances = standard.chain(allowed.iter().cloned()).collect();
        Self { mode, allowances, offences }
    }

    /// Puts the old value back wherever this write may not change `sent`.
    pub fn protect(&self, call: &Call, part: &Part, sent: &mut Value, old: &Value) {
        let resource = call.resource.name.to_string();
        self.report(call, &resource, &self.restore(&resource, part, sent, old));
    }

    /// Removes from an applied body what this write may not change. Warning about the rest is left to `protect`.
    pub fn protect_applied(&self, call: &Call, part: &Part, sent: &mut Value, old: &Value) {
        let resource = call.resource.name.to_string();
        self.report(call, &resource, &self.strip(&resource, part, sent, old));
    }

    fn mode_for(&self, part: &Part) -> StatusMetadata {
        if part.name == "status" { self.mode } else { StatusMetadata::Compatible }
    }

    fn is_allowed(&self, resource: &str, field: &str, key: &str) -> bool {
        self.allowances.iter().any(|allowance| allowance.covers(resource, field, key))
    }

    /// Returns the changes that the mode objects to, each as its field and key.
    fn restore(&self, resource: &str, part: &Part, sent: &mut Value, old: &Value) -> Vec<(&'static str, String)> {
        let (mode, mut offences) = (self.mode_for(part), Vec::new());
        for &(field, decision) in DECISIONS {
            let is_writable = match decision {
                Decision::Checked => true,
                Decision::Kept => false,
                Decision::Refused => part.metadata != MetadataAccess::NONE && mode != StatusMetadata::Strict,
                Decision::Declared(is_declared) => is_declared(&part.metadata),
            };
            if !is_writable {
                super::confine::set(sent, &[field], old.get(field).cloned());
            } else if matches!(decision, Decision::Declared(_)) && mode != StatusMetadata::Compatible {
                let (before, after) = (entries(&old[field]), entries(&sent[field]));
                let keys: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
                let changed = keys.into_iter().filter(|&key| before.get(key) != after.get(key));
                let (allowed, refused): (Vec<_>, Vec<_>) =
                    changed.partition(|key| self.is_allowed(resource, field, key));
                if mode == StatusMetadata::Strict && !refused.is_empty() {
                    let restored = with_entries(&old[field], &sent[field], &allowed);
                    super::confine::set(sent, &[field], restored);
                }
                offences.extend(refused.into_iter().map(|key| (field, key.clone())));
            }
        }
        offences
    }

    fn strip(&self, resource: &str, part: &Part, sent: &mut Value, old: &Value) -> Vec<(&'static str, String)> {
        let mut offences = Vec::new();
        let Some(sent) = sent.as_object_mut() else { return offences };
        for &(field, decision) in DECISIONS {
            let Decision::Declared(is_declared) = decision else { continue };
            if !is_declared(&part.metadata) {
                sent.remove(field);
            } else if self.mode_for(part) == StatusMetadata::Strict
                && let Some(value) = sent.remove(field)
            {
                let (before, after) = (entries(&old[field]), entries(&value));
                let (allowed, refused): (Vec<_>, Vec<_>) =
                    after.keys().partition(|key| self.is_allowed(resource, field, key));
                sent.extend(with_entries(&Value::Null, &value, &allowed).map(|kept| (field.to_owned(), kept)));
                let changed = refused.into_iter().filter(|&key| before.get(key) != after.get(key));
                offences.extend(changed.map(|key| (field, key.clone())));
            }
        }
        offences
    }

    fn report(&self, call: &Call, resource: &str, offences: &[(&'static str, String)]) {
        for group in offences.chunk_by(|a, b| a.0 == b.0) {
            let field = group[0].0;
            self.offences.with(&[("resource", resource), ("field", field)]).inc();
            let keys = group.iter().map(|(_, key)| key.as_str()).collect::<Vec<_>>().join(", ");
            call.warnings.add(match self.mode {
                StatusMetadata::Strict => format!("a status write cannot change metadata.{field}; ignored: {keys}"),
                _ => format!(
                    "this status write changed metadata.{field}, which --status-metadata=strict ignores: {keys}"
                ),
            });
        }
    }
}

/// A field's entries by key: a map's own keys, a finalizer's name, an owner's UID, or the one string.
fn entries(field: &Value) -> Map<String, Value> {
    match field {
        Value::Object(map) => map.clone(),
        Value::Array(items) => items.iter().map(|item| (key_of(item).to_owned(), item.clone())).collect(),
        Value::String(text) if !text.is_empty() => Map::from_iter([(text.clone(), field.clone())]),
        _ => Map::new(),
    }
}

fn key_of(item: &Value) -> &str {
    item.as_str().or_else(|| item["uid"].as_str()).unwrap_or_default()
}

/// `base`, with the entries for `keys` as `source` has or lacks them.
fn with_entries(base: &Value, source: &Value, keys: &[&String]) -> Option<Value> {
    let is_taken = |key: &str| keys.iter().any(|taken| *taken == key);
    if keys.is_empty() {
        return Some(base.clone()).filter(|base| !base.is_null());
    }
    if base.is_array() || source.is_array() {
        let kept = base.as_array().into_iter().flatten().filter(|item| !is_taken(key_of(item)));
        let taken = source.as_array().into_iter().flatten().filter(|item| is_taken(key_of(item)));
        return Some(kept.chain(taken).cloned().collect());
    }
    let kept = entries(base).into_iter().filter(|(key, _)| !is_taken(key));
    Some(Value::Object(kept.chain(entries(source).into_iter().filter(|(key, _)| is_taken(key))).collect()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn guard(mode: StatusMetadata) -> StatusGuard {
        let allowed = ["services:labels:example.com/*".parse().unwrap()];
        StatusGuard::new(mode, &allowed, &mut Default::default())
    }

    #[test]
    fn every_metadata_field_has_a_decision() {
        let fields: BTreeSet<&str> =
            kelson_schema::builtin::object_meta().properties.iter().map(|p| &*p.name).collect();
        assert_eq!(fields, DECISIONS.iter().map(|(field, _)| *field).collect());
    }

    #[test]
    fn allowances_are_parsed_or_refused() {
        for good in STANDARD_ALLOWANCES {
            assert!(good.parse::<Allowance>().is_ok(), "{good}");
        }
        for bad in ["", "nodes", "nodes:labels", "nodes:labels:", ":labels:a", "nodes:uid:a", "nodes:labels:*.a"] {
            assert!(bad.parse::<Allowance>().is_err(), "{bad}");
        }
    }

    #[test]
    fn each_mode_lets_through_what_it_says() {
        use StatusMetadata::*;
        let cleanup = "service.kubernetes.io/load-balancer-cleanup";
        let old = json!({"name": "a", "labels": {"old": "1"}, "finalizers": ["x.io/old"]});
        let sent = json!({"name": "a", "labels": {"new": "1", "example.com/ok": "1"}, "finalizers": [cleanup]});
        let strict =
            json!({"name": "a", "labels": {"old": "1", "example.com/ok": "1"}, "finalizers": ["x.io/old", cleanup]});
        let cases = [
            (Compatible, MetadataAccess::ALL, &sent, ""),
            (Warn, MetadataAccess::ALL, &sent, "new old x.io/old"),
            (Strict, MetadataAccess::ALL, &strict, "new old x.io/old"),
            (Compatible, MetadataAccess::NONE, &old, ""),
            (Strict, MetadataAccess::NONE, &old, ""),
        ];
        for (mode, access, expected, offending_keys) in cases {
            let mut result = sent.clone();
            let offences = guard(mode).restore("services", &Part::status(access), &mut result, &old);
            let keys: Vec<_> = offences.into_iter().map(|(_, key)| key).collect();
            assert_eq!((&result, keys.join(" ").as_str()), (expected, offending_keys), "{mode:?} {access:?}");
        }
    }

    #[test]
    fn an_applied_body_loses_what_is_ignored_and_only_changes_are_named() {
        let old = json!({"labels": {"same": "1"}});
        let mut sent =
            json!({"name": "a", "labels": {"same": "1", "new": "1", "example.com/ok": "1"}, "finalizers": ["x.io/a"]});
        let offences =
            guard(StatusMetadata::Strict).strip("services", &Part::status(MetadataAccess::ALL), &mut sent, &old);
        assert_eq!(sent, json!({"name": "a", "labels": {"example.com/ok": "1"}}));
        assert_eq!(offences, [("labels", "new".to_owned()), ("finalizers", "x.io/a".to_owned())]);
    }
}
