//! APIServices: group versions that another server answers for.
//!
//! Requests and discovery read only what is already known, so a server that is down holds up neither. `availability`
//! finds that out in the background, and `local` keeps an APIService for each group version that is served here.
//! `simulated` answers for those whose pods run no code.

mod availability;
mod forward;
pub(crate) mod local;
mod metrics;
mod resource_metrics;
mod resources;
pub(crate) mod simulated;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use kelson_catalog::{Call, Stored, tree_of};
use kelson_meta::ApiError;
use kelson_outbound::{Client, Identity, Target, Trust};
use kelson_registry::Registry;
use kelson_types::meta::v1::APIResource;
use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

pub(crate) use forward::forward;

const GROUP: &str = "apiregistration.k8s.io";
const API_VERSION: &str = "apiregistration.k8s.io/v1";
const PLURAL: &str = "apiservices";

pub(crate) struct Aggregator {
    /// By the APIService's name, which is `VERSION.GROUP`.
    remotes: RwLock<BTreeMap<String, Arc<Remote>>>,
    /// Rises whenever discovery would change.
    generation: AtomicU64,
    identity: Option<watch::Receiver<Identity>>,
    registry: Arc<Registry>,
    stopping: CancellationToken,
    was_wholly_simulated: AtomicBool,
    check_remotes: Notify,
    check_locals: Notify,
}

/// An APIService that names a Service, or this server's own metrics.
pub(crate) struct Remote {
    name: String,
    pub group: String,
    pub version: String,
    pub api_version: String,
    pub priority: local::Priority,
    spec: Value,
    /// With the certificate that its connections show.
    client: Mutex<Option<(Option<String>, Arc<Client>)>>,
    state: Mutex<State>,
    /// How often it has become unavailable, by the reason.
    outages: Mutex<BTreeMap<&'static str, u64>>,
}

#[derive(Clone, Default)]
pub(crate) struct State {
    /// Why the last check failed. Until the first one is over, nothing is known and there are no resources.
    pub problem: Option<String>,
    /// The last that it listed.
    pub resources: Option<Arc<[APIResource]>>,
    pub openapi_url: Option<String>,
    /// This server answers in its place.
    pub is_simulated: bool,
}

impl Aggregator {
    pub fn new(
        registry: &Arc<Registry>,
        identity: Option<watch::Receiver<Identity>>,
        stopping: &CancellationToken,
    ) -> Arc<Self> {
        let aggregator = Arc::new(Self {
            remotes: RwLock::default(),
            generation: AtomicU64::new(0),
            identity,
            registry: registry.clone(),
            stopping: stopping.clone(),
            was_wholly_simulated: AtomicBool::new(false),
            check_remotes: Notify::new(),
            check_locals: Notify::new(),
        });
        let follow = |group, plural, react: fn(&Self, &Stored, bool)| {
            let aggregator = Arc::downgrade(&aggregator);
            registry.observe(group, plural, move |old, new| {
                if let Some((aggregator, object)) = aggregator.upgrade().zip(new.or(old)) {
                    react(&aggregator, object, new.is_some());
                }
            });
        };
        if resource_metrics::are_served(registry) {
            aggregator.set_remote(simulated::METRICS, Some(simulated::metrics_spec()));
        }
        if registry.outbound().simulation().is_on() {
            follow("", "nodes", |this, _, _| this.on_node());
        }
        follow(GROUP, PLURAL, Self::on_api_service);
        follow("apiextensions.k8s.io", "customresourcedefinitions", |this, _, _| this.check_locals.notify_one());
        follow("", "services", |this, service, _| this.on_backend(service, |service| Some(service.name())));
        follow("discovery.k8s.io", "endpointslices", |this, slice, _| {
            this.on_backend(slice, |slice| slice.label("kubernetes.io/service-name"));
        });
        registry.metrics().write().register_collector(Box::new(metrics::Availability(Arc::downgrade(&aggregator))));
        aggregator
    }

    /// Registers the local APIs, and from then on looks after all APIServices until the server stops.
    pub async fn start(self: &Arc<Self>) -> Result<(), ApiError> {
        match local::sync(self).await {
            Err(_) if self.registry.is_full() => self.check_locals.notify_one(),
            synced => synced?,
        }
        let this = self.clone();
        let controllers = async move { tokio::join!(local::run(&this), availability::run(&this)) };
        tokio::spawn(self.registry.clock().track(self.stopping.clone().run_until_cancelled_owned(controllers)));
        Ok(())
    }

