//! The series of requests. No label holds a client's own words: each is a constant, or a name from the catalog.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::header::CONTENT_TYPE;
use kelson_catalog::{Attributes, Catalog, REQUEST_BUCKETS, Tally, Verb};
use kelson_registry::Registry;
use parking_lot::{Mutex, RwLock};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::gauge::Gauge;

use super::ByCode;
use crate::Request;
use crate::attributes::{is_stream, parameter};

/// Other paths than resources count under the first of these that they start with.
const PAGES: &[&str] =
    &["/healthz", "/livez", "/readyz", "/metrics", "/version", "/flagz", "/statusz", "/openapi", "/apis", "/api"];

const SLI_BUCKETS: [f64; 21] =
    [0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 15.0, 20.0, 30.0, 45.0, 60.0];

/// Counts the events sent to the watchers of one resource.
#[derive(Clone, Debug, Default)]
pub(crate) struct WatchEvents(pub Counter);

#[derive(Debug)]
pub(crate) struct Requests {
    registry: Weak<Registry>,
    /// By plural. Only what is served gets in, and what no longer is gets dropped.
    resources: RwLock<HashMap<String, Vec<Arc<Subject>>>>,
    /// Pages, resources that this server does not hold, and requests that were not authorized.
    elsewhere: Arc<Subject>,
}

/// One version of a resource.
#[derive(Debug, Default)]
struct Subject {
    group: String,
    version: String,
    resource: String,
    watch_events: WatchEvents,
    series: RwLock<Vec<Arc<Series>>>,
}

/// The requests that share all their labels but the code.
#[derive(Debug)]
pub(crate) struct Series {
    verb: &'static str,
    scope: &'static str,
    subresource: String,
    is_dry_run: bool,
    counts: Mutex<Counts>,
    /// The watches or streams that are open.
    pub open: Gauge,
}

#[derive(Debug, Default)]
struct Counts {
    by_code: ByCode,
    terminated: ByCode,
    durations: Tally<{ REQUEST_BUCKETS.len() }>,
    own_durations: Tally<{ SLI_BUCKETS.len() }>,
}

impl Series {
    /// `waited` is the part of the time that was spent in queues and on webhooks.
    pub fn record(&self, code: u16, took: Duration, waited: Duration, is_terminated: bool) {
        let mut counts = self.counts.lock();
        counts.durations.observe(&REQUEST_BUCKETS, took.as_secs_f64());
        counts.own_durations.observe(&SLI_BUCKETS, took.saturating_sub(waited).as_secs_f64());
        counts.by_code.add(code, 1);
        if is_terminated {
            counts.terminated.add(code, 1);
        }
    }
}

impl Requests {
    pub fn new(registry: &Arc<Registry>) -> Self {
        Self { registry: Arc::downgrade(registry), resources: RwLock::default(), elsewhere: Arc::default() }
    }

    /// The series of a request that was turned away before it was authorized, and so must not add any of its own.
    pub fn of_strangers(&self) -> Arc<Series> {
        self.elsewhere.series("other", "", "", false)
    }

    /// The series of an authorized request. A watch also gets its [`WatchEvents`] as an extension.
    pub fn of(&self, registry: &Registry, attributes: &Attributes, request: &mut Request) -> Arc<Series> {
        let Attributes { group, version, resource, subresource, namespace, name, path, .. } = attributes;
        let verb = verb(attributes, request);
        if !attributes.is_resource() {
            let page = PAGES.iter().find(|page| path.starts_with(**page)).unwrap_or(&"");
            return self.elsewhere.series(verb, "", page, false);
        }
        let has_subresource = || {
            let catalog = registry.catalog();
            catalog.find(group, version, resource).is_some_and(|found| found.subresource(subresource).is_some())
        };
        let Some(subject) = self.subject(registry, attributes).filter(|_| subresource.is_empty() || has_subresource())
        else {
            return self.elsewhere.series(verb, "", "", false);
        };
        if verb == "WATCH" {
            request.extensions_mut().insert(subject.watch_events.clone());
        }
        let scope = match (name.is_empty() && verb != "POST", namespace.is_empty()) {
            (false, _) => "resource",
            (true, false) => "namespace",
            (true, true) => "cluster",
        };
        let is_dry_run = !matches!(verb, "GET" | "LIST" | "WATCH")
            && request.uri().query().is_some_and(|query| parameter(query, "dryRun").is_some());
        subject.series(verb, scope, subresource, is_dry_run)
    }

    fn subject(&self, registry: &Registry, attributes: &Attributes) -> Option<Arc<Subject>> {
        let Attributes { group, version, resource, .. } = attributes;
        let find = |resources: &HashMap<String, Vec<Arc<Subject>>>| {
            resources.get(resource)?.iter().find(|it| it.group == *group && it.version == *version).cloned()
        };
        if let Some(known) = find(&self.resources.read()) {
            return Some(known);
        }
        let catalog = registry.catalog();
        catalog.find(group, version, resource)?;
        self.forget_unserved(&catalog);
        let mut resources = self.resources.write();
        if find(&resources).is_none() {
            let (group, version) = (group.clone(), version.clone());
            let subject = Subject { group, version, resource: resource.clone(), ..Subject::default() };
            resources.entry(resource.clone()).or_default().push(Arc::new(subject));
        }
        find(&resources)
    }

