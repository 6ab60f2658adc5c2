//! The table of a custom resource.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, human_duration};
use kelson_types::apiextensions::v1::CustomResourceColumnDefinition as ColumnDefinition;
use serde_json::Value;

use super::json_path::JsonPath;
use crate::Column;

const TYPES: &[&str] = &["boolean", "date", "integer", "number", "string"];
const FORMATS: &[&str] = &["byte", "date", "date-time", "double", "float", "int32", "int64", "password"];

pub(super) fn validate(column: &ColumnDefinition, path: &FieldPath, errors: &mut FieldErrors) {
    let fields = [("name", &column.name), ("type", &column.r#type), ("JSONPath", &column.json_path)];
    for (field, _) in fields.into_iter().filter(|(_, text)| text.is_empty()) {
        errors.required(&path.child(field), "");
    }
    for (field, text, allowed) in [("type", &column.r#type, TYPES), ("format", &column.format, FORMATS)] {
        if !text.is_empty() && !allowed.contains(&text.as_str()) {
            errors.invalid(&path.child(field), text, format_args!("must be one of {}", allowed.join(",")));
        }
    }
    if !column.json_path.is_empty() && !column.json_path.starts_with('.') {
        errors.invalid(&path.child("JSONPath"), &column.json_path, "must start with a dot");
    }
}

pub(super) struct Printer {
    pub columns: Vec<Column>,
    /// One for each column.
    paths: Vec<JsonPath>,
}

impl Printer {
    /// As in Kubernetes, the table ends before a column whose path cannot be read.
    pub fn new(definitions: &[ColumnDefinition]) -> Self {
        let age = (Column::of("Age", "date", "", 0), ".metadata.creationTimestamp");
        let defined = definitions.iter().map(|definition| {
            let ColumnDefinition { name, r#type, format, description, priority, json_path } = definition;
            let [name, r#type, format, description] =
                [name, r#type, format, description].map(|text| text.clone().into());
            (Column { name, r#type, format, description, priority: *priority }, json_path.as_str())
        });
        let all =
            [(Column::NAME, ".metadata.name")].into_iter().chain(defined).chain(definitions.is_empty().then_some(age));
        let (columns, paths) = all.map_while(|(column, path)| Some((column, JsonPath::parse(path)?))).unzip();
        Self { columns, paths }
    }

    pub fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        let cell = |(column, path): (&Column, &JsonPath)| cell(&column.r#type, path.first(object)?, now);
        self.columns.iter().zip(&self.paths).map(cell).map(Option::unwrap_or_default).collect()
    }
}

/// Any value can be shown as a string. Another type of column shows only its own values.
fn cell(column_type: &str, value: &Value, now: Timestamp) -> Option<Value> {
    Some(match (column_type, value) {
        ("string", Value::Null) => "<no value>".into(),
        ("string", Value::String(_)) | ("boolean", Value::Bool(_)) | ("number", Value::Number(_)) => value.clone(),
        ("string", _) => value.to_string().into(),
        ("integer", Value::Number(number)) => number.as_i64().or(number.as_f64().map(|float| float as i64))?.into(),
        ("date", Value::String(text)) => match text.parse::<Timestamp>() {
            Ok(since) => human_duration(now.duration_since(since)).into(),
            Err(_) if text.is_empty() => "<unknown>".into(),
            Err(_) => "<invalid>".into(),
        },
        _ => return None,
    })
}
