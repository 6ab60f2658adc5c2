//! Runs controllers, restarts one that panics, and reports their health.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Weak},
    time::Duration,
};

use futures::FutureExt;
use kelson_clock::{Busy, real};
use parking_lot::Mutex;
use tokio::{sync::watch, task::JoinSet};

use super::{
    Controller, Failure, Handover, Informers, Interest, Key, Leadership, Ready, Result, Setup, Spec, WorkQueue,
    reflector::{Reflector, State},
    repeats::on_behalf_of,
    setup::{Followed, Listeners},
    standby::{Rest, Standby},
};

const RESTART_DELAY: Duration = Duration::from_secs(1);
/// A key that caused a panic rests longer than its controller, so that the other keys get their turn.
const QUARANTINE: Duration = Duration::from_secs(10);
/// A controller that is slow to list must not hold up a write for long, nor more than one.
const START_PATIENCE: Duration = Duration::from_secs(10);

/// One line of `/readyz?verbose`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub name: &'static str,
    /// Why it is not ready, if it is not.
    pub problem: Option<String>,
}

/// Controllers at work. Dropping this stops them.
#[derive(Default)]
pub struct Running {
    health: Vec<Arc<Health>>,
    tasks: JoinSet<()>,
    leadership: Option<Leadership>,
}

pub(super) struct Health {
    name: &'static str,
    /// Absent for a task that is no controller.
    pub queue: Option<WorkQueue>,
    problem: watch::Sender<Option<String>>,
    needs: Mutex<Vec<Arc<Reflector>>>,
    followed: Arc<Followed>,
    follows_owners: bool,
    standby: Standby,
}

impl Running {
    pub(crate) fn during(leadership: Leadership) -> Self {
        Self { leadership: Some(leadership), ..Self::default() }
    }

    /// Runs something that is no controller, and reports its own problem.
    pub(crate) fn spawn_task<F>(&mut self, name: &'static str, task: impl FnOnce(watch::Sender<Option<String>>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let problem = watch::Sender::new(Some("starting".to_owned()));
        self.tasks.spawn(task(problem.clone()));
        let ((needs, followed), standby) = (Default::default(), Standby::new(None));
        let health = Health { name, queue: None, problem, needs, followed, follows_owners: false, standby };
        self.health.push(Arc::new(health));
    }

    /// Unless it stands by, the controller is built before this returns, so that later ones can share its caches.
    pub(crate) fn spawn<C: Send + Sync + 'static>(
        &mut self,
        informers: &Arc<Informers>,
        spec: &Spec<C>,
        config: &Arc<C>,
    ) {
        let (clock, rest) = (informers.environment.clock.clone(), informers.environment.handover.of(spec.name));
        let (queue, stands_by) = (WorkQueue::new(clock.clone()), rest.is_some());
        let health = Arc::new(Health {
            name: spec.name,
            queue: Some(queue.clone()),
            problem: watch::Sender::new((!stands_by).then(|| "starting".to_owned())),
            needs: Mutex::default(),
            followed: Arc::default(),
            follows_owners: spec.follows_owners,
            standby: Standby::new(rest),
        });
        self.health.push(health.clone());
        let (informers, config, leadership) = (informers.clone(), config.clone(), self.leadership.clone());
        let (user, &Spec { component, build, workers, ready, .. }) = (spec.user(), spec);
        let start = move |health: Arc<Health>| {
            let (api, followed) = (informers.api(&user).during(leadership), health.followed.clone());
            let supervisor = Supervisor { health, queue: queue.clone(), workers, overdue: api.stalls.overdue(), ready };
            let build = move || {
                let listeners = Arc::default();
                let setup =
                    Setup::new(informers.clone(), api.clone(), component, queue.clone(), &listeners, followed.clone());
                let controller = catch_unwind(AssertUnwindSafe(|| build(&setup, &config))).ok()?.into();
                let needs = setup.executor.informers.lock().iter().map(|informer| informer.reflector.clone()).collect();
                Some(Instance { controller, needs, _setup: setup, _listeners: listeners })
            };
            supervisor.run(build(), Box::new(build))
        };
        self.tasks.spawn(match stands_by {
            false => clock.track(start(health)),
            true => clock.clone().track(async move {
                health.standby.wait(&clock).await;
                Box::pin(start(health)).await;
            }),
        });
    }

    /// Whether any controller is yet to start.
    pub fn stands_by(&self) -> bool {
        self.health.iter().any(|health| health.standby.rest().is_some())
    }

    /// Starts those controllers on standby for which there may be work now.
    pub fn wake(&self, is_concerned: &dyn Fn(&Interest) -> bool) {
        self.health.iter().for_each(|health| _ = health.standby.wake_if(is_concerned));
    }

    /// As [`Running::wake`], and returns once they have listed, so that they see the next change as it happens.
    pub async fn start(&self, is_concerned: &(dyn Fn(&Interest) -> bool + Sync)) {
        let starting: Vec<_> =
            self.health.iter().map(|health| &health.standby).filter(|it| it.wake_if(is_concerned)).collect();
        for standby in starting {
            if real::timeout(START_PATIENCE, standby.started()).await.is_err() {
                standby.mark_started();
            }
        }
    }

    /// For a copy of the cluster. It holds only while the cluster is idle, and is absent if a controller is unwell.
    pub fn handover(&self) -> Option<Handover> {
        self.health.iter().map(|health| health.rest()).collect::<Option<_>>().map(Handover)
    }

    /// The controllers that have work now, each with its keys.
    pub fn outstanding(&self) -> impl Iterator<Item = (&'static str, Vec<Key>)> {
        let keys = self.health.iter().filter_map(|health| Some((health.name, health.queue.as_ref()?.outstanding())));
        keys.filter(|(_, keys)| !keys.is_empty())
    }

    pub fn checks(&self) -> Vec<Check> {
        self.health.iter().map(|health| Check { name: health.name, problem: health.problem() }).collect()
    }

    pub(super) fn members(&self) -> impl Iterator<Item = (&'static str, Weak<Health>)> {
        self.health.iter().map(|health| (health.name, Arc::downgrade(health)))
    }

    /// Returns when each controller has been ready.
    pub async fn ready(&self) {
        for health in &self.health {
            // The sender is a field of `health`, so the wait cannot fail.
            let _ = health.problem.subscribe().wait_for(Option::is_none).await;
        }
    }
}

