//! Controllers that approve, sign and expire CertificateSigningRequests.

mod approval;
mod expiry;
mod request;
mod signing;

use crate::{Config, runtime::Spec};

pub const CONTROLLERS: &[Spec<Config>] = &[
    Spec::new("csr-approving", "certificate-controller", approval::build),
    Spec::new("csr-signing", "certificate-controller", signing::build),
    Spec::new("csr-cleaner", "certificate-controller", expiry::build),
];
