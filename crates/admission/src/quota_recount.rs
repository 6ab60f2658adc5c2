//! Counts a quota's usage from the stored objects, for when its status may not yet show what has been freed.

use std::collections::HashMap;

use jiff::Timestamp;
use kelson_catalog::{Call, Result};
use kelson_kinds::pod_spec::{ResourceList, add_resources};
use kelson_kinds::quota;
use kelson_meta::{GroupResource, Quantity};
use kelson_store::{Key, Revision};
use kelson_types::core::v1::ResourceQuota;
use parking_lot::Mutex;

const MAX_REMEMBERED_QUOTAS: usize = 16;

/// What each version of an object costs. A quota that stays full is counted often, and few objects change meanwhile.
type Costs = HashMap<(Key, Revision), ResourceList>;

/// By the quota's UID and the resource that was counted, with the entries that the costs are for.
#[derive(Default)]
pub(crate) struct Recounts(Mutex<HashMap<(String, GroupResource), (ResourceList, Costs)>>);

/// A status that someone writes by hand, as tests without controllers do, means what it says.
pub(crate) fn is_kept_by_controller(quota: &ResourceQuota) -> bool {
    quota.metadata.managed_fields.iter().any(|it| it.manager == "kube-controller-manager" && it.subresource == "status")
}

impl Recounts {
    /// The use of each of the quota's entries that the call's resource is charged to.
    pub fn count(&self, call: &Call, quota: &ResourceQuota, now: Timestamp) -> Result<ResourceList> {
        let resource = &call.resource.name;
        let entries = quota.status.hard.keys().filter(|it| quota::charged_resource(it).as_ref() == Some(resource));
        let zero: ResourceList = entries.map(|entry| (entry.clone(), Quantity::from(0))).collect();
        let objects = call.storage()?.collection.cached().all(Some(&call.namespace));
        if !quota::is_itemised(resource) {
            let count = Quantity::from(i64::try_from(objects.len()).unwrap_or(i64::MAX));
            return Ok(zero.into_keys().map(|entry| (entry, count.clone())).collect());
        }

        let subject = (quota.metadata.uid.clone(), resource.clone());
        let known = self.0.lock().remove(&subject).filter(|(entries, _)| *entries == zero);
        let (mut known, mut costs, mut used) = (known.unwrap_or_default().1, Costs::new(), zero.clone());
        for stored in objects {
            let version = (stored.key().clone(), stored.revision());
            let (cost, lasts) = match known.remove(&version) {
                Some(cost) => (cost, true),
                None => {
                    let object = call.resource.form.decode(&stored)?;
                    let mut cost = quota::usage(resource, &*object, now);
                    cost.retain(|entry, _| zero.contains_key(entry) && quota::in_scope(&quota.spec, &*object));
                    // A deleted pod stops counting by the passing of time.
                    (cost, object.meta().deletion_timestamp.is_none())
                }
            };
            add_resources(&mut used, &cost);
            costs.extend(lasts.then_some((version, cost)));
        }
        let mut remembered = self.0.lock();
        if remembered.len() >= MAX_REMEMBERED_QUOTAS {
            remembered.clear();
        }
        remembered.insert(subject, (zero, costs));
        Ok(used)
    }
}