impl Health {
    fn rest(&self) -> Option<Arc<Rest>> {
        self.standby.rest().or_else(|| {
            let due = self.queue.as_ref().filter(|_| self.problem().is_none())?.next_due();
            let interest = if self.follows_owners {
                Interest::Ownership
            } else {
                let (needs, followed) = (self.needs.lock(), self.followed.lock());
                let watched = needs.iter().cloned().chain(followed.iter().filter_map(Weak::upgrade));
                Interest::Resources(watched.map(|reflector| reflector.resource.clone()).collect())
            };
            Some(Arc::new(Rest { name: self.name, interest, due }))
        })
    }

    fn problem(&self) -> Option<String> {
        let blind = self.needs.lock().iter().find_map(|reflector| match &*reflector.state.borrow() {
            State::Failing(why) => Some(format!("cannot watch {}: {why}", reflector.resource.qualified_name())),
            State::Listing | State::Current => None,
        });
        blind.or_else(|| self.problem.borrow().clone())
    }
}

/// One life of a controller.
struct Instance {
    controller: Arc<dyn Controller>,
    needs: Vec<Arc<Reflector>>,
    /// Keeps its informers and tasks running.
    _setup: Setup,
    _listeners: Arc<Listeners>,
}

struct Supervisor {
    health: Arc<Health>,
    queue: WorkQueue,
    workers: usize,
    /// A worker that waits for an API that hangs is replaced.
    overdue: watch::Receiver<usize>,
    ready: Ready,
}

impl Supervisor {
    async fn run(self, mut instance: Option<Instance>, build: Box<dyn Fn() -> Option<Instance> + Send>) {
        loop {
            let problem = match instance {
                Some(instance) => format!("restarting after a panic on {}", self.work(instance).await),
                None => "restarting after a panic while starting".to_owned(),
            };
            tracing::error!(controller = self.health.name, "{problem}");
            self.health.problem.send_replace(Some(problem));
            self.queue.clock().sleep(RESTART_DELAY).await;
            instance = build();
        }
    }

    /// Reconciles keys until one causes a panic, and returns that key.
    async fn work(&self, instance: Instance) -> Key {
        self.health.needs.lock().clone_from(&instance.needs);
        for reflector in &instance.needs {
            reflector.current().await;
        }
        self.health.standby.mark_started();
        if self.ready == Ready::OnceListed {
            self.health.problem.send_replace(None);
        }
        let (mut busy, mut culprit) = (JoinSet::new(), None);
        let mut overdue = self.overdue.clone();
        let mut is_catching_up = self.ready == Ready::OnceCaughtUp;
        loop {
            if is_catching_up && busy.is_empty() && self.queue.outstanding().is_empty() {
                is_catching_up = false;
                self.health.problem.send_replace(None);
            }
            let workers = self.workers + *overdue.borrow_and_update();
            // Writes under way are left to finish, so that the next instance knows of them.
            if busy.is_empty()
                && let Some(key) = culprit
            {
                return key;
            }
            tokio::select! {
                key = self.queue.next(), if busy.len() < workers && culprit.is_none() => {
                    busy.spawn(reconcile(instance.controller.clone(), self.queue.clone(), key));
                }
                Ok(()) = overdue.changed(), if busy.len() >= workers => {}
                Some(finished) = busy.join_next() => match finished {
                    Ok((key, Some(outcome), _)) => self.conclude(key, outcome),
                    Ok((key, None, _)) => {
                        self.queue.hold(key.clone(), QUARANTINE);
                        self.queue.failed(key.clone());
                        culprit = Some(key);
                    }
                    // Only the end of the async runtime cancels a task.
                    Err(_) => std::future::pending().await,
                },
            }
        }
    }

