//! Creates the `kubernetes` Service, Endpoints and EndpointSlice, and undoes every edit to them.

mod backoff;
mod desired;
mod plan;

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::watch;

use self::{
    backoff::RepairBackoff,
    desired::{Desired, EXTRA_SLICE_PREFIX, NAME, SERVICE_NAME_LABEL},
    plan::Fix,
};
use crate::{
    objects::Meta,
    runtime::{
        Cache, Controller, Environment, Informers, Key, Kind, Patch, Ready, Result, Running, Setup, Spec, WorkQueue,
        kind,
    },
    typed::{Partial, Text},
};

const NAMESPACE: &str = "default";

/// The facts from which the `kubernetes` Service follows.
pub struct SelfRepair {
    /// The first address of the primary Service range.
    pub cluster_ip: IpAddr,
    /// Where the live servers are advertised. An address that no pod could reach, such as loopback, is not published.
    /// `None` leaves the objects to another program for now.
    pub servers: watch::Receiver<Option<Vec<SocketAddr>>>,
    /// If false, the Service is created when it is missing, and nothing else is touched.
    pub repair_endpoints: bool,
}

/// Starts the repair on the current tokio runtime. It is ready once the objects are right.
pub fn start_self_repair(environment: Environment, settings: SelfRepair) -> Running {
    let spec = Spec {
        component: "kube-apiserver",
        ready: Ready::OnceReconciled,
        ..Spec::new("kubernetes-service", "system:apiserver", build)
    };
    let mut running = Running::default();
    running.spawn(&Informers::new(environment, spec.account, "kube-apiserver"), &spec, &Arc::new(settings));
    running
}

/// The key of the Service that only the self-repair looks after.
pub(crate) fn own_service() -> Key {
    Key::new(NAMESPACE, NAME)
}

view! {
    struct LiveService: core::v1::Service {
        metadata: Meta,
        spec: Partial<kelson_types::core::v1::ServiceSpec>,
    }

    struct LiveEndpoints: core::v1::Endpoints {
        metadata: Meta,
        subsets: Option<Text>,
    }

    /// It stays unparsed, as most of the watched slices belong to others.
    struct LiveSlice: discovery::v1::EndpointSlice {
        metadata: Meta,
        address_type: String,
        endpoints: Option<Text>,
        ports: Option<Text>,
    }
}
kind!(LiveService, "metadata.namespace=default,metadata.name=kubernetes");
kind!(LiveEndpoints, "metadata.namespace=default,metadata.name=kubernetes");
kind!(LiveSlice, "metadata.namespace=default");

struct Repairer {
    services: Cache<LiveService>,
    /// Absent when only the Service is looked after.
    backends: Option<(Cache<LiveEndpoints>, Cache<LiveSlice>)>,
    configured_ip: IpAddr,
    cluster_ip: OnceLock<IpAddr>,
    servers: watch::Receiver<Option<Vec<SocketAddr>>>,
    records: Mutex<HashMap<RecordKey, Record>>,
    queue: WorkQueue,
}

