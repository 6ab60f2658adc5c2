//! Runs the controllers on one of several servers, under a Lease.
//!
//! The scheduler does kube-scheduler's job, and so shares its Lease. The others have a Lease of their own, since a
//! kube-controller-manager may run beside them for the controllers that kelson lacks.

use std::{sync::Arc, time::Duration};

use kelson_clock::{Clock, Instant};
use kelson_types::coordination::v1::Lease;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Config,
    runtime::{Api, Environment, Failure, Informers, Leadership, Result, Running, Spec},
    typed::Partial,
};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const OWN_LEASE: &str = "kelson-controller-manager";
const MANAGER: &str = "kube-controller-manager";
const SCHEDULER: &str = "kube-scheduler";
const IDENTITY_PREFIX: &str = "kelson-";
/// Others wait this long after the last renewal that they saw.
const LEASE_SECONDS: i32 = 15;
/// The leader stops this long after it sent its last renewal, which leaves its writes time to land.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

/// Tells whether a kube-apiserver serves this cluster too.
pub type HasKubeApiserver = Arc<dyn Fn() -> bool + Send + Sync>;

/// The means to hand the Leases over at once, instead of letting them run out.
#[derive(Default)]
pub struct Candidacy {
    withdrawn: CancellationToken,
    candidates: TaskTracker,
}

impl Candidacy {
    /// Stops the controllers, and then frees their Leases.
    pub async fn withdraw(self) {
        self.withdrawn.cancel();
        self.candidates.close();
        self.candidates.wait().await;
    }
}

/// Like [`start`](crate::start), but each controller runs only while this server holds its Lease.
pub fn start_elected(
    environment: Environment,
    config: Config,
    server: &str,
    has_kube_apiserver: HasKubeApiserver,
) -> (Running, Candidacy) {
    let Environment { clock, random, .. } = environment.clone();
    let (informers, config) = (crate::informers(environment), Arc::new(config));
    // A restarted server must not pass for its former self, which could still be running.
    let identity = format!("{IDENTITY_PREFIX}{server}_{}", random.uid());
    let (mut running, candidacy) = (Running::default(), Candidacy::default());
    let selected = crate::chosen(&config, informers.environment.profile);
    let (scheduler, others): (Vec<_>, Vec<_>) = selected.partition(|spec| spec.name == "scheduler");
    let lock = |name, component| LeaseLock {
        api: informers.api(&format!("system:{component}")),
        clock: clock.clone(),
        name,
        identity: identity.clone(),
        last_seen: (String::new(), clock.instant()),
    };
    let manager = ManagerLease { lock: lock(MANAGER, MANAGER), has_kube_apiserver, rival: None };
    for (component, leases, specs) in [
        (MANAGER, Leases { lock: lock(OWN_LEASE, MANAGER), manager: Some(manager) }, others),
        (SCHEDULER, Leases { lock: lock(SCHEDULER, SCHEDULER), manager: None }, scheduler),
    ] {
        if specs.is_empty() {
            continue;
        }
        running.spawn_task(component, |problem| {
            let candidate = Candidate { informers: informers.clone(), config: config.clone(), specs, problem };
            candidacy.candidates.track_future(candidate.run(leases, candidacy.withdrawn.clone()))
        });
    }
    (running, candidacy)
}

struct Candidate {
    informers: Arc<Informers>,
    config: Arc<Config>,
    specs: Vec<&'static Spec<Config>>,
    problem: watch::Sender<Option<String>>,
}

impl Candidate {
    async fn run(self, mut leases: Leases, withdrawn: CancellationToken) {
        let clock = &self.informers.environment.clock;
        let campaign = async {
            loop {
                let asked = clock.instant();
                if let Ok(Ok(true)) = clock.timeout(RENEW_DEADLINE, leases.claim()).await {
                    tracing::info!(lease = leases.lock.name, "this server leads");
                    self.lead(&mut leases, Leadership::until(clock, asked + RENEW_DEADLINE)).await;
                    tracing::warn!(lease = leases.lock.name, "this server lost the Lease, and stopped its controllers");
                }
                self.problem.send_replace(None);
                clock.sleep(RETRY).await;
            }
        };
        withdrawn.run_until_cancelled(campaign).await;
        if let Err(error) = leases.release().await {
            tracing::debug!(%error, "a Lease is left to run out");
        }
    }

    /// Returns once the Lease is lost.
    async fn lead(&self, leases: &mut Leases, leadership: Leadership) {
        let clock = &self.informers.environment.clock;
        let mut running = Running::during(leadership.clone());
        self.specs.iter().for_each(|spec| running.spawn(&self.informers, spec, &self.config));
        self.config.queue_metrics.show(&running);
        let _ = clock.timeout(RETRY, running.ready()).await;
        loop {
            let mut checks = running.checks().into_iter();
            self.problem.send_replace(checks.find_map(|it| Some(format!("{}: {}", it.name, it.problem?))));
            let renew = async {
                clock.sleep(RETRY).await;
                (clock.instant(), leases.claim().await)
            };
            tokio::select! {
                biased;
                () = clock.sleep_until(leadership.end()) => return,
                renewal = renew => match renewal {
                    (asked, Ok(true)) => leadership.set_end(asked + RENEW_DEADLINE),
                    (_, Ok(false)) => return leadership.set_end(clock.instant()),
                    (_, Err(error)) => tracing::debug!(%error, "a Lease was not renewed"),
                },
            }
        }
    }
}