    fn conclude(&self, key: Key, outcome: Result) {
        let (controller, starting) = (self.health.name, self.health.problem.borrow().is_some());
        if starting && self.ready == Ready::OnceReconciled {
            self.health.problem.send_replace(outcome.as_ref().err().map(ToString::to_string));
        }
        let Err(error) = outcome else { return self.queue.succeeded(key) };
        let failures = self.queue.failed(key.clone());
        // Losing a race is routine, and a lasting failure is worth a line only now and then.
        let routine = error.is_routine() && failures < 8;
        if routine || !failures.is_power_of_two() {
            tracing::debug!(controller, %key, %error, failures, "will retry");
        } else {
            tracing::warn!(controller, %key, %error, failures, "will retry");
        }
    }
}

/// A panic gives no outcome. The cluster stays busy until the supervisor has taken the result.
fn reconcile(
    controller: Arc<dyn Controller>,
    queue: WorkQueue,
    key: Key,
) -> impl Future<Output = (Key, Option<Result>, Busy)> {
    let busy = queue.clock().busy();
    async move {
        let outcome =
            AssertUnwindSafe(on_behalf_of(queue, key.clone(), controller.reconcile(&key))).catch_unwind().await;
        (key, outcome.ok(), busy)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        objects::Node,
        runtime::{Api, Cache, Environment, Kind, Patch},
        testing::LaggingServer,
    };

    /// Cordons every node, but panics on the one named "poison".
    struct Cordon(Cache<Node>);

    #[async_trait::async_trait]
    impl Controller for Cordon {
        async fn reconcile(&self, key: &Key) -> Result {
            let Some(node) = self.0.get(key).filter(|node| !node.spec.unschedulable) else { return Ok(()) };
            assert_ne!(key.name(), "poison");
            self.0.patch(&node, Patch::merge(fields!(core::v1::Node { spec.unschedulable: true }))).await.map(drop)
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_panic_shows_and_the_controller_goes_on() {
        let server = LaggingServer::new(0);
        let spec = Spec::new("cordon", "cordon", |setup, ()| {
            let nodes = setup.watch();
            nodes.wakes(&setup.queue());
            Box::new(Cordon(nodes))
        });
        let mut running = Running::default();
        running.spawn(&Informers::new(server.environment(), "reader", "test"), &spec, &Arc::new(()));
        let problem = || running.checks().remove(0).problem;
        assert_eq!(problem().as_deref(), Some("starting"));
        server.pass(RESTART_DELAY).await;
        running.ready().await;

        server.upsert(Node::RESOURCE, &Key::cluster("poison"), &json!({}));
        server.pass(RESTART_DELAY / 2).await;
        assert_eq!(problem().as_deref(), Some("restarting after a panic on poison"));

        server.upsert(Node::RESOURCE, &Key::cluster("healthy"), &json!({}));
        server.pass(QUARANTINE / 2).await;
        assert_eq!(problem(), None);
        assert_eq!(server.all(Node::RESOURCE)[0]["spec"]["unschedulable"], true);
    }

    /// Asks an API that never answers about each key but "last", which it reports.
    struct Asker(Api, watch::Sender<bool>);

    #[async_trait::async_trait]
    impl Controller for Asker {
        async fn reconcile(&self, key: &Key) -> Result {
            self.1.send_modify(|reached| *reached |= key.name() == "last");
            self.0.get("/apis/hung.example/v1/things").await
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_api_that_hangs_does_not_hold_up_other_keys() {
        let spec = Spec::new("asker", "asker", |setup, reached: &watch::Sender<bool>| {
            let names = (0..1000).map(|number| number.to_string()).chain(["last".into()]);
            names.for_each(|name| setup.queue().add(Key::cluster(&name)));
            Box::new(Asker(setup.api(), reached.clone()))
        });
        let never = |_| std::future::pending::<std::io::Result<http::Response<kube::client::Body>>>();
        let connect = Arc::new(move |_: &str| kube::Client::new(tower::service_fn(never), "default"));
        let environment = Environment { connect, ..LaggingServer::new(0).environment() };
        let (mut running, reached) = (Running::default(), Arc::new(watch::Sender::new(false)));
        running.spawn(&Informers::new(environment, "reader", "test"), &spec, &reached);
        kelson_clock::real::sleep(Duration::from_secs(3)).await;
        assert!(*reached.borrow());
    }
}
