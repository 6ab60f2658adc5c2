//! Creates the `kubernetes` Service, Endpoints and EndpointSlice, and undoes every edit to them.

mod desired;
mod truce;

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::{sync::watch, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use self::{
    desired::{Desired, EXTRA_SLICE_PREFIX, NAME, SERVICE_NAME_LABEL},
    truce::Truce,
};
use crate::{
    objects::Meta,
    runtime::{Cache, Connect, Controller, Hub, Key, Kind, Patch, Queue, Ready, Result, Running, Setup, Spec, kind},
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
pub fn start_self_repair(connect: Connect, settings: SelfRepair) -> Running {
    let spec = Spec {
        component: "kube-apiserver",
        ready: Ready::OnceReconciled,
        ..Spec::new("kubernetes-service", "system:apiserver", build)
    };
    let mut running = Running::default();
    running.spawn(&Hub::new(connect, spec.account, "kube-apiserver"), &spec, &Arc::new(settings));
    running
}

/// The key of the Service that only the self-repair looks after.
pub(crate) fn own_service() -> Key {
    Key::new(NAMESPACE, NAME)
}

/// An object of one of the three kinds. It stays unparsed, as most of the watched slices belong to others.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Live<const KIND: char> {
    metadata: Meta,
    spec: Option<Box<RawValue>>,
    subsets: Option<Box<RawValue>>,
    address_type: Option<Box<RawValue>>,
    endpoints: Option<Box<RawValue>>,
    ports: Option<Box<RawValue>>,
}

type LiveService = Live<'s'>;
type LiveEndpoints = Live<'e'>;
type LiveSlice = Live<'l'>;
kind!(LiveService, "v1", "Service", "services", "metadata.namespace=default,metadata.name=kubernetes");
kind!(LiveEndpoints, "v1", "Endpoints", "endpoints", "metadata.namespace=default,metadata.name=kubernetes");
kind!(LiveSlice, "discovery.k8s.io/v1", "EndpointSlice", "endpointslices", "metadata.namespace=default");

impl<const KIND: char> Live<KIND> {
    fn content(&self) -> Value {
        json!({
            "spec": self.spec,
            "subsets": self.subsets,
            "addressType": self.address_type,
            "endpoints": self.endpoints,
            "ports": self.ports,
        })
    }
}

struct Repairer {
    services: Cache<LiveService>,
    /// Absent when only the Service is looked after.
    backends: Option<(Cache<LiveEndpoints>, Cache<LiveSlice>)>,
    configured_ip: IpAddr,
    cluster_ip: OnceLock<IpAddr>,
    servers: watch::Receiver<Option<Vec<SocketAddr>>>,
    records: Mutex<HashMap<(char, String), Record>>,
    queue: Queue,
    _follows_servers: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Record {
    /// What the object said when it was last right. Moving it to something else is no repair.
    settled: Option<Desired>,
    truce: Truce,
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
    let (mut servers, to_wake) = (settings.servers.clone(), queue.clone());
    let follower = tokio::spawn(async move {
        while servers.changed().await.is_ok() {
            to_wake.add(own_service());
        }
    });
    queue.add(own_service());
    Box::new(Repairer {
        services,
        backends,
        configured_ip: settings.cluster_ip,
        cluster_ip: OnceLock::new(),
        servers: settings.servers.clone(),
        records: Mutex::default(),
        queue,
        _follows_servers: AbortOnDropHandle::new(follower),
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
        let earlier = || self.services.get(&own_service())?.content()["spec"]["clusterIP"].as_str()?.parse().ok();
        *self.cluster_ip.get_or_init(|| earlier().unwrap_or(self.configured_ip))
    }

    async fn restore_slices(&self, slices: &Cache<LiveSlice>, wanted: Vec<Desired>) -> Result {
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

    async fn restore<const KIND: char>(&self, cache: &Cache<Live<KIND>>, wanted: &Desired) -> Result
    where
        Live<KIND>: Kind,
    {
        let live = cache.get(&Key::new(NAMESPACE, &wanted.name));
        let record = (KIND, wanted.name.clone());
        if let Some(fix) = Fix::plan(live.as_ref().map(|live| (&live.metadata, live.content())), wanted) {
            let Some(is_repair) = self.permit(&record, wanted) else { return Ok(()) };
            let restored = match (live, &fix) {
                (Some(live), Fix::Patch { patch, .. }) => cache.patch(&live, Patch::merge(patch.clone())).await?,
                (live, _) => {
                    if let Some(unfixable) = live {
                        cache.delete(&unfixable).await?;
                    }
                    let mut body = wanted.content.clone();
                    body["metadata"] =
                        json!({"name": wanted.name, "labels": Value::from_iter(wanted.labels.iter().copied())});
                    cache.create(NAMESPACE, body).await?
                }
            };
            if is_repair {
                cache.warn(&restored, "Repaired", fix.describe(&cache.resource().kind));
            }
        }
        self.records.lock().entry(record).or_default().settled = Some(wanted.clone());
        Ok(())
    }

    /// Whether a write would undo someone's edit. Nothing if it must wait.
    fn permit(&self, record: &(char, String), wanted: &Desired) -> Option<bool> {
        let mut records = self.records.lock();
        let Some(record) = records.get_mut(record).filter(|record| record.settled.as_ref() == Some(wanted)) else {
            return Some(false);
        };
        let permit = record.truce.permit(Instant::now());
        permit.inspect_err(|pause| self.queue.add_after(own_service(), *pause)).ok().map(|()| true)
    }
}

enum Fix {
    Create,
    /// A field that cannot be changed is wrong.
    Recreate(&'static str),
    Patch {
        patch: Value,
        fields: Vec<String>,
    },
}

impl Fix {
    fn plan(live: Option<(&Meta, Value)>, wanted: &Desired) -> Option<Self> {
        let Some((meta, content)) = live else { return Some(Self::Create) };
        for (pointer, field) in [("/spec/clusterIP", "spec.clusterIP"), ("/addressType", "addressType")] {
            let present = content.pointer(pointer).filter(|value| !value.is_null());
            if present.is_some() && present != wanted.content.pointer(pointer) {
                return Some(Self::Recreate(field));
            }
        }
        let mut fields = Vec::new();
        let mut patch = desired::difference(&content, &wanted.content, "", &mut fields);
        for (key, value) in wanted.labels.iter().filter(|(key, value)| meta.label(key) != Some(value)) {
            patch["metadata"]["labels"][key] = (*value).into();
            fields.push(format!("the label {key}"));
        }
        (!fields.is_empty()).then_some(Self::Patch { patch, fields })
    }

    fn describe(&self, kind: &str) -> String {
        match self {
            Self::Create => format!("Recreated the deleted {kind}, through which pods reach the API server"),
            Self::Recreate(field) => format!("Recreated the {kind} to put back {field}"),
            Self::Patch { fields, .. } => format!("Put back {} of the {kind}", fields.join(", ")),
        }
    }
}
