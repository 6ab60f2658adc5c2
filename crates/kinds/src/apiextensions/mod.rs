//! CustomResourceDefinition, and the kinds that it defines.

mod conversion;
mod custom_kind;
mod definition;
mod embedded;
mod json_path;
mod names;
mod printer;
mod scale;
pub mod status;
#[cfg(test)]
mod tests;
mod versions;

use kelson_types::apiextensions::v1::CustomResourceDefinition;

pub use custom_kind::CustomKind;
pub use definition::CLEANUP_FINALIZER;

use crate::Registration;

pub const KINDS: &[Registration] =
    &[Registration::of::<CustomResourceDefinition>("apiextensions.k8s.io/v1", "CustomResourceDefinition")];
