//! Namespaces.

use serde::Deserialize;

use super::{Condition, Meta};
use crate::runtime::kind;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Namespace {
    pub metadata: Meta,
    pub spec: NamespaceSpec,
    pub status: NamespaceStatus,
}
kind!(Namespace, "v1", "Namespace", "namespaces");

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct NamespaceSpec {
    pub finalizers: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct NamespaceStatus {
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Deserialize)]
pub struct ServiceAccount {
    pub metadata: Meta,
}
kind!(ServiceAccount, "v1", "ServiceAccount", "serviceaccounts");
