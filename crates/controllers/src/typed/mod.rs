//! Reading and writing parts of objects, checked against the type table when this crate is built.
//!
//! [`view!`] declares a struct with some of a kind's fields, which is what caches hold. [`fields!`] and [`set!`] make
//! a [`Partial`], which is what writes send. With either, a field that the kind lacks, or that has another type, does
//! not compile. A write names only what it changes, so the fields that no view knows are left as they are.

#[macro_use]
mod partial;
#[macro_use]
mod view;
mod shape;

pub use partial::{Partial, Place};
pub use shape::{Fits, Null, fits};
pub use view::{Field, Ignored, Text, View, read_text, view_in, view_of};
pub(crate) use view::{next_member, read_view};
