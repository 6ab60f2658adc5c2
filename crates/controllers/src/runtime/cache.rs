//! A controller's handle on the shared cache of one kind: reads and change notices. Writes are in `writes`.

use std::{any::Any, marker::PhantomData, sync::Arc};

use parking_lot::RwLockReadGuard;

use super::{
    Key, Kind, Object, Resource, WorkQueue,
    informers::Informer,
    postings::{Filed, Terms},
    reflector::State,
    setup::Actor,
    store::{Entry, Store, Transition},
};
use crate::objects::{Labels, Selector};

/// What a cache gives out: a kind's own struct, or `dyn Object` for a resource known only at run time.
pub trait Cached: Object {
    fn share(entry: Entry) -> Option<Arc<Self>>;
    fn view(entry: &dyn Object) -> Option<&Self>;
}

impl<T: Kind> Cached for T {
    fn share(entry: Entry) -> Option<Arc<Self>> {
        (entry as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    fn view(entry: &dyn Object) -> Option<&Self> {
        (entry as &dyn Any).downcast_ref()
    }
}

impl Cached for dyn Object {
    fn share(entry: Entry) -> Option<Arc<Self>> {
        Some(entry)
    }

    fn view(entry: &dyn Object) -> Option<&Self> {
        Some(entry)
    }
}

/// A way to find objects by something other than their key. It is built when it is first used.
pub struct Index<T: ?Sized> {
    /// Tells it from the kind's other indexes.
    pub name: &'static str,
    pub terms: fn(&T) -> Vec<String>,
}

/// One object before and after. A deletion and a new object of the same name can come as one change.
pub struct Change<'a, T: ?Sized> {
    pub key: &'a Key,
    pub old: Option<&'a T>,
    pub new: Option<&'a T>,
}

impl<'a, T: Object + ?Sized> Change<'a, T> {
    /// Those of the two versions that exist.
    pub fn versions(&self) -> impl Iterator<Item = &'a T> + use<'a, T> {
        self.old.into_iter().chain(self.new)
    }

    /// Whether the object came, went or was replaced, or `part` of it differs.
    pub fn alters<P: PartialEq>(&self, part: impl Fn(&'a T) -> P) -> bool {
        self.old.zip(self.new).is_none_or(|(old, new)| old.meta().uid != new.meta().uid || part(old) != part(new))
    }

    /// The old object, if it no longer exists.
    pub fn removed(&self) -> Option<&'a T> {
        self.old.filter(|old| self.new.is_none_or(|new| new.meta().uid != old.meta().uid))
    }
}

pub struct Cache<T: ?Sized> {
    pub(super) handle: Handle,
    view: PhantomData<fn(&T)>,
}

/// The part of a cache that does not depend on its kind.
#[derive(Clone)]
pub(super) struct Handle {
    pub informer: Arc<Informer>,
    pub actor: Arc<Actor>,
}

impl<T: ?Sized> Clone for Cache<T> {
    fn clone(&self) -> Self {
        Self { handle: self.handle.clone(), view: PhantomData }
    }
}

impl<T: Cached + ?Sized> Cache<T> {
    pub(super) fn new(informer: Arc<Informer>, actor: Arc<Actor>) -> Self {
        Self { handle: Handle { informer, actor }, view: PhantomData }
    }

    pub fn resource(&self) -> &Resource {
        self.handle.resource()
    }

    /// False before the first list, and while the watch fails.
    pub fn is_current(&self) -> bool {
        *self.handle.informer.reflector.state.borrow() == State::Current
    }

    pub fn is_failing(&self) -> bool {
        matches!(*self.handle.informer.reflector.state.borrow(), State::Failing(_))
    }

    pub fn get(&self, key: &Key) -> Option<Arc<T>> {
        self.handle.store().get(key).cloned().and_then(T::share)
    }

