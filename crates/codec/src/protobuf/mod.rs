//! Kubernetes' protobuf encoding of the built-in kinds.
//!
//! An object travels as a *message* inside an *envelope* that names its kind. Lists hold bare messages, so one
//! encoding of a stored object serves gets, lists and watches.

mod decode;
mod encode;
mod tape;
mod wire;

use std::borrow::Cow;

use kelson_schema::{Schema, builtin};
use kelson_table::Version;
use serde_json::Value;
pub use wire::Writer;
use wire::{Payload, Reader, delimited_size};

use crate::{DecodeError, EncodeError};

pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";

const MAGIC: &[u8] = b"k8s\0";
/// Fields 3 and 4, the content's encoding and type, both empty.
pub const ENVELOPE_END: &[u8] = b"\x1a\0\x22\0";

/// Reads an envelope into an object with `kind` and `apiVersion`. Fields at their zero value may be absent.
pub fn decode(version: Version, body: &[u8]) -> Result<Value, DecodeError> {
    Ok(unwrap(body)?.decode(version)?.0)
}

/// A message, and the kind that its envelope names.
pub struct Envelope<'a> {
    pub api_version: Cow<'a, str>,
    kind: Cow<'a, str>,
    pub message: &'a [u8],
}

pub fn unwrap(body: &[u8]) -> Result<Envelope<'_>, DecodeError> {
    let read = || {
        let envelope = body.strip_prefix(MAGIC).ok_or("it does not start with the bytes \"k8s\\0\"")?;
        let type_meta = last_field(envelope, 1)?;
        let text = |number| last_field(type_meta, number).map(String::from_utf8_lossy);
        Ok(Envelope { api_version: text(1)?, kind: text(2)?, message: last_field(envelope, 2)? })
    };
    read().map_err(|cause: &str| DecodeError::new("protobuf", cause))
}

impl Envelope<'_> {
    /// The object, and whether this version knows every field that the message has.
    pub fn decode(self, version: Version) -> Result<(Value, bool), DecodeError> {
        let schema = builtin::schema(version, &self.api_version, &self.kind);
        let schema = schema.ok_or_else(|| DecodeError::new("protobuf", "its envelope names no built-in kind"))?;
        let (mut object, is_whole) =
            decode::message(self.message, schema).map_err(|cause| DecodeError::new("protobuf", cause))?;
        object.insert("apiVersion".to_owned(), self.api_version.into());
        object.insert("kind".to_owned(), self.kind.into());
        Ok((Value::Object(object), is_whole))
    }
}

/// The bytes of a message's length-delimited field; empty if it is absent.
fn last_field(message: &[u8], number: u32) -> Result<&[u8], &'static str> {
    last_payload(message, number)?.map_or(Ok(&[]), Payload::bytes)
}

fn last_payload(message: &[u8], number: u32) -> Result<Option<Payload<'_>>, &'static str> {
    Reader(message)
        .try_fold(None, |last, field| field.map(|(n, payload)| if n == number { Some(payload) } else { last }))
}

/// Encodes an object of a built-in kind, such as a `Status`, with its envelope.
pub fn encode(version: Version, object: &Value) -> Result<Vec<u8>, EncodeError> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
    let schema = builtin::schema(version, api_version, kind)
        .ok_or_else(|| EncodeError(format!("{api_version} {kind} has no protobuf form")))?;
    Ok(envelope(api_version, kind, &message_of(object, schema)?))
}

/// Encodes normalised JSON text without building a tree, and sets `metadata.resourceVersion` if one is given.
///
/// Members that the schema lacks are skipped, so `PartialObjectMetadata`'s schema picks the metadata of any object.
pub fn message(json: &[u8], schema: &Schema, resource_version: Option<&str>) -> Result<Vec<u8>, EncodeError> {
    encode::message(json, schema, resource_version)
}

fn message_of(value: &Value, schema: &Schema) -> Result<Vec<u8>, EncodeError> {
    message(value.to_string().as_bytes(), schema, None)
}

pub fn envelope(api_version: &str, kind: &str, message: &[u8]) -> Vec<u8> {
    let mut out = Writer::with_capacity(message.len() + api_version.len() + kind.len() + 32);
    open_envelope(&mut out, api_version, kind, message.len());
    out.raw(message);
    out.raw(ENVELOPE_END);
    out.into_bytes()
}

/// A list up to its first item. Each item follows, then [`ENVELOPE_END`]. `kind` is the list's own, such as
/// `PodList`, and `sizes` are those of the items' messages.
pub fn list_start(
    api_version: &str,
    kind: &str,
    list_meta: &Value,
    sizes: impl Iterator<Item = usize>,
) -> Result<Vec<u8>, EncodeError> {
    let (list_meta, mut out) = (message_of(list_meta, builtin::list_meta())?, Writer::default());
    open_envelope(&mut out, api_version, kind, sizes.chain([list_meta.len()]).map(delimited_size).sum());
    out.bytes(1, &list_meta);
    Ok(out.into_bytes())
}

/// What comes before an item's message.
pub fn list_item_start(out: &mut Vec<u8>, size: usize) {
    let mut writer = Writer::from(std::mem::take(out));
    writer.header(2, size);
    *out = writer.into_bytes();
}

fn open_envelope(out: &mut Writer, api_version: &str, kind: &str, size: usize) {
    out.raw(MAGIC);
    out.nested(1, |type_meta| {
        type_meta.bytes(1, api_version.as_bytes());
        type_meta.bytes(2, kind.as_bytes());
    });
    out.header(2, size);
}

/// One event of a watch, with its length in front. `object` has its envelope.
pub fn watch_frame(event_type: &str, object: &[u8]) -> Vec<u8> {
    let raw_extension = delimited_size(object.len());
    let size = delimited_size(event_type.len()) + delimited_size(raw_extension);
    let mut out = Writer::with_capacity(4 + size);
    out.raw(&(size as u32).to_be_bytes());
    out.bytes(1, event_type.as_bytes());
    out.header(2, raw_extension);
    out.bytes(1, object);
    out.into_bytes()
}
