//! Who is writing what, for those who wait until nobody does.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::HeaderValue;
use http::header::USER_AGENT;
use kelson_catalog::{Attributes, Verb};
use kelson_clock::real::{self, Instant};
use kelson_meta::GroupResource;
use parking_lot::Mutex;
use serde::Serialize;

use crate::{Request, attributes};

/// When a tally is full, it keeps the half that wrote last.
const MAX_ENTRIES: usize = 1000;
const MAX_CLIENT_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Writers(Mutex<State>);

#[derive(Default)]
struct State {
    under_way: usize,
    tallies: Vec<Weak<Tally>>,
}

/// The writes that have ended since it was begun.
#[derive(Default)]
pub(super) struct Tally(Mutex<HashMap<Writer, (u64, Instant)>>);

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
struct Writer {
    user: String,
    /// The program's name in the user agent, as several may act as one user.
    client: String,
    verb: String,
    resource: String,
    namespace: String,
    name: String,
}

#[derive(Serialize)]
pub(super) struct Counted {
    #[serde(flatten)]
    writer: Writer,
    count: u64,
}

/// A write that has not been answered yet. One that fails counts too, since its client is still trying.
pub(crate) struct UnderWay<'a> {
    writers: &'a Writers,
    asked: &'a Attributes,
    agent: Option<HeaderValue>,
}

impl Writers {
    pub fn begin<'a>(&'a self, asked: &'a Attributes, request: &Request) -> Option<UnderWay<'a>> {
        is_work(asked).then(|| {
            self.0.lock().under_way += 1;
            UnderWay { writers: self, asked, agent: request.headers().get(USER_AGENT).cloned() }
        })
    }

    pub fn under_way(&self) -> usize {
        self.0.lock().under_way
    }

    pub fn tally(&self) -> Arc<Tally> {
        let (tally, tallies) = (Arc::default(), &mut self.0.lock().tallies);
        tallies.retain(|other| other.strong_count() > 0);
        tallies.push(Arc::downgrade(&tally));
        tally
    }
}

/// Reviews store nothing, and a leader renews its Lease for as long as it lives.
fn is_work(asked: &Attributes) -> bool {
    match (&asked.verb, asked.group.as_str()) {
        _ if !asked.is_resource() || attributes::is_stream(asked) => false,
        (_, "authentication.k8s.io" | "authorization.k8s.io") => false,
        (Verb::Update | Verb::Patch, "coordination.k8s.io") => false,
        (verb, _) => matches!(verb, Verb::Create | Verb::Update | Verb::Patch | Verb::Delete | Verb::DeleteCollection),
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        let mut state = self.writers.0.lock();
        for tally in state.tallies.iter().filter_map(Weak::upgrade) {
            tally.add(self.writer());
        }
        state.under_way -= 1;
    }
}

impl UnderWay<'_> {
    fn writer(&self) -> Writer {
        let Attributes { user, verb, group, resource, subresource, namespace, name, .. } = self.asked;
        let agent = self.agent.as_ref().and_then(|agent| agent.to_str().ok()).unwrap_or_default();
        let slash = if subresource.is_empty() { "" } else { "/" };
        Writer {
            user: user.name.clone(),
            client: agent.chars().take_while(|c| !matches!(c, '/' | ' ')).take(MAX_CLIENT_BYTES).collect(),
            verb: verb.as_str().to_owned(),
            resource: format!("{}{slash}{subresource}", GroupResource::new(group, resource)),
            namespace: if resource == "namespaces" { String::new() } else { namespace.clone() },
            name: name.clone(),
        }
    }
}

impl Tally {
    fn add(&self, writer: Writer) {
        let (mut entries, now) = (self.0.lock(), real::now());
        if entries.len() >= MAX_ENTRIES {
            let mut times: Vec<_> = entries.values().map(|(_, last)| *last).collect();
            let median = *times.select_nth_unstable(MAX_ENTRIES / 2).1;
            entries.retain(|_, (_, last)| *last > median);
        }
        let (count, last) = entries.entry(writer).or_insert((0, now));
        (*count, *last) = (*count + 1, now);
    }

    pub fn last_write(&self) -> Option<Instant> {
        self.0.lock().values().map(|(_, last)| *last).max()
    }

    /// Those who have written within `window`, the busiest first.
    pub fn recent(&self, window: Duration) -> Vec<Counted> {
        let entries = self.0.lock();
        let recent = entries.iter().filter(|(_, (_, last))| last.elapsed() <= window);
        let mut all: Vec<_> = recent.map(|(writer, &(count, _))| Counted { writer: writer.clone(), count }).collect();
        all.sort_by(|a, b| b.count.cmp(&a.count).then_with(|| a.writer.cmp(&b.writer)));
        all
    }
}
