//! What keeps a small body from costing much stack or memory.

use serde_json::Value;

/// How deep objects and arrays may nest. Everything that walks a value recurses, and relies on this.
pub const MAX_DEPTH: usize = 256;

/// For values that were not decoded but computed, as by a patch.
pub fn is_too_deep(value: &Value) -> bool {
    fn exceeds(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(elements) => levels == 0 || elements.iter().any(|child| exceeds(child, levels - 1)),
            Value::Object(members) => levels == 0 || members.values().any(|child| exceeds(child, levels - 1)),
            _ => false,
        }
    }
    exceeds(value, MAX_DEPTH)
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum Exceeded {
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    Depth,
    #[error("it expands to too many values")]
    Memory,
}

/// The depth of a child of a container at `depth`.
pub(crate) fn deeper(depth: usize) -> Result<usize, Exceeded> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(Exceeded::Depth) }
}

/// The memory, roughly, that the decoded tree may still take.
pub(crate) struct Allowance(usize);

impl Allowance {
    /// Real objects take about ten times their JSON, and twenty times their protobuf.
    pub fn for_body(body: &[u8]) -> Self {
        Self(body.len().saturating_mul(24).saturating_add(16 << 20))
    }

    pub fn spend_on_value(&mut self, text_length: usize) -> Result<(), Exceeded> {
        self.spend(size_of::<Value>() + text_length)
    }

    /// An object's first member allocates a whole B-tree node.
    pub fn spend_on_object(&mut self) -> Result<(), Exceeded> {
        self.spend(600)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Exceeded> {
        self.0 = self.0.checked_sub(bytes).ok_or(Exceeded::Memory)?;
        Ok(())
    }
}
