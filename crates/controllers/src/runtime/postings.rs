//! One index of a store: its objects, filed by term.

use std::collections::{BTreeMap, HashMap};

use super::{Key, Object, store::Entry};

/// The terms under which an index files an object.
pub(super) type Terms = Box<dyn Fn(&dyn Object) -> Vec<String> + Send + Sync>;

pub(super) struct Postings {
    terms: Terms,
    by_term: HashMap<Box<str>, Filed>,
}

/// The objects of one term, in the order of their keys.
pub(super) enum Filed {
    /// Such as the pod with an address. A map of one would take ten times the room.
    One(Key, Entry),
    Many(BTreeMap<Key, Entry>),
}

impl Filed {
    pub fn len(&self) -> usize {
        match self {
            Self::One(..) => 1,
            Self::Many(all) => all.len(),
        }
    }

    pub fn objects(&self) -> Vec<Entry> {
        match self {
            Self::One(_, object) => vec![object.clone()],
            Self::Many(all) => all.values().cloned().collect(),
        }
    }

    fn insert(&mut self, key: &Key, object: &Entry) {
        match self {
            Self::One(only, old) if only == key => *old = object.clone(),
            Self::One(other, its) => {
                *self = Self::Many([(other.clone(), its.clone()), (key.clone(), object.clone())].into());
            }
            Self::Many(all) => drop(all.insert(key.clone(), object.clone())),
        }
    }

    /// Tells whether that was the last.
    fn remove(&mut self, key: &Key) -> bool {
        match self {
            Self::One(only, _) => only == key,
            Self::Many(all) => all.remove(key).is_some() && all.is_empty(),
        }
    }
}

impl Postings {
    pub fn new(terms: Terms) -> Self {
        Self { terms, by_term: HashMap::new() }
    }

    pub fn get(&self, term: &str) -> Option<&Filed> {
        self.by_term.get(term)
    }

    pub fn refile(&mut self, key: &Key, old: Option<&Entry>, new: Option<&Entry>) {
        let [old_terms, new_terms] = [old, new].map(|object| object.map_or_else(Vec::new, |o| (self.terms)(&**o)));
        if old_terms != new_terms {
            for term in old_terms {
                if self.by_term.get_mut(&*term).is_some_and(|filed| filed.remove(key)) {
                    self.by_term.remove(&*term);
                }
            }
        }
        let Some(object) = new else { return };
        for term in new_terms {
            match self.by_term.get_mut(&*term) {
                Some(filed) => filed.insert(key, object),
                None => drop(self.by_term.insert(term.into(), Filed::One(key.clone(), object.clone()))),
            }
        }
    }
}
