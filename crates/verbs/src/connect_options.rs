//! The options of a stream, such as exec, as an object.

use kelson_catalog::{Call, Result};
use kelson_meta::ApiError;
use kelson_object::Object;
use kelson_table::Version;
use kelson_types::Json;
use kelson_types::meta::v1::ObjectMeta;
use serde_json::Value;

/// What admission sees in place of an object.
#[derive(Clone)]
pub struct ConnectOptions {
    tree: Value,
    /// Always empty.
    metadata: ObjectMeta,
}

impl ConnectOptions {
    pub fn new(tree: Value) -> Self {
        Self { tree, metadata: ObjectMeta::default() }
    }

    /// The options as a policy or webhook has changed them.
    pub fn patched(version: Version, call: &Call, mut tree: Value) -> Result<Box<dyn Object>> {
        let unusable =
            |why: &dyn std::fmt::Display| ApiError::internal(format!("the mutated options are unusable: {why}"));
        let schema = kelson_schema::builtin::schema(version, "v1", Self::kind(call));
        let fields = tree.as_object_mut().ok_or_else(|| unusable(&"the options must stay an object"))?;
        fields.retain(|name, _| name != "kind" && name != "apiVersion");
        kelson_schema::normalise(&mut tree, schema.ok_or_else(|| unusable(&"the options have no schema"))?)
            .map_err(|why| unusable(&why))?;
        Ok(Box::new(Self::new(tree)))
    }

    pub fn kind(call: &Call) -> &str {
        call.subresource.as_ref().map_or("", |subresource| &subresource.kind)
    }
}

impl Object for ConnectOptions {
    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }

    fn tree(&self) -> Value {
        self.tree.clone()
    }

    fn content(&self) -> &dyn Json {
        &self.tree
    }

    fn boxed_clone(&self) -> Box<dyn Object> {
        Box::new(self.clone())
    }
}
