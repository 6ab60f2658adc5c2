//! A cluster as the parent of its forks, and as the lab's routes control it.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use kelson_clock::real;
use kelson_controllers::{Handover, Interest, Running};
use kelson_meta::ApiError;
use kelson_registry::Registry;
use kelson_server::{Controls, OpenApiCache, Server};
use kelson_store::Store;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{OnceCell, OwnedSemaphorePermit};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::life::Seed;
use super::{Blueprint, Fork};

/// How long a fork waits for a moment of rest in its parent. Without one, all its controllers start at once.
const REST_PATIENCE: Duration = Duration::from_millis(5);
/// A garbage collector that is slow to list must not hold up a deletion for long.
const START_PATIENCE: Duration = Duration::from_secs(10);

/// By their numbers.
type Forks = Mutex<BTreeMap<u64, Arc<Fork>>>;
type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The server holds this, so this holds neither the server nor the controllers, which are its clients.
pub(crate) struct Origin {
    blueprint: Arc<Blueprint>,
    store: Store,
    registry: Arc<Registry>,
    openapi: OpenApiCache,
    controllers: Vec<Weak<Running>>,
    /// Whether any controller was on standby at first.
    has_standby: bool,
    collector_started: OnceCell<()>,
    forks: Arc<Forks>,
    lives: TaskTracker,
    stopping: CancellationToken,
}

/// Keeps a fork in its parent's list, and in the count, until its task ends in whatever way.
struct Listed {
    forks: Arc<Forks>,
    number: u64,
    place: Option<OwnedSemaphorePermit>,
}

impl Drop for Listed {
    fn drop(&mut self) {
        let fork = self.forks.lock().remove(&self.number);
        drop(self.place.take());
        fork.inspect(|fork| fork.mark_ended());
    }
}

impl Origin {
    pub(crate) fn new(blueprint: Arc<Blueprint>, store: Store, server: &Server, controllers: &[Arc<Running>]) -> Self {
        let has_standby = controllers.iter().any(|running| running.stands_by());
        Self {
            blueprint,
            store,
            registry: server.registry().clone(),
            openapi: server.openapi_cache().clone(),
            controllers: controllers.iter().map(Arc::downgrade).collect(),
            has_standby,
            collector_started: OnceCell::new_with((!has_standby).then_some(())),
            forks: Arc::default(),
            lives: TaskTracker::new(),
            stopping: server.stopping().clone(),
        }
    }

    /// The fork lasts until it is [ended](Fork::end), or this cluster stops.
    pub(crate) async fn make_fork(&self) -> Result<Arc<Fork>, ApiError> {
        if self.stopping.is_cancelled() {
            return Err(ApiError::unavailable("the cluster has stopped"));
        }
        let (place, number) = self.blueprint.places.take()?;
        let (seed, stop) = (self.seed().await, self.stopping.child_token());
        let made = Fork::new(format!("fork-{number}"), seed, self.blueprint.clone(), stop);
        let (fork, life) = made.map_err(|error| ApiError::internal(format!("cannot make a fork: {error:#}")))?;
        self.forks.lock().insert(number, fork.clone());
        let listed = Listed { forks: self.forks.clone(), number, place: Some(place) };
        let life = async move {
            life.await;
            drop(listed);
        };
        self.lives.spawn_on(life, &self.blueprint.serving_threads);
        Ok(fork)
    }

    /// For a cluster that is stopping.
    pub(crate) async fn forks_ended(&self) {
        self.lives.close();
        self.lives.wait().await;
    }

    async fn seed(&self) -> Seed {
        let (clock, deadline) = (self.store.clock(), real::now() + REST_PATIENCE);
        loop {
            let may_wait = real::timeout_at(deadline, clock.idle()).await.is_ok() && real::now() < deadline;
            let snapshot = self.store.snapshot();
            // If the cluster is idle now, its controllers have seen all of the snapshot.
            let at_rest = clock.is_idle().then(|| (self.handover(), self.openapi.share(&self.registry)));
            let (definitions, fork_clock) = (self.registry.definitions(), clock.fork());
            let at_rest = at_rest.filter(|_| self.store.revision() == snapshot.revision());
            if at_rest.is_some() || !may_wait {
                let (handover, openapi) = at_rest.unzip();
                let handover = handover.flatten().unwrap_or_default();
                return Seed { snapshot, clock: fork_clock, definitions, handover, openapi };
            }
        }
    }

    fn handover(&self) -> Option<Handover> {
        let parts = self.controllers.iter().map(|running| running.upgrade()?.handover());
        parts.collect::<Option<Vec<_>>>().map(Handover::join)
    }

    fn running(&self) -> impl Iterator<Item = Arc<Running>> {
        self.controllers.iter().filter_map(Weak::upgrade)
    }
}

impl Controls for Origin {
    fn fork(&self) -> Boxed<'_, Result<Value, ApiError>> {
        Box::pin(async {
            let fork = self.make_fork().await?;
            let mut described = json!(fork.info);
            for (name, part) in fork.kubeconfig().describe().map_err(ApiError::internal)? {
                described[name] = part;
            }
            Ok(described)
        })
    }

    fn forks(&self) -> Vec<Value> {
        self.forks.lock().values().map(|fork| json!(fork.info)).collect()
    }

    fn delete_fork<'a>(&'a self, name: &'a str) -> Boxed<'a, Option<Value>> {
        Box::pin(async move {
            let fork = self.forks.lock().values().find(|fork| fork.info.name == name).cloned()?;
            fork.end().await;
            Some(json!(fork.info))
        })
    }

    fn outstanding(&self) -> Vec<(&'static str, Vec<String>)> {
        let named = |(name, keys): (_, Vec<_>)| (name, keys.iter().map(ToString::to_string).collect());
        self.running().flat_map(|running| running.outstanding().map(named).collect::<Vec<_>>()).collect()
    }

    fn start_watchers_of<'a>(&'a self, group: &'a str, resource: &'a str) -> Option<Boxed<'a, ()>> {
        let is_concerned = move |interest: &Interest| match interest {
            Interest::Resources(watched) => watched.iter().any(|it| it.plural == resource && it.group() == group),
            // The garbage collector finds out by itself that an owner has gone.
            Interest::Ownership => false,
        };
        let start = async move {
            for running in self.running() {
                running.start(&is_concerned).await;
            }
        };
        self.has_standby.then(|| Box::pin(start) as _)
    }

    fn start_collector(&self) -> Boxed<'_, ()> {
        let start = async || {
            self.running().for_each(|running| running.wake(&|interest| matches!(interest, Interest::Ownership)));
            let _ = real::timeout(START_PATIENCE, self.store.clock().idle()).await;
        };
        Box::pin(async move { _ = self.collector_started.get_or_init(start).await })
    }
}
