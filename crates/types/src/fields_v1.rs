//! The fields that a manager owns. They are often half of an object and most writes leave them alone, so they stay text.

use std::sync::Arc;

use serde_json::Value;

use crate::{Json, read_into};

/// Compact JSON with sorted keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldsV1(Arc<str>);

impl FieldsV1 {
    /// The caller vouches that this is what [`Json::write`] would write.
    pub fn from_text(text: &str) -> Self {
        Self(text.into())
    }

    pub fn text(&self) -> &str {
        &self.0
    }
}

impl Default for FieldsV1 {
    fn default() -> Self {
        Self::from_text("null")
    }
}

impl Json for FieldsV1 {
    fn from_value(value: Value) -> Self {
        let mut text = Vec::with_capacity(4 << 10);
        value.write(&mut text);
        Self::from_text(str::from_utf8(&text).unwrap_or("null"))
    }

    fn to_value(&self) -> Value {
        parse_written(&self.0)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.0.as_bytes());
    }
}

/// Parses text that was written from a tree, whose depth was bounded then.
pub fn parse_written(text: &str) -> Value {
    let mut tree = Value::Null;
    read_into(&mut tree, text).map_or(Value::Null, |()| tree)
}
