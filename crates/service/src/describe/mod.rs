//! Where a Service's traffic goes. `fetch` reads the cluster; the rest is pure.

mod backends;
mod fetch;
mod findings;
mod legacy;
mod pods;
mod report;
mod wire;

pub use fetch::{describe, describe_all};
pub use report::{Backend, Event, Finding, FindingCode, Port, Report, State};

use k8s_openapi::api::core::v1::{Endpoints, Service};

/// What was read about one Service.
struct Evidence<'a> {
    service: Service,
    slices: &'a [wire::Slice],
    endpoints: Option<&'a Endpoints>,
    /// `None` if pods could not be read. It holds at least a sample of those that the selector matches.
    pods: Option<&'a [wire::Pod]>,
    events: Vec<Event>,
    unseen: Vec<String>,
}

impl Evidence<'_> {
    fn into_report(mut self, now: jiff::Timestamp) -> Report {
        self.service.metadata.managed_fields = None;
        let spec = self.service.spec.clone().unwrap_or_default();
        let endpoints = backends::distinct_endpoints(self.slices);
        let mut report = Report {
            name: self.service.metadata.name.clone().unwrap_or_default(),
            namespace: self.service.metadata.namespace.clone().unwrap_or_default(),
            ready: endpoints.iter().filter(|endpoint| endpoint.state == State::Ready).count(),
            total: endpoints.len(),
            findings: Vec::new(),
            unseen: self.unseen,
            ports: backends::by_port(&spec, self.slices),
            endpoints,
            events: self.events,
            service: self.service,
        };
        let case = findings::Case { report: &report, spec: &spec, slices: self.slices };
        report.findings = case.diagnose(self.pods, self.endpoints, now);
        report
    }
}

/// The first few of `items`, and how many more there are.
fn some_of<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(3).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests;
