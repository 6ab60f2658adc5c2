//! The placed pods, counted by node in groups that no selector can tell apart. Replicas then cost one match together.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, Hash},
};

use super::snapshot::NodeId;
use crate::objects::{Affinity, Labels, Pod, Selector, Shared};

/// Sorted by node. It is a list and not a map, since placing one replica walks the counts of all the others.
pub type CountByNode = Vec<(NodeId, i64)>;

/// The labels by which StatefulSets and indexed Jobs number their pods. They would make each a cohort of its own.
const NUMBERING: [&str; 3] =
    ["statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index", "batch.kubernetes.io/job-completion-index"];

/// All that a selector can see of a pod.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Cohort {
    pub namespace: String,
    pub labels: Shared<Labels>,
    pub is_deleting: bool,
}

/// All that the terms of a pod about other pods depend on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Terms {
    pub namespace: String,
    pub affinity: Shared<Affinity>,
}

#[derive(Default)]
pub struct Census {
    unnumbered: Groups<Cohort>,
    /// These pods are counted twice: as they are, and without their numbers for the selectors that ignore those.
    numbered: Groups<Cohort>,
    without_numbers: Groups<Cohort>,
    with_terms: Groups<Terms>,
}

impl Census {
    /// `change` is 1 for a pod that comes, and -1 for one that goes.
    pub fn count(&mut self, pod: &Pod, node: NodeId, change: i64) {
        let (meta, affinity) = (&pod.metadata, &pod.spec.affinity);
        let cohort = |labels| Cohort { namespace: meta.namespace.clone(), labels, is_deleting: meta.is_deleting() };
        if NUMBERING.iter().any(|key| meta.label(key).is_some()) {
            let mut others = Labels::clone(&meta.labels);
            others.retain(|key, _| !NUMBERING.contains(&key.as_str()));
            self.without_numbers.count(cohort(others.into()), node, change);
            self.numbered.count(cohort(meta.labels.clone()), node, change);
        } else {
            self.unnumbered.count(cohort(meta.labels.clone()), node, change);
        }
        if selectors_of(affinity).next().is_some() {
            let terms = Terms { namespace: meta.namespace.clone(), affinity: affinity.clone() };
            self.with_terms.count(terms, node, change);
        }
    }

    /// The pods that all of the selectors match, in any namespace. Without a selector there are none.
    pub fn selected(&self, selectors: &[&Selector]) -> Vec<&(Cohort, CountByNode)> {
        let Some(first) = selectors.first() else { return Vec::new() };
        let reads_numbers = selectors.iter().flat_map(|it| it.keys()).any(|key| NUMBERING.contains(&key));
        let numbered = if reads_numbers { &self.numbered } else { &self.without_numbers };
        let mut found = [self.unnumbered.candidates(first), numbered.candidates(first)].concat();
        found.retain(|(cohort, _)| selectors.iter().all(|selector| selector.matches(&cohort.labels)));
        found
    }

    /// The pods with a term that may match these labels.
    pub fn with_terms_about(&self, labels: &Labels) -> Vec<&(Terms, CountByNode)> {
        self.with_terms.filed_under(self.with_terms.hashes_of(labels).into_iter().chain([ANY_LABELS]))
    }
}

fn selectors_of(affinity: &Affinity) -> impl Iterator<Item = &Selector> {
    let terms = [&affinity.pod_affinity, &affinity.pod_anti_affinity].into_iter().flat_map(|terms| {
        let preferred = terms.preferred_during_scheduling_ignored_during_execution.iter();
        let required = terms.required_during_scheduling_ignored_during_execution.iter();
        required.chain(preferred.map(|it| &it.pod_affinity_term))
    });
    terms.filter_map(|term| term.label_selector.as_ref())
}

/// The hash of a label's key and value. A collision only adds a candidate.
type LabelHash = u64;

/// Where a term is filed that requires no label.
const ANY_LABELS: LabelHash = 0;

