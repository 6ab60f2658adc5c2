//! What a write asks for.

use std::sync::Arc;

use bytes::Bytes;
use kelson_meta::ApiError;
use serde_json::Value;

use crate::Result;

/// A decoded body.
#[derive(Clone)]
pub struct Sent {
    pub tree: Value,
    pub duplicates: Duplicates,
    /// The body, if it was JSON.
    pub json: Option<Bytes>,
    /// Decodes the body again, which spares a write a copy of the tree that only a lost race would need.
    pub again: Option<Arc<dyn Fn() -> Result<Self> + Send + Sync>>,
}

/// The fields that a body had more than once.
#[derive(Clone)]
pub enum Duplicates {
    Paths(Vec<String>),
    /// Of YAML, each as a remark that names its line.
    Lines(Vec<String>),
}

impl From<Value> for Sent {
    fn from(tree: Value) -> Self {
        Self { tree, duplicates: Duplicates::Paths(Vec::new()), json: None, again: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchType {
    Json,
    Merge,
    Strategic,
    Apply,
}

/// Computes a new tree from the live one, managed fields included.
pub type Compute = Arc<dyn Fn(Value) -> Result<Value> + Send + Sync>;

/// How an update gets its new object. It is worked out afresh for each attempt.
#[derive(Clone)]
pub enum Change {
    Replace(Sent),
    Patch(PatchType, Sent),
    /// For the server's own writes, such as that behind a scale.
    Computed(Compute),
}

impl Change {
    /// Gives this change, and after that a fresh copy for each further attempt.
    pub fn for_each_attempt(self) -> impl FnMut() -> Result<Self> {
        let (patch_type, again) = match &self {
            Self::Replace(sent) => (None, sent.again.clone()),
            Self::Patch(patch_type, sent) => (Some(*patch_type), sent.again.clone()),
            Self::Computed(_) => (None, None),
        };
        let mut kept = Some(self);
        move || match (&again, patch_type) {
            (Some(again), None) if kept.is_none() => again().map(Self::Replace),
            (Some(again), Some(patch_type)) if kept.is_none() => again().map(|sent| Self::Patch(patch_type, sent)),
            _ => if again.is_some() { kept.take() } else { kept.clone() }.ok_or_else(|| ApiError::internal("no body")),
        }
    }
}
