//! An object's content, as canonical JSON.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use serde_json::Value;

use crate::{Error, Revision, scan};

const OPENING: &[u8] = br#"{"metadata":{"#;
const METADATA_START: usize = OPENING.len() - 1;

/// The `apiVersion` and `kind` to splice into a body.
#[derive(Clone, Copy, Debug)]
pub struct TypeMeta<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
}

/// Compact JSON that starts with `{"metadata":{` and has no `kind`, `apiVersion` or `resourceVersion`, with the API
/// version that it is written in. Clones share the bytes, and equal bodies mean that a write would change nothing.
#[derive(Clone)]
pub struct Body {
    api_version: Arc<str>,
    json: Bytes,
    /// The metadata is often half of an object, and every look at another member would have to scan through it.
    metadata_end: OnceLock<usize>,
}

/// A name and its value, as JSON text.
pub type Member<'a> = (&'a [u8], &'a [u8]);

impl Body {
    /// Encodes an object, leaving out the three fields that are spliced in on reading.
    pub fn encode(api_version: impl Into<Arc<str>>, object: &Value) -> Self {
        let mut json = Vec::with_capacity(8 << 10);
        json.extend_from_slice(OPENING);
        let metadata = object.get("metadata").and_then(Value::as_object).into_iter().flatten();
        for (name, value) in metadata.filter(|(name, _)| *name != "resourceVersion") {
            if json.len() > OPENING.len() {
                json.push(b',');
            }
            write_member(&mut json, name, value);
        }
        json.push(b'}');
        for (name, value) in object.as_object().into_iter().flatten() {
            if !matches!(name.as_str(), "metadata" | "kind" | "apiVersion") {
                json.push(b',');
                write_member(&mut json, name, value);
            }
        }
        json.push(b'}');
        Self::from_shared_parts(api_version.into(), Bytes::copy_from_slice(&json))
    }

    /// Takes JSON that is already in the canonical form. Only its opening is checked.
    pub fn from_canonical(api_version: impl Into<Arc<str>>, json: &[u8]) -> Result<Self, Error> {
        if !json.starts_with(OPENING) {
            return Err(Error::Malformed("its JSON does not start with its metadata".into()));
        }
        Ok(Self::from_shared_parts(api_version.into(), Bytes::copy_from_slice(json)))
    }

    /// Spares a scan for the end of the metadata, where that is known.
    pub fn with_metadata_end(self, end: Option<usize>) -> Self {
        Self { metadata_end: end.map(OnceLock::from).unwrap_or_default(), ..self }
    }

    pub(crate) fn known_metadata_end(&self) -> Option<usize> {
        self.metadata_end.get().copied()
    }

    /// The reverse of [`Self::shared_parts`].
    pub(crate) fn from_shared_parts(api_version: Arc<str>, json: Bytes) -> Self {
        Self { api_version, json, metadata_end: OnceLock::new() }
    }

    pub(crate) fn shared_parts(&self) -> (&Arc<str>, &Bytes) {
        (&self.api_version, &self.json)
    }

    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    pub fn json(&self) -> &[u8] {
        &self.json
    }

    /// The JSON text of the value at a dotted path, such as `metadata.deletionTimestamp`. It scans on each call.
    pub fn raw(&self, path: &str) -> Option<&[u8]> {
        let json = if path.split('.').next() == Some("metadata") { self.json() } else { self.content() };
        json.get(scan::find(json, path)?)
    }

    /// The text after the metadata.
    pub fn content(&self) -> &[u8] {
        let end =
            self.metadata_end.get_or_init(|| scan::value_end(&self.json, METADATA_START).unwrap_or(self.json.len()));
        &self.json[*end..]
    }

    pub fn content_members(&self) -> impl Iterator<Item = Member<'_>> {
        members(self.content(), 0)
    }

    pub fn metadata_members(&self) -> impl Iterator<Item = Member<'_>> {
        members(&self.json, METADATA_START)
    }

    /// Parses the body into a tree, which has no `kind`, `apiVersion` or `resourceVersion` either.
    pub fn parse(&self) -> serde_json::Result<Value> {
        use serde::Deserialize;
        // Whoever built the tree that was encoded has bounded its depth, and allows more than serde_json does.
        let mut parser = serde_json::Deserializer::from_slice(&self.json);
        parser.disable_recursion_limit();
        Value::deserialize(&mut parser)
    }

    /// Appends the JSON with its type.
    pub fn write_json(&self, out: &mut Vec<u8>, type_meta: TypeMeta) {
        self.write_head(out, Some(type_meta), None);
        out.extend_from_slice(self.tail());
    }

    /// Appends what a client sees before [`Self::tail`].
    pub(crate) fn write_head(&self, out: &mut Vec<u8>, type_meta: Option<TypeMeta>, revision: Option<Revision>) {
        out.push(b'{');
        if let Some(TypeMeta { api_version, kind }) = type_meta {
            out.extend_from_slice(br#""kind":"#);
            write_string(out, kind);
            out.extend_from_slice(br#","apiVersion":"#);
            write_string(out, api_version);
            out.push(b',');
        }
        out.extend_from_slice(&OPENING[1..]);
        if let Some(revision) = revision {
            out.extend_from_slice(br#""resourceVersion":""#);
            out.extend_from_slice(itoa::Buffer::new().format(revision.0).as_bytes());
            out.extend_from_slice(if self.lacks_metadata() { b"\"" } else { b"\"," });
        }
    }

    /// Whether [`Self::write_head`] writes the same for both.
    pub(crate) fn has_head_of(&self, other: &Self) -> bool {
        self.api_version == other.api_version && self.lacks_metadata() == other.lacks_metadata()
    }

    fn lacks_metadata(&self) -> bool {
        self.tail().starts_with(b"}")
    }

    pub(crate) fn tail(&self) -> &[u8] {
        &self.json[OPENING.len()..]
    }

    /// A body of this version and `length` bytes, whose tail is these runs.
    pub(crate) fn with_tail<'a>(&self, length: usize, runs: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut json = Vec::with_capacity(length);
        json.extend_from_slice(OPENING);
        runs.for_each(|run| json.extend_from_slice(run));
        Self::from_shared_parts(self.api_version.clone(), json.into())
    }

    /// `part` must lie within the JSON.
    pub(crate) fn share(&self, part: &[u8]) -> Bytes {
        self.json.slice_ref(part)
    }
}

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        self.api_version == other.api_version && self.json == other.json
    }
}

impl Eq for Body {}

/// Shows no content, because a body may be a Secret.
impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes of {}", self.json.len(), self.api_version)
    }
}

fn members(json: &[u8], start: usize) -> impl Iterator<Item = Member<'_>> {
    scan::members(json, start).map(|(name, place)| (name, &json[place]))
}

fn write_member(out: &mut Vec<u8>, name: &str, value: &Value) {
    write_string(out, name);
    out.push(b':');
    // A `Value` always serialises, and a `Vec` takes any write.
    let _ = serde_json::to_writer(out, value);
}

fn write_string(out: &mut Vec<u8>, text: &str) {
    let _ = serde_json::to_writer(out, text);
}
