//! One immutable version of a stored object, with what is cached about it.

use std::sync::{Arc, OnceLock};
use std::{any::Any, borrow::Cow, fmt, num::NonZeroU64, time::Duration};

use kelson_clock::Clock;
use parking_lot::Mutex;

use crate::{Body, Key, Revision, Text, embedded::expiry, encoding_cache::Slot, scan};

/// One version of an object. Readers, watchers and the history share it through an `Arc`.
pub struct Object {
    key: Key,
    revision: Revision,
    text: Text,
    /// Milliseconds since the Unix epoch.
    expires_at: Option<NonZeroU64>,
    problem: Option<Box<ValueProblem>>,
    derived: OnceLock<Box<Derived>>,
}

/// What readers have worked out. Many objects never have any of it.
#[derive(Default)]
pub(crate) struct Derived {
    /// As JSON text.
    labels: OnceLock<Box<str>>,
    fields: OnceLock<Box<Field>>,
    pub encoding: OnceLock<Arc<Mutex<Slot>>>,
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
        Self::expiring(key, revision, Text::whole(Arc::new(body)), None)
    }

    pub(crate) fn expiring(key: Key, revision: Revision, text: Text, expires_at: Option<u64>) -> Self {
        let expires_at = expires_at.map(|time| NonZeroU64::new(time).unwrap_or(NonZeroU64::MIN));
        Self { key, revision, text, expires_at, problem: None, derived: OnceLock::new() }
    }

    pub(crate) fn derived(&self) -> &Derived {
        self.derived.get_or_init(Box::default)
    }

    pub(crate) fn with_problem(self, problem: Option<ValueProblem>) -> Self {
        Self { problem: problem.map(Box::new), ..self }
    }

    pub fn problem(&self) -> Option<&ValueProblem> {
        self.problem.as_deref()
    }

    /// How long until the embedded store deletes it, if it has a time to live.
    pub fn time_left(&self, clock: &Clock) -> Option<Duration> {
        self.expires_at().map(|deadline| Duration::from_millis(deadline.saturating_sub(expiry::now(clock))))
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

    /// It may be put together for this call, so hold on to it for a second look.
    pub fn body(&self) -> Cow<'_, Body> {
        self.text.body()
    }

    /// What can be had without the body in one piece.
    pub fn text(&self) -> &Text {
        &self.text
    }

    pub(crate) fn expires_at(&self) -> Option<u64> {
        self.expires_at.map(NonZeroU64::get)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// Valid labels need no JSON escapes, so they are read in place.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let copy = || String::from_utf8_lossy(self.body().raw("metadata.labels").unwrap_or_default()).into();
        let json = self.derived().labels.get_or_init(copy);
        scan::members(json.as_bytes(), 0).filter_map(|(key, value)| {
            let key = json.get(value.start.checked_sub(key.len() + 2)?..value.start - 2)?;
            Some((key, json.get(value)?.strip_prefix('"')?.strip_suffix('"')?))
        })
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
        let mut link = &self.derived().fields;
        loop {
            let field = link.get_or_init(|| {
                let value = self.body().raw(path).and_then(scalar_text);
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
        &self.derived().view
    }

    /// Roughly the memory that this version takes if it shares no text.
    pub(crate) fn weight(&self) -> usize {
        Self::weight_of(&self.key, self.text.len())
    }

    pub(crate) fn weight_of(key: &Key, body_bytes: usize) -> usize {
        size_of::<Self>() + size_of::<Derived>() + key.as_str().len() + body_bytes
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
