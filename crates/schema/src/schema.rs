//! The [`Schema`] tree.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::custom::Constraints;

/// The shape of one value, and how changes to it merge. The default accepts any scalar and has no children.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub r#type: Type,
    /// The finer type of a built-in field. Always [`Repr::Plain`] in a custom resource.
    pub repr: Repr,
    /// The named members of an object.
    pub properties: Properties,
    /// The values of a map.
    pub additional_properties: Option<Box<Schema>>,
    /// The elements of an array.
    pub items: Option<Box<Schema>>,

    /// `x-kubernetes-list-type`. A built-in list that declares none takes it from its patch strategy.
    pub list_type: ListType,
    /// `x-kubernetes-map-type: atomic`: the object is owned and replaced as a whole.
    pub atomic: bool,
    /// A strategic merge patch merges this list, by [`Self::patch_merge_key`] or else as a set of scalars.
    pub patch_merge: bool,
    pub patch_merge_key: Option<String>,
    /// The patch strategy includes `retainKeys`.
    pub patch_retain_keys: bool,
    /// A strategic merge patch replaces this object as a whole.
    pub patch_replace: bool,

    /// For a built-in field this only completes the key of a list element: strategies do the defaulting.
    pub default: Option<Value>,
    /// The allowed values; empty allows all. Built-in fields list theirs, but strategies enforce them.
    pub r#enum: Vec<Value>,
    pub nullable: bool,
    /// `x-kubernetes-preserve-unknown-fields`
    pub preserve_unknown: bool,
    /// `x-kubernetes-embedded-resource`, or the root of a custom resource.
    pub embedded: bool,
    /// The validation keywords of a custom resource's field.
    pub constraints: Option<Box<Constraints>>,
}

impl Schema {
    /// A schema that states only its type.
    pub fn of(r#type: Type) -> Self {
        Self { r#type, ..Self::default() }
    }

    /// The schema of an object's member: the property of that name, or else the map's values.
    pub fn member(&self, name: &str) -> Option<&Schema> {
        self.properties.get(name).map(|property| &property.schema).or(self.additional_properties.as_deref())
    }
}

/// The JSON type of a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Type {
    #[default]
    Any,
    Boolean,
    Integer,
    Number,
    String,
    IntOrString,
    Array,
    Object,
}

/// What a built-in value is beyond its JSON type. It decides the canonical form and the protobuf encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Repr {
    #[default]
    Plain,
    /// An integer of 32 bits; plain integers have 64.
    Int32,
    /// A string in base64.
    Bytes,
    /// An RFC 3339 string with whole seconds, or null.
    Time,
    /// An RFC 3339 string with microseconds, or null.
    MicroTime,
    /// A string such as `100m`, which may arrive as a number.
    Quantity,
    /// Any JSON, which protobuf carries as text. It is atomic and keeps unknown fields, like the three below.
    RawJson,
    /// A `JSONSchemaProps`, or an array of them.
    SchemaOrArray,
    /// A `JSONSchemaProps`, or a boolean.
    SchemaOrBool,
    /// A `JSONSchemaProps`, or an array of strings.
    SchemaOrStrings,
    /// An array that protobuf wraps in a message of its own.
    WrappedList,
}

/// How server-side apply identifies the elements of a list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ListType {
    #[default]
    Atomic,
    Set,
    /// By the values of these members.
    Map(Vec<String>),
}

/// A named member of an object.
#[derive(Clone, Debug, Default)]
pub struct Property {
    pub name: String,
    pub schema: Schema,
    pub required: bool,
    pub wire: Wire,
}

/// How Go declares a built-in field, which decides what happens to its zero value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wire {
    /// Absent differs from zero.
    pub pointer: bool,
    /// JSON leaves out an empty scalar, list or map, and an absent pointer.
    pub omit_empty: bool,
    /// JSON also leaves out a zero time.
    pub omit_zero: bool,
}

/// One field of a protobuf message.
#[derive(Clone, Debug)]
pub enum Slot {
    /// Holds the property at this position of [`Properties::as_slice`].
    Field { number: u32, property: usize },
    /// A nested message whose fields JSON shows directly in the parent.
    Inline { number: u32, slots: Vec<Slot> },
}

