//! certificates.k8s.io.

mod pod_request;
mod pod_request_status;
mod signer;
mod signing_request;
mod signing_request_status;
mod trust_bundle;

use kelson_types::certificates::v1::{CertificateSigningRequest, ClusterTrustBundle, PodCertificateRequest};

pub(crate) use self::pod_request::pod_certificate_lifetimes;
pub(crate) use self::signer::{validate_signer, validate_user_annotations};
use crate::Registration;

const V1: &str = "certificates.k8s.io/v1";

pub const KINDS: &[Registration] = &[
    Registration::of::<CertificateSigningRequest>(V1, "CertificateSigningRequest"),
    Registration::of::<ClusterTrustBundle>(V1, "ClusterTrustBundle"),
    Registration::of::<PodCertificateRequest>(V1, "PodCertificateRequest"),
];
