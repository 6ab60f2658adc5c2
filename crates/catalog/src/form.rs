//! A kind in one version: the type of a body.

use std::sync::{Arc, OnceLock};

use kelson_meta::ApiError;
use kelson_object::{Kind, Object};
use kelson_schema::{Schema, TypeError};
use kelson_store::{Body, Key, Revision};
use kelson_table::Version;
use kelson_types::Json;
use serde_json::{Map, Value};

use crate::{Result, Stored};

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

    /// The form of a kind that is in the type table.
    pub fn builtin(
        version: Version,
        api_version: &'static str,
        kind: &'static str,
        strategy: Box<dyn Kind>,
    ) -> Arc<Self> {
        let model = Builtin { version, api_version, kind, strategy, schema: OnceLock::new() };
        Arc::new(Self::new(api_version, kind, false, Arc::new(model)))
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
        self.decode_body(object, &object.body())
    }

    /// The same, for a caller that has the object's body at hand.
    pub fn decode_body(&self, object: &kelson_store::Object, body: &Body) -> Result<Box<dyn Object>> {
        let text = str::from_utf8(body.json()).map_err(|why| unreadable(object, why))?;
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

impl Form {
    /// An object that is in no collection, such as the answer to a dry run. It has the tree's resourceVersion, if any.
    pub fn detach(&self, tree: &Value) -> Stored {
        let text = |field: &str| tree["metadata"][field].as_str().unwrap_or_default();
        let revision = text("resourceVersion").parse::<Revision>().unwrap_or_default();
        let body = Body::encode(self.api_version.clone(), tree);
        Arc::new(kelson_store::Object::new(Key::new(text("namespace"), text("name")), revision, body))
    }
}

struct Builtin {
    version: Version,
    api_version: &'static str,
    kind: &'static str,
    strategy: Box<dyn Kind>,
    schema: OnceLock<&'static Schema>,
}

impl Model for Builtin {
    fn schema(&self) -> &Schema {
        let find = || kelson_schema::builtin::schema(self.version, self.api_version, self.kind);
        self.schema.get_or_init(|| find().expect("a type generated from the table is in it"))
    }

    fn strategy(&self) -> &dyn Kind {
        &*self.strategy
    }
}

/// One field of a stored object, by its dotted path. The rest of the object is not parsed.
pub fn part<T: Json>(object: &Stored, path: &str) -> T {
    let value: Option<Value> = object.body().raw(path).and_then(|json| serde_json::from_slice(json).ok());
    T::from_value(value.unwrap_or_default())
}
