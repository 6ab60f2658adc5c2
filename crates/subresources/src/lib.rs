//! Subresources that are more than a part of their object: scale, binding, eviction, and streams such as exec.

mod binding;
mod eviction;
mod scale;
pub mod streams;
mod success;

pub use binding::Bindings;
pub use eviction::Evictions;
pub use scale::Scaler;
