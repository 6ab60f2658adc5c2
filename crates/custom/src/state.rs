//! The definitions as an observer of the store keeps them, and the catalog that follows from them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use kelson_catalog::{SharedCatalog, Stored};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::definition::{Definition, Environment};

pub(crate) struct Shared {
    pub environment: Environment,
    pub catalog: SharedCatalog,
    pub state: Mutex<State>,
    /// Wakes the controller.
    pub work: Notify,
    /// Ticks whenever a definition has been settled.
    pub progress: watch::Sender<()>,
}

#[derive(Default)]
pub(crate) struct State {
    /// By name.
    pub definitions: BTreeMap<String, Arc<Definition>>,
    /// The definitions whose status may be out of date, each with the number of its last marking.
    pub unsettled: BTreeMap<String, u64>,
    markings: u64,
    /// False while the stored definitions are first read, so that the catalog is built once.
    is_publishing: bool,
    /// Empty from then on.
    inherited: Definitions,
}

/// The definitions of a cluster that need no work, in the order of their names. A copy of the cluster shares their
/// summaries and compiled schemas.
#[derive(Default)]
pub struct Definitions(Vec<Arc<Definition>>);

impl Definitions {
    fn of(&self, stored: &Stored) -> Option<Arc<Definition>> {
        let position = self.0.binary_search_by(|it| it.summary.metadata.name.as_str().cmp(stored.name())).ok()?;
        self.0.get(position).filter(|it| it.revision == stored.revision()).cloned()
    }
}

impl State {
    pub fn inheriting(inherited: Definitions) -> Self {
        Self { inherited, ..Self::default() }
    }

    pub fn settled(&self) -> Definitions {
        let is_settled = |it: &&Arc<Definition>| {
            let metadata = &it.summary.metadata;
            metadata.deletion_timestamp.is_none()
                && it.serving.is_some()
                && it.has_its_names()
                && !self.unsettled.contains_key(&metadata.name)
        };
        Definitions(self.definitions.values().filter(is_settled).cloned().collect())
    }

    pub fn unsettle(&mut self, name: &str) {
        self.markings += 1;
        self.unsettled.insert(name.to_owned(), self.markings);
    }

    pub fn group<'a>(&'a self, group: &'a str) -> impl Iterator<Item = &'a Arc<Definition>> {
        self.definitions.values().filter(move |definition| definition.summary.spec.group == group)
    }
}

impl Shared {
    /// Publishes what has been observed so far, and from now on every change.
    pub fn start_publishing(&self) {
        let mut state = self.state.lock();
        (state.is_publishing, state.inherited) = (true, Definitions::default());
        self.publish(&state);
    }

    pub fn observe(&self, name: &str, stored: Option<&Stored>) {
        let inherited = stored.and_then(|stored| Some((stored, self.state.lock().inherited.of(stored)?)));
        if let Some((stored, original)) = inherited {
            let copy = Arc::new(original.copy_for(stored, &self.environment));
            self.state.lock().definitions.insert(name.to_owned(), copy);
            return;
        }
        let old = self.state.lock().definitions.get(name).cloned();
        let new = stored.and_then(|stored| {
            let definition = Definition::read(stored, old.as_deref(), &self.environment);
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
            let waiting = state.group(&old.summary.spec.group).filter(|other| !other.has_its_names());
            let waiting: Vec<String> = waiting.map(|other| other.summary.metadata.name.clone()).collect();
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
        let builtin: HashSet<&str> =
            self.environment.builtin.iter().map(|resource| &*resource.form.api_version).collect();
        let served = state.definitions.values().flat_map(|definition| definition.served());
        let mut custom: Vec<_> = served.filter(|resource| !builtin.contains(&*resource.form.api_version)).collect();
        custom.sort_by_cached_key(|resource| (&resource.name.group, kelson_meta::maturity(&resource.form.version)));
        let resources = self.environment.builtin.iter().chain(custom).cloned().collect();
        self.catalog.publish(resources);
    }
}
