//! One suite for every backend, and what is particular to each.

mod damage;
mod encryption;
mod etcd;
mod file;
mod history;
mod model;
mod size_limit;
mod suite;
mod support;
