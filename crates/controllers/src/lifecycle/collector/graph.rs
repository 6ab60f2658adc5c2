//! Who owns what, across every kind that the server offers. The caches' owner indexes are the edges.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures::future::try_join_all;
use kelson_clock::Instant;
use parking_lot::{Mutex, RwLock};

use super::{
    FOREGROUND, ORPHAN,
    catch_up::{CatchUp, Origin},
    deletions::Deletions,
};
use crate::{
    objects::{Meta, OwnerReference},
    runtime::{
        Cache, Change, Discovery, Index, Key, MetadataInformer, Object, Resource, Result, Served, Setup, WorkQueue,
    },
};

const DEFINITIONS: &str = "customresourcedefinitions.apiextensions.k8s.io";
/// A change to one of these changes what the server offers.
const EXTENSIONS: [&str; 2] = [DEFINITIONS, "apiservices.apiregistration.k8s.io"];
/// Lets the watch of a withdrawn resource report its last deletions.
const SECOND_LOOK: Duration = Duration::from_secs(1);
const LAST_LOOK: Duration = Duration::from_secs(30);
const RETRY_UNREACHABLE: Duration = Duration::from_secs(30);

/// A cached object, and the way to write it.
pub struct Vertex {
    pub cache: Cache<dyn Object>,
    pub object: Arc<dyn Object>,
}

impl Vertex {
    /// Its key in the queue.
    pub fn task(&self) -> Key {
        task(self.cache.resource(), self.object.meta())
    }
}

pub struct Graph {
    setup: Setup,
    queue: WorkQueue,
    view: RwLock<Arc<View>>,
    deleted: Mutex<Deletions>,
    /// The watched resources whose definition has been deleted.
    undefined: Mutex<HashSet<String>>,
    /// The namespace that was last read afresh, and the number of that read.
    caught_up: tokio::sync::Mutex<Option<(String, u64)>>,
    /// How many such reads have begun. A count orders them even on a clock that stands still.
    passes: AtomicU64,
}

#[derive(Default)]
struct View {
    discovery: Discovery,
    /// By qualified resource name.
    watched: BTreeMap<String, Watched>,
}

#[derive(Clone)]
struct Watched {
    followed: Arc<MetadataInformer>,
    namespaced: bool,
    withdrawn: Option<Instant>,
    catch_up: Arc<CatchUp>,
}

/// The key that stands for looking at what the server offers.
pub fn discovery() -> Key {
    Key::cluster("")
}

fn task(resource: &Resource, object: &Meta) -> Key {
    Key::new(&object.namespace, &format!("{}/{}", resource.qualified_name(), object.name))
}

/// A reference with the right UID and another kind names nothing.
fn identity(group: &str, kind: &str) -> String {
    [group, kind].join("/")
}

impl Graph {
    pub fn new(setup: &Setup) -> Arc<Self> {
        let (setup, queue) = (setup.clone(), setup.queue());
        queue.add(discovery());
        let (view, deleted, undefined, caught_up, passes) = Default::default();
        Arc::new(Self { setup, queue, view, deleted, undefined, caught_up, passes })
    }

