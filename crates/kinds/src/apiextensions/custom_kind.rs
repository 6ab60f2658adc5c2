//! One version of a custom resource, as a kind like any other.

use std::sync::OnceLock;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_schema::{Schema, custom};
use kelson_types::Json;
use kelson_types::apiextensions::v1::CustomResourceDefinitionVersion as Version;
use kelson_types::meta::v1::ObjectMeta;
use serde_json::{Map, Value};

use super::printer::Printer;
use super::{embedded, scale};
use crate::{Column, Context, Generation, Kind, Object, Rules};

const RULES: Rules = Rules {
    qualified_finalizers: false,
    generation: Generation::Content,
    unconditional_update: false,
    ..Rules::DEFAULT
};

/// Gives the version's `openAPIV3Schema`.
pub type LoadSchema = Box<dyn Fn() -> Value + Send + Sync>;

/// It costs little until an object of it is written: each part is built on first use.
pub struct CustomKind {
    api_version: String,
    kind: String,
    version: Version,
    load_schema: LoadSchema,
    schema: OnceLock<Schema>,
    cel_rules: OnceLock<kelson_cel::Rules>,
    printer: OnceLock<Printer>,
}

#[derive(Clone)]
struct CustomObject {
    metadata: ObjectMeta,
    /// All but the type and the metadata.
    content: Value,
    /// The rules that unchanged values break. Validation finds them, and they are told as warnings.
    excused: OnceLock<Vec<String>>,
}

impl CustomObject {
    /// Whether this is `old`, which is being deleted, with the same content and fewer finalizers.
    fn only_releases(&self, old: &Self) -> bool {
        old.metadata.deletion_timestamp.is_some()
            && self.metadata.finalizers.len() < old.metadata.finalizers.len()
            && self.content == old.content
    }
}

impl Object for CustomObject {
    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }

    fn tree(&self) -> Value {
        let mut tree = self.content.clone();
        if let Some(members) = tree.as_object_mut() {
            members.insert("metadata".to_owned(), self.metadata.to_value());
        }
        tree
    }

    fn content(&self) -> &dyn Json {
        &self.content
    }

    fn boxed_clone(&self) -> Box<dyn Object> {
        Box::new(self.clone())
    }
}

impl CustomKind {
    /// The schema in `version` is not read.
    pub fn new(api_version: &str, kind: &str, version: Version, load_schema: LoadSchema) -> Self {
        let (api_version, kind) = (api_version.to_owned(), kind.to_owned());
        let (schema, cel_rules, printer) = Default::default();
        Self { api_version, kind, version, load_schema, schema, cel_rules, printer }
    }

    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    pub fn schema(&self) -> &Schema {
        self.schema.get_or_init(|| custom::resource_schema(&self.open_api_schema()))
    }

    /// The schema as the definition has it. It is parsed anew for each call.
    pub fn open_api_schema(&self) -> Value {
        (self.load_schema)()
    }

    fn printer(&self) -> &Printer {
        self.printer.get_or_init(|| Printer::new(&self.version.additional_printer_columns))
    }

    /// The object as schemas, rules and paths see it.
    fn whole(&self, object: &dyn Object) -> Value {
        let mut tree = object.tree();
        if let Some(members) = tree.as_object_mut() {
            members.insert("apiVersion".to_owned(), self.api_version.as_str().into());
            members.insert("kind".to_owned(), self.kind.as_str().into());
        }
        tree
    }
}

impl Kind for CustomKind {
    fn rules(&self) -> &Rules {
        &RULES
    }

    fn decode(&self, tree: Value) -> Box<dyn Object> {
        let mut content = if let Value::Object(members) = tree { members } else { Map::new() };
        let metadata = content.remove("metadata").map(ObjectMeta::from_value).unwrap_or_default();
        Box::new(CustomObject { metadata, content: content.into(), excused: OnceLock::new() })
    }

    fn read(&self, text: &str) -> serde_json::Result<Box<dyn Object>> {
        let mut tree = Value::Null;
        kelson_types::read_into(&mut tree, text)?;
        Ok(self.decode(tree))
    }

    fn amend(&self, object: &dyn Object, mut tree: Value, is_taken: &dyn Fn(&str) -> bool) -> Box<dyn Object> {
        if let Some(members) = tree.as_object_mut() {
            members.retain(|name, _| name == "metadata" || is_taken(name));
            object.each_member(&mut |name, member| {
                if !is_taken(name) {
                    members.insert(name.to_owned(), member.to_value());
                }
            });
        }
        self.decode(tree)
    }

    fn set_defaults(&self, object: &mut dyn Object) {
        if let Some(object) = object.downcast_mut::<CustomObject>() {
            custom::fill_defaults(&mut object.content, self.schema());
        }
    }

    fn prepare(&self, _: &mut dyn Object, _: Option<&dyn Object>, _: &Context) {}

    fn validate(&self, object: &dyn Object, old: Option<&dyn Object>, context: &Context, errors: &mut FieldErrors) {
        let [new, before] = [Some(object), old].map(|object| object?.downcast_ref::<CustomObject>());
        // A check on the whole object is not ratcheted when its metadata changes, and could hold it for ever.
        if new.zip(before).is_some_and(|(new, before)| new.only_releases(before)) {
            return;
        }
        let excused = new.map(|object| &object.excused);
        let (object, old) = (self.whole(object), old.map(|old| self.whole(old)));
        let (schema, old, root) = (self.schema(), old.as_ref(), FieldPath::ROOT);
        let is_whole = context.subresource != "status";
        if is_whole {
            custom::validate(&object, old, schema, &root, context.profile, errors);
            embedded::validate(&object, schema, &root, context.profile, errors);
        } else if let Some((status, schema)) = object.get("status").zip(schema.member("status")) {
            custom::validate(
                status,
                old.and_then(|old| old.get("status")),
                schema,
                &root.child("status"),
                context.profile,
                errors,
            );
        }
        custom::validate_list_types(&object, old, schema, errors);
        if let Some(paths) = self.version.subresources.as_ref().and_then(|defined| defined.scale.as_ref()) {
            scale::validate_object(paths, &object, is_whole, errors);
        }
        let rules = self.cel_rules.get_or_init(|| kelson_cel::Rules::compile(&self.open_api_schema()));
        let warnings = rules.validate(&object, old, errors);
        if let Some(excused) = excused {
            excused.get_or_init(|| warnings);
        }
    }

    fn warnings(&self, object: &dyn Object, _: Option<&dyn Object>, _: &Context) -> Vec<String> {
        object.downcast_ref::<CustomObject>().and_then(|object| object.excused.get()).cloned().unwrap_or_default()
    }

    fn columns(&self) -> &[Column] {
        &self.printer().columns
    }

    fn cells(&self, object: &dyn Object, now: Timestamp) -> Vec<Value> {
        self.printer().cells(&self.whole(object), now)
    }

    fn selectable_field(&self, label: &str) -> Option<(&str, &str)> {
        let mut paths = self.version.selectable_fields.iter().filter_map(|field| field.json_path.strip_prefix('.'));
        paths.find(|path| *path == label).map(|path| (path, ""))
    }
}
