//! PodCertificateRequest: a kubelet asks a signer for a pod's certificate.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_pki::{KeyType, SigningRequest};
use kelson_types::certificates::v1::PodCertificateRequest;
use serde_json::Value;

use super::{pod_request_status as status, validate_signer, validate_user_annotations};
use crate::checks::Checks;
use crate::common::table::{join, or, row};
use crate::{Column, Context, Profile, Rules, Strategy};

const SPEC: FieldPath = FieldPath::new("spec");
pub(super) const MIN_SECONDS: i64 = 60 * 60;
const DAY_SECONDS: i32 = 24 * 60 * 60;
const MAX_UID_BYTES: usize = 128;
const MAX_STUB_BYTES: usize = 10 * 1024;

impl Strategy for PodCertificateRequest {
    const RULES: Rules = Rules {
        unconditional_update: false,
        selectable_fields: &[
            ("spec.signerName", "spec.signerName", ""),
            ("spec.podName", "spec.podName", ""),
            ("spec.nodeName", "spec.nodeName", ""),
        ],
        ..Rules::DEFAULT
    };
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::string("PodName"),
        Column::string("ServiceAccountName"),
        Column::string("NodeName"),
        Column::string("SignerName"),
        Column::string("State"),
        Column::string("UnverifiedUserAnnotations"),
    ];

    fn rules(profile: Profile) -> Rules {
        super::with_generation(Self::RULES, profile)
    }

    fn set_defaults(&mut self, _: Profile) {
        self.spec.max_expiration_seconds.get_or_insert(DAY_SECONDS);
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        validate_signer(&spec.signer_name, &SPEC.child("signerName"), errors);
        validate_user_annotations(&spec.unverified_user_annotations, &SPEC.child("unverifiedUserAnnotations"), errors);
        let parties = [
            ("podName", &spec.pod_name, "podUID", &spec.pod_uid),
            ("serviceAccountName", &spec.service_account_name, "serviceAccountUID", &spec.service_account_uid),
            ("nodeName", &spec.node_name, "nodeUID", &spec.node_uid),
        ];
        for (name_field, name, uid_field, uid) in parties {
            errors.matching(&SPEC.child(name_field), name, names::dns_subdomain);
            if uid.is_empty() {
                errors.invalid(&SPEC.child(uid_field), uid, "must not be empty");
            }
            errors.max_bytes(&SPEC.child(uid_field), uid.len(), MAX_UID_BYTES);
        }
        let lifetimes = pod_certificate_lifetimes(&spec.signer_name);
        errors.within(&SPEC.child("maxExpirationSeconds"), spec.max_expiration_seconds, lifetimes);
        validate_stub(&spec.stub_pkcs10_request, errors);
    }

    fn validate_update(&self, old: &Self, _: &Context, errors: &mut FieldErrors) {
        errors.unchanged(&SPEC, &self.spec, &old.spec);
    }

    fn validate_status(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        status::validate(self, &old.status, context, errors);
    }

    fn cells(&self, _: Timestamp, _: Profile) -> Vec<Value> {
        let spec = &self.spec;
        let annotations = spec.unverified_user_annotations.iter().map(|(key, value)| format!("{key}={value}"));
        row![
            self.metadata.name,
            spec.pod_name,
            spec.service_account_name,
            spec.node_name,
            spec.signer_name,
            status::outcome(&self.status).unwrap_or("Pending"),
            or(&join(annotations, ","), "<none>"),
        ]
    }
}

/// The seconds that a certificate from this signer may be asked to last.
pub(crate) fn pod_certificate_lifetimes(signer: &str) -> RangeInclusive<i64> {
    let domain = signer.split('/').next().unwrap_or_default();
    let days = if domain == "kubernetes.io" || domain.ends_with(".kubernetes.io") { 1 } else { 91 };
    MIN_SECONDS..=(days * DAY_SECONDS).into()
}

/// Signers rely on this proof that the kubelet holds the key, and do not check it again.
fn validate_stub(der: &[u8], errors: &mut FieldErrors) {
    let path = SPEC.child("stubPKCS10Request");
    if der.is_empty() {
        return errors.invalid(&SPEC, "", "stubPKCS10Request must be set");
    }
    if !errors.max_bytes(&path, der.len(), MAX_STUB_BYTES) {
        return;
    }
    match SigningRequest::from_der(der).map(|request| request.key_type) {
        Ok(KeyType::Rsa { bits }) if bits != 3072 && bits != 4096 => {
            errors.invalid(&path, format!("{bits}-bit modulus"), "an RSA key must have 3072 or 4096 bits");
        }
        Ok(_) => {}
        Err(why) => errors.invalid(&path, "<request>", why),
    }
}
