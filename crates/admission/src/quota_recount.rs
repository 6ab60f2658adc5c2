//! Counts a quota's usage from the stored objects, for when its status may not yet show what has been freed.

use std::collections::HashMap;
use std::sync::Arc;

use kelson_catalog::{Call, Result, collection};
use kelson_kinds::pod_spec::{ResourceList, add_resources};
use kelson_kinds::quota::{self, Basis};
use kelson_meta::{GroupResource, Quantity};
use kelson_store::{Key, Revision, Store};
use kelson_types::core::v1::ResourceQuota;
use parking_lot::Mutex;

/// Each charge pays for looking at this many objects, so a quota of a few is counted at every charge.
const OBJECTS_PER_CHARGE: usize = 64;
const MAX_REMEMBERED_QUOTAS: usize = 4096;
const MAX_REMEMBERED_COSTS: usize = 1_000_000;

/// A quota's UID, and a resource that is charged to it.
type Subject = (String, GroupResource);

#[derive(Default)]
struct LastCount {
    objects: usize,
    charges_since: usize,
    /// The quota's entries that the costs are for.
    entries: ResourceList,
    /// What each version of an object costs. Few objects change between two counts, and replicas share one list.
    costs: HashMap<(Key, Revision), Arc<ResourceList>>,
}

#[derive(Default)]
pub(crate) struct Recounts(Mutex<HashMap<Subject, LastCount>>);

/// A status that someone writes by hand, as tests without controllers do, means what it says.
pub(crate) fn is_kept_by_controller(quota: &ResourceQuota) -> bool {
    quota.metadata.managed_fields.iter().any(|it| it.manager == "kube-controller-manager" && it.subresource == "status")
}

impl Recounts {
    /// Notes a charge, and tells whether there have been enough of them to pay for a count. The controller's own
    /// count loses to any charge that comes before it is written, so under steady charges it corrects nothing.
    pub fn is_due(&self, call: &Call, quota: &ResourceQuota) -> Result<bool> {
        let subject = subject(call, quota);
        if let Some(last) = self.0.lock().get_mut(&subject) {
            last.charges_since += 1;
            return Ok(last.charges_since * OBJECTS_PER_CHARGE >= last.objects);
        }
        let objects = call.storage()?.collection.cached().all(Some(&call.namespace)).len();
        self.remember(subject, LastCount { objects, charges_since: 1, ..LastCount::default() });
        Ok(OBJECTS_PER_CHARGE >= objects)
    }

    /// The use of each of the quota's entries that the call's resource is charged to. An entry that pods share
    /// with ResourceClaims is left to the controller, unless the namespace has no claim.
    pub fn count(&self, call: &Call, quota: &ResourceQuota, store: &Store, basis: Basis) -> Result<ResourceList> {
        let (resource, subject) = (&call.resource.name, subject(call, quota));
        let claims = collection(store, "resource.k8s.io", "resourceclaims");
        let is_sole_user = || call.resource.is("", "pods") && claims.cached().all(Some(&call.namespace)).is_empty();
        let entries = quota.status.hard.keys().filter(|it| quota::is_charged(it, resource, basis.profile));
        let entries = entries.filter(|it| !quota::is_shared(it, basis.profile) || is_sole_user());
        let entries: ResourceList = entries.map(|entry| (entry.clone(), Quantity::from(0))).collect();
        let objects = call.storage()?.collection.cached().all(Some(&call.namespace));
        let mut this = LastCount { objects: objects.len(), entries, ..LastCount::default() };
        let mut used = this.entries.clone();
        if !quota::is_itemised(resource) {
            let count = Quantity::from(i64::try_from(objects.len()).unwrap_or(i64::MAX));
            used.values_mut().for_each(|amount| *amount = count.clone());
            self.remember(subject, this);
            return Ok(used);
        }

        let last = self.0.lock().remove(&subject).filter(|last| last.entries == this.entries);
        let (mut known, mut previous) = (last.unwrap_or_default().costs, Arc::<ResourceList>::default());
        this.costs.reserve(objects.len());
        for stored in objects {
            let version = (stored.key().clone(), stored.revision());
            let (cost, lasts) = match known.remove(&version) {
                Some(cost) => (cost, true),
                None => {
                    let object = call.resource.form.decode(&stored)?;
                    let mut cost = quota::usage(resource, &*object, basis);
                    cost.retain(|entry, _| this.entries.contains_key(entry) && quota::in_scope(&quota.spec, &*object));
                    // A deleted pod stops counting by the passing of time.
                    let lasts = object.meta().deletion_timestamp.is_none();
                    (if cost == *previous { previous } else { Arc::new(cost) }, lasts)
                }
            };
            add_resources(&mut used, &cost);
            previous = cost.clone();
            this.costs.extend(lasts.then_some((version, cost)));
        }
        self.remember(subject, this);
        Ok(used)
    }

    fn remember(&self, subject: Subject, count: LastCount) {
        let mut all = self.0.lock();
        let costs = || all.values().map(|it| it.costs.len()).sum::<usize>();
        if all.len() >= MAX_REMEMBERED_QUOTAS || costs() >= MAX_REMEMBERED_COSTS {
            all.clear();
        }
        all.insert(subject, count);
    }
}

fn subject(call: &Call, quota: &ResourceQuota) -> Subject {
    (quota.metadata.uid.clone(), call.resource.name.clone())
}