    /// Starts and stops watches to match what the server offers.
    pub async fn discover(self: &Arc<Self>) -> Result {
        if self.view().watched.is_empty() {
            self.setup.let_others_list().await;
        }
        let offered = Discovery::read(&self.setup.api()).await?;
        let (before, now) = (self.view(), self.queue.clock().instant());
        let (mut watched, mut started) = (BTreeMap::new(), Vec::new());
        // Events own nothing and expire by themselves.
        let collectable =
            |served: &&Served| served.allows(&["list", "watch", "delete"]) && served.resource.kind != "Event";
        for Served { resource, namespaced, .. } in offered.served.iter().filter(collectable) {
            let name = resource.qualified_name();
            let known = before.watched.get(&name).filter(|known| known.followed.cache.resource() == resource);
            let followed = known.map(|known| known.followed.clone()).unwrap_or_else(|| {
                let followed = Arc::new(self.setup.watch_metadata(resource));
                started.push(followed.clone());
                followed
            });
            let catch_up = known.map(|known| known.catch_up.clone()).unwrap_or_default();
            watched.insert(name, Watched { followed, namespaced: *namespaced, withdrawn: None, catch_up });
        }
        for (name, known) in &before.watched {
            let since = known.withdrawn.unwrap_or(now);
            let is_drained = known.followed.cache.is_failing() && !before.defines(name);
            if !watched.contains_key(name) && now < since + if is_drained { SECOND_LOOK } else { LAST_LOOK } {
                watched.insert(name.clone(), Watched { withdrawn: Some(since), ..known.clone() });
                self.queue.add_after(discovery(), SECOND_LOOK);
            }
        }
        if !offered.unreachable.is_empty() {
            self.queue.add_after(discovery(), RETRY_UNREACHABLE);
        }
        let is_kept =
            |name, known: &Watched| watched.get(name).is_some_and(|it| Arc::ptr_eq(&it.followed, &known.followed));
        let dropped = before.watched.iter().filter(|(name, known)| !is_kept(*name, known));
        let dropped: Vec<_> = dropped.map(|(_, known)| &known.followed.cache).collect();
        if !dropped.is_empty() {
            self.catch_up("").await?;
        }
        let view = Arc::new(View { discovery: offered, watched });
        *self.view.write() = view.clone();
        for followed in started {
            self.listen(&followed.cache);
        }
        self.revisit_dependents(&view, &dropped);
        self.undefined.lock().retain(|name| view.watched.contains_key(name));
        Ok(())
    }

    /// Makes up for whatever the watches of these kinds of owner missed before they were dropped.
    fn revisit_dependents(&self, view: &View, dropped: &[&Cache<dyn Object>]) {
        let is_emptied = |owners: &Cache<dyn Object>| {
            let name = owners.resource().qualified_name();
            !view.watched.contains_key(&name) && self.undefined.lock().contains(&name)
        };
        for Watched { followed, .. } in view.watched.values().filter(|_| !dropped.is_empty()) {
            for object in followed.cache.all() {
                let meta = object.meta();
                for owner in meta.owner_references.iter() {
                    let Some(owners) = dropped.iter().find(|owners| owner.is_a(owners.resource())) else { continue };
                    // A definition takes its objects along. If it was forced out, those with finalizers are still stored.
                    let mut last_seen =
                        [&meta.namespace, ""].into_iter().filter_map(|it| owners.get(&Key::new(it, &owner.name)));
                    let may_remain = last_seen.any(|it| it.meta().uid == owner.uid && !it.meta().finalizers.is_empty());
                    if is_emptied(owners) && !may_remain {
                        self.remember_deletion(owners.resource(), &owner.uid);
                    }
                    self.queue.add(task(followed.cache.resource(), meta));
                }
            }
        }
    }

    fn listen(self: &Arc<Self>, cache: &Cache<dyn Object>) {
        let (graph, resource) = (Arc::downgrade(self), cache.resource().clone());
        let extends_api = EXTENSIONS.contains(&resource.qualified_name().as_str());
        let defines = resource.qualified_name() == DEFINITIONS;
        cache.on_change(move |change| {
            let Some(graph) = Weak::upgrade(&graph) else { return };
            match change.new {
                None if defines => drop(graph.undefined.lock().insert(change.key.name().to_owned())),
                Some(_) if defines => drop(graph.undefined.lock().remove(change.key.name())),
                _ => {}
            }
            if extends_api {
                graph.queue.add(discovery());
            }
            graph.notice(&resource, &change);
        });
    }

    fn notice(&self, resource: &Resource, change: &Change<dyn Object>) {
        let owners_changed = change.alters(|object| &object.meta().owner_references);
        if let Some(new) = change.new.map(Object::meta) {
            let finalizing = new.is_deleting() && (new.has_finalizer(FOREGROUND) || new.has_finalizer(ORPHAN));
            if finalizing || (owners_changed && !new.owner_references.is_empty()) {
                self.queue.add(task(resource, new));
            }
        }
        if let Some(old) = change.old.map(Object::meta).filter(|_| owners_changed) {
            let owners = old.owner_references.iter().filter_map(|owner| self.cached_owner(old, owner));
            owners.filter(|owner| owner.object.meta().is_deleting()).for_each(|owner| self.wake(&owner));
        }
        if let Some(removed) = change.removed().map(Object::meta) {
            self.remember_deletion(resource, &removed.uid);
            self.dependents(removed).iter().for_each(|dependent| self.wake(dependent));
        }
    }

