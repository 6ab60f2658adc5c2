//! What a kind supplies, and the one interface through which the write path sees any kind.

mod kind;
mod object;
mod rules;
mod strategy;
mod table;

pub use kind::{Conversion, Kind, Registration};
pub use object::Object;
pub use rules::{Generation, MetadataAccess, Part, Rules};
pub use strategy::{Context, Strategy, User};
pub use table::{Column, age};
