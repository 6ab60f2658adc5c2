//! Sets of fields, and the walks of an object that make or use them.

pub(crate) mod check;
pub(crate) mod diff;
pub(crate) mod element;
pub(crate) mod overlay;
pub(crate) mod prune;
pub(crate) mod scope;
pub(crate) mod set;
pub(crate) mod shape;

pub use scope::Scope;