    fn remember_deletion(&self, resource: &Resource, uid: &str) {
        let view = self.view();
        let has_dependents = |uid: &str| view.watched.values().any(|it| !it.followed.cache.owned_by(uid).is_empty());
        self.deleted.lock().insert(uid, identity(resource.group(), &resource.kind), has_dependents);
    }

    pub fn was_deleted(&self, owner: &OwnerReference) -> bool {
        self.deleted.lock().kind_of(&owner.uid) == Some(&identity(owner.group(), &owner.kind))
    }

    /// Whether an owner that is not in its dependent's namespace is in another.
    pub fn is_elsewhere(&self, dependent: &Meta, owner: &OwnerReference) -> bool {
        const BY_UID: Index<dyn Object> = Index { name: "uid", terms: |object| vec![object.meta().uid.clone()] };
        let view = self.view();
        let served = view.discovery.owner(owner).filter(|served| served.namespaced);
        let watched = served.and_then(|served| view.watched.get(&served.resource.qualified_name()));
        let mut found = watched.into_iter().flat_map(|it| it.followed.cache.lookup(&BY_UID, &owner.uid));
        found.any(|it| it.meta().namespace != dependent.namespace)
    }

    pub fn wake(&self, vertex: &Vertex) {
        self.queue.add(vertex.task());
    }

    /// The object that a key of the queue stands for.
    pub fn find(&self, task: &Key) -> Option<Vertex> {
        let (resource, name) = task.name().split_once('/')?;
        self.view().find(resource, &Key::new(task.namespace(), name))
    }

    pub fn kind_of(&self, owner: &OwnerReference) -> Option<Served> {
        self.view().discovery.owner(owner).cloned()
    }

    pub fn cached_owner(&self, dependent: &Meta, owner: &OwnerReference) -> Option<Vertex> {
        let view = self.view();
        let served = view.discovery.owner(owner)?;
        let key = Key::new(if served.namespaced { &dependent.namespace } else { "" }, &owner.name);
        view.find(&served.resource.qualified_name(), &key).filter(|found| found.object.meta().uid == owner.uid)
    }

    pub fn dependents(&self, owner: &Meta) -> Vec<Vertex> {
        let mut dependents = Vec::new();
        for Watched { followed, .. } in self.view().watched.values() {
            let owned = followed.cache.owned_by(&owner.uid).into_iter();
            // A reference across namespaces is void.
            let near = owned
                .filter(|it| owner.namespace.is_empty() || ["", &owner.namespace].contains(&&*it.meta().namespace));
            dependents.extend(near.map(|object| Vertex { cache: followed.cache.clone(), object }));
        }
        dependents
    }

    /// Makes the caches hold all that exists now in a namespace, or everywhere if it is empty. Callers that wait
    /// together share one pass. A kind that cannot be watched is left out, or it would block every such deletion.
    pub async fn catch_up(&self, namespace: &str) -> Result {
        let asked = self.passes.load(Ordering::SeqCst);
        let mut last = self.caught_up.lock().await;
        if last.as_ref().is_some_and(|(read, began)| read == namespace && *began > asked) {
            return Ok(());
        }
        let (view, began) = (self.view(), self.passes.fetch_add(1, Ordering::SeqCst) + 1);
        let wanted = |it: &&Watched| it.withdrawn.is_none() && (it.namespaced || namespace.is_empty());
        let mut reads = Vec::new();
        for Watched { followed, catch_up, .. } in view.watched.values().filter(wanted) {
            reads.push(catch_up.run(&followed.cache, view.origin(followed.cache.resource()), namespace));
        }
        try_join_all(reads).await?;
        *last = Some((namespace.to_owned(), began));
        Ok(())
    }

    fn view(&self) -> Arc<View> {
        self.view.read().clone()
    }
}

impl View {
    fn defines(&self, resource: &str) -> bool {
        self.find(DEFINITIONS, &Key::cluster(resource)).is_some()
    }

    fn origin(&self, resource: &Resource) -> Origin {
        match () {
            () if self.defines(&resource.qualified_name()) => Origin::Custom,
            () if resource.is_built_in() => Origin::BuiltIn,
            () => Origin::Aggregated,
        }
    }

    fn find(&self, resource: &str, key: &Key) -> Option<Vertex> {
        let cache = &self.watched.get(resource)?.followed.cache;
        Some(Vertex { object: cache.get(key)?, cache: cache.clone() })
    }
}
