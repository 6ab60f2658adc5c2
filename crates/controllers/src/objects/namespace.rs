//! Namespaces.

use super::{Condition, Meta};
use crate::runtime::kind;

view! {
    pub struct Namespace: core::v1::Namespace {
        pub metadata: Meta,
        pub spec: NamespaceSpec,
        pub status: NamespaceStatus,
    }

    pub struct NamespaceSpec: core::v1::NamespaceSpec {
        pub finalizers: Vec<String>,
    }

    pub struct NamespaceStatus: core::v1::NamespaceStatus {
        pub conditions: Vec<Condition>,
    }

    pub struct ServiceAccount: core::v1::ServiceAccount {
        pub metadata: Meta,
    }
}
kind!(Namespace);
kind!(ServiceAccount);
