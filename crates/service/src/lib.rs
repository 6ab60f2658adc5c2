#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod apply;
mod describe;
mod error;
mod facts;

pub use apply::{Change, Options, Outcome, Plan, plan, reconcile, reconcile_with};
pub use describe::{Backend, Event, Finding, FindingCode, Port, Report, State, describe, describe_all};
pub use error::Error;
