//! Builds OpenAPI documents from a list of resources. It knows nothing of HTTP, and keeps nothing between calls.

mod builtin;
mod custom;
mod definitions;
mod operations;
mod pages;
mod paths;
pub mod protobuf;
mod resource;

use kelson_table::Profile;
use serde_json::{Value, json};

use crate::definitions::Definitions;
use crate::operations::Operation;
pub use crate::pages::Page;
pub use crate::resource::{CustomSchema, Kind, Resource, Subresource};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    V2,
    V3,
}

/// The Swagger 2.0 document, which covers all groups at once.
pub fn v2(resources: &[Resource], profile: Profile) -> Value {
    let (paths, definitions) = contents(resources, &Page::all(resources), profile, Dialect::V2);
    let mut document = json!({
        "swagger": "2.0",
        "info": {"title": "Kubernetes", "version": profile.version().name()},
        "securityDefinitions": security_schemes(),
        "security": [{"BearerToken": []}],
    });
    (document["paths"], document["definitions"]) = (paths, definitions);
    document
}

/// The OpenAPI 3.0 document of one group version's resources, or of a page.
pub fn v3(resources: &[Resource], page: Option<&Page>, profile: Profile) -> Value {
    let (paths, schemas) = contents(resources, page.map_or(&[], std::slice::from_ref), profile, Dialect::V3);
    let mut document = json!({
        "openapi": "3.0.0",
        "info": {"title": "Kubernetes", "version": profile.version().name()},
        "components": {"securitySchemes": security_schemes()},
    });
    (document["paths"], document["components"]["schemas"]) = (paths, schemas);
    document
}

fn contents(resources: &[Resource], pages: &[Page], profile: Profile, dialect: Dialect) -> (Value, Value) {
    let mut definitions = Definitions::new(profile, dialect, resources);
    let mut paths = serde_json::Map::new();
    let mut add = |operations: Vec<Operation>| paths::render(&operations, &mut paths, &mut definitions);
    add(pages.iter().map(Page::operation).collect());
    resources.iter().for_each(|resource| add(operations::of(profile.version(), resource)));
    (paths.into(), definitions.finish())
}

fn security_schemes() -> Value {
    json!({"BearerToken": {"type": "apiKey", "name": "authorization", "in": "header"}})
}

#[cfg(test)]
mod tests;