/// A kind and a name.
type RecordKey = (&'static str, String);

#[derive(Default)]
struct Record {
    /// What the object said when it was last right. Moving it to something else is no repair.
    settled: Option<Value>,
    backoff: RepairBackoff,
}

fn build(setup: &Setup, settings: &SelfRepair) -> Box<dyn Controller> {
    let queue = setup.queue();
    let services = setup.watch();
    services.wakes(&queue);
    let backends = settings.repair_endpoints.then(|| {
        let (endpoints, slices, queue) = (setup.watch(), setup.watch::<LiveSlice>(), queue.clone());
        endpoints.wakes(&queue);
        slices.on_change(move |change| {
            if change.key.name().starts_with(NAME) {
                queue.add(own_service());
            }
        });
        (endpoints, slices)
    });
    let to_wake = queue.clone();
    setup.on_setting(settings.servers.clone(), move || to_wake.add(own_service()));
    queue.add(own_service());
    Box::new(Repairer {
        services,
        backends,
        configured_ip: settings.cluster_ip,
        cluster_ip: OnceLock::new(),
        servers: settings.servers.clone(),
        records: Mutex::default(),
        queue,
    })
}

#[async_trait]
impl Controller for Repairer {
    async fn reconcile(&self, key: &Key) -> Result {
        let (cluster_ip, Some(servers)) = (self.cluster_ip(), self.servers.borrow().clone()) else { return Ok(()) };
        let service = desired::service(cluster_ip, &servers);
        let Some((endpoints, slices)) = &self.backends else {
            return if self.services.get(key).is_some() {
                Ok(())
            } else {
                self.restore(&self.services, &service).await
            };
        };
        // At once, so that they share a commit and one that fails does not hold up the others.
        let wanted = desired::endpoints(cluster_ip, &servers);
        let outcomes = tokio::join!(
            // The last server to leave has no port to put into the Service.
            async { if servers.is_empty() { Ok(()) } else { self.restore(&self.services, &service).await } },
            self.restore(endpoints, &wanted),
            self.restore_slices(slices, desired::slices(cluster_ip, &servers)),
        );
        outcomes.0.and(outcomes.1).and(outcomes.2)
    }
}

impl Repairer {
    /// A Service from an earlier run keeps its address, which running pods have in their environment.
    fn cluster_ip(&self) -> IpAddr {
        let earlier = || self.services.get(&own_service())?.spec.clone().into_whole().cluster_ip.parse().ok();
        *self.cluster_ip.get_or_init(|| earlier().unwrap_or(self.configured_ip))
    }

    async fn restore_slices(
        &self,
        slices: &Cache<LiveSlice>,
        wanted: Vec<Desired<kelson_types::discovery::v1::EndpointSlice>>,
    ) -> Result {
        for slice in &wanted {
            self.restore(slices, slice).await?;
        }
        for slice in slices.all() {
            let meta = &slice.metadata;
            let ours = meta.name.starts_with(EXTRA_SLICE_PREFIX) && meta.label(SERVICE_NAME_LABEL) == Some(NAME);
            if ours && !meta.is_deleting() && !wanted.iter().any(|wanted| wanted.name == meta.name) {
                slices.delete(&slice).await?;
                self.records.lock().retain(|(_, name), _| *name != meta.name);
            }
        }
        Ok(())
    }

    async fn restore<T: Kind + Serialize>(&self, cache: &Cache<T>, wanted: &Desired<T::Source>) -> Result {
        let live = cache.get(&Key::new(NAMESPACE, &wanted.name));
        let (record, content) = ((&*T::RESOURCE.kind, wanted.name.clone()), wanted.content.as_json());
        if let Some(fix) = Fix::plan(live.as_deref(), wanted) {
            let Some(is_repair) = self.permit(&record, content) else { return Ok(()) };
            let restored = match (live, &fix) {
                (Some(live), Fix::Patch { patch, .. }) => cache.patch(&live, Patch::merge(patch.clone())).await?,
                (live, _) => {
                    if let Some(unfixable) = live {
                        cache.delete(&unfixable).await?;
                    }
                    cache.create(NAMESPACE, wanted.whole()).await?
                }
            };
            if is_repair {
                cache.warn(&restored, "Repaired", fix.describe(&cache.resource().kind));
            }
        }
        self.records.lock().entry(record).or_default().settled = Some(content.clone());
        Ok(())
    }

    /// Whether a write would undo someone's edit. Nothing if it must wait.
    fn permit(&self, record: &RecordKey, wanted: &Value) -> Option<bool> {
        let mut records = self.records.lock();
        let Some(record) = records.get_mut(record).filter(|record| record.settled.as_ref() == Some(wanted)) else {
            return Some(false);
        };
        let permit = record.backoff.permit(self.queue.clock().instant());
        permit.inspect_err(|pause| self.queue.add_after(own_service(), *pause)).ok().map(|()| true)
    }
}
