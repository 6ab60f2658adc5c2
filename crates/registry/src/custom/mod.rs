//! Custom resources: serves what the stored CustomResourceDefinitions define.
//!
//! An observer of the store keeps the catalog current, and reads only the outline of each definition. The `upkeep`
//! task writes the definitions' status and empties those that are deleted.

mod definition;
mod effects;
mod outline;
mod upkeep;
mod view;
mod webhook;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arc_swap::ArcSwap;
use kelson_store::Store;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

pub(crate) use effects::AnswerWhenServed;

use self::definition::Definition;
use crate::outbound::Outbound;
use crate::{Catalog, Registry, Resource, Stored, catalog};

const GROUP: &str = "apiextensions.k8s.io";
const API_VERSION: &str = "apiextensions.k8s.io/v1";
const PLURAL: &str = "customresourcedefinitions";

/// The registry's handle. Dropping it ends the background work.
pub(crate) struct CustomResources {
    shared: Arc<Shared>,
    _stop: DropGuard,
}

struct Shared {
    store: Store,
    outbound: Outbound,
    catalog: Arc<ArcSwap<Catalog>>,
    builtin: Vec<Arc<Resource>>,
    state: Mutex<State>,
    /// Wakes the upkeep task.
    work: Notify,
    /// Ticks whenever a definition has been settled.
    progress: watch::Sender<()>,
    stop: CancellationToken,
}

#[derive(Default)]
struct State {
    /// By name.
    definitions: BTreeMap<String, Arc<Definition>>,
    /// The definitions whose status may be out of date, each with the number of its last marking.
    unsettled: BTreeMap<String, u64>,
    markings: u64,
    /// False while the stored definitions are first read, so that the catalog is built once.
    is_publishing: bool,
}

impl State {
    fn unsettle(&mut self, name: &str) {
        self.markings += 1;
        self.unsettled.insert(name.to_owned(), self.markings);
    }

    fn group<'a>(&'a self, group: &'a str) -> impl Iterator<Item = &'a Arc<Definition>> {
        self.definitions.values().filter(move |definition| definition.outline.spec.group == group)
    }
}

impl CustomResources {
    pub fn new(store: &Store, catalog: &Arc<ArcSwap<Catalog>>, outbound: &Outbound) -> Self {
        let stop = CancellationToken::new();
        let shared = Arc::new(Shared {
            store: store.clone(),
            outbound: outbound.clone(),
            catalog: catalog.clone(),
            builtin: catalog.load().resources().to_vec(),
            state: Mutex::default(),
            work: Notify::new(),
            progress: watch::Sender::new(()),
            stop: stop.clone(),
        });
        let observer = Arc::downgrade(&shared);
        catalog::collection(store, GROUP, PLURAL).observe(move |old, new| {
            if let Some((shared, object)) = observer.upgrade().zip(new.or(old)) {
                shared.observe(object.name(), new);
            }
        });
        let mut state = shared.state.lock();
        state.is_publishing = true;
        shared.publish(&state);
        drop(state);
        Self { shared, _stop: stop.drop_guard() }
    }

    pub fn start_upkeep(&self, registry: &Arc<Registry>) {
        let upkeep = upkeep::run(self.shared.clone(), Arc::downgrade(registry));
        tokio::spawn(self.shared.stop.clone().run_until_cancelled_owned(upkeep));
    }
}

impl Shared {
    fn observe(&self, name: &str, stored: Option<&Stored>) {
        let old = self.state.lock().definitions.get(name).cloned();
        let new = stored.and_then(|stored| {
            let definition = Definition::read(stored, old.as_deref(), self);
            definition.inspect_err(|error| tracing::error!(name, %error, "a definition cannot be served")).ok()
        });
        let new = new.map(Arc::new);
        let mut state = self.state.lock();
        match &new {
            Some(new) => state.definitions.insert(name.to_owned(), new.clone()),
            None => state.definitions.remove(name),
        };
        state.unsettle(name);
        if let Some(old) = &old {
            // It may have given up a name that another is waiting for.
            let waiting = state.group(&old.outline.spec.group).filter(|other| !other.has_its_names());
            let waiting: Vec<String> = waiting.map(|other| other.outline.metadata.name.clone()).collect();
            waiting.iter().for_each(|name| state.unsettle(name));
        }
        let [old, new] = [old, new].map(|definition| definition.and_then(|definition| definition.serving.clone()));
        if old.as_ref().map(Arc::as_ptr) != new.as_ref().map(Arc::as_ptr) {
            self.publish(&state);
            old.inspect(|old| old.retired.cancel());
        }
        self.work.notify_one();
    }

    fn publish(&self, state: &State) {
        if !state.is_publishing {
            return;
        }
        let builtin: HashSet<&str> = self.builtin.iter().map(|resource| &*resource.form.api_version).collect();
        let served = state.definitions.values().flat_map(|definition| definition.served());
        let mut custom: Vec<_> = served.filter(|resource| !builtin.contains(&*resource.form.api_version)).collect();
        custom.sort_by_cached_key(|resource| (&resource.name.group, kelson_meta::maturity(&resource.form.version)));
        let resources = self.builtin.iter().chain(custom).cloned().collect();
        self.catalog.store(Arc::new(self.catalog.load().succeeded_by(resources)));
    }
}
