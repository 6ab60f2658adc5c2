//! What a cluster holds when a run is over, and how that differs from what undisturbed runs left.

mod aliases;
mod expected;
mod object;
mod pattern;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

pub use self::expected::{Difference, Disagreement, Expected};
pub use self::object::{Ignored, Object};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Key {
    /// Such as `deployments.apps`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(formatter, "{} {}{slash}{}", self.resource, self.namespace, self.name)
    }
}

/// Every object that is compared. Only those that a run touched are looked at, so a large start costs little.
#[derive(Clone, Default)]
pub struct EndState {
    objects: BTreeMap<Key, Arc<Object>>,
    touched: BTreeSet<Key>,
    start: Option<Arc<EndState>>,
}

impl EndState {
    /// The state of a run that begins here.
    pub fn fork(self: &Arc<Self>) -> Self {
        Self { objects: self.objects.clone(), touched: BTreeSet::new(), start: Some(self.clone()) }
    }

    /// Stores or removes an object, and returns whether that changed anything that is compared.
    pub fn put(&mut self, key: Key, object: Option<Object>) -> bool {
        let has_changed = self.objects.get(&key).map(|old| &**old) != object.as_ref();
        match object {
            _ if !has_changed => return false,
            Some(object) => self.objects.insert(key.clone(), Arc::new(object)),
            None => self.objects.remove(&key),
        };
        self.touched.insert(key);
        true
    }

    fn at_start(&self, key: &Key) -> Option<&Arc<Object>> {
        self.start.as_ref()?.objects.get(key)
    }
}
