//! Every request, as a few words and numbers.

use std::sync::Arc;

use jiff::Timestamp;
use kelson_catalog::{Attributes, Verb};
use kelson_clock::Clock;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::ledger::{Entry, Ledger};
use super::{Cut, Recording, Trace, words};

/// Stands for the answer to a client that got none.
const NO_ANSWER: u16 = 499;
/// A name in a body has no bound before it is validated.
const MAX_NAME_BYTES: usize = 512;

/// One request that has been answered, or given up. A watch counts from its start.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Request {
    /// Its place among the cluster's requests, counted from 1.
    pub sequence: u64,
    /// When it was answered, by the cluster's clock.
    pub time: Timestamp,
    /// The user that it was carried out as.
    pub user: String,
    /// The user who sent it, if that is another.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub impersonator: String,
    pub verb: String,
    pub group: String,
    /// The plural. It is empty for a request that has a `path`.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    /// For a create, the name that the object got or asked for.
    pub name: String,
    /// Only for a request that is about no resource, such as `/version`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub path: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label_selector: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub field_selector: String,
    /// The HTTP code that the client got, or 499 if it got none.
    pub code: u16,
    /// Whether it changed any object.
    pub changed: bool,
    /// Whether it is an update, patch or delete that succeeded, was no dry run, and left its object as it was.
    pub no_op: bool,
    /// The revision of its last change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    /// The fault rule that fired on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<u64>,
}

impl Request {
    /// Such as `deployments.apps/status`, or the path.
    pub fn target(&self) -> String {
        let Self { resource, group, subresource, path, .. } = self;
        let (dot, slash) = (if group.is_empty() { "" } else { "." }, if subresource.is_empty() { "" } else { "/" });
        format!("{path}{resource}{dot}{group}{slash}{subresource}")
    }
}

#[derive(Clone)]
struct Packed {
    sequence: u64,
    time: Timestamp,
    words: Box<[u8]>,
    /// Zero for none.
    revision: u64,
    /// Zero for none.
    fault: u64,
    code: u16,
    no_op: bool,
}

impl Entry for Packed {
    fn heap_bytes(&self) -> usize {
        self.words.len().next_multiple_of(16)
    }

    fn time(&self) -> Timestamp {
        self.time
    }
}

fn pack(asked: &Attributes, impersonator: &str) -> Vec<u8> {
    let Attributes { user, verb, group, resource, subresource, namespace, name, .. } = asked;
    let (path, labels, fields) =
        (if asked.is_resource() { "" } else { &asked.path }, &asked.label_selector, &asked.field_selector);
    let mut out = Vec::new();
    words::join(
        &[&user.name, impersonator, verb.as_str(), group, resource, subresource, namespace, name, path, labels, fields],
        &mut out,
    );
    out
}

impl Packed {
    fn unpack(self) -> Request {
        let [user, impersonator, verb, group, resource, subresource, namespace, name, path, labels, fields, created] =
            words::split(&self.words).map(String::from);
        Request {
            sequence: self.sequence,
            time: self.time,
            user,
            impersonator,
            verb,
            group,
            resource,
            subresource,
            namespace,
            name: if name.is_empty() { created } else { name },
            path,
            label_selector: labels,
            field_selector: fields,
            code: self.code,
            changed: self.revision > 0,
            no_op: self.no_op,
            revision: Some(self.revision).filter(|it| *it > 0),
            fault: Some(self.fault).filter(|it| *it > 0),
        }
    }
}

pub(super) struct Requests {
    clock: Clock,
    /// With the last sequence number. Each user has a queue.
    ledger: Mutex<(Ledger<Packed>, u64)>,
}

impl Requests {
    pub fn new(clock: Clock, max_bytes: usize) -> Self {
        Self { clock, ledger: Mutex::new((Ledger::new(max_bytes), 0)) }
    }
}

/// A request that is under way. It is recorded when this is dropped, however it ends.
pub struct Pending {
    requests: Arc<Requests>,
    words: Vec<u8>,
    verb: Verb,
    /// Only a write has one.
    pub trace: Option<Arc<Trace>>,
    pub fault: Option<u64>,
    pub code: u16,
    /// The name in the body of a create, for one that may be refused before it is traced.
    pub name: String,
}

impl Pending {
    /// `asked` now has the assumed user.
    pub fn impersonated(&mut self, asked: &Attributes, impersonator: &str) {
        self.words = pack(asked, impersonator);
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        let (trace, mut words) = (self.trace.as_ref().filter(|it| it.is_followed()), std::mem::take(&mut self.words));
        if self.verb == Verb::Create {
            let name = trace.map_or_else(|| std::mem::take(&mut self.name), |trace| trace.created_name());
            words::join(&[&name[..name.floor_char_boundary(MAX_NAME_BYTES)]], &mut words);
        }
        let revision = trace.and_then(|trace| trace.revision()).unwrap_or_default().0;
        let could_change = matches!(self.verb, Verb::Update | Verb::Patch | Verb::Delete)
            && trace.is_some_and(|trace| !trace.is_dry_run());
        let (code, fault, time) = (self.code, self.fault.unwrap_or_default(), self.requests.clock.now());
        let no_op = could_change && revision == 0 && code < 300;

        let (ledger, sequence) = &mut *self.requests.ledger.lock();
        *sequence += 1;
        let packed = Packed { sequence: *sequence, time, words: words.into(), revision, fault, code, no_op };
        ledger.push(packed, |packed| words::split::<1>(&packed.words)[0]);
    }
}

impl Recording {
    pub fn begin(&self, asked: &Attributes) -> Pending {
        let is_write =
            matches!(asked.verb, Verb::Create | Verb::Update | Verb::Patch | Verb::Delete | Verb::DeleteCollection);
        Pending {
            requests: self.requests.clone(),
            words: pack(asked, ""),
            verb: asked.verb.clone(),
            trace: (is_write && asked.is_resource()).then(|| Arc::new(Trace::new(self.changes.clone()))),
            fault: None,
            code: NO_ANSWER,
            name: String::new(),
        }
    }

    /// The requests that follow the sequence number `after`, in order, and what is missing before them. With a user,
    /// they are those that the user sent or was impersonated in.
    pub fn requests(&self, user: Option<&str>, after: u64) -> (Vec<Request>, Option<Cut>) {
        let (mut found, mut cuts) = (Vec::new(), Vec::new());
        {
            let (ledger, _) = &*self.requests.ledger.lock();
            let own = user.and_then(|user| ledger.queue(user));
            let is_wanted = |it: &&Packed| user.is_none_or(|user| words::split::<2>(&it.words).contains(&user));
            for queue in ledger.queues() {
                let (before, start) = (found.len(), queue.entries.partition_point(|it| it.sequence <= after));
                found.extend(queue.entries.range(start..).filter(is_wanted).cloned());
                if user.is_none() || found.len() > before || own.is_some_and(|own| std::ptr::eq(own, queue)) {
                    cuts.extend(queue.cut.filter(|_| start == 0));
                }
            }
        }
        found.sort_by_key(|packed| packed.sequence);
        (found.into_iter().map(Packed::unpack).collect(), cuts.into_iter().reduce(Cut::joined))
    }
}
