//! CertificateSigningRequest.

use jiff::{SignedDuration, Timestamp};
use kelson_meta::{FieldErrors, FieldPath, human_duration, names};
use kelson_pki::SigningRequest;
use kelson_types::certificates::v1::CertificateSigningRequest;
use serde_json::Value;

use super::{signing_request_status as status, validate_signer};
use crate::checks::{Checks, Seen};
use crate::common::table::{age, join, row};
use crate::{Column, Context, MetadataAccess, Part, Profile, Rules, Strategy};

const SPEC: FieldPath = FieldPath::new("spec");
const USAGES: &[&str] = &[
    "any",
    "cert sign",
    "client auth",
    "code signing",
    "content commitment",
    "crl sign",
    "data encipherment",
    "decipher only",
    "digital signature",
    "email protection",
    "encipher only",
    "ipsec end system",
    "ipsec tunnel",
    "ipsec user",
    "key agreement",
    "key encipherment",
    "microsoft sgc",
    "netscape sgc",
    "ocsp signing",
    "s/mime",
    "server auth",
    "signing",
    "timestamping",
];

impl Strategy for CertificateSigningRequest {
    const RULES: Rules = Rules {
        name: names::path_segment,
        selectable_fields: &[("spec.signerName", "spec.signerName", "")],
        status_metadata: MetadataAccess::ALL,
        parts: &[Part { name: "approval", path: &["status", "conditions"], metadata: MetadataAccess::ALL }],
        ..Rules::DEFAULT
    };
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::AGE,
        Column::string("SignerName"),
        Column::string("Requestor"),
        Column::string("RequestedDuration"),
        Column::string("Condition"),
    ];

    /// Approvers trust these fields, so they come from the credentials and never from the body.
    fn prepare_create(&mut self, context: &Context) {
        self.spec.username.clone_from(&context.user.name);
        self.spec.uid.clone_from(&context.user.uid);
        self.spec.groups.clone_from(&context.user.groups);
        self.spec.extra.clone_from(&context.user.extra);
    }

    fn prepare_update(&mut self, old: &Self, _: &Context) {
        self.spec.clone_from(&old.spec);
    }

    fn prepare_subresource(&mut self, old: &Self, context: &Context) {
        if context.subresource == "status" {
            status::keep_decisions(&mut self.status, &old.status);
        }
        status::stamp_conditions(&mut self.status, &old.status, context.now);
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        if let Err(why) = SigningRequest::from_pem(&self.spec.request) {
            errors.invalid(&SPEC.child("request"), "<request>", why.to_string());
        }
        errors.has_items(&SPEC.child("usages"), &self.spec.usages);
        let mut usages = Seen::new();
        for (usage, path) in SPEC.child("usages").items(&self.spec.usages) {
            errors.one_of(&path, usage, USAGES);
            errors.distinct(&path, usage, &mut usages);
        }
        validate_signer(&self.spec.signer_name, &SPEC.child("signerName"), errors);
        if self.spec.signer_name == "kubernetes.io/legacy-unknown" {
            let why = "the legacy signer cannot be asked for new certificates";
            errors.invalid(&SPEC.child("signerName"), &self.spec.signer_name, why);
        }
        errors.at_least(&SPEC.child("expirationSeconds"), self.spec.expiration_seconds, 600);
    }

    /// Only the metadata can have changed.
    fn validate_update(&self, _: &Self, _: &Context, _: &mut FieldErrors) {}

    fn validate_status(&self, old: &Self, _: &Context, errors: &mut FieldErrors) {
        status::validate_conditions(&self.status, &old.status, errors);
        status::validate_signing(&self.status, &old.status, errors);
    }

    fn validate_part(&self, old: &Self, _: &Context, errors: &mut FieldErrors) {
        status::validate_conditions(&self.status, &old.status, errors);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let has = |kind: &&str| self.status.conditions.iter().any(|condition| condition.r#type == *kind);
        let states = [
            Some(["Denied", "Approved"].into_iter().find(has).unwrap_or("Pending")),
            Some("Failed").filter(has),
            (!self.status.certificate.is_empty()).then_some("Issued"),
        ];
        let duration =
            self.spec.expiration_seconds.map(|seconds| human_duration(SignedDuration::from_secs(seconds.into())));
        row![
            self.metadata.name,
            age(&self.metadata, now),
            self.spec.signer_name,
            self.spec.username,
            duration.as_deref().unwrap_or("<none>"),
            join(states.into_iter().flatten(), ","),
        ]
    }
}
