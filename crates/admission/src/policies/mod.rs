//! MutatingAdmissionPolicy and ValidatingAdmissionPolicy.

mod binding;
mod index;
mod mutating;
mod policy;
mod validating;
mod validations;

pub(super) use mutating::Mutating;
pub(super) use validating::Validating;
