//! A signer's one answer to a PodCertificateRequest.

use jiff::{SignedDuration, Timestamp};
use kelson_meta::{FieldErrors, FieldPath};
use kelson_pki::{Certificate, SigningRequest};
use kelson_table::Change;
use kelson_types::certificates::v1::{PodCertificateRequest, PodCertificateRequestStatus as Status};

use super::pod_request::MIN_SECONDS;
use crate::Context;
use crate::checks::Checks;
use crate::common::validate_conditions;

const NO_DOT_BEFORE_THE_INDEX: Change = Change::since("1.38");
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

pub(super) fn validate(request: &PodCertificateRequest, old: &Status, context: &Context, errors: &mut FieldErrors) {
    let (status, path, mut outcomes) = (&request.status, STATUS.child("conditions"), 0);
    for (index, (condition, plain)) in path.items(&status.conditions).enumerate() {
        let index = format!("[{index}]");
        let path = if context.profile.has(NO_DOT_BEFORE_THE_INDEX) { plain } else { path.child(&index) };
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
    validate_conditions(&status.conditions, &path, context.profile, errors);
    if !errors.is_empty() || status == old {
        return;
    }
    match (outcome(old), outcome(status)) {
        (Some(_), _) => errors.invalid(&STATUS, OMITTED, "immutable after the request is issued, denied or failed"),
        (None, None) => errors.invalid(&STATUS, OMITTED, "can change only with a condition Issued, Denied or Failed"),
        (None, Some("Issued")) => validate_issue(request, context.now, errors),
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

#[cfg(test)]
mod tests {
    use kelson_types::Json;
    use serde_json::json;

    use super::*;

    const STUB: &str = "\
        MH8wMwIBADAAMCowBQYDK2VwAyEAsVUWHAq45aEEEWfUlm4YgP1kXWa2Ej2NfUCo5BewBTmgADAFBgMrZXADQQBEnhKaf221yEI4\
        G6Cj7a+Kn4VQhmYMd4EUrQawBtcuEhPHVx1jE/EpUzbGHh85ZiKMXz8XmYQThh//58qXzDEE";
    /// For the key of the stub. It lasts one day.
    const LEAF: &str = "\
-----BEGIN CERTIFICATE-----
MIHmMIGZoAMCAQICFG8/PdmL/zPgi68whXNwDUGvH3FLMAUGAytlcDAMMQowCAYD
VQQDDAFhMB4XDTI2MTIzMTA3MzE1NVoXDTI3MDEwMTA3MzE1NVowDDEKMAgGA1UE
AwwBYTAqMAUGAytlcAMhALFVFhwKuOWhBBFn1JZuGID9ZF1mthI9jX1AqOQXsAU5
ow0wCzAJBgNVHRMEAjAAMAUGAytlcANBAIzlRPASe0dDAfywrWXFoIVutyni9VLB
qtMKUUhCsei7Ski2TqIvQXRSL7qWuiY2GO3H14bFE/1BBcetf8X6gAU=
-----END CERTIFICATE-----
";

    #[test]
    fn the_times_of_an_issued_certificate_must_fit_it_the_request_and_the_clock() {
        let valid = Certificate::first_in(LEAF).unwrap().valid;
        let after = |minutes| valid.start + SignedDuration::from_mins(minutes);
        // In minutes from the start of the certificate, but for the limit.
        let cases = [
            // (now, notBefore, beginRefreshAt, notAfter, maxExpirationSeconds, the field that is refused)
            (4, 0, 10, 1440, 86400, ""),
            (5, 0, 10, 1440, 86400, "status.notBefore"),
            (0, 1, 20, 1440, 86400, "status.notBefore"),
            (0, 0, 10, 1439, 86400, "status.notAfter"),
            (0, 0, 10, 1440, 86399, "status.certificateChain"),
            (0, 0, 9, 1440, 86400, "status.beginRefreshAt"),
            (0, 0, 1431, 1440, 86400, "status.beginRefreshAt"),
        ];
        for (now, start, refresh, end, limit, refused) in cases {
            let [start, refresh, end] = [start, refresh, end].map(|minutes| after(minutes).to_string());
            let request = PodCertificateRequest::from_value(json!({
                "spec": {"stubPKCS10Request": STUB, "maxExpirationSeconds": limit},
                "status": {"certificateChain": LEAF, "notBefore": start, "beginRefreshAt": refresh, "notAfter": end},
            }));
            let mut errors = FieldErrors::default();
            validate_issue(&request, after(now), &mut errors);
            assert_eq!(errors.iter().map(|error| error.field.as_str()).collect::<String>(), refused, "{errors}");
        }
    }
}
