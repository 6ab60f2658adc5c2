//! Controllers that approve, sign and expire requests for certificates, and that publish the server's CA.

mod approval;
mod expiry;
pub(crate) mod request;
mod signing;
mod trust_bundle;

use kelson_table::Gate;

use crate::{Config, runtime::Spec};

pub const CONTROLLERS: &[Spec<Config>] = &[
    Spec::new("csr-approving", "certificate-controller", approval::build),
    Spec::new("csr-signing", "certificate-controller", signing::build),
    Spec::new("csr-cleaner", "certificate-controller", expiry::build),
    Spec::new("podcertificaterequest-cleaner", "podcertificaterequestcleaner", expiry::build_for_pods)
        .behind(Gate::PodCertificateRequest),
    Spec::new(trust_bundle::NAME, trust_bundle::NAME, trust_bundle::build).behind(Gate::ClusterTrustBundle),
];
