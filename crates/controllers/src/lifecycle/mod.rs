//! Controllers that furnish, account for and clean up objects.

mod default_account;
mod root_ca;

use crate::{Config, runtime::Spec};

pub const CONTROLLERS: &[Spec<Config>] = &[
    Spec::new("serviceaccount", "service-account-controller", default_account::build),
    Spec::new("root-ca-cert-publisher", "root-ca-cert-publisher", root_ca::build),
];