    /// Like every list from a cache, sorted by key.
    pub fn all(&self) -> Vec<Arc<T>> {
        self.handle.store().all().map(|(_, object)| object.clone()).filter_map(T::share).collect()
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<T>> {
        self.handle.store().in_namespace(namespace).cloned().filter_map(T::share).collect()
    }

    pub fn lookup(&self, index: &Index<T>, term: &str) -> Vec<Arc<T>> {
        Self::typed(filed_under(&self.indexed(index), index.name, term))
    }

    pub fn count(&self, index: &Index<T>, term: &str) -> usize {
        self.indexed(index).filed_under(index.name, term).map_or(0, Filed::len)
    }

    /// The objects that name this UID as an owner, controlling or not, in any namespace.
    pub fn owned_by(&self, uid: &str) -> Vec<Arc<T>> {
        Self::typed(self.handle.owned_by(uid))
    }

    /// The objects of a namespace that have all of these labels.
    pub fn labelled(&self, namespace: &str, labels: &Labels) -> Vec<Arc<T>> {
        let mut found = self.handle.candidates(namespace, labels);
        found.retain(|object| object.meta().has_labels(labels));
        Self::typed(found)
    }

    pub fn selected(&self, namespace: &str, selector: &Selector) -> Vec<Arc<T>> {
        let mut found = self.handle.candidates(namespace, &selector.match_labels);
        found.retain(|object| selector.matches(&object.meta().labels));
        Self::typed(found)
    }

    /// Calls `listener` for each object that is already cached, and for each change until the controller stops.
    /// It runs on the watch's task, so it should do little more than add keys to a queue.
    pub fn on_change(&self, listener: impl Fn(Change<'_, T>) + Send + Sync + 'static) {
        self.handle.actor.listen(
            &self.handle.informer.reflector,
            Arc::new(move |Transition { key, old, new }| {
                listener(Change { key, old: old.as_deref().and_then(T::view), new: new.as_deref().and_then(T::view) });
            }),
        );
    }

    /// Queues the key of each object that changes.
    pub fn wakes(&self, queue: &WorkQueue) {
        let queue = queue.clone();
        self.on_change(move |change| queue.add(change.key.clone()));
    }

    /// Queues the key of each cached object.
    pub fn wake_all(&self, queue: &WorkQueue) {
        self.all().iter().for_each(|object| queue.add(object.meta().key()));
    }

    /// Queues the controlling owner of each object that changes, if it is of `owner`'s kind and namespace.
    pub fn wakes_controller(&self, owner: &'static Resource, queue: &WorkQueue) {
        let queue = queue.clone();
        self.on_change(move |change| {
            for reference in change.versions().filter_map(|object| object.meta().controller()) {
                if reference.is_a(owner) {
                    queue.add(Key::new(change.key.namespace(), &reference.name));
                }
            }
        });
    }

    fn indexed(&self, &Index { name, terms }: &Index<T>) -> RwLockReadGuard<'_, Store> {
        self.handle.indexed(name, &|| Box::new(move |object| T::view(object).map_or_else(Vec::new, terms)))
    }

    fn typed(entries: Vec<Entry>) -> Vec<Arc<T>> {
        entries.into_iter().filter_map(T::share).collect()
    }
}

impl Handle {
    pub fn resource(&self) -> &Resource {
        &self.informer.reflector.resource
    }

    fn store(&self) -> RwLockReadGuard<'_, Store> {
        self.informer.reflector.store.read()
    }

    fn indexed(&self, name: &'static str, build: &dyn Fn() -> Terms) -> RwLockReadGuard<'_, Store> {
        if !self.store().has_index(name) {
            self.informer.reflector.store.write().add_index(name, build());
        }
        self.store()
    }

    fn owned_by(&self, uid: &str) -> Vec<Entry> {
        let owners =
            |object: &dyn Object| object.meta().owner_references.iter().map(|owner| owner.uid.clone()).collect();
        filed_under(&self.indexed("owner", &|| Box::new(owners)), "owner", uid)
    }

    /// The objects that have the rarest of `labels`.
    fn candidates(&self, namespace: &str, labels: &Labels) -> Vec<Entry> {
        let store =
            self.indexed("label", &|| Box::new(|object| label_terms(&object.meta().namespace, &object.meta().labels)));
        let terms = label_terms(namespace, labels);
        match terms.iter().min_by_key(|term| store.filed_under("label", term).map_or(0, Filed::len)) {
            Some(rarest) => filed_under(&store, "label", rarest),
            None => store.in_namespace(namespace).cloned().collect(),
        }
    }
}

/// An index term for each label, which no label of another namespace shares.
pub fn label_terms(namespace: &str, labels: &Labels) -> Vec<String> {
    labels.iter().map(|(key, value)| [namespace, " ", key, "=", value].concat()).collect()
}

fn filed_under(store: &Store, index: &str, term: &str) -> Vec<Entry> {
    store.filed_under(index, term).map_or_else(Vec::new, Filed::objects)
}