    pub fn remotes(&self) -> Vec<Arc<Remote>> {
        self.remotes.read().values().cloned().collect()
    }

    /// The server that answers for a path below `/apis`, if it is not this one.
    pub fn remote_for(&self, path: &str) -> Option<Arc<Remote>> {
        let mut segments = path.strip_prefix("/apis/")?.split('/');
        let (group, version) = (segments.next()?, segments.next()?);
        self.remotes.read().values().find(|remote| remote.group == group && remote.version == version).cloned()
    }

    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    fn api_service(&self, name: &str) -> Result<Call, ApiError> {
        Ok(Call::internal(self.registry.resource(API_VERSION, PLURAL)?, "", name))
    }

    fn on_api_service(&self, object: &Stored, exists: bool) {
        self.check_locals.notify_one();
        let names_service = exists && object.body().raw("spec.service").is_some();
        let spec = names_service.then(|| tree_of(object).ok()).flatten().map(|mut tree| tree["spec"].take());
        // Handing over the core group, or the APIServices themselves, could not be undone.
        let spec = spec.filter(|spec| spec["group"].as_str().is_some_and(|group| group != GROUP));
        let stands_in = !exists && object.name() == simulated::METRICS && resource_metrics::are_served(&self.registry);
        self.set_remote(object.name(), if stands_in { Some(simulated::metrics_spec()) } else { spec });
    }

    fn set_remote(&self, name: &str, spec: Option<Value>) {
        if self.remotes.read().get(name).map(|remote| &remote.spec) == spec.as_ref() {
            return;
        }
        match spec.map(|spec| Remote::new(name, spec)) {
            Some(remote) => {
                // At once, so that discovery has no hole while the first check is due.
                if remote.is_simulated(self) {
                    *remote.state.lock() = simulated::state(&remote);
                }
                self.remotes.write().insert(name.to_owned(), Arc::new(remote))
            }
            None => self.remotes.write().remove(name),
        };
        self.generation.fetch_add(1, Ordering::Release);
        self.check_remotes.notify_one();
    }

    /// The first real node ends the simulation of APIServices, and the last one to leave brings it back.
    fn on_node(&self) {
        let is_whole = self.registry.outbound().simulation().is_whole_cluster();
        if self.was_wholly_simulated.swap(is_whole, Ordering::Relaxed) != is_whole {
            self.check_remotes.notify_one();
        }
    }

    fn on_backend(&self, object: &Stored, service_name: fn(&Stored) -> Option<&str>) {
        let is_for = |remote: &Arc<Remote>| {
            let service = &remote.spec["service"];
            service["namespace"] == object.namespace() && service["name"].as_str() == service_name(object)
        };
        if self.remotes.read().values().any(is_for) {
            self.check_remotes.notify_one();
        }
    }
}

impl Remote {
    fn new(name: &str, spec: Value) -> Self {
        let [group, version] = ["group", "version"].map(|field| spec[field].as_str().unwrap_or_default().to_owned());
        Self {
            name: name.to_owned(),
            api_version: format!("{group}/{version}"),
            group,
            version,
            priority: local::Priority {
                group: spec["groupPriorityMinimum"].as_i64().unwrap_or_default(),
                version: spec["versionPriority"].as_i64().unwrap_or_default(),
            },
            spec,
            client: Mutex::default(),
            state: Mutex::default(),
            outages: Mutex::default(),
        }
    }

    pub fn state(&self) -> State {
        self.state.lock().clone()
    }

    /// Whether an APIService stands behind it.
    fn is_registered(&self) -> bool {
        self.spec.get("service").is_some()
    }

    fn is_simulated(&self, aggregator: &Aggregator) -> bool {
        let is_simulated = |(target, _)| aggregator.registry.outbound().is_simulated(&target);
        !self.is_registered() || Target::from_config(&self.spec).is_ok_and(is_simulated)
    }

    fn client(&self, aggregator: &Aggregator) -> Result<Arc<Client>, String> {
        let identity = aggregator.identity.as_ref().map(watch::Receiver::borrow);
        let certificate = identity.as_ref().map(|identity| &identity.certificate);
        let mut kept = self.client.lock();
        if let Some((_, client)) = kept.as_ref().filter(|(shown, _)| shown.as_ref() == certificate) {
            return Ok(client.clone());
        }
        let ((target, _), trust) = (Target::from_config(&self.spec)?, Trust::from_config(&self.spec));
        let client = Arc::new(aggregator.registry.outbound().client(target, &trust, identity.as_deref())?);
        *kept = Some((certificate.cloned(), client.clone()));
        Ok(client)
    }
}
