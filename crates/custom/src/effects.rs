//! What ties the writes of custom objects to their definition.

use async_trait::async_trait;
use kelson_catalog::{Call, Companions, Effects, Failure, Result, Stored};
use kelson_kinds::Object;
use kelson_meta::{ApiError, GroupResource};
use kelson_store::{Collection, Expect, Freshness, Key, Store, Write};
use kelson_types::apiextensions::v1::CustomResourceDefinition;

use crate::summary::{GROUP, PLURAL};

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
            definitions: kelson_catalog::collection(store, GROUP, PLURAL),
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
        self.definitions.cached().get(&Key::new("", &self.name)).filter(is_open).ok_or_else(|| {
            let why = "create not allowed while custom resource definition is terminating";
            ApiError::forbidden(&self.resource, &new.meta().name, why)
        })
    }
}

#[async_trait]
impl Effects for NeedsDefinition {
    /// Refuses early, and also on a dry run.
    fn allocate(&self, _: &Call, object: &mut dyn Object, old: Option<&dyn Object>, _: Freshness) -> Result<()> {
        if old.is_none() { self.definition(object).map(drop) } else { Ok(()) }
    }

    async fn companions(&self, new: Option<&dyn Object>, old: Option<&dyn Object>) -> Result<Companions, Failure> {
        let (Some(new), None) = (new, old) else { return Ok(Companions::default()) };
        let definition = self.definition(new)?;
        let guard = Write::check(&self.definitions, definition.key().clone(), Expect::At(definition.revision()));
        Ok(Companions { writes: vec![guard], ..Companions::default() })
    }
}
