//! Builds OpenAPI documents from a list of resources. It knows nothing of HTTP, and keeps nothing between calls.

mod builtin;
mod custom;
mod definitions;
mod operations;
mod paths;
pub mod protobuf;
mod resource;

use kelson_table::Version;
use serde_json::{Value, json};

use crate::definitions::Definitions;
pub use crate::resource::{CustomSchema, Kind, Resource, Subresource};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    V2,
    V3,
}

/// The Swagger 2.0 document, which covers all groups at once.
pub fn v2(resources: &[Resource], version: Version) -> Value {
    let (paths, definitions) = contents(resources, version, Dialect::V2);
    let mut document = json!({
        "swagger": "2.0",
        "info": {"title": "Kubernetes", "version": version.name()},
        "securityDefinitions": security_schemes(),
        "security": [{"BearerToken": []}],
    });
    (document["paths"], document["definitions"]) = (paths, definitions);
    document
}

/// The OpenAPI 3.0 document of one group version's resources.
pub fn v3(resources: &[Resource], version: Version) -> Value {
    let (paths, schemas) = contents(resources, version, Dialect::V3);
    let mut document = json!({
        "openapi": "3.0.0",
        "info": {"title": "Kubernetes", "version": version.name()},
        "components": {"securitySchemes": security_schemes()},
    });
    (document["paths"], document["components"]["schemas"]) = (paths, schemas);
    document
}

fn contents(resources: &[Resource], version: Version, dialect: Dialect) -> (Value, Value) {
    let mut definitions = Definitions::new(version, dialect, resources);
    let paths = paths::render(resources, &mut definitions);
    (paths, definitions.finish())
}

fn security_schemes() -> Value {
    json!({"BearerToken": {"type": "apiKey", "name": "authorization", "in": "header"}})
}

#[cfg(test)]
mod tests;
