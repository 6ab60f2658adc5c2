//! A volume that gathers files from several sources.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::{Gate, Profile};
use kelson_types::core::v1::{
    ClusterTrustBundleProjection, PodCertificateProjection, ProjectedVolumeSource, VolumeProjection,
};

use super::security::UNIX_IDS;
use super::volume_files::{file_path, validate_defaults, validate_downward_files, validate_keys};
use crate::certificates::{pod_certificate_lifetimes, validate_signer, validate_user_annotations};
use crate::checks::{Checks, Seen};
use crate::common::validate_label_selector;

const KEY_TYPES: &[&str] = &["RSA3072", "RSA4096", "ECDSAP256", "ECDSAP384", "ECDSAP521", "ED25519"];
const POST_QUANTUM_KEY_TYPES: &[&str] = &["MLDSA44", "MLDSA65", "MLDSA87"];

pub(super) fn validate_projected(
    projected: &ProjectedVolumeSource,
    profile: Profile,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    validate_defaults(projected.default_mode, projected.default_user, path, errors);
    let mut files = Seen::new();
    for (projection, source_path) in path.child("sources").items(&projected.sources) {
        let objects = [
            projection.secret.as_ref().map(|object| ("secret", &object.local_object_reference, &object.items)),
            projection.config_map.as_ref().map(|object| ("configMap", &object.local_object_reference, &object.items)),
        ];
        for (field, object, items) in objects.iter().flatten() {
            errors.non_empty(&source_path.child(field).child("name"), &object.name);
            validate_keys(items, &source_path.child(field), errors);
        }
        if let Some(downward) = &projection.downward_api {
            validate_downward_files(&downward.items, &source_path.child("downwardAPI"), errors);
        }
        if let Some(token) = &projection.service_account_token {
            let token_path = source_path.child("serviceAccountToken");
            errors.within(&token_path.child("expirationSeconds"), token.expiration_seconds, 600..=1 << 32);
            errors.within(&token_path.child("user"), token.user, UNIX_IDS);
            errors.required_matching(&path.child("path"), &token.path, file_path);
        }
        if let Some(bundle) = &projection.cluster_trust_bundle {
            validate_trust_bundle(bundle, &source_path.child("clusterTrustBundle"), errors);
        }
        if let Some(certificate) = &projection.pod_certificate {
            validate_certificate(certificate, profile, &source_path.child("podCertificate"), errors);
        }

        for file in projected_files(projection).filter(|file| !file.is_empty()) {
            if !files.insert(file) {
                errors.invalid(path, file, "two sources write this same path");
            }
        }
        let others = [
            projection.downward_api.is_some(),
            projection.service_account_token.is_some(),
            projection.cluster_trust_bundle.is_some(),
            projection.pod_certificate.is_some(),
        ];
        if objects.iter().flatten().count() + others.iter().filter(|set| **set).count() > 1 {
            errors.forbidden(&source_path, "each entry may hold only one kind of source");
        }
    }
}

/// The paths that an entry writes, but for a token's, which Kubernetes lets collide with the others.
pub(super) fn projected_files(projection: &VolumeProjection) -> impl Iterator<Item = &String> {
    let secrets = projection.secret.iter().flat_map(|it| &it.items);
    let keys = secrets.chain(projection.config_map.iter().flat_map(|it| &it.items)).map(|it| &it.path);
    let facts = projection.downward_api.iter().flat_map(|it| &it.items).map(|it| &it.path);
    let bundles = projection.cluster_trust_bundle.iter().map(|it| &it.path);
    let certificates = projection.pod_certificate.iter().flat_map(|it| certificate_files(it)).map(|(_, file)| file);
    keys.chain(facts).chain(bundles).chain(certificates)
}

fn certificate_files(certificate: &PodCertificateProjection) -> [(&'static str, &String); 3] {
    [
        ("credentialBundlePath", &certificate.credential_bundle_path),
        ("keyPath", &certificate.key_path),
        ("certificateChainPath", &certificate.certificate_chain_path),
    ]
}

fn validate_trust_bundle(bundle: &ClusterTrustBundleProjection, path: &FieldPath, errors: &mut FieldErrors) {
    errors.required_matching(&path.child("path"), &bundle.path, file_path);
    errors.within(&path.child("user"), bundle.user, UNIX_IDS);
    match (&bundle.name, &bundle.signer_name) {
        (None, None) => errors.required(path, "needs either name or signerName"),
        (Some(name), Some(_)) => errors.invalid(path, name, "may not have both name and signerName"),
        (Some(name), None) => {
            errors.non_empty(&path.child("name"), name);
            // Up to the last colon, a bundle's name is its signer's.
            let own_part = name.rsplit(':').next().unwrap_or_default();
            errors.matching(&path.child("name"), name, |_| names::dns_subdomain(own_part));
            if bundle.label_selector.is_some() {
                errors.invalid(&path.child("labelSelector"), name, "can be set only with signerName");
            }
        }
        (None, Some(signer)) => {
            validate_signer(signer, &path.child("signerName"), errors);
            if let Some(selector) = &bundle.label_selector {
                validate_label_selector(selector, &path.child("labelSelector"), errors);
            }
        }
    }
}

fn validate_certificate(
    certificate: &PodCertificateProjection,
    profile: Profile,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    validate_signer(&certificate.signer_name, &path.child("signerName"), errors);
    validate_user_annotations(&certificate.user_annotations, &path.child("userAnnotations"), errors);
    errors.within(&path.child("user"), certificate.user, UNIX_IDS);
    let post_quantum = if profile.is_on(Gate::PodCertificateMLDSA) { POST_QUANTUM_KEY_TYPES } else { &[] };
    errors.one_of(&path.child("keyType"), &certificate.key_type, &[KEY_TYPES, post_quantum].concat());
    let lifetimes = pod_certificate_lifetimes(&certificate.signer_name);
    if let Some(seconds) = certificate.max_expiration_seconds.filter(|it| !lifetimes.contains(&(*it).into())) {
        // Clients match on these words.
        let (sign, bound) =
            if i64::from(seconds) < *lifetimes.start() { (">=", lifetimes.start()) } else { ("<=", lifetimes.end()) };
        let why = format_args!("if provided, maxExpirationSeconds must be {sign} {bound}");
        errors.invalid(&path.child("maxExpirationSeconds"), seconds, why);
    }

    let files = certificate_files(certificate);
    if files.iter().all(|(_, file)| file.is_empty()) {
        errors.required(path, "needs credentialBundlePath, keyPath or certificateChainPath");
    }
    for (field, file) in files {
        errors.empty_or_matching(&path.child(field), file, file_path);
    }
}
