//! Everything that the cache holds for one collection.

use std::{collections::HashMap, sync::Arc};

use kelson_clock::Instant;
use parking_lot::Mutex;

use crate::{
    Change, Object, Revision,
    history::History,
    signal::{Signal, Signals},
    table::Table,
};

pub(crate) type Observer = Arc<dyn Fn(Option<&Arc<Object>>, Option<&Arc<Object>>) + Send + Sync>;

pub(crate) struct WatchCache {
    pub objects: Table,
    pub history: History,
    /// The field that lists and watches may be narrowed by. It never changes once set.
    pub indexed_field: Option<Arc<str>>,
    /// Built by the first list that needs it, so that start-up looks inside no object.
    pub index: Option<Index>,
    pub observers: Arc<[Observer]>,
    pub signals: Mutex<Signals>,
}

impl WatchCache {
    pub fn new(horizon: Revision) -> Self {
        Self {
            objects: Table::default(),
            history: History::new(horizon),
            indexed_field: None,
            index: None,
            observers: Arc::default(),
            signals: Mutex::default(),
        }
    }

    /// Returns the bytes that the history grew by, and adds the signals to wake to `fired`.
    pub fn apply(&mut self, change: &Change, now: Instant, fired: &mut Vec<Arc<Signal>>) -> usize {
        match change.stored() {
            Some(object) => drop(self.objects.insert(object.clone())),
            None => self.objects.remove(change.object.key()),
        }
        let signals = self.signals.get_mut();
        fired.extend(signals.fire(None, change.revision));
        if let Some(field) = &self.indexed_field {
            if let Some(index) = &mut self.index {
                index.apply(field, change);
            }
            if signals.has_values() {
                for value in index_values(change, field) {
                    fired.extend(signals.fire(Some(value), change.revision));
                }
            }
        }
        self.history.push(change.clone(), now)
    }
}

/// The objects of a collection, grouped by the value of one field.
#[derive(Default)]
pub(crate) struct Index(HashMap<Box<str>, Table>);

impl Index {
    pub fn get(&self, value: &str) -> Table {
        self.0.get(value).cloned().unwrap_or_default()
    }

    pub fn insert(&mut self, field: &str, object: &Arc<Object>) {
        let value = index_value(object, field);
        match self.0.get_mut(value) {
            Some(table) => table.insert(object.clone()),
            None => self.0.entry(value.into()).or_default().insert(object.clone()),
        };
    }

    pub fn apply(&mut self, field: &str, change: &Change) {
        if let Some(previous) = &change.previous
            && let value = index_value(previous, field)
            && let Some(table) = self.0.get_mut(value)
        {
            table.remove(previous.key());
            if table.len() == 0 {
                self.0.remove(value);
            }
        }
        if let Some(object) = change.stored() {
            self.insert(field, object);
        }
    }
}

/// An absent field selects as the empty string.
pub(crate) fn index_value<'a>(object: &'a Object, field: &str) -> &'a str {
    object.field(field).unwrap_or_default()
}

/// The index values whose watches a change concerns.
pub(crate) fn index_values<'a>(change: &'a Change, field: &'a str) -> impl Iterator<Item = &'a str> {
    change.previous.iter().chain([&change.object]).map(move |object| index_value(object, field))
}
