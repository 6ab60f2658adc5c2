//! One immutable version of a stored object, with what is cached about it.

use std::sync::{Arc, OnceLock};
use std::{any::Any, fmt, ops::Range, time::Duration};

use kelson_clock::Clock;
use parking_lot::Mutex;

use crate::{Body, Key, Revision, TypeMeta, embedded::expiry, encoding_cache::Slot, scan};

/// One version of an object. Readers, watchers and the history share it through an `Arc`.
pub struct Object {
    key: Key,
    revision: Revision,
    body: Body,
    /// Milliseconds since the Unix epoch.
    expires_at: Option<u64>,
    problem: Option<Box<ValueProblem>>,
    labels: OnceLock<Range<usize>>,
    fields: OnceLock<Box<Field>>,
    pub(crate) encoding: OnceLock<Arc<Mutex<Slot>>>,
    view: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// How a value that another program wrote falls short.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ValueProblem {
    /// It is not encrypted as it would be now, so even a write that changes nothing should be stored.
    Stale,
    /// It has fields that the body lacks, so the store refuses to overwrite it.
    Partial,
    /// The body is a mere name. The object stays listed, so that nobody takes it for deleted.
    Unreadable(String),
}

/// A link in the chain of fields that have been asked for. The chain only grows, so values can be lent out.
struct Field {
    path: Box<str>,
    value: Option<Box<str>>,
    next: OnceLock<Box<Field>>,
}

impl Object {
    /// An object outside any collection, such as a converted view or the answer to a dry run.
    pub fn new(key: Key, revision: Revision, body: Body) -> Self {
        Self::expiring(key, revision, body, None)
    }

    pub(crate) fn expiring(key: Key, revision: Revision, body: Body, expires_at: Option<u64>) -> Self {
        Self {
            key,
            revision,
            body,
            expires_at,
            problem: None,
            labels: OnceLock::new(),
            fields: OnceLock::new(),
            encoding: OnceLock::new(),
            view: OnceLock::new(),
        }
    }

    pub(crate) fn with_problem(self, problem: Option<ValueProblem>) -> Self {
        Self { problem: problem.map(Box::new), ..self }
    }

    pub fn problem(&self) -> Option<&ValueProblem> {
        self.problem.as_deref()
    }

    /// How long until the embedded store deletes it, if it has a time to live.
    pub fn time_left(&self, clock: &Clock) -> Option<Duration> {
        self.expires_at.map(|deadline| Duration::from_millis(deadline.saturating_sub(expiry::now(clock))))
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn namespace(&self) -> &str {
        self.key.namespace()
    }

    pub fn name(&self) -> &str {
        self.key.name()
    }

    /// The revision of the write that made this version.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    pub fn body(&self) -> &Body {
        &self.body
    }

    pub(crate) fn expires_at(&self) -> Option<u64> {
        self.expires_at
    }

    /// Appends the JSON that a client sees. The revision is the caller's, because a DELETED event has a new one.
    pub fn write_json(&self, out: &mut Vec<u8>, type_meta: Option<TypeMeta>, revision: Revision) {
        self.body.write_json(out, type_meta, Some(revision));
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        let (_, value) = self.raw_labels().find(|(name, _)| *name == key.as_bytes())?;
        self.label_value(value)
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.raw_labels().filter_map(|(key, value)| Some((str::from_utf8(key).ok()?, self.label_value(value)?)))
    }

    /// Valid labels need no JSON escapes, so they are read in place.
    fn raw_labels(&self) -> impl Iterator<Item = (&[u8], Range<usize>)> {
        let json = self.body.json();
        let place = self.labels.get_or_init(|| scan::find(json, "metadata.labels").unwrap_or(0..0));
        scan::members(&json[..place.end], place.start)
    }

    fn label_value(&self, place: Range<usize>) -> Option<&str> {
        str::from_utf8(self.body.json().get(place)?.strip_prefix(b"\"")?.strip_suffix(b"\"")?).ok()
    }

    /// The string, number or boolean at a dotted path such as `spec.nodeName`, as text.
    ///
    /// Each path is looked up once and remembered, so pass only a resource's selectable fields, never a client's
    /// unchecked choice. [`Body::raw`] remembers nothing.
    pub fn field(&self, path: &str) -> Option<&str> {
        match path {
            "metadata.name" => return Some(self.name()),
            "metadata.namespace" => return Some(self.namespace()),
            _ => {}
        }
        let mut link = &self.fields;
        loop {
            let field = link.get_or_init(|| {
                let value = self.body.raw(path).and_then(scalar_text);
                Box::new(Field { path: path.into(), value, next: OnceLock::new() })
            });
            if &*field.path == path {
                return field.value.as_deref();
            }
            link = &field.next;
        }
    }

    /// A place for the reader to keep this version's converted forms.
    pub fn view(&self) -> &OnceLock<Box<dyn Any + Send + Sync>> {
        &self.view
    }

    /// Roughly the memory that dropping this version would free.
    pub(crate) fn weight(&self) -> usize {
        Self::weight_of(&self.key, &self.body)
    }

    pub(crate) fn weight_of(key: &Key, body: &Body) -> usize {
        size_of::<Self>() + key.as_str().len() + body.json().len()
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.key, self.revision)
    }
}

fn scalar_text(raw: &[u8]) -> Option<Box<str>> {
    match raw.first()? {
        b'"' => serde_json::from_slice(raw).ok(),
        b'{' | b'[' | b'n' => None,
        _ => str::from_utf8(raw).ok().map(Box::from),
    }
}