impl Slot {
    pub fn number(&self) -> u32 {
        match self {
            Self::Field { number, .. } | Self::Inline { number, .. } => *number,
        }
    }
}

/// An object's properties, sorted by name. Cheap to clone.
///
/// Those of a built-in type are shared and read on first use, so a type may contain itself, as `JSONSchemaProps`
/// does: walk a schema alongside a value, or stop at a repeated [`Self::type_name`].
#[derive(Clone, Default)]
pub struct Properties(Source);

#[derive(Clone, Default)]
enum Source {
    #[default]
    None,
    Owned(Arc<[Property]>),
    Builtin(&'static LazyStruct),
}

/// A struct of the type table.
pub(crate) struct LazyStruct {
    pub source: &'static kelson_table::Struct,
    pub read: fn(&kelson_table::Struct) -> Struct,
    pub fields: OnceLock<Struct>,
}

pub(crate) struct Struct {
    pub properties: Vec<Property>,
    pub slots: Vec<Slot>,
    /// For each [`bucket`], the position of a property in it.
    guesses: [u8; BUCKETS],
}

const BUCKETS: usize = 128;

fn bucket(name: &[u8]) -> usize {
    let byte = |at: usize| name.get(at).map_or(0, |byte| usize::from(*byte));
    (name.len() * 29 + byte(0) * 7 + byte(name.len() / 2) * 3 + byte(name.len().wrapping_sub(1))) % BUCKETS
}

impl Struct {
    pub fn new(slots: Vec<Slot>, properties: Vec<Property>) -> Self {
        let mut guesses = [0; BUCKETS];
        for (position, property) in (0..u8::MAX).zip(&properties) {
            guesses[bucket(property.name.as_bytes())] = position;
        }
        Self { properties, slots, guesses }
    }
}

impl LazyStruct {
    fn get(&self) -> &Struct {
        self.fields.get_or_init(|| (self.read)(self.source))
    }
}

impl Properties {
    pub fn as_slice(&self) -> &[Property] {
        match &self.0 {
            Source::None => &[],
            Source::Owned(properties) => properties,
            Source::Builtin(lazy) => &lazy.get().properties,
        }
    }

    pub fn get(&self, name: &str) -> Option<&Property> {
        self.as_slice().get(self.position(name.as_bytes())?)
    }

    pub fn position(&self, name: &[u8]) -> Option<usize> {
        if let Source::Builtin(lazy) = &self.0
            && let Struct { properties, guesses, .. } = lazy.get()
            && let guess = usize::from(guesses[bucket(name)])
            && properties.get(guess).is_some_and(|property| property.name.as_bytes() == name)
        {
            return Some(guess);
        }
        // Comparing the first bytes in place spares most steps a call.
        let order = |other: &[u8]| other.first().cmp(&name.first()).then_with(|| other.cmp(name));
        self.as_slice().binary_search_by(|property| order(property.name.as_bytes())).ok()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Property> {
        self.as_slice().iter()
    }

    pub fn is_empty(&self) -> bool {
        self.as_slice().is_empty()
    }

    /// The name of the built-in type that these belong to, such as `core/v1.PodSpec`.
    pub fn type_name(&self) -> Option<&'static str> {
        match &self.0 {
            Source::Builtin(lazy) => Some(lazy.source.name),
            _ => None,
        }
    }

    /// The protobuf fields of a built-in type, by rising number. `kind` and `apiVersion` have none.
    pub fn slots(&self) -> &[Slot] {
        match &self.0 {
            Source::Builtin(lazy) => &lazy.get().slots,
            _ => &[],
        }
    }
}

impl From<&'static LazyStruct> for Properties {
    fn from(lazy: &'static LazyStruct) -> Self {
        Self(Source::Builtin(lazy))
    }
}

impl FromIterator<Property> for Properties {
    fn from_iter<I: IntoIterator<Item = Property>>(properties: I) -> Self {
        let mut properties: Vec<_> = properties.into_iter().collect();
        properties.sort_by(|a, b| a.name.cmp(&b.name));
        Self(Source::Owned(properties.into()))
    }
}

impl<'a> IntoIterator for &'a Properties {
    type Item = &'a Property;
    type IntoIter = std::slice::Iter<'a, Property>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.type_name() {
            Some(name) => f.write_str(name),
            None => f.debug_list().entries(self).finish(),
        }
    }
}
