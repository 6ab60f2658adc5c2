//! The cached objects of one kind, with their indexes. It does no I/O.
//!
//! Objects come from two sides: the watch, in order, and the answers to our own writes, which may be ahead of it.
//! Revisions tell which is newer. A server whose revisions are not numbers has them all read as zero, and then only
//! the watch counts.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use super::{
    Key, Object,
    postings::{Filed, Postings, Terms},
};
use crate::objects::Version;

pub(super) type Entry = Arc<dyn Object>;

/// One object before and after a change.
pub(super) struct Transition {
    pub key: Key,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

#[derive(Default)]
pub(super) struct Store {
    objects: BTreeMap<Key, Entry>,
    indexes: HashMap<&'static str, Postings>,
    /// The revision up to which the watch has reported everything.
    position: Version,
    /// The last known revision of each object that we deleted and the watch still takes to exist, by UID.
    tombstones: HashMap<String, Version>,
}

impl Store {
    pub fn get(&self, key: &Key) -> Option<&Entry> {
        self.objects.get(key)
    }

    pub fn all(&self) -> impl Iterator<Item = (&Key, &Entry)> {
        self.objects.iter()
    }

    pub fn in_namespace<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Entry> {
        let from_there = self.objects.range(Key::new(namespace, "")..);
        from_there.take_while(move |(key, _)| key.namespace() == namespace).map(|(_, object)| object)
    }

    pub fn position(&self) -> Version {
        self.position
    }

    pub fn has_index(&self, name: &str) -> bool {
        self.indexes.contains_key(name)
    }

    pub fn add_index(&mut self, name: &'static str, terms: Terms) {
        let mut postings = Postings::new(terms);
        for (key, object) in &self.objects {
            postings.refile(key, None, Some(object));
        }
        self.indexes.insert(name, postings);
    }

    pub fn filed_under(&self, index: &str, term: &str) -> Option<&Filed> {
        self.indexes.get(index)?.get(term)
    }

    /// The watch reported a new or changed object.
    pub fn watched(&mut self, object: Entry) -> Option<Transition> {
        let (key, revision) = (object.meta().key(), object.meta().resource_version);
        let outdated = self.ahead(&key).is_some_and(|ours| ours.meta().resource_version >= revision)
            || self.tombstones.contains_key(&object.meta().uid);
        self.position = revision;
        if outdated { None } else { self.set(key, Some(object)) }
    }

    /// The watch reported a deletion.
    pub fn watched_deletion(&mut self, object: &dyn Object) -> Option<Transition> {
        let meta = object.meta();
        let key = meta.key();
        let replaced = self.ahead(&key).is_some_and(|ours| ours.meta().uid != meta.uid);
        self.tombstones.remove(&meta.uid);
        self.position = meta.resource_version;
        if replaced { None } else { self.set(key, None) }
    }

    /// A list gave every object as of `revision`.
    pub fn listed(&mut self, objects: Vec<Entry>, revision: Version) -> Vec<Transition> {
        let uids: HashSet<&str> = objects.iter().map(|object| object.meta().uid.as_str()).collect();
        self.tombstones.retain(|uid, last_seen| *last_seen > revision || uids.contains(uid.as_str()));
        let live = objects.into_iter().filter(|object| !self.tombstones.contains_key(&object.meta().uid));
        let mut wanted: BTreeMap<_, _> = self.objects.keys().map(|key| (key.clone(), None)).collect();
        wanted.extend(live.map(|object| (object.meta().key(), Some(object))));
        wanted.retain(|key, object| {
            let newer_here = self.ahead(key).is_some_and(|ours| ours.meta().resource_version > revision);
            let same = self.get(key).zip(object.as_ref()).is_some_and(|(a, b)| a.meta().is_same_version(b.meta()));
            !newer_here && !same
        });
        self.position = revision;
        wanted.into_iter().filter_map(|(key, object)| self.set(key, object)).collect()
    }

    /// The server answered one of our requests with this object.
    pub fn answered(&mut self, object: Entry) -> Option<Transition> {
        let (key, revision) = (object.meta().key(), object.meta().resource_version);
        let known = self.get(&key).map_or(Version::default(), |ours| ours.meta().resource_version).max(self.position);
        if revision <= known || self.tombstones.contains_key(&object.meta().uid) {
            return None;
        }
        self.set(key, Some(object))
    }

