//! Controllers that furnish, account for and clean up objects.

mod aggregation;
mod bootstrap_tokens;
mod cluster_info;
mod collector;
mod default_account;
mod disruption;
mod disruption_target;
mod namespace;
mod quota;
mod root_ca;
mod token_secrets;

pub use disruption::Budget;
pub use token_secrets::SignToken;

use crate::{
    Config,
    runtime::{Ready, Spec},
};

/// The last ones share the watches of kinds that any earlier controller caches.
pub const CONTROLLERS: &[Spec<Config>] = &[
    // Pods are refused until their namespace has its account.
    Spec {
        ready: Ready::OnceCaughtUp,
        ..Spec::new("serviceaccount", "service-account-controller", default_account::build)
    },
    Spec::new("root-ca-cert-publisher", "root-ca-cert-publisher", root_ca::build),
    Spec::new("serviceaccount-token", "system:kube-controller-manager", token_secrets::build),
    Spec::new("token-cleaner", "token-cleaner", bootstrap_tokens::build),
    Spec::new("bootstrap-signer", "bootstrap-signer", cluster_info::build),
    Spec::new("clusterrole-aggregation", "clusterrole-aggregation-controller", aggregation::build),
    Spec { component: "controllermanager", ..Spec::new("disruption", "disruption-controller", disruption::build) },
    Spec::new("resourcequota", "resourcequota-controller", quota::build),
    Spec::new("namespace", "namespace-controller", namespace::build),
    Spec {
        component: "garbage-collector-controller",
        workers: 32,
        follows_owners: true,
        ..Spec::new("garbage-collector", "generic-garbage-collector", collector::build)
    },
];
