//! A signer's one answer to a PodCertificateRequest.

use jiff::{SignedDuration, Timestamp};
use kelson_meta::{FieldErrors, FieldPath};
use kelson_pki::{Certificate, SigningRequest};
use kelson_types::certificates::v1::{PodCertificateRequest, PodCertificateRequestStatus as Status};

use super::pod_request::MIN_SECONDS;
use crate::checks::Checks;
use crate::common::validate_conditions;

const STATUS: FieldPath = FieldPath::new("status");
const CHAIN: FieldPath = FieldPath::new("status.certificateChain");
const OUTCOMES: &[&str] = &["Issued", "Denied", "Failed"];
const OMITTED: &str = "<value omitted>";
const MAX_CHAIN_BYTES: usize = 100 * 1024;
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);
/// The time to refresh keeps this far from both ends of the certificate's life.
const REFRESH_MARGIN: SignedDuration = SignedDuration::from_mins(10);

pub(super) fn outcome(status: &Status) -> Option<&str> {
    status.conditions.iter().map(|condition| condition.r#type.as_str()).find(|kind| OUTCOMES.contains(kind))
}

pub(super) fn validate(request: &PodCertificateRequest, old: &Status, now: Timestamp, errors: &mut FieldErrors) {
    let (status, path, mut outcomes) = (&request.status, STATUS.child("conditions"), 0);
    for (index, condition) in status.conditions.iter().enumerate() {
        // Kubernetes puts a dot before these indexes.
        let index = format!("[{index}]");
        let path = path.child(&index);
        if errors.one_of(&path.child("type"), &condition.r#type, OUTCOMES) {
            outcomes += 1;
            if outcomes > 1 {
                errors.invalid(
                    &path.child("type"),
                    &condition.r#type,
                    "only one of Issued, Denied and Failed may be set",
                );
            }
            errors.one_of(&path.child("status"), &condition.status, &["True"]);
        }
    }
    validate_conditions(&status.conditions, &path, errors);
    if !errors.is_empty() || status == old {
        return;
    }
    match (outcome(old), outcome(status)) {
        (Some(_), _) => errors.invalid(&STATUS, OMITTED, "immutable after the request is issued, denied or failed"),
        (None, None) => errors.invalid(&STATUS, OMITTED, "can change only with a condition Issued, Denied or Failed"),
        (None, Some("Issued")) => validate_issue(request, now, errors),
        (None, Some(_)) if *status != (Status { conditions: status.conditions.clone(), ..Status::default() }) => {
            errors.invalid(&STATUS, OMITTED, "a request that is denied or has failed has only conditions");
        }
        (None, Some(_)) => {}
    }
}

fn validate_issue(request: &PodCertificateRequest, now: Timestamp, errors: &mut FieldErrors) {
    let status = &request.status;
    if !errors.max_bytes(&CHAIN, status.certificate_chain.len(), MAX_CHAIN_BYTES) {
        return;
    }
    let valid = match leaf(request) {
        Ok(leaf) => leaf.valid,
        Err(why) => return errors.invalid(&CHAIN, OMITTED, why),
    };
    let times =
        [("notBefore", status.not_before), ("notAfter", status.not_after), ("beginRefreshAt", status.begin_refresh_at)];
    let times = times.map(|(field, time)| {
        if time.is_none() {
            errors.required(&STATUS.child(field), "an issued certificate needs it");
        }
        time.map(|time| time.timestamp())
    });
    let [Some(start), Some(end), Some(refresh)] = times else { return };
    let lifetimes = MIN_SECONDS..=request.spec.max_expiration_seconds.unwrap_or_default().into();
    let (field, time, why) = if start != valid.start {
        ("notBefore", start, "must be the time in the leaf certificate")
    } else if start.duration_since(now).abs() >= MAX_CLOCK_SKEW {
        ("notBefore", start, "must be within 5 minutes of the server's time")
    } else if end != valid.end {
        ("notAfter", end, "must be the time in the leaf certificate")
    } else if !lifetimes.contains(&end.duration_since(start).as_secs()) {
        ("certificateChain", end, "the leaf certificate must last from one hour up to spec.maxExpirationSeconds")
    } else if refresh.duration_since(start).min(end.duration_since(refresh)) < REFRESH_MARGIN {
        ("beginRefreshAt", refresh, "must be at least 10 minutes after notBefore and 10 minutes before notAfter")
    } else {
        return;
    };
    errors.invalid(&STATUS.child(field), time.to_string(), why);
}

fn leaf(request: &PodCertificateRequest) -> Result<Certificate, String> {
    let leaf = Certificate::all_in(&request.status.certificate_chain).map_err(|why| why.to_string())?.swap_remove(0);
    if !SigningRequest::from_der(&request.spec.stub_pkcs10_request).is_ok_and(|stub| leaf.answers(&stub)) {
        return Err("the leaf certificate was not issued to the requested public key".to_owned());
    }
    match leaf.malformed_alternative_name() {
        Some(name) => Err(format!("the leaf certificate has the malformed name {name:?}")),
        None => Ok(leaf),
    }
}