    /// The server confirmed that this object is gone.
    pub fn answered_deletion(&mut self, key: &Key, uid: &str) -> Option<Transition> {
        let last_seen = self.get(key).filter(|ours| ours.meta().uid == uid)?.meta().resource_version;
        self.tombstones.insert(uid.to_owned(), last_seen);
        self.set(key.clone(), None)
    }

    /// The object, if it is here in a version that the watch has yet to report.
    fn ahead(&self, key: &Key) -> Option<&Entry> {
        self.get(key).filter(|ours| ours.meta().resource_version > self.position)
    }

    fn set(&mut self, key: Key, new: Option<Entry>) -> Option<Transition> {
        let old = match &new {
            Some(object) => self.objects.insert(key.clone(), object.clone()),
            None => Some(self.objects.remove(&key)?),
        };
        for postings in self.indexes.values_mut() {
            postings.refile(&key, old.as_ref(), new.as_ref());
        }
        Some(Transition { key, old, new })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects::{Meta, Metadata};

    /// `x3` is the object named "a" with UID x, at revision 3.
    fn object(text: &str) -> Entry {
        let (uid, revision) = text.split_at(1);
        let metadata =
            Meta { name: "a".into(), uid: uid.into(), resource_version: Version::parse(revision), ..Meta::default() };
        Arc::new(Metadata { metadata })
    }

    #[test]
    fn the_newest_knowledge_wins() {
        let cases = [
            ("an answer shows at once", "answer x1", "x1"),
            ("the watch does not undo an answer", "watch x1, answer x3, watch x2", "x3"),
            ("the watch overtakes an answer", "answer x1, watch x1, watch x2", "x2"),
            ("a late answer does not revive", "watch x1, gone x2, answer x1", ""),
            ("answers may cross", "answer x3, answer x2", "x3"),
            ("a deletion hides older events", "watch x1, deleted x0, watch x2", ""),
            ("a deletion hides late answers", "watch x1, deleted x0, answer x2", ""),
            ("a deletion spares a successor", "watch y3, deleted x0", "y3"),
            ("a successor outlives the old events", "watch x1, deleted x0, answer y4, watch x2, gone x3", "y4"),
            ("a deletion may share the answer's revision", "answer x2, gone x2", ""),
            ("a list drops what it lacks", "watch x1, empty x5", ""),
            ("an older list keeps an answer", "answer x6, empty x5", "x6"),
            ("an older list does not revive", "watch x1, deleted x0, list x1", ""),
            ("nor does the watch after it", "answer x6, deleted x0, empty x5, watch x6", ""),
            ("opaque revisions follow the watch", "watch x0, answer y0, gone x0, watch z0", "z0"),
        ];
        for (rule, steps, expected) in cases {
            let mut store = Store::default();
            store.add_index("uid", Box::new(|object| vec![object.meta().uid.clone()]));
            for (step, object) in steps.split(", ").map(|step| step.split_once(' ').unwrap()) {
                let object = self::object(object);
                let meta = object.meta();
                match step {
                    "watch" => drop(store.watched(object.clone())),
                    "gone" => drop(store.watched_deletion(&*object)),
                    "answer" => drop(store.answered(object.clone())),
                    "deleted" => drop(store.answered_deletion(&meta.key(), &meta.uid)),
                    "list" => drop(store.listed(vec![object.clone()], meta.resource_version)),
                    _ => drop(store.listed(Vec::new(), meta.resource_version)),
                }
            }
            let show = |object: &Entry| format!("{}{}", object.meta().uid, object.meta().resource_version.0);
            assert_eq!(store.in_namespace("").map(show).collect::<String>(), expected, "{rule}");
            let indexed = ["x", "y", "z"].into_iter().filter_map(|uid| store.filed_under("uid", uid));
            assert_eq!(indexed.flat_map(Filed::objects).map(|it| show(&it)).collect::<String>(), expected, "{rule}");
        }
    }
}
