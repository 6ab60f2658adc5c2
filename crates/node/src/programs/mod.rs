//! The programs that a node is made of, all of them upstream's.

mod check;
mod command;
pub(crate) mod config;
pub(crate) mod runtime;
mod supervisor;

pub(crate) use check::{Found, Needs, check};
pub(crate) use command::{find, run, run_with_input};
pub use runtime::import_images;
pub(crate) use supervisor::{Supervised, stop_leftover};
