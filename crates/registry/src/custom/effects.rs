//! What ties the writes of definitions and of their objects together.

use std::time::Duration;

use async_trait::async_trait;
use kelson_kinds::Object;
use kelson_meta::{ApiError, GroupResource};
use kelson_store::{Change, Collection, Expect, Key, Store, Write};
use kelson_types::apiextensions::v1::CustomResourceDefinition;

use super::{GROUP, PLURAL};
use crate::write::{Companions, Effects, Failure};
use crate::{Call, Registry, Result, Stored, catalog};

/// The write itself has succeeded by then, so it is answered even if its status cannot be written.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// Holds back the answer to a definition's write until its status is settled, so that the next request can use it.
pub(crate) struct AnswerWhenServed;

#[async_trait]
impl Effects for AnswerWhenServed {
    async fn committed(&self, registry: &Registry, call: &Call, change: &Change) {
        // The upkeep task would be waiting for itself.
        if !call.needs_admission {
            return;
        }
        let shared = &registry.custom.shared;
        let mut progress = shared.progress.subscribe();
        let settled = async {
            while shared.state.lock().unsettled.contains_key(change.object.name()) {
                progress.changed().await.ok()?;
            }
            Some(())
        };
        if tokio::time::timeout(LONGEST_WAIT, settled).await.is_err() {
            tracing::warn!(name = change.object.name(), "a definition's status is taking long to write");
        }
    }
}

/// Lets an object be created only while its definition is there and not being deleted, so that none is left behind.
pub(super) struct NeedsDefinition {
    definitions: Collection,
    name: String,
    uid: String,
    resource: GroupResource,
}

impl NeedsDefinition {
    pub fn new(store: &Store, definition: &CustomResourceDefinition) -> Self {
        Self {
            definitions: catalog::collection(store, GROUP, PLURAL),
            name: definition.metadata.name.clone(),
            uid: definition.metadata.uid.clone(),
            resource: GroupResource::new(&definition.spec.group, &definition.spec.names.plural),
        }
    }

    fn definition(&self, new: &dyn Object) -> Result<Stored> {
        let is_open = |definition: &Stored| {
            definition.field("metadata.uid") == Some(&self.uid)
                && definition.field("metadata.deletionTimestamp").is_none()
        };
        self.definitions.get(&Key::new("", &self.name)).filter(is_open).ok_or_else(|| {
            let why = "create not allowed while custom resource definition is terminating";
            ApiError::forbidden(&self.resource, &new.meta().name, why)
        })
    }
}

#[async_trait]
impl Effects for NeedsDefinition {
    /// Refuses early, and also on a dry run.
    fn allocate(&self, _: &Call, object: &mut dyn Object, old: Option<&dyn Object>) -> Result<()> {
        if old.is_none() { self.definition(object).map(drop) } else { Ok(()) }
    }

    async fn companions(&self, new: Option<&dyn Object>, old: Option<&dyn Object>) -> Result<Companions, Failure> {
        let (Some(new), None) = (new, old) else { return Ok(Companions::default()) };
        let definition = self.definition(new)?;
        let guard = Write::check(&self.definitions, definition.key().clone(), Expect::At(definition.revision()));
        Ok(Companions { writes: vec![guard], ..Companions::default() })
    }
}
