//! What is wrong in a cluster, for `kelson status` and for a failed `kelson run`.
//!
//! It is read through the API alone, so it is the same for any cluster.

mod pods;
mod services;
mod text;
mod warnings;
mod wire;
mod workloads;

use std::time::Duration;

use jiff::Timestamp;
use kelson_clock::{Clock, real};
use serde::{Deserialize, Serialize};

use self::services::{Findings, ServiceFinding};
use self::warnings::{Warning, Warnings};
use self::workloads::{KINDS, NotReady, Survey};
use super::reader::{Failure, Gap, GapKind, Reader, Resource, Scope};
use super::terminal;

const REFUSALS: &str = "refused requests";

/// Its strings are as the cluster has them. It displays as text that is safe for a terminal, and empty if all is well.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    not_ready: Vec<NotReady>,
    warnings: Vec<Warning>,
    refused_requests: Vec<Refusal>,
    services: Vec<ServiceFinding>,
    not_read: Vec<Gap>,
    #[serde(skip)]
    time: Timestamp,
    #[serde(skip)]
    has_nodes: bool,
}

/// An entry of `/kelson/refusals`.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Refusal {
    user: String,
    verb: String,
    resource: String,
    namespace: String,
    name: String,
    code: u16,
    message: String,
    count: u64,
    last_seen: Timestamp,
}

impl Report {
    /// What cannot be read, or not within `patience`, is named in the report.
    pub(super) async fn read(reader: &Reader, patience: Duration) -> Self {
        let mut attempts = Attempts { deadline: real::now() + patience, gaps: Vec::new() };
        let (mut refused_requests, mut is_kelson, mut cluster_time) = (Vec::new(), false, None);
        // First, so that it does not list what this report is refused.
        let read = async {
            let version = reader.get_json("/version").await.map_err(|failure| failure.gap(REFUSALS))?;
            is_kelson = version["gitVersion"].as_str().is_some_and(|version| version.contains("+kelson"));
            // Other servers keep no such record, and would only log a strange request.
            if is_kelson {
                cluster_time = read_refusals(reader, &mut refused_requests).await?;
            }
            Ok(())
        };
        attempts.make(REFUSALS, Box::pin(read)).await;

        let mut warnings = Warnings::default();
        let events = Resource { api_version: "v1", plural: "events", is_namespaced: true };
        let mut add = |json: &str| serde_json::from_str(json).map(|event| warnings.add(event)).map_err(Into::into);
        let read_events = async {
            let outcome = reader.list(&events, "type=Warning", &mut add).await;
            // A claim that waits for a provisioner says so only in a Normal Event.
            outcome.and(reader.list(&events, "type=Normal,involvedObject.kind=PersistentVolumeClaim", &mut add).await)
        };
        attempts.make("events", Box::pin(read_events)).await;

        let mut survey = Survey::new(&warnings);
        for kind in &KINDS {
            let mut add = |json: &str| serde_json::from_str(json).map(|it| survey.add(kind, it)).map_err(Into::into);
            attempts.make(kind.resource.plural, Box::pin(reader.list(&kind.resource, "", &mut add))).await;
        }
        let (has_nodes, placed, not_ready) = (survey.has_nodes, std::mem::take(&mut survey.placed), survey.finish());

        let mut findings = Findings::default();
        attempts.make("services", Box::pin(findings.read(reader, is_kelson))).await;
        let Findings { found: services, mut unseen } = findings;
        unseen.retain(|new| attempts.gaps.iter().all(|gap| !gap.what.eq_ignore_ascii_case(&new.what)));
        attempts.gaps.append(&mut unseen);

        let (warnings, time) = (warnings.newest_first(&placed), cluster_time.unwrap_or_else(|| Clock::real().now()));
        Self { not_ready, warnings, refused_requests, services, not_read: attempts.gaps, time, has_nodes }
    }

    /// Warnings and refusals do not count, as they may be over. A read that failed could hide anything.
    pub(super) fn is_healthy(&self) -> bool {
        let is_complete = self.not_read.iter().all(|gap| gap.kind != GapKind::Failed);
        is_complete && self.not_ready.is_empty() && !self.services.iter().any(|it| it.finding.fails_check())
    }

    /// Whether pods wait in a cluster that has no node at all.
    pub(super) fn lacks_nodes(&self) -> bool {
        !self.has_nodes && self.not_ready.iter().flat_map(|it| &it.causes).any(|cause| cause.pods > 0)
    }

    /// Whether no kind of workload could be read.
    pub(super) fn is_blind(&self) -> bool {
        let is_unread =
            |plural| self.not_read.iter().any(|gap| gap.what == plural && gap.kind != GapKind::ForbiddenElsewhere);
        KINDS.iter().filter(|kind| kind.resource.is_namespaced).all(|kind| is_unread(kind.resource.plural))
    }

    pub(super) fn to_json(&self) -> serde_json::Result<String> {
        Ok(terminal::lines(&serde_json::to_string_pretty(self)?) + "\n")
    }
}

struct Attempts {
    deadline: real::Instant,
    gaps: Vec<Gap>,
}

impl Attempts {
    async fn make(&mut self, what: &str, read: futures::future::LocalBoxFuture<'_, Result<(), Gap>>) {
        let outcome = real::timeout_at(self.deadline, read).await;
        self.gaps.extend(outcome.unwrap_or_else(|_| Err(Failure::late().gap(what))).err());
    }
}

/// Returns the cluster's time, which may have been advanced.
async fn read_refusals(reader: &Reader, refusals: &mut Vec<Refusal>) -> Result<Option<Timestamp>, Gap> {
    let gap = |failure: Failure| failure.gap(REFUSALS);
    let mut list = match reader.get_json("/kelson/refusals").await {
        // An older kelson.
        Err(Failure { code: Some(404), .. }) => return Ok(None),
        list => list.map_err(gap)?,
    };
    let items = list.get_mut("items").map(serde_json::Value::take).unwrap_or_default();
    *refusals = serde_json::from_value(items).map_err(|error| gap(Failure::of(error)))?;
    if let Scope::Namespace(namespace) = &reader.scope {
        refusals.retain(|refusal| refusal.namespace == *namespace);
    }
    Ok(list["now"].as_str().and_then(|now| now.parse().ok()))
}

#[cfg(test)]
mod tests;
