//! The keywords that only limit a value, and say nothing of its shape.

use std::sync::OnceLock;

use super::formats::{Format, NumberFormat};
use crate::{Pattern, Schema};

#[derive(Clone, Debug, Default)]
pub struct Constraints {
    pub(super) minimum: Option<Bound>,
    pub(super) maximum: Option<Bound>,
    pub(super) multiple_of: Option<f64>,
    pub(super) length: Count,
    pub(super) pattern: Option<LazyPattern>,
    pub(super) format: Option<&'static Format>,
    pub(super) number_format: Option<NumberFormat>,
    pub(super) items: Count,
    pub(super) properties: Count,
    pub(super) required: Vec<String>,
    /// `additionalProperties: false`
    pub(super) closed: bool,
    pub(super) all_of: Vec<Schema>,
    pub(super) any_of: Vec<Schema>,
    pub(super) one_of: Vec<Schema>,
    pub(super) not: Option<Box<Schema>>,
    /// What a resource's schema says of its `metadata`, whose shape is always that of `ObjectMeta`.
    pub(super) metadata: Option<Box<Schema>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Bound {
    pub limit: f64,
    pub exclusive: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Count {
    pub min: Option<usize>,
    pub max: Option<usize>,
}

/// Compiled when a value first meets it: most fields of a large schema are never set.
#[derive(Clone, Debug)]
pub(super) struct LazyPattern {
    pub source: String,
    compiled: OnceLock<Result<Pattern, String>>,
}

impl LazyPattern {
    pub fn new(source: &str) -> Self {
        Self { source: source.to_owned(), compiled: OnceLock::new() }
    }

    /// A stored definition can hold a pattern that does not compile.
    pub fn compiled(&self) -> &Result<Pattern, String> {
        self.compiled.get_or_init(|| Pattern::new(&self.source))
    }
}

impl Schema {
    /// The schema that a definition gave a member, which for `metadata` is not the one that decides its shape.
    pub(super) fn declared(&self, name: &str) -> Option<&Schema> {
        if self.embedded && name == "metadata" {
            return self.constraints.as_ref()?.metadata.as_deref();
        }
        self.member(name)
    }
}
