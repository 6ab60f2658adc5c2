//! Patching an object. Only the members that a patch names become a tree.

use std::collections::BTreeSet;

use kelson_catalog::{Form, PatchType, Result};
use kelson_meta::ApiError;
use kelson_object::Object;
use serde_json::Value;

/// The members, beside the metadata, that a tree speaks for. The others stay as they are in the live object.
pub(super) enum Reach {
    All,
    Only(BTreeSet<String>),
}

impl Reach {
    pub fn includes(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.contains(name),
        }
    }

    fn of(patch_type: PatchType, patch: &Value) -> Self {
        let names = || patch.as_object().into_iter().flat_map(|members| members.keys());
        match patch_type {
            PatchType::Merge => Self::Only(names().cloned().collect()),
            // A directive can remove members that it does not name.
            PatchType::Strategic if !names().any(|name| name.starts_with('$')) => {
                Self::Only(names().cloned().collect())
            }
            PatchType::Strategic | PatchType::Json | PatchType::Apply => Self::All,
        }
    }
}

/// What a patch other than an apply makes of `live`.
pub(super) fn patched(form: &Form, live: &dyn Object, patch_type: PatchType, patch: Value) -> Result<(Value, Reach)> {
    let reach = Reach::of(patch_type, &patch);
    // The other patches can only replace the managed fields, and leaving them out means keeping them.
    let mut tree = form.with_type(match patch_type {
        PatchType::Json => live.tree(),
        PatchType::Strategic => live.tree_with(&|name| reach.includes(name)),
        PatchType::Merge | PatchType::Apply => live.tree_with(&|name| patch[name].is_object()),
    });
    match patch_type {
        PatchType::Json => kelson_merge::json_patch(&mut tree, patch)?,
        PatchType::Strategic => kelson_merge::strategic_patch(&mut tree, patch, form.schema())?,
        PatchType::Merge | PatchType::Apply => kelson_merge::merge_patch(&mut tree, patch)?,
    }
    // The others leave every value at the depth that it had, in the object or in the patch.
    if patch_type == PatchType::Json && kelson_codec::is_too_deep(&tree) {
        return Err(ApiError::bad_request("the patched object is nested too deeply"));
    }
    Ok((tree, reach))
}
