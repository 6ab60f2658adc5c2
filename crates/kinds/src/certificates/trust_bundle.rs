//! ClusterTrustBundle: a set of certificate authorities.

use std::collections::HashSet;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_pki::Certificate;
use kelson_types::certificates::v1::ClusterTrustBundle;
use serde_json::Value;

use super::signer::{trust_bundle_name, validate_signer};
use crate::checks::Checks;
use crate::common::table::{or, row};
use crate::{Column, Context, Profile, Rules, Strategy};

const SIGNER: FieldPath = FieldPath::new("spec.signerName");
const BUNDLE: FieldPath = FieldPath::new("spec.trustBundle");
const MAX_BUNDLE_BYTES: usize = 1024 * 1024;

impl Strategy for ClusterTrustBundle {
    const RULES: Rules = Rules {
        name: names::path_segment,
        unconditional_update: false,
        selectable_fields: &[("spec.signerName", "spec.signerName", "")],
        ..Rules::DEFAULT
    };
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::string("SignerName")];

    fn rules(profile: Profile) -> Rules {
        super::with_generation(Self::RULES, profile)
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        validate_names(self, errors);
        validate_anchors(&self.spec.trust_bundle, errors);
    }

    fn validate_update(&self, old: &Self, _: &Context, errors: &mut FieldErrors) {
        validate_names(self, errors);
        if self.spec.trust_bundle != old.spec.trust_bundle {
            validate_anchors(&self.spec.trust_bundle, errors);
        }
        errors.unchanged(&SIGNER, &self.spec.signer_name, &old.spec.signer_name);
    }

    fn cells(&self, _: Timestamp, _: Profile) -> Vec<Value> {
        row![self.metadata.name, or(&self.spec.signer_name, "<none>")]
    }
}

fn validate_names(bundle: &ClusterTrustBundle, errors: &mut FieldErrors) {
    let signer = &bundle.spec.signer_name;
    errors
        .empty_or_matching(&FieldPath::new("metadata.name"), &bundle.metadata.name, |it| trust_bundle_name(it, signer));
    errors.empty_or_matching(&FieldPath::new("metadata.generateName"), &bundle.metadata.generate_name, |prefix| {
        names::prefix(prefix, |it| trust_bundle_name(it, signer))
    });
    if !signer.is_empty() {
        validate_signer(signer, &SIGNER, errors);
    }
}

fn validate_anchors(text: &str, errors: &mut FieldErrors) {
    if errors.max_bytes(&BUNDLE, text.len(), MAX_BUNDLE_BYTES)
        && let Err(why) = check_anchors(text)
    {
        errors.invalid(&BUNDLE, "<value omitted>", why);
    }
}

fn check_anchors(text: &str) -> Result<(), String> {
    let anchors = Certificate::all_in(text).map_err(|why| why.to_string())?;
    if kelson_pki::pem::has_headers(text) {
        return Err("its PEM blocks may have no headers".to_owned());
    }
    let mut seen = HashSet::new();
    for (index, anchor) in anchors.iter().enumerate() {
        if !anchor.is_authority {
            return Err(format!("entry {index} does not have the CA bit set"));
        }
        if !seen.insert(anchor.der()) {
            return Err(format!("entry {index} repeats an earlier one"));
        }
    }
    Ok(())
}
