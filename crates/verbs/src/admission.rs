//! What the write path asks of admission.

use async_trait::async_trait;
use kelson_catalog::{Call, Result};
use kelson_object::Object;
use kelson_store::Write;
use kelson_types::meta::v1::DeleteOptions;
use tokio::sync::MutexGuard;

use crate::Drafter;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation<'a> {
    Create,
    Update,
    Delete(&'a DeleteOptions),
    /// A stream, such as exec.
    Connect,
}

impl Operation<'_> {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete(_) => "DELETE",
            Self::Connect => "CONNECT",
        }
    }
}

/// A write that is to be admitted. A patch or an apply shows as the create or update that it amounts to.
#[derive(Clone, Copy)]
pub struct Proposal<'a> {
    /// For taking back what a webhook has changed.
    pub drafter: &'a Drafter,
    pub call: &'a Call,
    pub operation: Operation<'a>,
    /// Empty while a name is still to be generated.
    pub name: &'a str,
    /// The live object, for an update or a delete.
    pub old: Option<&'a dyn Object>,
}

/// The updates of quotas that must commit with a write.
#[derive(Default)]
pub struct Charges<'a> {
    pub writes: Vec<Write>,
    /// Held until the commit is over.
    pub lock: Option<MutexGuard<'a, ()>>,
}

/// A write that loses a race is admitted again, so each step may be asked for several times.
#[async_trait]
pub trait Admission: Send + Sync {
    /// The object is absent for a delete.
    async fn mutate(&self, proposal: &Proposal<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()>;

    /// Runs when the object is final and valid.
    async fn validate(&self, proposal: &Proposal<'_>, object: Option<&dyn Object>) -> Result<()>;

    /// The check, to commit with a new object, that its namespace is still open.
    fn namespace_guard(&self, call: &Call, name: &str) -> Result<Option<Write>>;

    /// For a dry run: refuses as `charge` would, and charges nothing.
    fn check_quotas(&self, call: &Call, object: &dyn Object, old: Option<&dyn Object>) -> Result<()>;

    /// Refuses an object that does not fit its quotas.
    async fn charge<'a>(&'a self, call: &Call, object: &dyn Object, old: Option<&dyn Object>) -> Result<Charges<'a>>;
}
