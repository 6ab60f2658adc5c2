//! `/metrics`, in Prometheus' text format and under Kubernetes' names.

mod clients;
mod gates;
mod process;
mod requests;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};

use http::StatusCode;
use kelson_meta::ApiError;
use kelson_registry::Registry;
use kelson_table::{Change, Gate};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::info::Info;

use crate::load::Load;
use crate::{Audit, Request, Response, blocking, response, version};

pub(crate) use self::clients::{Clients, OwnMethod};
pub(crate) use self::requests::{Requests, Series, WatchEvents};

const HIDES_STORAGE_OBJECTS: Change = Change::since("1.37");

const BUILD_LABELS: [(&str, &str); 9] = [
    ("build_date", "buildDate"),
    ("compiler", "compiler"),
    ("git_commit", "gitCommit"),
    ("git_tree_state", "gitTreeState"),
    ("git_version", "gitVersion"),
    ("go_version", "goVersion"),
    ("major", "major"),
    ("minor", "minor"),
    ("platform", "platform"),
];

/// Adds the server's own series to those of the registry.
pub(crate) fn register(
    registry: &Arc<Registry>,
    load: &Arc<Load>,
    clients: &Arc<Clients>,
    audit: Option<&Audit>,
) -> Arc<Requests> {
    let (requests, version) = (Arc::new(Requests::new(registry)), version::document(registry.profile().version()));
    let build = BUILD_LABELS.map(|(label, field)| (label, version[field].as_str().unwrap_or_default().to_owned()));
    let mut metrics = registry.metrics().write();
    metrics.register("kubernetes_build", "The version of this server", Info::new(build));
    metrics.register_collector(Box::new(gates::Gates(registry.profile())));
    metrics.register_collector(Box::new(requests.clone()));
    metrics.register_collector(Box::new(StoreSeries(Arc::downgrade(registry))));
    metrics.register_collector(Box::new(process::Process));
    metrics.register_collector(Box::new(load.clone()));
    metrics.register_collector(Box::new(clients.clone()));
    let access = &registry.config().access;
    access.authorizers.register(&mut metrics);
    if let Some(issuers) = &access.issuers {
        issuers
            .register(&mut metrics, registry.profile().is_on(Gate::StructuredAuthenticationConfigurationJWKSMetrics));
    }
    if let Some(audit) = audit {
        audit.register(&mut metrics);
    }
    requests
}

pub(crate) fn respond(registry: &Registry, request: &Request) -> Result<Response, ApiError> {
    response::only_get(request)?;
    let mut text = String::new();
    blocking::run(|| prometheus_text::encode(&mut text, &registry.metrics().read())).map_err(ApiError::internal)?;
    Ok(response::with_type(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", text))
}

/// Counts by the code of the answer, of which there are few.
#[derive(Clone, Debug, Default)]
struct ByCode(Vec<(u16, u64)>);

impl ByCode {
    fn add(&mut self, code: u16, count: u64) {
        match self.0.iter_mut().find(|(known, _)| *known == code) {
            Some((_, known)) => *known += count,
            None => self.0.push((code, count)),
        }
    }
}

/// Weak, because the registry holds its collectors.
#[derive(Debug)]
struct StoreSeries(Weak<Registry>);

impl Collector for StoreSeries {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Some(registry) = self.0.upgrade() else { return Ok(()) };
        let (catalog, is_full) = (registry.catalog(), i64::from(registry.is_full()));
        let help = "Whether the store has room only for deletions";
        encoder.encode_descriptor("kelson_storage_full", help, None, MetricType::Gauge)?.encode_gauge(&is_full)?;
        // Versions, and the two groups that serve Events, share a collection. The first to name it stands for all.
        let mut counts = BTreeMap::new();
        for resource in catalog.resources() {
            let Some(storage) = resource.storage() else { continue };
            counts.entry(storage.prefix()).or_insert_with(|| (&resource.name, storage.count()));
        }
        let (help, gauge) = ("Objects in the store", MetricType::Gauge);
        if !registry.profile().has(HIDES_STORAGE_OBJECTS) {
            let mut family = encoder.encode_descriptor("apiserver_storage_objects", help, None, gauge)?;
            for (name, count) in counts.values() {
                family.encode_family(&[("resource", name.to_string())])?.encode_gauge(count)?;
            }
        }
        let mut family = encoder.encode_descriptor("apiserver_resource_objects", help, None, gauge)?;
        for (name, count) in counts.values() {
            family.encode_family(&[("group", &*name.group), ("resource", &name.resource)])?.encode_gauge(count)?;
        }
        Ok(())
    }
}
