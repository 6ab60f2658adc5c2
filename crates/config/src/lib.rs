//! The configuration files of kube-apiserver, read and checked. Nothing here calls the services that they name.
//!
//! Every error is a sentence that begins with the path of the field at fault, and none repeats a secret.

pub mod admission;
pub mod authentication;
pub mod authorization;
pub mod file;
pub mod kubeconfig;
