//! How a controller is declared and put together.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{
    Api, Cache, Hub, Key, Kind, Object, Queue, Resource, Result,
    feed::{Feed, Listener},
};

#[async_trait]
pub trait Controller: Send + Sync {
    /// Moves what `key` stands for toward its wanted state. After an error it is called again, with backoff.
    async fn reconcile(&self, key: &Key) -> Result;
}

/// A controller that can be run. `C` is the configuration that it is built from.
pub struct Spec<C> {
    /// Its name in `--controllers` and in `/readyz`.
    pub name: &'static str,
    /// The user that it writes as: a ServiceAccount of `kube-system`, unless it has a colon.
    pub account: &'static str,
    /// The source that its Events name.
    pub component: &'static str,
    /// How many keys it reconciles at once.
    pub workers: usize,
    pub ready: Ready,
    pub build: fn(&Setup, &C) -> Box<dyn Controller>,
}

/// When a controller counts as ready.
#[derive(Clone, Copy, PartialEq)]
pub enum Ready {
    OnceListed,
    OnceReconciled,
}

impl<C> Spec<C> {
    pub const fn new(name: &'static str, account: &'static str, build: fn(&Setup, &C) -> Box<dyn Controller>) -> Self {
        Self { name, account, component: account, workers: 8, ready: Ready::OnceListed, build }
    }

    pub(super) fn user(&self) -> String {
        if self.account.contains(':') {
            self.account.to_owned()
        } else {
            format!("system:serviceaccount:kube-system:{}", self.account)
        }
    }
}

/// Who a cache writes as, and whose listeners it registers.
pub(super) struct Actor {
    pub hub: Arc<Hub>,
    pub api: Api,
    pub component: &'static str,
    listeners: Weak<Listeners>,
}

pub(super) type Listeners = Mutex<Vec<Arc<Listener>>>;

impl Actor {
    pub fn listen(&self, feed: &Feed, listener: Arc<Listener>) {
        if let Some(listeners) = self.listeners.upgrade() {
            feed.listen(&listener);
            listeners.lock().push(listener);
        }
    }
}

/// A cache that a controller takes up and drops while it runs. Its listeners end with it.
pub struct Followed {
    pub cache: Cache<dyn Object>,
    _listeners: Arc<Listeners>,
}

/// Gives a controller its caches and its queue.
#[derive(Clone)]
pub struct Setup {
    actor: Arc<Actor>,
    queue: Queue,
    pub(super) needs: Arc<Mutex<Vec<Arc<Feed>>>>,
}

impl Setup {
    pub(super) fn new(
        hub: Arc<Hub>,
        api: Api,
        component: &'static str,
        queue: Queue,
        listeners: &Arc<Listeners>,
    ) -> Self {
        let actor = Arc::new(Actor { hub, api, component, listeners: Arc::downgrade(listeners) });
        Self { actor, queue, needs: Arc::default() }
    }

    /// The shared cache of a kind. No key is reconciled before it is filled. Keep it, or the watch may stop.
    pub fn watch<T: Kind>(&self) -> Cache<T> {
        let watch = self.actor.hub.watch::<T>();
        self.needs.lock().push(watch.feed.clone());
        Cache::new(watch, self.actor.clone())
    }

    /// The metadata of any resource, perhaps without annotations. Nothing waits for this cache to fill.
    pub fn follow(&self, resource: &Resource) -> Followed {
        let Actor { hub, api, component, .. } = &*self.actor;
        let listeners = Arc::default();
        let actor = Actor { hub: hub.clone(), api: api.clone(), component, listeners: Arc::downgrade(&listeners) };
        Followed { cache: Cache::new(hub.watch_metadata(resource), Arc::new(actor)), _listeners: listeners }
    }

    pub fn queue(&self) -> Queue {
        self.queue.clone()
    }

    pub fn api(&self) -> Api {
        self.actor.api.clone()
    }
}
