//! An object of any kind: the interface through which the write path sees a kind, and the rules for all metadata.
//! It knows no single kind.

pub mod checks;
mod context;
mod kind;
pub mod labels;
pub mod metadata;
mod object;
mod rules;
mod table;

pub use context::{Context, User};
pub use kind::{Conversion, Kind};
pub use object::Object;
pub use rules::{Generation, MetadataAccess, Part, Rules};
pub use table::{Column, age};
