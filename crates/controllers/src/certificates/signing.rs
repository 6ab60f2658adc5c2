//! Issues the certificates of approved requests to the built-in signers.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use kelson_meta::ApiError;
use kelson_pki::Authority;

use super::request::{CLIENT_SIGNER, KUBELET_CLIENT_SIGNER, KUBELET_SERVING_SIGNER, Request};
use crate::{
    Changing, Config,
    objects::{Condition, Conditions},
    runtime::{Controller, Patch, Plan, Setup},
};

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let (requests, authority) = (setup.watch::<Request>(), config.certificate_authority.clone());
    requests.wakes(&setup.queue());
    let clock = setup.clock();
    // Other programs check the dates, and their time is not advanced with the cluster's.
    setup.planner(move |key, _| {
        let now = clock.real_now();
        let authority = authority.as_ref().map(Changing::get);
        requests.get(key).map_or_else(Plan::new, |request| plan(&request, authority.as_ref(), now))
    })
}

fn plan(request: &Request, authority: Option<&Authority>, now: Timestamp) -> Plan {
    let ours = [CLIENT_SIGNER, KUBELET_CLIENT_SIGNER, KUBELET_SERVING_SIGNER].contains(&&*request.spec.signer_name);
    if !ours || request.is_closed() || !request.status.conditions.is_true("Approved") {
        return Plan::new();
    }
    let Some(authority) = authority else {
        return Plan::new().warn(request, "NoSigningKey", "The server does not have its client CA's key");
    };
    let status = match request.checked() {
        Ok(checked) => match authority.sign(&checked, request.usages(), request.validity(now), now) {
            Ok(pem) => {
                fields!(certificates::v1::CertificateSigningRequestStatus { certificate: BASE64_STANDARD.encode(pem) })
            }
            Err(error) => return Plan::new().fail(ApiError::internal(error)),
        },
        Err(fault) => request.status_with(Condition::new("Failed", true, "SignerValidationFailure", fault), now),
    };
    Plan::new().patch(request, Patch::status(status))
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use kelson_pki::{Identity, PrivateKey};

    use super::*;
    use crate::{
        certificates::request::tests::request,
        testing::{assert_plan, at},
    };

    #[test]
    fn an_approved_request_is_signed_or_failed() {
        let (key, now) = (PrivateKey::generate().unwrap(), at("00:00:00"));
        let certificate = Authority::self_signed("ca", &key, SignedDuration::from_hours(24), now).unwrap();
        let authority = Authority::new(&Identity { certificate, key: key.to_pem() }).unwrap();
        let cases = [
            // (rule, signer, usages, decision, there is a key, expected)
            ("approved", CLIENT_SIGNER, "client auth", "Approved", true, "patch /status certificate="),
            ("denied", CLIENT_SIGNER, "client auth", "Denied", true, ""),
            ("for another signer", "example.com/own", "client auth", "Approved", true, ""),
            ("for another use", CLIENT_SIGNER, "server auth", "Approved", true, "patch type:Approved type:Failed"),
            ("without a key", CLIENT_SIGNER, "client auth", "Approved", false, "warn NoSigningKey"),
        ];
        for (rule, signer, usages, decision, has_key, expected) in cases {
            let mut request = request(signer, "jane", &[], &[], usages);
            request.status.conditions.push(Condition::new(decision, true, "", ""));
            assert_plan(plan(&request, has_key.then_some(&authority), now), expected, rule);
        }
    }
}
