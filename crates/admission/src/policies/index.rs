//! The policies that have bindings, kept current by the store.

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use kelson_catalog::Stored;
use kelson_store::Store;
use kelson_types::Json;
use parking_lot::Mutex;

use super::{Binding, Policy};

pub(super) struct Bound {
    pub policy: Arc<Policy>,
    pub bindings: Vec<Arc<Binding>>,
}

/// Policies, and each one's bindings, are in the order of their names.
pub(super) struct Index(Arc<ArcSwap<Vec<Bound>>>);

#[derive(Default)]
struct Known {
    policies: BTreeMap<String, Arc<Policy>>,
    bindings: BTreeMap<String, Arc<Binding>>,
}

impl Index {
    pub fn follow(store: &Store) -> Self {
        let (index, known) = (Self(Arc::default()), Arc::new(Mutex::new(Known::default())));
        let follow = |plural, record: fn(&mut Known, Option<&Stored>, Option<&Stored>)| {
            let (published, known) = (index.0.clone(), known.clone());
            kelson_catalog::collection(store, "admissionregistration.k8s.io", plural).observe(move |old, new| {
                // A change of status or labels must not throw compiled expressions away.
                if old.map(|old| old.body().raw("spec")) != new.map(|new| new.body().raw("spec")) {
                    let mut known = known.lock();
                    record(&mut known, old, new);
                    published.store(Arc::new(known.bound()));
                }
            });
        };
        follow("validatingadmissionpolicies", |known, old, new| replace(&mut known.policies, old, new, Policy::new));
        follow("validatingadmissionpolicybindings", |known, old, new| {
            replace(&mut known.bindings, old, new, Binding::new)
        });
        index
    }

    pub fn current(&self) -> Arc<Vec<Bound>> {
        self.0.load_full()
    }
}

impl Known {
    fn bound(&self) -> Vec<Bound> {
        let mut by_policy = BTreeMap::<&str, Vec<_>>::new();
        for binding in self.bindings.values() {
            by_policy.entry(&binding.policy_name).or_default().push(binding.clone());
        }
        let bound = |(name, bindings)| Some(Bound { policy: self.policies.get(name)?.clone(), bindings });
        by_policy.into_iter().filter_map(bound).collect()
    }
}

fn replace<K: Json, T>(
    known: &mut BTreeMap<String, Arc<T>>,
    old: Option<&Stored>,
    new: Option<&Stored>,
    read: fn(K) -> T,
) {
    match (old, new.map(|new| (new.name(), kelson_catalog::tree_of(new)))) {
        (_, Some((name, Ok(tree)))) => drop(known.insert(name.into(), Arc::new(read(K::from_value(tree))))),
        (_, Some((name, Err(error)))) => tracing::error!(name, "cannot read an admission policy or binding: {error}"),
        (Some(old), None) => drop(known.remove(old.name())),
        (None, None) => {}
    }
}
