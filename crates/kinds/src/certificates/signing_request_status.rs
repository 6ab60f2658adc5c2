//! A signing request's status: approvers decide through `/approval`, and signers answer through `/status`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::certificates::v1::{
    CertificateSigningRequestCondition as Condition, CertificateSigningRequestStatus as Status,
};

use crate::checks::{Checks, Seen};

const CONDITIONS: FieldPath = FieldPath::new("status.conditions");
const DECISIONS: [&str; 2] = ["Approved", "Denied"];
/// Conditions that can only be true, and are never taken back.
const FINAL: [&str; 3] = ["Approved", "Denied", "Failed"];

fn find<'a>(status: &'a Status, kind: &str) -> Option<&'a Condition> {
    status.conditions.iter().find(|condition| condition.r#type == kind)
}

/// A signer's edits to a decision are dropped.
pub(super) fn keep_decisions(new: &mut Status, old: &Status) {
    for decision in DECISIONS.into_iter().filter_map(|kind| find(old, kind)) {
        if let Some(edited) = new.conditions.iter_mut().find(|condition| condition.r#type == decision.r#type) {
            edited.clone_from(decision);
        }
    }
}

pub(super) fn stamp_conditions(new: &mut Status, old: &Status, now: Timestamp) {
    let since: BTreeMap<_, _> =
        old.conditions.iter().map(|it| ((&it.r#type, &it.status), it.last_transition_time)).collect();
    for condition in &mut new.conditions {
        if condition.last_update_time.is_zero() {
            condition.last_update_time = now.into();
        }
        if condition.last_transition_time.is_zero() {
            condition.last_transition_time =
                since.get(&(&condition.r#type, &condition.status)).copied().unwrap_or(now.into());
        }
    }
}

pub(super) fn validate_conditions(new: &Status, old: &Status, errors: &mut FieldErrors) {
    let mut types = Seen::new();
    for (condition, path) in CONDITIONS.items(&new.conditions) {
        let kind = condition.r#type.as_str();
        errors.non_empty(&path.child("type"), kind);
        errors.distinct(&path.child("type"), kind, &mut types);
        let allowed: &[&str] = if FINAL.contains(&kind) { &["True"] } else { &["False", "True", "Unknown"] };
        errors.required_one_of(&path.child("status"), &condition.status, allowed);
        if DECISIONS.contains(&kind) && DECISIONS.iter().all(|decision| types.contains(decision)) {
            errors.invalid(&CONDITIONS, kind, "Approved and Denied conditions are mutually exclusive");
        }
    }
    for kind in FINAL.into_iter().filter(|kind| find(old, kind).is_some() && !types.contains(kind)) {
        errors.forbidden(&CONDITIONS, format_args!("the condition {kind} cannot be removed"));
    }
}

/// What a write to `/status` may not do.
pub(super) fn validate_signing(new: &Status, old: &Status, errors: &mut FieldErrors) {
    for kind in DECISIONS.into_iter().filter(|kind| find(new, kind).is_some() && find(old, kind).is_none()) {
        errors.forbidden(&CONDITIONS, format_args!("the condition {kind} can only be added through /approval"));
    }
    if new.certificate == old.certificate {
        return;
    }
    let path = FieldPath::new("status.certificate");
    if !old.certificate.is_empty() {
        errors.forbidden(&path, "cannot change once it is set");
    }
    if let Some(why) = kelson_pki::pem::check_chain(&new.certificate).err().filter(|_| !new.certificate.is_empty()) {
        errors.invalid(&path, "<certificate data>", why);
    }
}
