//! The vocabulary that every other crate shares: names, selectors, quantities, field errors and `Status`.
//!
//! Nothing here knows a kind, a store or HTTP.

mod api_error;
mod duration;
mod field_error;
mod field_path;
mod field_selector;
mod label_selector;
mod maturity;
pub mod names;
pub mod net;
mod quantity;
pub mod rfc3339;
mod schedule;
mod selector;
pub mod time_zone;

pub use api_error::{ApiError, Cause, GroupResource};
pub use duration::human_duration;
pub use field_error::{FieldError, FieldErrorKind, FieldErrors};
pub use field_path::FieldPath;
pub use field_selector::{FieldRequirement, FieldSelector};
pub use label_selector::{LabelOperator, LabelRequirement, LabelSelector};
pub use maturity::maturity;
pub use names::generate_name;
pub use quantity::{Quantity, QuantityError, QuantityFormat};
pub use schedule::Schedule;
pub use selector::SelectorError;
