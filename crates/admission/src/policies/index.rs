//! The policies that have bindings, kept current by the store.

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use kelson_catalog::Stored;
use kelson_store::Store;
use parking_lot::Mutex;
use serde_json::Value;

use super::binding::Binding;
use super::policy::Policy;
use crate::plugin::Request;

pub(super) struct Bound<R> {
    pub policy: Arc<Policy<R>>,
    pub bindings: Vec<Arc<Binding>>,
}

/// Policies, and each one's bindings, are in the order of their names.
pub(super) struct Index<R>(Arc<ArcSwap<Vec<Bound<R>>>>);

struct Known<R> {
    policies: BTreeMap<String, Arc<Policy<R>>>,
    bindings: BTreeMap<String, Arc<Binding>>,
}

impl<R: From<Value> + Send + Sync + 'static> Index<R> {
    /// `policies` and `bindings` are the plurals of their resources.
    pub fn follow(store: &Store, policies: &str, bindings: &str) -> Self {
        let known = Known { policies: BTreeMap::new(), bindings: BTreeMap::new() };
        let (index, known) = (Self(Arc::default()), Arc::new(Mutex::new(known)));
        let follow = |plural, record: fn(&mut Known<R>, Option<&Stored>, Option<&Stored>)| {
            let (published, known) = (index.0.clone(), known.clone());
            kelson_catalog::collection(store, "admissionregistration.k8s.io", plural).observe(move |old, new| {
                // A change of status or labels must not throw compiled expressions away.
                let [was, is] = [old, new].map(|object| object.map(|it| it.body()));
                if was.as_ref().map(|it| it.raw("spec")) != is.as_ref().map(|it| it.raw("spec")) {
                    let mut known = known.lock();
                    record(&mut known, old, new);
                    published.store(Arc::new(known.bound()));
                }
            });
        };
        follow(policies, |known, old, new| replace(&mut known.policies, old, new, Policy::new));
        follow(bindings, |known, old, new| replace(&mut known.bindings, old, new, Binding::new));
        index
    }

    pub fn current(&self) -> Arc<Vec<Bound<R>>> {
        self.0.load_full()
    }

    pub fn any_for(&self, request: &Request) -> bool {
        self.0.load().iter().any(|bound| bound.policy.matcher.resource(request).is_some()) && !is_exempt(request)
    }
}

/// A bad policy must stay removable, and must not be able to break authentication or authorization.
fn is_exempt(request: &Request) -> bool {
    let configures_policies =
        request.configures_admission() && !request.call.resource.name.resource.ends_with("webhookconfigurations");
    configures_policies || request.is_access_review()
}

impl<R> Known<R> {
    fn bound(&self) -> Vec<Bound<R>> {
        let mut by_policy = BTreeMap::<&str, Vec<_>>::new();
        for binding in self.bindings.values() {
            by_policy.entry(&binding.policy_name).or_default().push(binding.clone());
        }
        let bound = |(name, bindings)| Some(Bound { policy: self.policies.get(name)?.clone(), bindings });
        by_policy.into_iter().filter_map(bound).collect()
    }
}

/// `read` takes an object's name and spec.
fn replace<T>(
    known: &mut BTreeMap<String, Arc<T>>,
    old: Option<&Stored>,
    new: Option<&Stored>,
    read: fn(&str, Value) -> T,
) {
    match (old, new.map(|new| (new.name(), kelson_catalog::tree_of(new)))) {
        (_, Some((name, Ok(mut tree)))) => drop(known.insert(name.into(), Arc::new(read(name, tree["spec"].take())))),
        (_, Some((name, Err(error)))) => tracing::error!(name, "cannot read an admission policy or binding: {error}"),
        (Some(old), None) => drop(known.remove(old.name())),
        (None, None) => {}
    }
}
