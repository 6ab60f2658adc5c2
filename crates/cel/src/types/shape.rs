//! What CEL sees of an OpenAPI schema: types, reachable fields and sizes.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value as Json;

use super::{Kind, Type};

/// The largest request, which bounds whatever a schema leaves unbounded.
const REQUEST_BYTES: u64 = 3 << 20;

/// Names that an expression may also write as `__name__`.
const RESERVED: [&str; 21] = [
    "true",
    "false",
    "null",
    "in",
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "package",
    "namespace",
    "return",
    "var",
    "void",
    "while",
];

#[derive(Debug)]
pub(crate) struct Shape {
    pub form: Form,
    /// The most bytes, items or entries that a value can have.
    pub max_size: u64,
    /// The fewest bytes that a value takes in a request.
    min_bytes: u64,
}

#[derive(Debug)]
pub(crate) enum Form {
    /// An int-or-string, or anything else whose type only the value tells.
    Dyn,
    Scalar(Kind),
    /// A timestamp that is written without a time of day.
    Date,
    List(Arc<Shape>, ListType),
    Map(Arc<Shape>),
    /// Properties by their JSON names.
    Object(BTreeMap<String, Arc<Shape>>),
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ListType {
    Atomic,
    Set,
    /// Items are identified by these properties.
    Map(Vec<String>),
}

impl Shape {
    /// `None` if the schema gives no type, which hides the value from expressions.
    pub fn of(schema: &Json, is_resource: bool) -> Option<Arc<Self>> {
        let limit = |keyword: &str| schema[keyword].as_u64();
        let (form, max_size, min_bytes) = match (schema["type"].as_str(), schema["format"].as_str()) {
            _ if schema["x-kubernetes-int-or-string"] == true => (Form::Dyn, max_text_bytes(schema), 1),
            (Some("boolean"), _) => (Form::Scalar(Kind::Bool), 0, 4),
            (Some("integer"), _) => (Form::Scalar(Kind::Int), 0, 1),
            (Some("number"), _) => (Form::Scalar(Kind::Double), 0, 1),
            (Some("string"), Some("byte")) => {
                (Form::Scalar(Kind::Bytes), limit("maxLength").unwrap_or(REQUEST_BYTES - 2), 2)
            }
            (Some("string"), Some("duration")) => (Form::Scalar(Kind::Duration), 32, 3),
            (Some("string"), Some("date-time")) => (Form::Scalar(Kind::Timestamp), 32, 21),
            (Some("string"), Some("date")) => (Form::Date, 12, 12),
            (Some("string"), _) => (Form::Scalar(Kind::String), max_text_bytes(schema), 2),
            (Some("array"), _) => {
                let items = Self::nested(&schema["items"])?;
                let max_items = limit("maxItems").unwrap_or((REQUEST_BYTES - 2) / (items.min_bytes + 1));
                (Form::List(items, ListType::of(schema)), max_items, 2)
            }
            (Some("object"), _) if schema["additionalProperties"].is_object() => {
                let values = Self::nested(&schema["additionalProperties"])?;
                let max_entries = limit("maxProperties").unwrap_or((REQUEST_BYTES - 2) / (values.min_bytes + 6));
                (Form::Map(values), max_entries, 2)
            }
            (Some("object"), _) => return Some(Self::object(schema, is_resource)),
            _ => return None,
        };
        Some(Arc::new(Self { form, max_size, min_bytes }))
    }

    pub fn nested(schema: &Json) -> Option<Arc<Self>> {
        Self::of(schema, schema["x-kubernetes-embedded-resource"] == true)
    }

    pub fn unbounded(form: Form) -> Arc<Self> {
        Arc::new(Self { form, max_size: REQUEST_BYTES - 2, min_bytes: 2 })
    }

