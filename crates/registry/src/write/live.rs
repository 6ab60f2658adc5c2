//! The object that a write starts from.

use kelson_kinds::Object;
use kelson_types::Json;
use kelson_types::meta::v1::ManagedFieldsEntry;
use serde_json::Value;

use crate::catalog::tree_of;
use crate::{Call, Registry, Result, Stored};

pub(super) struct Live {
    /// As the store has it, perhaps in another version.
    pub stored: Stored,
    pub served: Stored,
    pub object: Box<dyn Object>,
}

/// An object as a tree, to draft a change on. Its managed fields are kept apart: they are often half of it, and most
/// steps need none of them.
pub(crate) struct Base {
    pub(super) tree: Value,
    managed_fields: Vec<ManagedFieldsEntry>,
}

impl Base {
    pub fn new(mut tree: Value) -> Self {
        let list = tree.get_mut("metadata").and_then(Value::as_object_mut).and_then(|it| it.remove("managedFields"));
        Self { tree, managed_fields: Json::from_value(list.unwrap_or_default()) }
    }

    pub(super) fn whole(&self) -> Value {
        let mut tree = self.tree.clone();
        super::confine::set(&mut tree, &["metadata", "managedFields"], self.for_tracking().managed_fields);
        tree
    }

    /// What a merge patch has yet to be merged into. A list that it replaces can be most of the object.
    pub(super) fn without_what_is_replaced_by(&self, patch: &Value) -> Value {
        let members = self.tree.as_object().into_iter().flatten();
        let kept = members.filter(|(name, _)| patch.get(name).is_none_or(Value::is_object));
        Value::Object(kept.map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    pub(super) fn for_tracking(&self) -> kelson_merge::Live<'_> {
        let managed_fields = Some(self.managed_fields.to_value()).filter(|list| !list.is_null());
        kelson_merge::Live { object: &self.tree, managed_fields }
    }
}

impl Registry {
    pub(super) async fn live(&self, call: &Call) -> Result<Option<Live>> {
        let Some((stored, served)) = self.current(call).await? else { return Ok(None) };
        Ok(Some(Live { object: call.resource.form.decode(&served)?, stored, served }))
    }

    pub(super) async fn live_with_base(&self, call: &Call) -> Result<Option<(Live, Base)>> {
        let Some((stored, served)) = self.current(call).await? else { return Ok(None) };
        let base = Base::new(tree_of(&served)?);
        let mut object = call.resource.form.strategy().decode(base.tree.clone());
        object.meta_mut().managed_fields.clone_from(&base.managed_fields);
        Ok(Some((Live { stored, served, object }, base)))
    }

    async fn current(&self, call: &Call) -> Result<Option<(Stored, Stored)>> {
        self.catch_up("").await?;
        let Some(stored) = call.storage()?.collection.get(&call.key()) else { return Ok(None) };
        Ok(Some((stored.clone(), call.resource.serve(stored).await?)))
    }
}
