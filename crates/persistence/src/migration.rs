//! What becomes of the stored objects when a cluster moves to another version, or other gates.

use kelson_schema::builtin::{self, Resource};
use kelson_store::{Body, Collection, Encoding, Object, Store, ValueProblem, Write};
use kelson_table::Profile;
use serde_json::Value;

use crate::{Kubernetes, SERVER_LEASES, encoding::typed, keys};

/// The kinds whose status only reports what a kubelet or a controller sees, and is written again. A ResourceClaim's is
/// not among them, as it holds a decision.
const REPORTED_STATUS: &[&str] =
    &["CSINode", "CustomResourceDefinition", "HorizontalPodAutoscaler", "Node", "PersistentVolumeClaim", "Pod"];

#[derive(Default)]
pub struct Migration {
    /// None of these loses anything, and none depends on another.
    pub writes: Vec<Write>,
    /// The objects and fields that have no place after the move.
    pub losses: Vec<String>,
}

impl Migration {
    /// Writes nothing. A store on etcd must have the encoding [`Kubernetes::moving`].
    pub fn plan(store: &Store, from: Profile, to: Profile) -> Result<Self, String> {
        let mut migration = Self::default();
        for prefix in store.prefixes().iter().filter(|prefix| *prefix != SERVER_LEASES) {
            let Some(resource) = keys::builtin_at(prefix) else { continue };
            let step = Step { from, to, resource, collection: store.collection(&**prefix), store };
            for object in step.collection.cached().all(None) {
                step.plan(&object, &mut migration).map_err(|why| format!("{}: {why}", step.name(&object)))?;
            }
        }
        Ok(migration)
    }
}

/// The move of one resource.
struct Step<'a> {
    from: Profile,
    to: Profile,
    resource: &'a Resource,
    collection: Collection,
    store: &'a Store,
}

impl Step<'_> {
    fn plan(&self, object: &Object, migration: &mut Migration) -> Result<(), String> {
        // etcd's values get their defaults as they are read, and older servers must still be able to change them.
        let may_write = !self.store.is_shared() || self.to.version() < self.from.version();
        if self.is_obsolete(object) {
            let delete = || Write::delete(&self.collection, object.key().clone(), object.revision());
            migration.writes.extend(may_write.then(delete));
            return Ok(());
        }
        if !keys::exists_in(self.to.version(), self.resource) {
            migration.losses.push(self.name(object));
            return Ok(());
        }
        // What another server wrote, and this one cannot read whole, stays in etcd as it is.
        if matches!(object.problem(), Some(ValueProblem::Partial | ValueProblem::Unreadable(_))) {
            return Ok(());
        }
        let old = object.body().parse().map_err(|why| why.to_string())?;
        let (new, is_whole) = self.read_as(self.to, object.text().api_version(), old.clone())?;
        if !is_whole {
            // A field that the way back would fill in again held only its default.
            let (restored, _) = self.read_as(self.from, self.resource.api_version, new.clone())?;
            let is_reported = |name: &str| name == "status" && REPORTED_STATUS.contains(&self.resource.kind);
            let mut members = old.as_object().into_iter().flatten().filter(|(name, _)| !is_reported(name));
            if let Some(path) = members.find_map(|(name, it)| Some(name.clone() + &first_lost(it, &restored[name])?)) {
                migration.losses.push(format!("{path} of {}", self.name(object)));
                return Ok(());
            }
        }
        let body = Body::encode(self.resource.api_version, &new);
        if may_write && (new != old || self.is_encoded_differently(&body)?) {
            let write = Write::update(&self.collection, object.key().clone(), object.revision(), body);
            migration.writes.push(match object.time_left(self.store.clock()) {
                Some(left) => write.expiring_after(left),
                None => write,
            });
        }
        Ok(())
    }

    fn read_as(&self, profile: Profile, api_version: &str, mut tree: Value) -> Result<(Value, bool), String> {
        tree["kind"] = self.resource.kind.into();
        typed(profile, self.resource, api_version, tree)
    }

    /// Protobuf spells out some empty fields, which an older server could not tell from ones that it must keep.
    fn is_encoded_differently(&self, body: &Body) -> Result<bool, String> {
        let encoded = |profile| Kubernetes::of(profile).encode(self.collection.prefix(), None, body);
        Ok(self.store.is_shared() && encoded(self.from)? != encoded(self.to)?)
    }

    /// Whether the server made this object for an API that the new version lacks, and would make it again.
    fn is_obsolete(&self, object: &Object) -> bool {
        match self.resource.kind {
            "APIService" => {
                let is_served = |profile: Profile| {
                    let mut resources = builtin::resources(profile.version()).iter();
                    resources.any(|it| object.name() == format!("{}.{}", it.version, it.group))
                };
                object.body().raw("spec.service").is_none() && is_served(self.from) && !is_served(self.to)
            }
            "ClusterTrustBundle" => {
                !keys::exists_in(self.to.version(), self.resource)
                    && object.field("spec.signerName") == Some("kubernetes.io/kube-apiserver-serving")
            }
            _ => false,
        }
    }

    fn name(&self, object: &Object) -> String {
        format!("{} {:?}", self.resource.kind, object.key().as_str())
    }
}

/// The path, below `old`, of the first value that `new` lacks.
fn first_lost(old: &Value, new: &Value) -> Option<String> {
    match old {
        _ if old == new => None,
        _ if new.is_null() => Some(String::new()),
        Value::Object(members) => {
            members.iter().find_map(|(name, it)| Some(format!(".{name}{}", first_lost(it, &new[name])?)))
        }
        Value::Array(elements) => {
            elements.iter().enumerate().find_map(|(at, it)| Some(format!("[{at}]{}", first_lost(it, &new[at])?)))
        }
        _ => Some(String::new()),
    }
}

#[cfg(test)]
mod tests;
