//! Turning stored objects into the bytes of an answer. The usual cases copy bytes and parse nothing.

use std::sync::Arc;

use bytes::Bytes;
use http::StatusCode;
use kelson_catalog::{Answer, Call, EncodingCache, Form, Resource, ServedObject, Stored, TypeMeta};
use kelson_clock::Clock;
use kelson_codec::{protobuf, yaml};
use kelson_meta::ApiError;
use kelson_types::read_into;
use kelson_verbs::List;
use serde_json::Value;

use super::negotiate::{Output, Projection};
use super::query::Query;
use super::table::{self, IncludeObject};
use crate::list_meta::{list_metadata, revision};
use crate::media::{Encoding, JSON, YAML};
use crate::response::with_type;
use crate::spliced::Splicer;
use crate::{Response, blocking};

/// JSON longer than this takes about a millisecond to turn into another text.
const QUICK_BYTES: usize = 32 << 10;
const METADATA_KIND: &str = "PartialObjectMetadata";

/// Whole objects in protobuf. One cache serves the process, because clusters from one snapshot share their objects.
pub(super) static MESSAGES: EncodingCache = EncodingCache::new(256 << 20);

pub(super) struct Renderer {
    resource: Arc<Resource>,
    pub form: Arc<Form>,
    pub encoding: Encoding,
    pub projection: Projection,
    pub include: IncludeObject,
    pub pretty: bool,
    /// Whether the protobuf of an answer is worth caching. That of a write mostly goes to its writer alone.
    pub caches: bool,
    /// For the ages in a table.
    pub clock: Clock,
}

impl Renderer {
    pub fn new(call: &Call, output: Output, query: &Query, clock: &Clock) -> Result<Self, ApiError> {
        let is_table = matches!(output.projection, Projection::Table(_));
        Ok(Self {
            resource: call.resource.clone(),
            clock: clock.clone(),
            form: call.form().clone(),
            encoding: output.encoding,
            projection: output.projection,
            include: IncludeObject::parse(if is_table { query.text("includeObject") } else { "" })?,
            pretty: query.flag("pretty").unwrap_or(output.for_people),
            caches: true,
        })
    }

    pub fn answer(&self, answer: &Answer) -> Result<Response, ApiError> {
        match answer {
            Answer::Ok(object) => self.object(StatusCode::OK, object),
            Answer::Created(object) => self.object(StatusCode::CREATED, object),
            Answer::Accepted(object) => self.object(StatusCode::ACCEPTED, object),
            Answer::Status(code, status) => {
                let code = StatusCode::from_u16(*code).map_err(ApiError::internal)?;
                match self.encoding {
                    Encoding::Protobuf => Ok(with_type(code, protobuf::MEDIA_TYPE, self.encoding.encode(status)?)),
                    Encoding::Json | Encoding::Yaml => self.text_response(code, status.to_string().into_bytes()),
                }
            }
        }
    }

    fn object(&self, code: StatusCode, object: &Stored) -> Result<Response, ApiError> {
        if self.encoding == Encoding::Protobuf {
            return Ok(with_type(code, protobuf::MEDIA_TYPE, self.enveloped(object)?));
        }
        let mut json = Vec::new();
        self.write_json(&mut json, object, true)?;
        self.text_response(code, json)
    }

    /// Appends one object as JSON. `with_columns` matters only for a table.
    pub fn write_json(&self, out: &mut Vec<u8>, object: &ServedObject, with_columns: bool) -> Result<(), ApiError> {
        let Projection::Table(api_version) = self.projection else {
            self.write_item(out, object, true);
            return Ok(());
        };
        let metadata = list_metadata(&List { revision: revision(object), ..List::default() });
        table::write(
            out,
            &self.form,
            api_version,
            &metadata,
            Some((object, self.include, self.clock.now())),
            with_columns,
        )
    }

    /// A bookmark is no object, so in a table it has no row.
    pub fn write_bookmark(&self, out: &mut Vec<u8>, bookmark: &ServedObject) -> Result<(), ApiError> {
        let Projection::Table(api_version) = self.projection else { return self.write_json(out, bookmark, false) };
        let metadata = list_metadata(&List { revision: revision(bookmark), ..List::default() });
        table::write(out, &self.form, api_version, &metadata, None, false)
    }

    /// One object as protobuf, in its envelope.
    pub fn enveloped(&self, object: &ServedObject) -> Result<Vec<u8>, ApiError> {
        let TypeMeta { api_version, kind } = self.item_type();
        Ok(protobuf::envelope(api_version, kind, &self.message(object)?))
    }

