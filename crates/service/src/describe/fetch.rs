//! Reads what a report needs. Only the Service and its slices are essential.

use std::collections::HashMap;

use futures::join;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self as core, Endpoints, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::ListParams;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::wire::{Page, Pod, Slice};
use super::{Event, Evidence, Report, pods};
use crate::Error;
use crate::error::explain;
use crate::facts::SpecFacts;

const SERVICE_NAME: &str = "kubernetes.io/service-name";
/// Also how many pods one report inspects: they are large, and the slices already tell every pod's readiness.
const PAGE_SIZE: u32 = 500;
const RECENT_EVENTS: usize = 5;

/// Reports where a Service's traffic goes, and what is wrong with it.
///
/// It needs the rights to get the Service and to list EndpointSlices. Pods, Endpoints and Events improve the report;
/// those that cannot be read are named in [`Report::unseen`].
///
/// # Errors
///
/// [`Error::NotFound`] if there is no such Service, and [`Error::Request`] if it or its slices cannot be read.
pub async fn describe(client: &Client, namespace: &str, name: &str) -> Result<Report, Error> {
    let service = Api::<Service>::namespaced(client.clone(), namespace).get_opt(name).await;
    let service = service.map_err(Error::during("read the Service"))?;
    let service = service.ok_or_else(|| Error::NotFound { namespace: namespace.to_owned(), name: name.to_owned() })?;

    let reader = Reader { client, namespace: Some(namespace) };
    let endpoints = Api::<Endpoints>::namespaced(client.clone(), namespace);
    let (slices, endpoints, pods, events) = join!(
        reader.all::<EndpointSlice, Slice>(ListParams::default().labels(&format!("{SERVICE_NAME}={name}"))),
        endpoints.get_opt(name),
        reader.sample_pods(&service),
        reader.events(&service),
    );
    let slices = slices.map_err(Error::during("list EndpointSlices"))?;
    let mut unseen = Vec::new();
    let endpoints = optional("Endpoints", endpoints, &mut unseen).flatten();
    let events = optional("Events", events, &mut unseen).unwrap_or_default();
    let pods = optional("pods", pods, &mut unseen).map(|(pods, is_partial)| {
        unseen.extend(is_partial.then(|| format!("pods after the first {PAGE_SIZE}")));
        pods
    });
    let evidence =
        Evidence { service, slices: &slices, endpoints: endpoints.as_ref(), pods: pods.as_deref(), events, unseen };
    Ok(evidence.into_report(Timestamp::now()))
}

/// Reports on every Service of a namespace, or of the cluster, with one list per kind. The reports have no Events.
///
/// # Errors
///
/// [`Error::Request`] if Services or EndpointSlices cannot be listed.
pub async fn describe_all(client: &Client, namespace: Option<&str>) -> Result<Vec<Report>, Error> {
    let reader = Reader { client, namespace };
    let (services, slices, endpoints, pods) = join!(
        reader.all::<Service, Service>(ListParams::default()),
        reader.all::<EndpointSlice, Slice>(ListParams::default().labels(SERVICE_NAME)),
        reader.all::<Endpoints, Endpoints>(ListParams::default()),
        reader.all::<core::Pod, Pod>(ListParams::default()),
    );
    let services = services.map_err(Error::during("list Services"))?;
    let slices = group(slices.map_err(Error::during("list EndpointSlices"))?, |slice| {
        (slice.metadata.namespace.clone(), slice.metadata.labels.get(SERVICE_NAME).cloned().unwrap_or_default())
    });
    let mut unseen = Vec::new();
    let endpoints = group(optional("Endpoints", endpoints, &mut unseen).unwrap_or_default(), full_name);
    let pods = optional("pods", pods, &mut unseen).map(|pods| group(pods, |pod| pod.metadata.namespace.clone()));
    let now = Timestamp::now();
    let report = |service: Service| {
        let key = full_name(&service);
        let evidence = Evidence {
            service,
            slices: slices.get(&key).map_or(&[], Vec::as_slice),
            endpoints: endpoints.get(&key).and_then(|found| found.first()),
            pods: pods.as_ref().map(|pods| pods.get(&key.0).map_or(&[][..], Vec::as_slice)),
            events: Vec::new(),
            unseen: unseen.clone(),
        };
        evidence.into_report(now)
    };
    Ok(services.into_iter().map(report).collect())
}

