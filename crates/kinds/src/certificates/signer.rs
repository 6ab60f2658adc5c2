//! The names of signers, and what else the group's kinds share with the volumes that ask for certificates.

use std::collections::BTreeMap;

use kelson_meta::{FieldErrors, FieldPath, names};

use crate::checks::Checks;

const MAX_DOMAIN_BYTES: usize = 253;
/// Room for a domain, a namespace and a name.
const MAX_SIGNER_BYTES: usize = 571;
const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

pub(crate) fn validate_signer(signer: &str, path: &FieldPath, errors: &mut FieldErrors) {
    errors.required_matching(path, signer, |signer| {
        let parts = signer.split_once('/').filter(|(domain, _)| domain.contains('.'));
        let (domain, name) = parts.ok_or("must be a domain and a name, as in example.com/signer-name")?;
        domain.split('.').try_for_each(names::dns_label)?;
        name.split('.').try_for_each(names::dns_subdomain)
    });
    if let Some((domain, _)) = signer.split_once('/') {
        errors.max_bytes(path, domain.len(), MAX_DOMAIN_BYTES);
        errors.max_bytes(path, signer.len(), MAX_SIGNER_BYTES);
    }
}

/// A bundle's name starts with its signer's, so that only those who may attest for a signer can take such a name.
pub(super) fn trust_bundle_name(name: &str, signer: &str) -> names::Verdict {
    if signer.is_empty() {
        return names::dns_subdomain(name);
    }
    let rest = name.strip_prefix(&format!("{}:", signer.replace('/', ":")));
    names::dns_subdomain(rest.ok_or("must start with the signer's name, as in example.com:signer-name:bundle")?)
}

/// What a pod's author passes on to a signer.
pub(crate) fn validate_user_annotations(
    annotations: &BTreeMap<String, String>,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    for key in annotations.keys() {
        errors.required_matching(path, key, |key| {
            names::qualified_name(&key.to_lowercase())?;
            key.contains('/').then_some(()).ok_or("must have a domain, as in example.com/name")
        });
    }
    let size = annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
    errors.max_bytes(path, size, MAX_ANNOTATION_BYTES);
}