    fn forget_unserved(&self, catalog: &Catalog) {
        self.resources.write().retain(|resource, subjects| {
            subjects.retain(|it| catalog.find(&it.group, &it.version, resource).is_some());
            !subjects.is_empty()
        });
    }
}

fn verb(attributes: &Attributes, request: &Request) -> &'static str {
    let is_apply =
        || request.headers().get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"application/apply-patch"));
    match attributes.verb {
        _ if is_stream(attributes) => "CONNECT",
        Verb::Get => "GET",
        Verb::List => "LIST",
        Verb::Watch => "WATCH",
        Verb::Create | Verb::Post => "POST",
        Verb::Update | Verb::Put => "PUT",
        Verb::Patch if is_apply() => "APPLY",
        Verb::Patch => "PATCH",
        Verb::Delete | Verb::DeleteCollection => "DELETE",
        _ => "other",
    }
}

impl Subject {
    fn series(&self, verb: &'static str, scope: &'static str, subresource: &str, is_dry_run: bool) -> Arc<Series> {
        let wanted = (verb, scope, subresource, is_dry_run);
        let find = |all: &[Arc<Series>]| {
            all.iter().find(|it| (it.verb, it.scope, &*it.subresource, it.is_dry_run) == wanted).cloned()
        };
        if let Some(known) = find(&self.series.read()) {
            return known;
        }
        let mut all = self.series.write();
        find(&all).unwrap_or_else(|| {
            let (subresource, (counts, open)) = (subresource.to_owned(), Default::default());
            all.push_mut(Arc::new(Series { verb, scope, subresource, is_dry_run, counts, open })).clone()
        })
    }

    fn labels_but_dry_run<'a>(&'a self, series: &'a Series) -> Vec<(&'static str, &'a str)> {
        self.labels(series).into_iter().filter(|(name, _)| *name != "dry_run").collect()
    }

    fn labels<'a>(&'a self, series: &'a Series) -> Vec<(&'static str, &'a str)> {
        vec![
            ("component", if self.resource.is_empty() { "" } else { "apiserver" }),
            ("dry_run", if series.is_dry_run { "All" } else { "" }),
            ("group", &self.group),
            ("resource", &self.resource),
            ("scope", series.scope),
            ("subresource", &series.subresource),
            ("verb", series.verb),
            ("version", &self.version),
        ]
    }
}

impl Collector for Requests {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        if let Some(registry) = self.registry.upgrade() {
            self.forget_unserved(&registry.catalog());
        }
        // The usual rules on the error budget add these up, and give no result while one is absent.
        for (verb, scope) in [("LIST", "cluster"), ("LIST", "namespace"), ("POST", "resource")] {
            self.elsewhere.series(verb, scope, "", false).counts.lock().by_code.add(500, 0);
        }
        let subjects: Vec<_> = self.resources.read().values().flatten().chain([&self.elsewhere]).cloned().collect();
        let rows: Vec<_> =
            subjects.iter().flat_map(|it| it.series.read().clone().into_iter().map(move |row| (it, row))).collect();

        let help = "Requests that have ended";
        let mut family = encoder.encode_descriptor("apiserver_request", help, None, MetricType::Counter)?;
        for (subject, series) in &rows {
            let by_code = series.counts.lock().by_code.clone();
            for (code, count) in by_code.0 {
                let labels = ([("code", code)], subject.labels(series));
                ConstCounter::new(count).encode(family.encode_family(&labels)?)?;
            }
        }

        let (name, help) = ("apiserver_request_duration_seconds", "Time from a request to its answer");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
        for (subject, series) in &rows {
            let durations = series.counts.lock().durations;
            durations.encode(&REQUEST_BUCKETS, family.encode_family(&subject.labels(series))?)?;
        }

        let name = "apiserver_request_sli_duration_seconds";
        let help = "The same, without the time spent in queues and on webhooks";
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
        for (subject, series) in rows.iter().filter(|(_, it)| !it.is_dry_run) {
            let durations = series.counts.lock().own_durations;
            durations.encode(&SLI_BUCKETS, family.encode_family(&subject.labels_but_dry_run(series))?)?;
        }

        let mut terminated = BTreeMap::<_, ByCode>::new();
        for (subject, series) in &rows {
            for (code, count) in &series.counts.lock().terminated.0 {
                terminated.entry(subject.labels_but_dry_run(series)).or_default().add(*code, *count);
            }
        }
        let (name, help) =
            ("apiserver_request_terminations", "Requests that the server turned away or cut short, to protect itself");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
        for (labels, by_code) in terminated {
            for (code, count) in by_code.0 {
                ConstCounter::new(count).encode(family.encode_family(&([("code", code)], labels.clone()))?)?;
            }
        }

        let help = "Open watches and streams";
        let mut family = encoder.encode_descriptor("apiserver_longrunning_requests", help, None, MetricType::Gauge)?;
        for (subject, series) in rows.iter().filter(|(_, it)| matches!(it.verb, "WATCH" | "CONNECT") && !it.is_dry_run)
        {
            series.open.encode(family.encode_family(&subject.labels_but_dry_run(series))?)?;
        }

        let help = "Events sent to watchers";
        let mut family = encoder.encode_descriptor("apiserver_watch_events", help, None, MetricType::Counter)?;
        for it in subjects.iter().filter(|it| it.watch_events.0.get() > 0) {
            let labels = [("group", &it.group), ("resource", &it.resource), ("version", &it.version)];
            it.watch_events.0.encode(family.encode_family(&labels)?)?;
        }
        Ok(())
    }
}
