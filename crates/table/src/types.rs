//! The Go structs behind the built-in kinds.

use std::sync::LazyLock;

use crate::{Tags, blocks, columns};

#[derive(Clone, Copy, Debug)]
pub struct Struct {
    /// Such as `core/v1.PodSpec`.
    pub name: &'static str,
    /// `apiVersion` (kinds only), `map` and `unions`.
    pub tags: Tags,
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
        self.members.lines().map(|line| {
            let ([number, name, go_type], tags) = columns(line);
            let name = (name != "-").then_some(name);
            Field { number: number.parse().unwrap_or(0), name, go_type: GoType::parse(go_type), tags }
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
    fn parse(text: &'static str) -> Self {
        let inner = |prefix: &str| text.strip_prefix(prefix).map(|rest| Box::new(Self::parse(rest)));
        inner("*")
            .map(Self::Pointer)
            .or_else(|| inner("[]").map(Self::Slice))
            .or_else(|| inner("wrapped:").map(Self::WrappedSlice))
            .or_else(|| inner("map:").map(Self::Map))
            .or_else(|| find_struct(text).map(Self::Struct))
            .unwrap_or(Self::Leaf(text))
    }
}

/// Sorted by name.
pub fn structs() -> &'static [Struct] {
    static STRUCTS: LazyLock<Vec<Struct>> = LazyLock::new(|| {
        let structure = |(head, members)| {
            let ([name], tags) = columns(head);
            Struct { name, tags, members }
        };
        blocks(include_str!("../data/types.txt")).map(structure).collect()
    });
    &STRUCTS
}

pub fn find_struct(name: &str) -> Option<&'static Struct> {
    structs().get(structs().binary_search_by(|structure| structure.name.cmp(name)).ok()?)
}
