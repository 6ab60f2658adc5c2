//! Controllers that approve, sign and expire CertificateSigningRequests.

mod approval;
mod authority;
mod expiry;
mod request;
mod signing;

pub use authority::{AuthorityError, CertificateAuthority};

use crate::{Config, runtime::Spec};

pub const CONTROLLERS: &[Spec<Config>] = &[
    Spec::new("csrapproving", "certificate-controller", approval::build),
    Spec::new("csrsigning", "certificate-controller", signing::build),
    Spec::new("csrcleaner", "certificate-controller", expiry::build),
];