/// What a server must hold to run one set of controllers.
struct Leases {
    lock: LeaseLock,
    manager: Option<ManagerLease>,
}

impl Leases {
    async fn claim(&mut self) -> Result<bool> {
        let Some(manager) = &mut self.manager else { return self.lock.claim().await };
        if manager.has_rival().await? {
            // Still looking means that, when a leader dies, both its Leases run out together.
            return self.lock.observe().await.map(|_| false);
        }
        Ok(self.lock.claim().await? && manager.claim_if_needed().await?)
    }

    async fn release(&self) -> Result {
        if let Some(manager) = &self.manager {
            manager.lock.release().await?;
        }
        self.lock.release().await
    }
}

/// kube-controller-manager's Lease, which does not say what its holder runs. A holder that comes with a kube-apiserver
/// belongs to a whole control plane, and so runs the same controllers as kelson. Any other is taken for a helper.
struct ManagerLease {
    lock: LeaseLock,
    has_kube_apiserver: HasKubeApiserver,
    /// It stays a rival for as long as it holds the Lease, even if its kube-apiserver goes.
    rival: Option<String>,
}

impl ManagerLease {
    async fn has_rival(&mut self) -> Result<bool> {
        let holder = self.lock.observe().await?.1;
        let is_rival = |holder: &String| {
            self.rival.as_ref() == Some(holder) || holder.starts_with(IDENTITY_PREFIX) || (self.has_kube_apiserver)()
        };
        let rival = holder.filter(is_rival);
        if let Some(holder) = rival.as_ref().filter(|_| rival != self.rival) {
            tracing::info!(holder, "this server runs no controllers while the Lease {MANAGER} has this holder");
        }
        self.rival = rival;
        Ok(self.rival.is_some())
    }

    async fn claim_if_needed(&mut self) -> Result<bool> {
        if (self.has_kube_apiserver)() { self.lock.claim().await } else { self.lock.release().await.map(|()| true) }
    }
}

/// One server's dealings with one Lease.
struct LeaseLock {
    api: Api,
    clock: Clock,
    name: &'static str,
    identity: String,
    /// The Lease's version, and when it was first seen. Clocks differ, so the times in it are not used.
    last_seen: (String, Instant),
}

impl LeaseLock {
    /// The Lease, and who else holds it, unless their time has run out.
    async fn observe(&mut self) -> Result<(Lease, Option<String>)> {
        let lease = self.read().await?;
        if self.last_seen.0 != lease.metadata.resource_version {
            self.last_seen = (lease.metadata.resource_version.clone(), self.clock.instant());
        }
        let seconds = lease.spec.lease_duration_seconds.unwrap_or(LEASE_SECONDS).unsigned_abs();
        let is_live = self.clock.since(self.last_seen.1) < Duration::from_secs(seconds.into());
        let other = lease.spec.holder_identity.clone().filter(|it| is_live && !it.is_empty() && *it != self.identity);
        Ok((lease, other))
    }

    /// Takes or renews the Lease, unless another holds it.
    async fn claim(&mut self) -> Result<bool> {
        let (mut lease, None) = self.observe().await? else { return Ok(false) };
        let (spec, now) = (&mut lease.spec, self.clock.now());
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
            (spec.holder_identity, spec.acquire_time) = (Some(self.identity.clone()), Some(now.into()));
        }
        (spec.lease_duration_seconds, spec.renew_time) = (Some(LEASE_SECONDS), Some(now.into()));
        self.write(&lease).await.map(|()| true)
    }

    async fn release(&self) -> Result {
        let mut lease = self.read().await?;
        match lease.spec.holder_identity.replace(String::new()) {
            Some(holder) if holder == self.identity => self.write(&lease).await,
            _ => Ok(()),
        }
    }

    async fn read(&self) -> Result<Lease> {
        match self.api.get::<Partial<Lease>>(&format!("{LEASES}/{}", self.name)).await {
            Err(error) if error.is_missing() => {
                Ok(fields!(coordination::v1::Lease { metadata.name: self.name }).into_whole())
            }
            found => found.map(Partial::into_whole),
        }
    }

    async fn write(&self, lease: &Lease) -> Result {
        match lease.metadata.resource_version.as_str() {
            "" => self.api.post(LEASES, Partial::from(lease)).await.map(drop),
            _ => self.api.put(&format!("{LEASES}/{}", self.name), Partial::from(lease)).await.map(drop),
        }
    }
}
