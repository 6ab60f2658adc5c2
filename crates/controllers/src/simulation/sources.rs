//! The objects that a pod reads at its start. Of the data in ConfigMaps and Secrets only the keys are kept.

use std::{collections::BTreeMap, sync::Arc};

use super::rights::{Rights, Verb};
use crate::{
    objects::{BundleSource, Claim, Container, Meta, Namespace, Pod, Shared, SourceKind},
    runtime::{Cache, Index, Key, Kind, Setup, kind},
    typed::Ignored,
};

pub type Keys = Shared<BTreeMap<String, Ignored>>;

view! {
    struct ConfigMap: core::v1::ConfigMap {
        metadata: Meta,
        data: Keys,
        binary_data: Keys,
    }

    struct Secret: core::v1::Secret {
        metadata: Meta,
        data: Keys,
    }

    struct TrustBundle: certificates::v1::ClusterTrustBundle {
        metadata: Meta,
        spec: TrustBundleSpec,
    }

    struct TrustBundleSpec: certificates::v1::ClusterTrustBundleSpec {
        signer_name: String,
    }
}
kind!(TrustBundle);
kind!(ConfigMap);
kind!(Secret);

#[derive(Default)]
pub struct Contents {
    pub data: Keys,
    /// Volumes have these too, but the environment does not.
    pub binary: Keys,
}

/// What the checks on a pod may ask about its cluster.
pub trait Sources {
    fn contents(&self, kind: SourceKind, key: &Key) -> Option<Contents>;
    fn claim(&self, key: &Key) -> Option<Arc<Claim>>;
    fn has_trust_bundle(&self, source: &BundleSource) -> bool;
    /// A simulated pod's ServiceAccount that has had this right.
    fn writer(&self, verb: Verb, kind: SourceKind, key: &Key) -> Option<String>;
}

pub struct CachedSources {
    maps: Cache<ConfigMap>,
    secrets: Cache<Secret>,
    claims: Cache<Claim>,
    bundles: Cache<TrustBundle>,
    pub rights: Rights,
}

/// Pods that something holds up, under the key of each object that they read, and under the empty term.
const HELD_UP: Index<Pod> = Index { name: "held-up", terms: objects_awaited };

fn objects_awaited(pod: &Pod) -> Vec<String> {
    let mut waiting = pod.all_statuses().filter_map(|status| status.state.waiting.as_ref());
    if waiting.all(|waiting| waiting.message.is_empty()) {
        return Vec::new();
    }
    let mounted = pod.spec.volumes.projections().map(|projection| projection.name.clone());
    let read = pod.all_containers().flat_map(env_references).map(|reference| reference.name.to_owned());
    let keys = mounted.chain(read).chain(pod.claims()).map(|name| Key::new(&pod.metadata.namespace, &name).to_string());
    let mut terms = Vec::from_iter(keys.chain([String::new()]));
    terms.sort();
    terms.dedup();
    terms
}

pub struct EnvReference<'a> {
    pub kind: SourceKind,
    pub name: &'a str,
    pub is_optional: bool,
    pub part: Part<'a>,
}

pub enum Part<'a> {
    Key(&'a str),
    All { prefix: &'a str },
}

/// In the order in which a kubelet reads them.
pub fn env_references(container: &Container) -> impl Iterator<Item = EnvReference<'_>> {
    fn either<'a, T>(map: &'a Option<T>, secret: &'a Option<T>) -> Option<(SourceKind, &'a T)> {
        map.as_ref().map(|it| (SourceKind::ConfigMap, it)).or(secret.as_ref().map(|it| (SourceKind::Secret, it)))
    }
    let wholes = container.env_from.iter().filter_map(|from| {
        let (kind, it) = either(&from.config_map_ref, &from.secret_ref)?;
        Some(EnvReference { kind, name: &it.name, is_optional: it.optional, part: Part::All { prefix: &from.prefix } })
    });
    let keys = container.env.iter().filter_map(|variable| {
        let from = variable.value_from.as_ref()?;
        let (kind, it) = either(&from.config_map_key_ref, &from.secret_key_ref)?;
        Some(EnvReference { kind, name: &it.name, is_optional: it.optional, part: Part::Key(&it.key) })
    });
    wholes.chain(keys)
}

impl CachedSources {
    /// Wakes each pod that is held up when something changes that could let it start.
    pub fn watch(setup: &Setup) -> Self {
        let (pods, queue) = (setup.watch::<Pod>(), setup.queue());
        setup.watch::<Namespace>().on_change(move |change| {
            if change.alters(|namespace| &namespace.metadata.annotations) {
                let held_up = pods.lookup(&HELD_UP, "");
                let affected = held_up.iter().filter(|pod| Rights::are_kept_in(change.key, &pod.metadata.namespace));
                affected.for_each(|pod| queue.add(pod.metadata.key()));
            }
        });
        Self {
            maps: watch_for_pods(setup, |old: &ConfigMap, new| {
                old.data != new.data || old.binary_data != new.binary_data
            }),
            secrets: watch_for_pods(setup, |old: &Secret, new| old.data != new.data),
            claims: watch_for_pods(setup, |_, _| true),
            bundles: setup.watch(),
            rights: Rights::watch(setup),
        }
    }
}

fn watch_for_pods<T: Kind>(setup: &Setup, differs: fn(&T, &T) -> bool) -> Cache<T> {
    let (cache, pods, queue) = (setup.watch::<T>(), setup.watch::<Pod>(), setup.queue());
    cache.on_change(move |change| {
        if change.old.zip(change.new).is_none_or(|(old, new)| differs(old, new)) {
            pods.lookup(&HELD_UP, &change.key.to_string()).iter().for_each(|pod| queue.add(pod.metadata.key()));
        }
    });
    cache
}

impl Sources for CachedSources {
    fn contents(&self, kind: SourceKind, key: &Key) -> Option<Contents> {
        match kind {
            SourceKind::ConfigMap => {
                self.maps.get(key).map(|map| Contents { data: map.data.clone(), binary: map.binary_data.clone() })
            }
            SourceKind::Secret => self.secrets.get(key).map(|it| Contents { data: it.data.clone(), ..<_>::default() }),
        }
    }

    fn claim(&self, key: &Key) -> Option<Arc<Claim>> {
        self.claims.get(key)
    }

    fn has_trust_bundle(&self, BundleSource { name, signer_name, label_selector, .. }: &BundleSource) -> bool {
        let is_selected = |it: &Arc<TrustBundle>| {
            it.spec.signer_name == *signer_name
                && label_selector.as_ref().is_some_and(|selector| selector.matches(&it.metadata.labels))
        };
        match name {
            Some(name) => self.bundles.get(&Key::cluster(name)).is_some(),
            None => self.bundles.all().iter().any(is_selected),
        }
    }

    fn writer(&self, verb: Verb, kind: SourceKind, key: &Key) -> Option<String> {
        self.rights.holder(verb, kind, key)
    }
}
