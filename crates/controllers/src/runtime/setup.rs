//! How a controller is declared and put together.

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use kelson_clock::{Clock, Random, real};
use kelson_table::{Gate, Profile};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Api, Cache, Executor, Informers, Key, Kind, Object, Plan, Resource, Result, WorkQueue,
    reflector::{Listener, Reflector},
};

/// One API that hangs must not hold up the work on all others.
const LISTING_PATIENCE: Duration = Duration::from_millis(200);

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
    /// It runs, and shows in `/readyz`, only while this gate is on.
    pub gate: Option<Gate>,
    /// It watches every resource, but only for owners and deletions.
    pub follows_owners: bool,
    pub build: fn(&Setup, &C) -> Box<dyn Controller>,
}

/// When a controller counts as ready.
#[derive(Clone, Copy, PartialEq)]
pub enum Ready {
    OnceListed,
    /// Each key that it started with has had its turn, whether or not that worked.
    OnceCaughtUp,
    OnceReconciled,
}

impl<C> Spec<C> {
    pub const fn new(name: &'static str, account: &'static str, build: fn(&Setup, &C) -> Box<dyn Controller>) -> Self {
        Self {
            name,
            account,
            component: account,
            workers: 8,
            ready: Ready::OnceListed,
            gate: None,
            follows_owners: false,
            build,
        }
    }

    pub const fn behind(self, gate: Gate) -> Self {
        Self { gate: Some(gate), ..self }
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
    pub informers: Arc<Informers>,
    pub api: Api,
    pub component: &'static str,
    listeners: Weak<Listeners>,
}

pub(super) type Listeners = Mutex<Vec<Arc<Listener>>>;

impl Actor {
    pub fn listen(&self, reflector: &Reflector, listener: Arc<Listener>) {
        if let Some(listeners) = self.listeners.upgrade() {
            reflector.listen(&listener);
            listeners.lock().push(listener);
        }
    }
}

/// A cache that a controller takes up and drops while it runs. Its listeners end with it.
pub struct MetadataInformer {
    pub cache: Cache<dyn Object>,
    _listeners: Arc<Listeners>,
}

/// Gives a controller its caches, its work queue and its cluster's time.
#[derive(Clone)]
pub struct Setup {
    pub(super) executor: Executor,
    tasks: Arc<Mutex<Vec<AbortOnDropHandle<()>>>>,
    followed: Arc<Followed>,
}

/// The reflectors that a controller has taken up by [`Setup::watch_metadata`].
pub(super) type Followed = Mutex<Vec<Weak<Reflector>>>;

impl Setup {
    pub(super) fn new(
        informers: Arc<Informers>,
        api: Api,
        component: &'static str,
        queue: WorkQueue,
        listeners: &Arc<Listeners>,
        followed: Arc<Followed>,
    ) -> Self {
        let actor = Arc::new(Actor { informers, api, component, listeners: Arc::downgrade(listeners) });
        Self { executor: Executor { actor, informers: Arc::default(), queue }, tasks: Arc::default(), followed }
    }

    /// The shared cache of a kind. No key is reconciled before it is filled. If the profile does not serve the kind,
    /// nothing is watched and the cache stays empty.
    pub fn watch<T: Kind>(&self) -> Cache<T> {
        let informer = self.executor.actor.informers.of_kind::<T>();
        self.executor.informers.lock().push(informer.clone());
        Cache::new(informer, self.executor.actor.clone())
    }

    /// The metadata of any resource, perhaps without annotations. Nothing waits for this cache to fill.
    pub fn watch_metadata(&self, resource: &Resource) -> MetadataInformer {
        let Actor { informers, api, component, .. } = &*self.executor.actor;
        let kept = Arc::default();
        let actor =
            Actor { informers: informers.clone(), api: api.clone(), component, listeners: Arc::downgrade(&kept) };
        let (informer, mut followed) = (informers.of_metadata(resource), self.followed.lock());
        let reflector = Arc::downgrade(&informer.reflector);
        followed.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&reflector));
        followed.push(reflector);
        MetadataInformer { cache: Cache::new(informer, Arc::new(actor)), _listeners: kept }
    }

    /// For work that readiness does not wait for, and that would slow the other controllers' start.
    pub async fn let_others_list(&self) {
        let _ = real::timeout(LISTING_PATIENCE, self.executor.actor.informers.listed()).await;
    }

    /// Calls `react` after each change to a setting, until the controller stops.
    pub fn on_setting<T: Send + Sync + 'static>(
        &self,
        mut setting: watch::Receiver<T>,
        react: impl Fn() + Send + 'static,
    ) {
        self.tasks.lock().push(AbortOnDropHandle::new(tokio::spawn(async move {
            while setting.changed().await.is_ok() {
                react();
            }
        })));
    }

    /// The whole controller, for one that decides from its caches alone.
    pub fn planner(&self, plan: impl Fn(&Key, Timestamp) -> Plan + Send + Sync + 'static) -> Box<dyn Controller> {
        Box::new(Planner { plan: Box::new(plan), executor: self.executor() })
    }

    pub fn executor(&self) -> Executor {
        self.executor.clone()
    }

    pub fn queue(&self) -> WorkQueue {
        self.executor.queue.clone()
    }

    pub fn api(&self) -> Api {
        self.executor.actor.api.clone()
    }

    pub fn profile(&self) -> Profile {
        self.executor.profile()
    }

    pub fn clock(&self) -> Clock {
        self.executor.queue.clock().clone()
    }

    pub fn random(&self) -> Random {
        self.executor.actor.informers.environment.random.clone()
    }
}

type MakePlan = dyn Fn(&Key, Timestamp) -> Plan + Send + Sync;

struct Planner {
    plan: Box<MakePlan>,
    executor: Executor,
}

#[async_trait]
impl Controller for Planner {
    async fn reconcile(&self, key: &Key) -> Result {
        self.executor.run(key, (self.plan)(key, self.executor.now())).await
    }
}
