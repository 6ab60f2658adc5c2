//! One suite for every backend, and what is particular to each.

mod etcd;
mod file;
mod model;
mod suite;
mod support;
