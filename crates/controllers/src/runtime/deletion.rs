//! How an object is deleted.

use serde::Serialize;
use serde_json::Value;

use super::patch::with_kind;
use crate::{
    objects::Meta,
    typed::{Fits, Partial},
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DeleteOptions {
    propagation: Option<Propagation>,
    grace_period_seconds: Option<i64>,
    if_unchanged: bool,
}

/// What becomes of a deleted object's dependents.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Propagation {
    Background,
    Foreground,
    Orphan,
}

impl Fits<String> for Propagation {}

impl DeleteOptions {
    pub fn propagating(propagation: Propagation) -> Self {
        Self { propagation: Some(propagation), ..Self::default() }
    }

    pub fn without_grace() -> Self {
        Self { grace_period_seconds: Some(0), ..Self::default() }
    }

    /// Makes the deletion fail with a conflict unless the object is still as it was read.
    pub fn if_unchanged(self) -> Self {
        Self { if_unchanged: true, ..self }
    }

    /// The request that deletes this object, and no other of its name.
    pub(super) fn body(self, object: &Meta) -> Value {
        let mut options = fields!(meta::v1::DeleteOptions { preconditions.uid: object.uid });
        if self.if_unchanged {
            set!(options, preconditions.resource_version: object.version());
        }
        self.complete(options)
    }

    /// The request that deletes whatever is at a path.
    pub(super) fn body_for_any(self) -> Value {
        self.complete(Partial::object())
    }

    fn complete(self, mut options: Partial<kelson_types::meta::v1::DeleteOptions>) -> Value {
        if let Some(propagation) = self.propagation {
            set!(options, propagation_policy: propagation);
        }
        if let Some(seconds) = self.grace_period_seconds {
            set!(options, grace_period_seconds: seconds);
        }
        with_kind(options.into_json(), "v1", "DeleteOptions")
    }
}