fn optional<T>(what: &str, result: Result<T, kube::Error>, unseen: &mut Vec<String>) -> Option<T> {
    result.inspect_err(|error| unseen.push(format!("{what} ({})", explain(error)))).ok()
}

fn full_name(object: &impl ResourceExt) -> (String, String) {
    (object.namespace().unwrap_or_default(), object.name_any())
}

fn group<K: Eq + std::hash::Hash, T>(items: Vec<T>, key: impl Fn(&T) -> K) -> HashMap<K, Vec<T>> {
    let mut groups: HashMap<K, Vec<T>> = HashMap::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups
}

/// Lists objects of a kind `K`, parsed as `T`.
struct Reader<'a> {
    client: &'a Client,
    namespace: Option<&'a str>,
}

impl Reader<'_> {
    async fn page<K: Resource<DynamicType = ()>, T: DeserializeOwned>(
        &self,
        params: ListParams,
    ) -> Result<(Vec<T>, Option<String>), kube::Error> {
        let request = kube::core::Request::new(K::url_path(&(), self.namespace)).list(&params.limit(PAGE_SIZE));
        let page: Page<T> = self.client.request(request.map_err(kube::Error::BuildRequest)?).await?;
        Ok((page.items.unwrap_or_default(), Some(page.metadata.next).filter(|token| !token.is_empty())))
    }

    async fn all<K: Resource<DynamicType = ()>, T: DeserializeOwned>(
        &self,
        mut params: ListParams,
    ) -> Result<Vec<T>, kube::Error> {
        let mut items = Vec::new();
        loop {
            let (mut page, next) = self.page::<K, T>(params.clone()).await?;
            items.append(&mut page);
            match next {
                Some(token) => params.continue_token = Some(token),
                None => return Ok(items),
            }
        }
    }

    /// A page of the selected pods, or if there are none, of all pods to find the nearest; and whether more exist.
    async fn sample_pods(&self, service: &Service) -> Result<(Vec<Pod>, bool), kube::Error> {
        let spec = service.spec.as_ref().filter(|spec| spec.has_selector() && !spec.is_external_name());
        let Some(selector) = spec.and_then(|spec| spec.selector.as_ref()) else { return Ok((Vec::new(), false)) };
        let selected = ListParams::default().labels(&pods::show_selector(selector));
        // Finished pods must not crowd the running ones out of the page.
        let unfinished = selected.clone().fields("status.phase!=Succeeded,status.phase!=Failed");
        for params in [unfinished, selected, ListParams::default()] {
            let (pods, next) = self.page::<core::Pod, Pod>(params).await?;
            if !pods.is_empty() {
                return Ok((pods, next.is_some()));
            }
        }
        Ok((Vec::new(), false))
    }

    async fn events(&self, service: &Service) -> Result<Vec<Event>, kube::Error> {
        let about = format!("involvedObject.kind=Service,involvedObject.name={}", service.name_any());
        let events = self.all::<core::Event, core::Event>(ListParams::default().fields(&about)).await?;
        // An earlier Service of the same name may have left some.
        let ours =
            |event: &core::Event| event.involved_object.uid.is_none() || event.involved_object.uid == service.uid();
        let mut events: Vec<Event> = events.into_iter().filter(ours).map(summarize).collect();
        events.sort_by_key(|event| event.last_seen);
        Ok(events.split_off(events.len().saturating_sub(RECENT_EVENTS)))
    }
}

fn summarize(event: core::Event) -> Event {
    let series = event.series.unwrap_or_default();
    let times = [
        series.last_observed_time.map(|time| time.0),
        event.last_timestamp.map(|time| time.0),
        event.event_time.map(|time| time.0),
        event.metadata.creation_timestamp.map(|time| time.0),
    ];
    Event {
        last_seen: times.into_iter().flatten().next(),
        warning: event.type_.as_deref() == Some("Warning"),
        reason: event.reason.unwrap_or_default(),
        message: event.message.unwrap_or_default(),
        count: series.count.or(event.count).unwrap_or(1),
    }
}