trait Group: Clone + Eq + Hash {
    /// The labels under which it is found.
    fn labels(&self, among: &Groups<Self>) -> Vec<LabelHash>;
}

impl Group for Cohort {
    fn labels(&self, among: &Groups<Self>) -> Vec<LabelHash> {
        among.hashes_of(&self.labels)
    }
}

impl Group for Terms {
    fn labels(&self, among: &Groups<Self>) -> Vec<LabelHash> {
        selectors_of(&self.affinity).flat_map(|it| among.rarest_required_by(it).unwrap_or(vec![ANY_LABELS])).collect()
    }
}

struct Groups<G> {
    /// The number of each, and the labels that it is filed under.
    ids: HashMap<G, (u64, Vec<LabelHash>)>,
    groups: BTreeMap<u64, (G, CountByNode)>,
    by_label: HashMap<LabelHash, BTreeSet<u64>>,
}

impl<G> Default for Groups<G> {
    fn default() -> Self {
        Self { ids: HashMap::new(), groups: BTreeMap::new(), by_label: HashMap::new() }
    }
}

impl<G: Group> Groups<G> {
    fn count(&mut self, group: G, node: NodeId, change: i64) {
        let id = self.ids.get(&group).map(|(id, _)| *id).unwrap_or_else(|| self.open(&group));
        if self.groups.get_mut(&id).is_some_and(|(_, nodes)| empties(nodes, node, change)) {
            self.close(&group);
        }
    }

    fn candidates(&self, selector: &Selector) -> Vec<&(G, CountByNode)> {
        self.rarest_required_by(selector).map_or_else(|| self.groups.values().collect(), |it| self.filed_under(it))
    }

    /// Of the labels that the selector requires, the one that the fewest are filed under, with each allowed value.
    fn rarest_required_by(&self, selector: &Selector) -> Option<Vec<LabelHash>> {
        let required = selector.required_labels();
        let hashes = required.map(|(key, values)| Vec::from_iter(values.iter().map(|value| self.hash(key, value))));
        hashes.min_by_key(|it| it.iter().filter_map(|hash| self.by_label.get(hash)).map(BTreeSet::len).sum::<usize>())
    }

    fn filed_under(&self, labels: impl IntoIterator<Item = LabelHash>) -> Vec<&(G, CountByNode)> {
        let mut ids = Vec::from_iter(labels.into_iter().filter_map(|hash| self.by_label.get(&hash)).flatten());
        ids.sort_unstable();
        ids.dedup();
        ids.into_iter().filter_map(|id| self.groups.get(id)).collect()
    }

    fn open(&mut self, group: &G) -> u64 {
        let (id, labels) = (self.groups.last_key_value().map_or(0, |(last, _)| last + 1), group.labels(self));
        labels.iter().for_each(|hash| _ = self.by_label.entry(*hash).or_default().insert(id));
        self.ids.insert(group.clone(), (id, labels));
        self.groups.insert(id, (group.clone(), CountByNode::new()));
        id
    }

    fn close(&mut self, group: &G) {
        let Some((id, labels)) = self.ids.remove(group) else { return };
        for hash in labels {
            if self.by_label.get_mut(&hash).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                self.by_label.remove(&hash);
            }
        }
        self.groups.remove(&id);
    }

    fn hashes_of(&self, labels: &Labels) -> Vec<LabelHash> {
        labels.iter().map(|(key, value)| self.hash(key, value)).collect()
    }

    fn hash(&self, key: &str, value: &str) -> LabelHash {
        self.by_label.hasher().hash_one((key, value))
    }
}

/// Applies the change, and tells whether it left no pod on any node.
fn empties(nodes: &mut CountByNode, node: NodeId, change: i64) -> bool {
    match nodes.binary_search_by_key(&node, |(node, _)| *node) {
        Ok(at) if nodes[at].1 + change == 0 => _ = nodes.remove(at),
        Ok(at) => nodes[at].1 += change,
        Err(at) => nodes.insert(at, (node, change)),
    }
    nodes.is_empty()
}
