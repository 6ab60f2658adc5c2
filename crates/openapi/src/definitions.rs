//! A document's named schemas. Referring to a built-in type is what adds it.

use std::collections::{BTreeSet, HashMap};

use kelson_table::{Profile, Version};
use serde_json::{Map, Value, json};

use crate::builtin::{self, Named};
use crate::{Dialect, Kind, Resource, custom};

pub(crate) struct Definitions {
    pub profile: Profile,
    pub dialect: Dialect,
    /// The groups and versions of the document's resources.
    pub group_versions: BTreeSet<(String, String)>,
    /// By definition name, then by field name. A type's own is under the empty name.
    descriptions: Value,
    custom_kinds: HashMap<Kind, String>,
    schemas: Map<String, Value>,
    /// Types that were referred to, and hold a null in `schemas` so far.
    pending: Vec<Named>,
}

impl Definitions {
    pub fn new(profile: Profile, dialect: Dialect, resources: &[Resource]) -> Self {
        let (custom_kinds, schemas, pending) = Default::default();
        let group_versions = resources.iter().map(|it| (it.kind.group.clone(), it.kind.version.clone())).collect();
        let mut definitions =
            Self { profile, dialect, group_versions, descriptions: descriptions(), custom_kinds, schemas, pending };
        for resource in resources {
            let Some(schema) = &resource.custom_schema else { continue };
            let object = custom::object(&(schema.load)(), &mut definitions);
            definitions.add_custom(resource.kind.clone(), object);
            let list = custom::list(&resource.kind, &mut definitions);
            definitions.add_custom(resource.list(), list);
        }
        definitions
    }

    pub fn version(&self) -> Version {
        self.profile.version()
    }

    fn add_custom(&mut self, kind: Kind, mut schema: Value) {
        let mut name = kind.group.rsplit('.').chain([&*kind.version, &kind.kind]).collect::<Vec<_>>().join(".");
        // A group may be named so as to spell a built-in type's definition.
        if builtin::is_definition_name(self.version(), &name) {
            name += "_custom";
        }
        schema["x-kubernetes-group-version-kind"] = json!([kind.to_value()]);
        self.schemas.insert(name.clone(), schema);
        self.custom_kinds.insert(kind, name);
    }

    /// An unknown kind gets the schema that allows anything.
    pub fn refer_to_kind(&mut self, kind: &Kind) -> Value {
        match self.custom_kinds.get(kind) {
            Some(name) => self.reference(name),
            None => Named::of_kind(self.version(), kind).map_or_else(|| json!({}), |named| self.refer_to(named)),
        }
    }

    pub fn refer_to(&mut self, named: Named) -> Value {
        let name = named.definition_name();
        if !self.schemas.contains_key(&name) {
            self.schemas.insert(name.clone(), Value::Null);
            self.pending.push(named);
        }
        self.reference(&name)
    }

    fn reference(&self, name: &str) -> Value {
        let section = if self.dialect == Dialect::V2 { "definitions" } else { "components/schemas" };
        json!({"$ref": format!("#/{section}/{name}")})
    }

    /// Joins a schema and further keywords. OpenAPI v3 ignores what stands beside a `$ref`, so it is wrapped there.
    pub fn annotated(&self, schema: Value, mut keywords: Map<String, Value>) -> Value {
        if self.dialect == Dialect::V2 {
            keywords.remove("default");
        }
        match schema {
            Value::Object(_) if self.dialect == Dialect::V3 && schema.get("$ref").is_some() && !keywords.is_empty() => {
                keywords.insert("allOf".to_owned(), Value::Array(vec![schema]));
            }
            Value::Object(schema) => keywords.extend(schema),
            _ => {}
        }
        Value::Object(keywords)
    }

    /// The `description` keyword of a type's field, or with an empty `field` of the type; none if there is no text.
    pub fn description(&self, named: Named, field: &str) -> Map<String, Value> {
        let text = self.descriptions[named.definition_name()].get(field);
        text.map(|text| ("description".to_owned(), text.clone())).into_iter().collect()
    }

    pub fn finish(mut self) -> Value {
        while let Some(named) = self.pending.pop() {
            let schema = builtin::definition(named, &mut self);
            self.schemas.insert(named.definition_name(), schema);
        }
        Value::Object(self.schemas)
    }
}

fn descriptions() -> Value {
    let compressed: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptions.deflate"));
    let text = std::io::read_to_string(flate2::read::DeflateDecoder::new(compressed)).unwrap_or_default();
    serde_json::from_str(&text).unwrap_or_default()
}
