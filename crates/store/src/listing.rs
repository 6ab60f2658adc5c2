//! A collection's objects as they were at some revision, in key order.

use std::{
    borrow::Cow,
    collections::{BTreeMap, btree_map},
    iter::Peekable,
    ops::Range,
    sync::Arc,
};

use crate::{ChangeKind, Key, Object, history::Record, table::Table};

/// The keys that a list is about.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub namespace: Option<&'a str>,
    pub after: Option<&'a str>,
}

impl Scope<'_> {
    pub fn positions(&self, objects: &Table) -> Range<usize> {
        let start = self.after.map_or(0, |after| objects.rank(|key| key <= after));
        let Some(namespace) = self.namespace() else { return start..objects.len() };
        let prefix = format!("{namespace}/");
        let first = objects.rank(|key| key < prefix.as_str());
        start.max(first)..objects.rank(|key| key < prefix.as_str() || key.starts_with(&prefix))
    }

    fn contains(&self, key: &Key) -> bool {
        self.after.is_none_or(|after| key.as_str() > after) && self.namespace().is_none_or(|it| it == key.namespace())
    }

    fn namespace(&self) -> Option<&str> {
        self.namespace.filter(|namespace| !namespace.is_empty())
    }
}

/// The current objects, with later changes undone. Only the old versions that are reached get unpacked.
pub(crate) struct Listing<I: Iterator> {
    current: Peekable<I>,
    /// The first later change of each key.
    undone: Peekable<btree_map::IntoIter<Key, Record>>,
    remaining: usize,
}

/// `later` has every change since the revision, in order.
pub(crate) fn listing<'a>(
    objects: &'a Table,
    scope: Scope,
    later: Vec<Record>,
) -> Listing<impl Iterator<Item = &'a Arc<Object>> + use<'a>> {
    let mut undone = BTreeMap::new();
    for record in later.into_iter().filter(|record| scope.contains(record.key())) {
        undone.entry(record.key().clone()).or_insert(record);
    }
    let positions = scope.positions(objects);
    let brought_back = undone.values().filter(|record| record.kind() != ChangeKind::Added).count();
    let hidden = undone.keys().filter(|key| objects.get(key).is_some()).count();
    let remaining = positions.len() + brought_back - hidden;
    Listing { current: objects.range(positions).peekable(), undone: undone.into_iter().peekable(), remaining }
}

impl<I: Iterator> Listing<I> {
    pub fn remaining(&self) -> usize {
        self.remaining
    }
}

impl<'a, I: Iterator<Item = &'a Arc<Object>>> Iterator for Listing<I> {
    type Item = Cow<'a, Arc<Object>>;

    fn next(&mut self) -> Option<Self::Item> {
        let object = loop {
            let current = self.current.peek();
            let Some((key, record)) = self.undone.next_if(|(key, _)| current.is_none_or(|it| key <= it.key())) else {
                break Cow::Borrowed(self.current.next()?);
            };
            self.current.next_if(|it| *it.key() == key);
            if let Some(previous) = record.into_previous() {
                break Cow::Owned(previous);
            }
        };
        self.remaining -= 1;
        Some(object)
    }
}