    pub fn write_item(&self, out: &mut Vec<u8>, object: &ServedObject, with_type: bool) {
        match self.projection {
            Projection::Metadata(api_version) => write_metadata(out, object, api_version),
            _ => object.text().write_json(out, with_type.then(|| self.item_type()), revision(object)),
        }
    }

    /// A whole object as an item of a list.
    pub fn splice_item(&self, out: &mut Splicer, object: &ServedObject) {
        splice_whole(out, object, self.form.is_custom.then(|| self.item_type()));
    }

    pub fn item_type(&self) -> TypeMeta<'_> {
        match self.projection {
            Projection::Metadata(api_version) => TypeMeta { api_version, kind: METADATA_KIND },
            _ => TypeMeta { api_version: &self.form.api_version, kind: &self.form.kind },
        }
    }

    pub fn list_kind(&self) -> &str {
        if matches!(self.projection, Projection::Metadata(_)) {
            "PartialObjectMetadataList"
        } else {
            &self.resource.list_kind
        }
    }

    pub fn message(&self, object: &ServedObject) -> Result<Arc<Bytes>, ApiError> {
        let encode = |schema| {
            let version = revision(object).map(|revision| revision.to_string());
            protobuf::message(object.body().json(), schema, version.as_deref())
        };
        if matches!(self.projection, Projection::Metadata(_)) {
            let schema = kelson_schema::builtin::schema(Default::default(), "meta.k8s.io/v1", METADATA_KIND);
            let message = encode(schema.ok_or_else(|| ApiError::internal("no PartialObjectMetadata schema"))?)?;
            // A list holds one for each item, so it must have no spare room.
            return Ok(Arc::new(message.into_boxed_slice().into()));
        }
        Ok(match MESSAGES.get(object) {
            Some(cached) => cached,
            None if self.caches => MESSAGES.insert(object, encode(self.form.schema())?),
            None => Arc::new(encode(self.form.schema())?.into()),
        })
    }

    /// Sends JSON as it is, indented, or as YAML.
    fn text_response(&self, code: StatusCode, mut json: Vec<u8>) -> Result<Response, ApiError> {
        if self.encoding == Encoding::Yaml {
            return Ok(with_type(code, YAML, to_yaml(&json)?));
        }
        if self.pretty {
            json = indent(&json)?;
        }
        json.push(b'\n');
        Ok(with_type(code, JSON, json))
    }
}

/// Appends a whole object without copying its stored bytes.
pub(super) fn splice_whole(out: &mut Splicer, object: &ServedObject, type_meta: Option<TypeMeta>) {
    object.text().write_head(&mut out.text, type_meta, revision(object));
    object.text().tail().for_each(|piece| out.append(piece.bytes, || piece.share()));
}

/// Appends an object as PartialObjectMetadata.
pub(super) fn write_metadata(out: &mut Vec<u8>, object: &ServedObject, api_version: &str) {
    let body = object.body();
    let fields = body.raw("metadata").and_then(|json| json.strip_prefix(b"{")).unwrap_or(b"}");
    out.extend_from_slice(
        format!(r#"{{"kind":"{METADATA_KIND}","apiVersion":"{api_version}","metadata":{{"#).as_bytes(),
    );
    if let Some(revision) = revision(object) {
        let comma = if fields == b"}" { "" } else { "," };
        out.extend_from_slice(format!(r#""resourceVersion":"{revision}"{comma}"#).as_bytes());
    }
    out.extend_from_slice(fields);
    out.push(b'}');
}

pub(super) fn to_yaml(json: &[u8]) -> Result<Vec<u8>, ApiError> {
    convert(json, |tree| Ok(yaml::to_vec(tree)?))
}

pub(super) fn indent(json: &[u8]) -> Result<Vec<u8>, ApiError> {
    convert(json, |tree| serde_json::to_vec_pretty(tree).map_err(ApiError::internal))
}

fn convert(json: &[u8], write: fn(&Value) -> Result<Vec<u8>, ApiError>) -> Result<Vec<u8>, ApiError> {
    let work = || write(&reparse(json)?);
    if json.len() > QUICK_BYTES { blocking::run(work) } else { work() }
}

/// Parses JSON that was just written here, whose depth is bounded by that of the stored objects.
fn reparse(json: &[u8]) -> Result<Value, ApiError> {
    let mut tree = Value::Null;
    read_into(&mut tree, str::from_utf8(json).map_err(ApiError::internal)?).map_err(ApiError::internal)?;
    Ok(tree)
}