    fn object(schema: &Json, is_resource: bool) -> Arc<Self> {
        let declared = schema["properties"].as_object().into_iter().flatten();
        let mut properties: BTreeMap<_, _> =
            declared.filter_map(|(name, schema)| Some((name.clone(), Self::nested(schema)?))).collect();
        if is_resource {
            let mut metadata = match properties.get("metadata").map(|metadata| &metadata.form) {
                Some(Form::Object(declared)) => declared.clone(),
                _ => BTreeMap::new(),
            };
            add_strings(&mut metadata, ["name", "generateName"]);
            properties.insert("metadata".into(), Self::with_properties(metadata, 2));
            add_strings(&mut properties, ["apiVersion", "kind"]);
        }
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Json::as_str);
        let sent = required.filter(|name| schema["properties"][name]["default"].is_null());
        let sent_bytes = sent.filter_map(|name| Some(name.len() as u64 + properties.get(name)?.min_bytes + 4));
        let min_bytes = sent_bytes.fold(2, u64::saturating_add).min(REQUEST_BYTES);
        Self::with_properties(properties, min_bytes)
    }

    fn with_properties(properties: BTreeMap<String, Arc<Self>>, min_bytes: u64) -> Arc<Self> {
        Arc::new(Self { form: Form::Object(properties), max_size: 0, min_bytes })
    }

    pub fn ty(self: &Arc<Self>) -> Type {
        match &self.form {
            Form::Dyn => Type::Dyn,
            Form::Scalar(kind) => Type::Plain(*kind),
            Form::Date => Type::Plain(Kind::Timestamp),
            Form::List(items, _) => Type::list(items.ty()),
            Form::Map(values) => Type::map(Type::STRING, values.ty()),
            Form::Object(_) => Type::Object(self.clone()),
        }
    }

    /// The shape of a list's items or a map's values.
    pub fn element(&self) -> Option<&Arc<Self>> {
        match &self.form {
            Form::List(element, _) | Form::Map(element) => Some(element),
            _ => None,
        }
    }

    /// The shape of the member with this JSON name.
    pub fn member(&self, name: &str) -> Option<&Arc<Self>> {
        match &self.form {
            Form::Object(properties) => properties.get(name),
            _ => self.element(),
        }
    }

    /// The property that an expression means by `identifier`, with its JSON name.
    pub fn field(&self, identifier: &str) -> Option<(&str, &Arc<Self>)> {
        let Form::Object(properties) = &self.form else { return None };
        let found = match identifier.contains("__") {
            true => properties.get_key_value(&unescape(identifier)?),
            false => properties.get_key_value(identifier),
        };
        found.map(|(name, shape)| (name.as_str(), shape))
    }

    /// How many values of this shape fit in one request.
    pub fn max_count(&self) -> u64 {
        REQUEST_BYTES / (self.min_bytes + 1)
    }
}

impl ListType {
    pub fn of(schema: &Json) -> Self {
        match schema["x-kubernetes-list-type"].as_str() {
            Some("set") => Self::Set,
            Some("map") => {
                let keys = schema["x-kubernetes-list-map-keys"].as_array().into_iter().flatten();
                Self::Map(keys.filter_map(Json::as_str).map(String::from).collect())
            }
            _ => Self::Atomic,
        }
    }
}

fn add_strings(properties: &mut BTreeMap<String, Arc<Shape>>, names: [&str; 2]) {
    for name in names {
        properties.entry(name.into()).or_insert_with(|| Shape::unbounded(Form::Scalar(Kind::String)));
    }
}

fn max_text_bytes(schema: &Json) -> u64 {
    // `maxLength` counts characters, which take up to four bytes.
    let declared = schema["maxLength"].as_u64().map(|characters| characters.saturating_mul(4));
    let longest_choice = || schema["enum"].as_array()?.iter().filter_map(|it| Some(it.as_str()?.len() as u64)).max();
    declared.or_else(longest_choice).unwrap_or(REQUEST_BYTES - 2)
}

fn unescape(identifier: &str) -> Option<String> {
    if let Some(word) = identifier.strip_prefix("__").and_then(|rest| rest.strip_suffix("__"))
        && RESERVED.contains(&word)
    {
        return Some(word.into());
    }
    let (mut name, mut rest) = (String::new(), identifier);
    while let Some((plain, escaped)) = rest.split_once("__") {
        let (word, after) = escaped.split_once("__")?;
        let escapes = [("underscores", "__"), ("dot", "."), ("dash", "-"), ("slash", "/")];
        name.extend([plain, escapes.iter().find(|(known, _)| *known == word)?.1]);
        rest = after;
    }
    Some(name + rest)
}
