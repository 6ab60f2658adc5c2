//! What a built-in kind supplies.

mod registration;
mod strategy;

pub use registration::Registration;
pub use strategy::Strategy;
