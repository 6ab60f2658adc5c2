//! Objects as the rows that `kubectl get` prints.

use std::cmp::Reverse;

use jiff::Timestamp;
use kelson_catalog::{Form, ServedObject, Stored, TypeMeta};
use kelson_meta::ApiError;
use kelson_object::Column;
use kelson_types::Json;
use serde_json::{Value, json};

use super::render::write_metadata;
use crate::list_meta::revision;

/// For a kind with no columns of its own.
const PLAIN_COLUMNS: &[Column] = &[Column::NAME, Column::of("Created At", "date", "", 0)];

/// How much of its object a row carries.
#[derive(Clone, Copy, Debug)]
pub(super) enum IncludeObject {
    None,
    Metadata,
    Object,
}

impl IncludeObject {
    pub fn parse(text: &str) -> Result<Self, ApiError> {
        match text {
            "None" => Ok(Self::None),
            "" | "Metadata" => Ok(Self::Metadata),
            "Object" => Ok(Self::Object),
            _ => Err(ApiError::bad_request(format!("includeObject must be None, Metadata or Object, not {text:?}"))),
        }
    }
}

/// A table of one row or none.
pub(super) fn write(
    out: &mut Vec<u8>,
    form: &Form,
    api_version: &str,
    metadata: &Value,
    row: Option<(&ServedObject, IncludeObject, Timestamp)>,
    with_columns: bool,
) -> Result<(), ApiError> {
    out.extend_from_slice(format!(r#"{},"rows":["#, head(form, api_version, metadata, with_columns)).as_bytes());
    if let Some((object, include, now)) = row {
        write_row(out, form, api_version, object, include, now, false)?;
    }
    out.extend_from_slice(b"]}");
    Ok(())
}

/// A table's JSON up to where its rows go, without the comma.
pub(super) fn head(form: &Form, api_version: &str, metadata: &Value, with_columns: bool) -> String {
    let columns = Some(form.strategy().columns()).filter(|own| !own.is_empty()).unwrap_or(PLAIN_COLUMNS);
    let columns = if with_columns { columns.iter().map(definition).collect() } else { Value::Null };
    format!(r#"{{"kind":"Table","apiVersion":"{api_version}","metadata":{metadata},"columnDefinitions":{columns}"#)
}

/// The name of the newest object that claims to be the default. Of two as new, it is the first by name.
pub(super) fn default_name(form: &Form, objects: &[Stored]) -> Result<Option<String>, ApiError> {
    let Some(claims_default) = form.strategy().rules().claims_default else { return Ok(None) };
    let objects: Vec<_> = objects.iter().map(|object| form.decode(object)).collect::<Result<_, _>>()?;
    let claimants = objects.iter().map(|object| object.meta()).filter(|meta| claims_default(meta));
    let newest = claimants.max_by_key(|meta| (meta.creation_timestamp.timestamp(), Reverse(&meta.name)));
    Ok(newest.map(|meta| meta.name.clone()))
}

pub(super) fn write_row(
    out: &mut Vec<u8>,
    form: &Form,
    api_version: &str,
    object: &ServedObject,
    include: IncludeObject,
    now: Timestamp,
    is_default: bool,
) -> Result<(), ApiError> {
    write_cells(out, form, object, now, is_default)?;
    match include {
        IncludeObject::None => out.extend_from_slice(b"null"),
        IncludeObject::Metadata => write_metadata(out, object, api_version),
        IncludeObject::Object => {
            let type_meta = TypeMeta { api_version: &form.api_version, kind: &form.kind };
            object.text().write_json(out, Some(type_meta), revision(object));
        }
    }
    out.push(b'}');
    Ok(())
}

/// Opens a row, up to where its object goes.
fn write_cells(
    out: &mut Vec<u8>,
    form: &Form,
    stored: &ServedObject,
    now: Timestamp,
    is_default: bool,
) -> Result<(), ApiError> {
    let (strategy, object) = (form.strategy(), form.decode(stored)?);
    let mut cells = match strategy.columns() {
        [] => json!([object.meta().name, object.meta().creation_timestamp.to_value()]),
        _ => strategy.cells(&*object, now).into(),
    };
    if is_default && let Some(Value::String(name)) = cells.get_mut(0) {
        name.push_str(" (default)");
    }
    let conditions = match strategy.row_conditions(&*object) {
        none if none.is_empty() => String::new(),
        some => format!(r#""conditions":{},"#, Value::from(some)),
    };
    out.extend_from_slice(format!(r#"{{"cells":{cells},{conditions}"object":"#).as_bytes());
    Ok(())
}

fn definition(Column { name, r#type, format, description, priority }: &Column) -> Value {
    json!({"name": name, "type": r#type, "format": format, "description": description, "priority": priority})
}
