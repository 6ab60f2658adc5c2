//! Connect, which is admitted like a write and stores nothing.

use kelson_catalog::{Call, Result};
use kelson_object::Object;
use serde_json::Value;

use crate::{ConnectOptions, Operation, Proposal, Verbs};

impl Verbs {
    /// The options of a stream, as admission leaves them.
    pub async fn admit_connection(&self, call: &Call, options: ConnectOptions) -> Result<Value> {
        let mut options: Box<dyn Object> = Box::new(options);
        let proposal =
            Proposal { drafter: &self.drafter, call, operation: Operation::Connect, name: &call.name, old: None };
        self.admission.mutate(&proposal, Some(&mut options)).await?;
        self.admission.validate(&proposal, Some(&*options)).await?;
        Ok(options.tree())
    }
}
