//! The OpenAPI schemas of built-in kinds and custom resources, as far as a type checker reads them.

use kelson_schema::{Repr, Schema, Type};
use kelson_table::Version;
use serde_json::{Map, Value, json};

use crate::runtime::{Api, Discovery, Failure, Key, Resource, Result};

const DEFINITIONS: Resource = Resource::of::<kelson_types::apiextensions::v1::CustomResourceDefinition>();

pub struct KindSchema {
    /// As in `apps/v1, Kind=Deployment`.
    pub name: String,
    pub schema: Value,
}

impl KindSchema {
    fn new(api_version: &str, kind: &str, schema: Value) -> Self {
        Self { name: format!("{api_version}, Kind={kind}"), schema }
    }
}

pub struct Schemas {
    kubernetes: Version,
    api: Api,
    /// By group and plural.
    resources: Vec<Resource>,
}

impl Schemas {
    pub async fn discover(kubernetes: Version, api: Api) -> Result<Self> {
        let mut resources: Vec<_> = Discovery::read(&api).await?.served.into_iter().map(|it| it.resource).collect();
        resources.sort_by(|a, b| (a.group(), &a.plural).cmp(&(b.group(), &b.plural)));
        Ok(Self { kubernetes, api, resources })
    }

    pub fn served(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter()
    }

    pub async fn of_kind(&self, api_version: &str, kind: &str) -> Result<Option<Value>> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let Some(resource) = self.served().find(|it| it.group() == group && it.kind == kind) else { return Ok(None) };
        Ok(self.read(resource, &|it| it == version).await?.pop().map(|found| found.schema))
    }

    /// The wanted versions of a resource. One of an aggregated API has none.
    pub async fn read(
        &self,
        resource: &Resource,
        is_wanted: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Vec<KindSchema>> {
        let all = kelson_schema::builtin::resources(self.kubernetes).iter();
        let versions: Vec<_> = all.filter(|it| it.group == resource.group() && it.plural == resource.plural).collect();
        if !versions.is_empty() {
            let wanted = versions.iter().filter(|it| is_wanted(it.version));
            return Ok(wanted.filter_map(|it| builtin(self.kubernetes, it.api_version, it.kind)).collect());
        }
        let definition: Value = match self.api.get(&DEFINITIONS.path(&Key::cluster(&resource.qualified_name()))).await {
            Err(error) if error.is_missing() => return Ok(Vec::new()),
            answer => answer?,
        };
        let custom = |version: &Value| {
            let name = version["name"].as_str().filter(|name| is_wanted(name))?;
            let mut schema = Some(&version["schema"]["openAPIV3Schema"]).filter(|it| it.is_object())?.clone();
            schema["properties"]["metadata"] = open_api(kelson_schema::builtin::object_meta(), &mut Vec::new());
            Some(KindSchema::new(&format!("{}/{name}", resource.group()), &resource.kind, schema))
        };
        Ok(definition["spec"]["versions"].as_array().into_iter().flatten().filter_map(custom).collect())
    }
}

pub fn builtin(kubernetes: Version, api_version: &str, kind: &str) -> Option<KindSchema> {
    let schema = kelson_schema::builtin::schema(kubernetes, api_version, kind)?;
    Some(KindSchema::new(api_version, kind, open_api(schema, &mut Vec::new())))
}

/// `around` has the structs that it lies within, as a few contain themselves.
fn open_api(schema: &Schema, around: &mut Vec<Option<&'static str>>) -> Value {
    // This is how a schema spells a type that only the value tells.
    let any = || json!({"x-kubernetes-int-or-string": true});
    let name = schema.properties.type_name();
    match (schema.r#type, schema.repr, &schema.items, &schema.additional_properties) {
        (_, Repr::Quantity | Repr::RawJson | Repr::SchemaOrArray | Repr::SchemaOrBool | Repr::SchemaOrStrings, ..) => {
            any()
        }
        (_, Repr::Time | Repr::MicroTime, ..) => json!({"type": "string", "format": "date-time"}),
        (_, Repr::Bytes, ..) => json!({"type": "string", "format": "byte"}),
        (Type::String, ..) => json!({"type": "string"}),
        (Type::Boolean, ..) => json!({"type": "boolean"}),
        (Type::Integer, ..) => json!({"type": "integer"}),
        (Type::Number, ..) => json!({"type": "number"}),
        (Type::Array, _, Some(items), _) => json!({"type": "array", "items": open_api(items, around)}),
        (Type::Object, _, _, Some(values)) => {
            json!({"type": "object", "additionalProperties": open_api(values, around)})
        }
        (Type::Object, ..) if name.is_some() && !around.contains(&name) => {
            around.push(name);
            let properties: Map<_, _> =
                schema.properties.iter().map(|it| (it.name.clone(), open_api(&it.schema, around))).collect();
            around.pop();
            json!({"type": "object", "properties": properties})
        }
        _ => any(),
    }
}
