//! The Go structs behind the built-in kinds.

use crate::{PerVersion, Tags, Version, blocks, columns, lines};

#[derive(Clone, Copy, Debug)]
pub struct Struct {
    /// Such as `core/v1.PodSpec`.
    pub name: &'static str,
    /// `apiVersion` (kinds only), `map` and `unions`.
    pub tags: Tags,
    pub version: Version,
    members: &'static str,
}

impl Struct {
    /// Such as `core/v1`.
    pub fn package(&self) -> &'static str {
        self.name.split_once('.').map_or("", |(package, _)| package)
    }

    /// Such as `PodSpec`.
    pub fn short_name(&self) -> &'static str {
        self.name.split_once('.').map_or(self.name, |(_, name)| name)
    }

    /// In Go's order, without `kind` and `apiVersion`.
    pub fn fields(&self) -> impl Iterator<Item = Field> + use<> {
        let version = self.version;
        lines(self.members, version).map(move |line| {
            let ([number, name, go_type], tags) = columns(line);
            let name = (name != "-").then_some(name);
            Field { number: number.parse().unwrap_or(0), name, go_type: GoType::parse(go_type, version), tags }
        })
    }
}

#[derive(Clone, Debug)]
pub struct Field {
    /// Zero if protobuf does not carry the field.
    pub number: u32,
    /// The JSON name. An inline struct has none.
    pub name: Option<&'static str>,
    pub go_type: GoType,
    /// `omitempty`, `omitzero`, `required`, `list`, `keys`, `map`, `patch`, `patchKey`, and as JSON `default` and `enum`.
    pub tags: Tags,
}

impl Field {
    /// The field as a pointer that JSON leaves out while it is absent.
    pub fn as_optional(&self) -> Self {
        Self { go_type: GoType::Pointer(Box::new(self.go_type.clone())), tags: Tags("omitempty"), ..*self }
    }
}

#[derive(Clone, Debug)]
pub enum GoType {
    /// A scalar such as `int32` or `bytes`, or a type with a JSON form of its own, such as `Time`.
    Leaf(&'static str),
    Struct(&'static Struct),
    Pointer(Box<GoType>),
    Slice(Box<GoType>),
    /// A slice that protobuf wraps in a message.
    WrappedSlice(Box<GoType>),
    Map(Box<GoType>),
}

impl GoType {
    fn parse(text: &'static str, version: Version) -> Self {
        let inner = |prefix: &str| text.strip_prefix(prefix).map(|rest| Box::new(Self::parse(rest, version)));
        inner("*")
            .map(Self::Pointer)
            .or_else(|| inner("[]").map(Self::Slice))
            .or_else(|| inner("wrapped:").map(Self::WrappedSlice))
            .or_else(|| inner("map:").map(Self::Map))
            .or_else(|| find_struct(version, text).map(Self::Struct))
            .unwrap_or(Self::Leaf(text))
    }
}

/// Sorted by name.
pub fn structs(version: Version) -> &'static [Struct] {
    static STRUCTS: PerVersion<Vec<Struct>> = PerVersion::new();
    STRUCTS.get(version, || {
        let structure = |(head, members)| {
            let ([name], tags) = columns(head);
            Struct { name, tags, version, members }
        };
        blocks(include_str!("../data/types.txt"), version, |_| true).map(structure).collect()
    })
}

pub fn find_struct(version: Version, name: &str) -> Option<&'static Struct> {
    let structs = structs(version);
    structs.get(structs.binary_search_by(|structure| structure.name.cmp(name)).ok()?)
}
