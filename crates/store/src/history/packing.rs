//! Old versions, kept as edits of newer ones.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use kelson_clock::Instant;
use parking_lot::Mutex;

use crate::{Body, Change, ChangeKind, Key, Object, Revision, ValueProblem, delta};

/// The most edits that lie between a version and a whole text, which bounds the cost of reading it.
const LONGEST_CHAIN: u8 = 16;
/// What a packed change takes beside its texts: its place in the history and in the packer, and one version.
const OVERHEAD_BYTES: usize = size_of::<Packed>() + size_of::<Edited>() + 160;

/// A change whose objects are made again for each reader.
pub(crate) struct Packed {
    pub revision: Revision,
    pub at: Instant,
    pub kind: ChangeKind,
    pub key: Key,
    /// The size of the object once it is unpacked.
    pub object_bytes: usize,
    /// The memory that only the history holds.
    pub weight: usize,
    object: Arc<Version>,
    previous: Option<Arc<Version>>,
}

impl Packed {
    pub fn change(&self) -> Change {
        let previous = self.previous();
        let object = match &previous {
            Some(deleted) if self.kind == ChangeKind::Deleted => deleted.clone(),
            _ => self.object.unpack(&self.key),
        };
        Change { revision: self.revision, kind: self.kind, object, previous }
    }

    pub fn previous(&self) -> Option<Arc<Object>> {
        self.previous.as_ref().map(|version| version.unpack(&self.key))
    }
}

/// One version of an object. It stays whole until the change that replaced it is packed.
struct Version(Mutex<Form>);

#[derive(Clone)]
enum Form {
    Whole(Arc<Object>),
    Edited(Arc<Edited>),
}

struct Edited {
    revision: Revision,
    api_version: Arc<str>,
    problem: Option<ValueProblem>,
    base: Base,
    edits: Box<[u8]>,
}

enum Base {
    Successor(Arc<Version>),
    Keyframe(Bytes),
}

impl Version {
    fn whole(object: &Arc<Object>) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Form::Whole(object.clone()))))
    }

    fn form(&self) -> Form {
        self.0.lock().clone()
    }

    fn unpack(&self, key: &Key) -> Arc<Object> {
        match self.form() {
            Form::Whole(object) => object,
            Form::Edited(edited) => {
                let body = Body::from_shared_parts(edited.api_version.clone(), edited.json().into_boxed_slice().into());
                Arc::new(Object::new(key.clone(), edited.revision, body).with_problem(edited.problem.clone()))
            }
        }
    }
}

impl Edited {
    fn json(&self) -> Vec<u8> {
        match &self.base {
            Base::Keyframe(json) => delta::apply(json, &self.edits),
            Base::Successor(version) => match version.form() {
                Form::Whole(object) => delta::apply(object.body().json(), &self.edits),
                Form::Edited(edited) => delta::apply(&edited.json(), &self.edits),
            },
        }
    }
}

/// Packs the changes of one collection, oldest first.
#[derive(Default)]
pub(super) struct Packer {
    /// The newest packed version of each object, and how many older ones are edits that lead to it.
    newest: HashMap<Key, (Arc<Version>, u8)>,
    /// A whole text for the versions that have no successor to lean on. Objects of one kind are often much alike.
    keyframe: Option<Bytes>,
}

impl Packer {
    pub fn pack(&mut self, change: &Change, at: Instant) -> Packed {
        let key = change.object.key().clone();
        let (mut object, mut weight) = (Version::whole(&change.object), OVERHEAD_BYTES + key.as_str().len());
        let (mut previous, mut chain) = (None, 0);
        if let Some(old) = &change.previous {
            let (version, length) = self.newest.remove(&key).unwrap_or_else(|| (Version::whole(old), 0));
            let body = old.body();
            let (api_version, json) = body.shared_parts();
            let (base, edits) = match change.stored().filter(|_| length < LONGEST_CHAIN) {
                Some(new) => {
                    chain = length + 1;
                    (Base::Successor(object.clone()), delta::encode(new.body().json(), json))
                }
                None => self.against_keyframe(json, &mut weight),
            };
            weight += edits.len();
            let (revision, api_version, problem) = (old.revision(), api_version.clone(), old.problem().cloned());
            *version.0.lock() = Form::Edited(Arc::new(Edited { revision, api_version, problem, base, edits }));
            previous = Some(version);
        }
        match &previous {
            Some(deleted) if change.kind == ChangeKind::Deleted => object = deleted.clone(),
            _ => drop(self.newest.insert(key.clone(), (object.clone(), chain))),
        }
        let object_bytes = change.object.weight();
        Packed { revision: change.revision, at, kind: change.kind, key, object_bytes, weight, object, previous }
    }

    /// Lets go of what only these changes, which have left the history, needed.
    pub fn forget(&mut self, changes: &[Arc<Packed>]) {
        for change in changes {
            if self.newest.get(&change.key).is_some_and(|(version, _)| Arc::ptr_eq(version, &change.object)) {
                self.newest.remove(&change.key);
            }
        }
        self.newest.shrink_to(2 * self.newest.len());
        // It was charged to a change that may be among these.
        self.keyframe = None;
    }

    fn against_keyframe(&mut self, json: &Bytes, weight: &mut usize) -> (Base, Box<[u8]>) {
        if let Some(keyframe) = &self.keyframe
            && let edits = delta::encode(keyframe, json)
            && edits.len() < json.len() / 2
        {
            return (Base::Keyframe(keyframe.clone()), edits);
        }
        *weight += json.len();
        (Base::Keyframe(self.keyframe.insert(json.clone()).clone()), delta::encode(json, json))
    }
}
