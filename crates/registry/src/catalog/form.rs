//! A kind in one version: the type of a body.

use std::sync::{Arc, OnceLock};

use kelson_kinds::{Kind, Object};
use kelson_meta::ApiError;
use kelson_schema::{Schema, TypeError};
use serde_json::{Map, Value};

use crate::Result;

/// A kind's schema and strategy. Either may be built on first use.
pub trait Model: Send + Sync {
    fn schema(&self) -> &Schema;
    fn strategy(&self) -> &dyn Kind;

    /// Names a custom resource's schema without reading it, and changes whenever that does.
    fn edition(&self) -> Option<&str> {
        None
    }

    /// The `openAPIV3Schema` of a custom resource, parsed anew for each call.
    fn openapi_schema(&self) -> Value {
        Value::Null
    }

    /// Prunes a tree and makes it fit for [`Kind::decode`]. Returns the paths of the unknown fields.
    fn normalise(&self, tree: &mut Value) -> Result<Vec<String>, TypeError> {
        kelson_schema::normalise(tree, self.schema())
    }
}

pub struct Form {
    pub group: String,
    pub version: String,
    pub api_version: Arc<str>,
    pub kind: String,
    /// A custom resource has no protobuf form and no strategic merge patch, and its list items carry their kind.
    pub is_custom: bool,
    pub model: Arc<dyn Model>,
    blank: OnceLock<Value>,
}

impl Form {
    pub fn new(api_version: &str, kind: &str, is_custom: bool, model: Arc<dyn Model>) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self {
            group: group.to_owned(),
            version: version.to_owned(),
            api_version: api_version.into(),
            kind: kind.to_owned(),
            is_custom,
            model,
            blank: OnceLock::new(),
        }
    }

    pub fn schema(&self) -> &Schema {
        self.model.schema()
    }

    pub fn strategy(&self) -> &dyn Kind {
        self.model.strategy()
    }

    /// The tree of an object with nothing set.
    pub fn blank(&self) -> &Value {
        self.blank.get_or_init(|| self.strategy().decode(Value::Object(Map::new())).tree())
    }

    /// The typed form of an object that is already in this version.
    pub fn decode(&self, object: &kelson_store::Object) -> Result<Box<dyn Object>> {
        let text = str::from_utf8(object.body().json()).map_err(|why| unreadable(object, why))?;
        let mut decoded = self.strategy().read(text).map_err(|why| unreadable(object, why))?;
        if object.revision().0 > 0 {
            decoded.meta_mut().resource_version = object.revision().to_string();
        }
        Ok(decoded)
    }

    /// Adds `apiVersion` and `kind`, which trees leave out.
    pub fn with_type(&self, mut tree: Value) -> Value {
        if let Some(fields) = tree.as_object_mut() {
            fields.insert("apiVersion".into(), (*self.api_version).into());
            fields.insert("kind".into(), self.kind.as_str().into());
        }
        tree
    }
}

/// A stored object as a tree, with its resourceVersion but without `apiVersion` and `kind`.
pub fn tree_of(object: &kelson_store::Object) -> Result<Value> {
    let mut tree = object.body().parse().map_err(|why| unreadable(object, why))?;
    if let Some(metadata) = tree.get_mut("metadata").and_then(Value::as_object_mut)
        && object.revision().0 > 0
    {
        metadata.insert("resourceVersion".into(), object.revision().to_string().into());
    }
    Ok(tree)
}

fn unreadable(object: &kelson_store::Object, why: impl std::fmt::Display) -> ApiError {
    ApiError::internal(format!("the stored object {} is unreadable: {why}", object.key()))
}
