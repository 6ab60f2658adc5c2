//! certificates.k8s.io.

mod pod_request;
mod pod_request_status;
mod signer;
mod signing_request;
mod signing_request_status;
mod trust_bundle;

use kelson_table::Change;
use kelson_types::certificates::v1::{CertificateSigningRequest, ClusterTrustBundle, PodCertificateRequest};

pub(crate) use self::pod_request::pod_certificate_lifetimes;
pub(crate) use self::signer::{validate_signer, validate_user_annotations};
use crate::{Generation, Profile, Registration, Rules};

const V1: &str = "certificates.k8s.io/v1";
const HAVE_GENERATIONS: Change = Change::since("1.38");

pub const KINDS: &[Registration] = &[
    Registration::of::<CertificateSigningRequest>(V1, "CertificateSigningRequest"),
    Registration::of::<ClusterTrustBundle>(V1, "ClusterTrustBundle"),
    Registration::of::<PodCertificateRequest>(V1, "PodCertificateRequest"),
];

fn with_generation(rules: Rules, profile: Profile) -> Rules {
    if profile.has(HAVE_GENERATIONS) { Rules { generation: Generation::Content, ..rules } } else { rules }
}
