//! The standard form of a status condition.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::{Change, Profile};
use kelson_types::meta::v1::Condition;

use crate::checks::{Checks, Seen};

/// An empty field is reported as required, and a repeat on its item.
const REPORTS_MISSING_FIELDS: Change = Change::since("1.37");
const MAX_REASON_BYTES: usize = 1024;
const MAX_MESSAGE_BYTES: usize = 32 * 1024;

pub fn validate_conditions(conditions: &[Condition], path: &FieldPath, profile: Profile, errors: &mut FieldErrors) {
    let mut types = Seen::new();
    for (condition, path) in path.items(conditions) {
        let (kind, status, is_newer) = (path.child("type"), path.child("status"), profile.has(REPORTS_MISSING_FIELDS));
        errors.distinct(if is_newer { &path } else { &kind }, &condition.r#type, &mut types);
        if !is_newer || errors.non_empty(&kind, &condition.r#type) {
            errors.check(&kind, &condition.r#type, names::qualified_name);
        }
        if !is_newer || errors.non_empty(&status, &condition.status) {
            errors.check_one_of(&status, &condition.status, &["False", "True", "Unknown"]);
        }
        errors.at_least(&path.child("observedGeneration"), condition.observed_generation, 0);
        if condition.last_transition_time.is_zero() {
            errors.required(&path.child("lastTransitionTime"), "");
        }
        errors.required_matching(&path.child("reason"), &condition.reason, reason);
        errors.max_bytes(&path.child("reason"), condition.reason.len(), MAX_REASON_BYTES);
        errors.max_bytes(&path.child("message"), condition.message.len(), MAX_MESSAGE_BYTES);
    }
}

fn reason(text: &str) -> names::Verdict {
    let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && !text.ends_with([',', ':'])
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_,:".contains(&byte));
    if is_word {
        Ok(())
    } else {
        Err("must be a word such as MyReason: a letter, then letters, digits, '_', ',' or ':'")
    }
}
