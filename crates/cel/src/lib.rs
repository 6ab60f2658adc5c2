//! CEL as Kubernetes speaks it.
//!
//! The `cel` crate parses. The rest is here, because Kubernetes needs what that crate lacks: a type checker, a cost
//! estimate, a run-time budget, values that know their schema, and its own libraries.
//!
//! [`Rules`] and [`check_rules`] serve custom resources; [`admission`] serves policies and match conditions; [`identity`] serves
//! the files for authentication and authorization.
//!
//! A module imports only those before it: `blocking` and `error`, `meter` and `types`, `value`, `library`, `expr`, then
//! `compile`, `estimate` and `eval`, and last `admission`, `device`, `identity`, `rules` and `shard`.

pub mod admission;
mod blocking;
mod compile;
mod device;
mod error;
mod estimate;
mod eval;
mod expr;
pub mod identity;
mod library;
mod meter;
mod rules;
mod shard;
mod types;
mod value;

pub use blocking::{BlockingRunner, set_blocking_runner};
pub use compile::Dialect;
pub use device::{Device, DeviceSelector, DeviceValue, check_device_selector};
pub use error::{CompileError, EvalError};
pub use rules::{Rules, check_rules};
pub use shard::ShardSelector;
