//! The placed pods, counted by node in groups that no selector can tell apart. Replicas then cost one match together.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::BuildHasher,
};

use super::snapshot::NodeId;
use crate::objects::{Affinity, Labels, Pod, Selector, Shared};

pub type CountByNode = BTreeMap<NodeId, i64>;

/// All that a selector can see of a pod.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Cohort {
    pub namespace: String,
    pub labels: Shared<Labels>,
    pub is_deleting: bool,
}

#[derive(Default)]
pub struct Census {
    ids: HashMap<Cohort, u64>,
    cohorts: BTreeMap<u64, (Cohort, CountByNode)>,
    /// The cohorts under the hash of each of their labels.
    by_label: HashMap<u64, BTreeSet<u64>>,
    /// The pods that have terms about other pods, by namespace and terms.
    with_terms: HashMap<(String, Shared<Affinity>), CountByNode>,
}

impl Census {
    /// `change` is 1 for a pod that comes, and -1 for one that goes.
    pub fn count(&mut self, pod: &Pod, node: NodeId, change: i64) {
        let (meta, affinity) = (&pod.metadata, &pod.spec.affinity);
        let cohort =
            Cohort { namespace: meta.namespace.clone(), labels: meta.labels.clone(), is_deleting: meta.is_deleting() };
        let id = self.ids.get(&cohort).copied().unwrap_or_else(|| self.open(&cohort));
        if self.cohorts.get_mut(&id).is_some_and(|(_, nodes)| empties(nodes, node, change)) {
            self.close(&cohort, id);
        }
        if affinity.pod_affinity != <_>::default() || affinity.pod_anti_affinity != <_>::default() {
            let key = (meta.namespace.clone(), affinity.clone());
            if empties(self.with_terms.entry(key.clone()).or_default(), node, change) {
                self.with_terms.remove(&key);
            }
        }
    }

    /// The pods that the selector matches, in any namespace.
    pub fn selected(&self, selector: &Selector) -> Vec<&(Cohort, CountByNode)> {
        let postings = |(key, values): (&str, &[String])| -> Vec<_> {
            let hashes: BTreeSet<_> = values.iter().map(|value| self.hash(key, value)).collect();
            hashes.iter().filter_map(|hash| self.by_label.get(hash)).collect()
        };
        let rarest =
            selector.required_labels().map(postings).min_by_key(|sets| sets.iter().map(|it| it.len()).sum::<usize>());
        let mut found: Vec<_> = match rarest {
            Some(sets) => sets.into_iter().flatten().filter_map(|id| self.cohorts.get(id)).collect(),
            None => self.cohorts.values().collect(),
        };
        found.retain(|(cohort, _)| selector.matches(&cohort.labels));
        found
    }

    pub fn with_terms(&self) -> impl Iterator<Item = (&str, &Affinity, &CountByNode)> {
        self.with_terms.iter().map(|((namespace, affinity), nodes)| (namespace.as_str(), &**affinity, nodes))
    }

    fn open(&mut self, cohort: &Cohort) -> u64 {
        let id = self.cohorts.last_key_value().map_or(0, |(last, _)| last + 1);
        for (key, value) in cohort.labels.iter() {
            self.by_label.entry(self.hash(key, value)).or_default().insert(id);
        }
        self.ids.insert(cohort.clone(), id);
        self.cohorts.insert(id, (cohort.clone(), CountByNode::new()));
        id
    }

    fn close(&mut self, cohort: &Cohort, id: u64) {
        for (key, value) in cohort.labels.iter() {
            let hash = self.hash(key, value);
            if self.by_label.get_mut(&hash).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                self.by_label.remove(&hash);
            }
        }
        self.ids.remove(cohort);
        self.cohorts.remove(&id);
    }

    fn hash(&self, key: &str, value: &str) -> u64 {
        self.by_label.hasher().hash_one((key, value))
    }
}

/// Applies the change, and tells whether it left no pod on any node.
fn empties(nodes: &mut CountByNode, node: NodeId, change: i64) -> bool {
    let count = nodes.entry(node).or_default();
    *count += change;
    if *count == 0 {
        nodes.remove(&node);
    }
    nodes.is_empty()
}
