//! A CertificateSigningRequest, and what each built-in signer accepts.

use std::{collections::BTreeMap, ops::Range};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::{SignedDuration, Timestamp};
use kelson_pki::{AlternativeName, Purpose, SigningRequest, Usages};
use kelson_types::certificates::v1::CertificateSigningRequestStatus;

use crate::{
    objects::{Condition, Conditions, Meta},
    runtime::kind,
    typed::Partial,
};

pub const CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client";
pub const KUBELET_CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client-kubelet";
pub const KUBELET_SERVING_SIGNER: &str = "kubernetes.io/kubelet-serving";

const LONGEST_LIFE: SignedDuration = SignedDuration::from_hours(365 * 24);
/// For clients whose clock is behind.
const BACKDATE: SignedDuration = SignedDuration::from_mins(5);

view! {
    pub struct Request: certificates::v1::CertificateSigningRequest {
        pub metadata: Meta,
        pub spec: RequestSpec,
        pub status: RequestStatus,
    }

    pub struct RequestSpec: certificates::v1::CertificateSigningRequestSpec {
        /// PEM, in base64.
        pub request: String,
        pub signer_name: String,
        pub usages: Vec<String>,
        pub expiration_seconds: Option<i32>,
        pub username: String,
        pub uid: String,
        pub groups: Vec<String>,
        pub extra: BTreeMap<String, Vec<String>>,
    }

    pub struct RequestStatus: certificates::v1::CertificateSigningRequestStatus {
        pub conditions: Vec<Condition>,
        pub certificate: String,
    }
}
kind!(Request);

impl Request {
    /// The status with one more condition. The list has no merge key, so it is written whole.
    pub fn status_with(&self, added: Condition, now: Timestamp) -> Partial<CertificateSigningRequestStatus> {
        let conditions = [&self.status.conditions[..], &[added.after(&[], now)]].concat();
        fields!(certificates::v1::CertificateSigningRequestStatus { conditions: conditions })
    }

    /// Nothing more will happen to it.
    pub fn is_closed(&self) -> bool {
        let conditions = &self.status.conditions;
        !self.status.certificate.is_empty() || conditions.is_true("Denied") || conditions.is_true("Failed")
    }

    /// What it asks to have certified, or why its signer must refuse it.
    pub fn checked(&self) -> Result<SigningRequest, String> {
        let pem = BASE64_STANDARD.decode(&self.spec.request).map_err(|error| error.to_string())?;
        let parsed = SigningRequest::from_pem(&pem).map_err(|error| format!("spec.request: {error}"))?;
        self.check(&parsed).map(|()| parsed)
    }

    pub fn usages(&self) -> Usages {
        Usages {
            purpose: if self.has_usage("server auth") { Purpose::Server } else { Purpose::Client },
            digital_signature: self.has_usage("digital signature"),
            key_encipherment: self.has_usage("key encipherment"),
        }
    }

    /// What a signer grants: a year at most.
    pub fn validity(&self, now: Timestamp) -> Range<Timestamp> {
        let asked = self.spec.expiration_seconds.map(|seconds| SignedDuration::from_secs(seconds.into()));
        now - BACKDATE..now + asked.unwrap_or(LONGEST_LIFE).min(LONGEST_LIFE)
    }

    fn has_usage(&self, usage: &str) -> bool {
        self.spec.usages.iter().any(|asked| asked == usage)
    }

    fn check(
        &self,
        SigningRequest { name, alternative_names: alternatives, .. }: &SigningRequest,
    ) -> Result<(), String> {
        let signer = self.spec.signer_name.as_str();
        let purpose = if signer == KUBELET_SERVING_SIGNER { "server auth" } else { "client auth" };
        let allowed = [purpose, "digital signature", "key encipherment"];
        let for_kubelet = signer != CLIENT_SIGNER;
        let faults = [
            (!self.has_usage(purpose), format!("the usages must include {purpose}")),
            (
                self.spec.usages.iter().any(|usage| !allowed.contains(&usage.as_str())),
                format!("the only usages allowed are {allowed:?}"),
            ),
            (for_kubelet && !self.has_usage("digital signature"), "the usages must include digital signature".into()),
            (
                for_kubelet && name.organizations != ["system:nodes"],
                "the only organization must be system:nodes".into(),
            ),
            (
                // Of several common names, authenticators differ on which counts.
                for_kubelet && !matches!(&name.common_names[..], [name] if name.starts_with("system:node:")),
                "the only common name must begin with system:node:".into(),
            ),
            (signer == KUBELET_CLIENT_SIGNER && !alternatives.is_empty(), "alternative names are not allowed".into()),
            (
                signer == KUBELET_SERVING_SIGNER
                    && (alternatives.is_empty() || alternatives.contains(&AlternativeName::Other)),
                "there must be alternative names, each a DNS name or an IP address".into(),
            ),
        ];
        faults.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, fault)| Err(fault))
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};

    use super::*;

    pub fn request(signer: &str, name: &str, groups: &[&str], hosts: &[&str], usages: &str) -> Request {
        let mut params = CertificateParams::new(hosts.iter().map(|host| host.to_string()).collect::<Vec<_>>()).unwrap();
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, name);
        // rcgen keeps one value for each type, so the second group spells out the same OID.
        for (r#type, group) in
            [DnType::OrganizationName, DnType::CustomDnType(vec![2, 5, 4, 10])].into_iter().zip(groups)
        {
            params.distinguished_name.push(r#type, *group);
        }
        let pem = params.serialize_request(&KeyPair::generate().unwrap()).unwrap().pem().unwrap();
        let (request, usages) = (BASE64_STANDARD.encode(pem), usages.split(',').map(str::to_owned).collect());
        Request {
            spec: RequestSpec { request, usages, signer_name: signer.into(), ..<_>::default() },
            ..<_>::default()
        }
    }

    #[test]
    fn a_certificate_lasts_as_long_as_was_asked_up_to_a_year() {
        for (asked, granted) in [(Some(3600), 3600), (None, 365 * 86400), (Some(i32::MAX), 365 * 86400)] {
            let request =
                Request { spec: RequestSpec { expiration_seconds: asked, ..<_>::default() }, ..<_>::default() };
            let valid = request.validity(Timestamp::UNIX_EPOCH);
            assert_eq!([valid.start.as_second(), valid.end.as_second()], [-300, granted]);
        }
    }

    #[test]
    fn each_signer_certifies_only_what_it_is_for() {
        let (node, nodes) = ("system:node:a", &["system:nodes"][..]);
        let (client, server) = ("client auth,digital signature", "server auth,digital signature");
        let cases = [
            (request(CLIENT_SIGNER, "jane", &["devs"], &[], "client auth"), None),
            (request(CLIENT_SIGNER, "jane", &[], &[], server), Some("must include client auth")),
            (request(CLIENT_SIGNER, "jane", &[], &[], "client auth,cert sign"), Some("only usages")),
            (request(KUBELET_CLIENT_SIGNER, node, nodes, &[], client), None),
            (request(KUBELET_CLIENT_SIGNER, "jane", nodes, &[], client), Some("common name")),
            (
                request(KUBELET_CLIENT_SIGNER, node, &["system:nodes", "system:masters"], &[], client),
                Some("organization"),
            ),
            (request(KUBELET_CLIENT_SIGNER, node, nodes, &["a"], client), Some("not allowed")),
            (request(KUBELET_SERVING_SIGNER, node, nodes, &["a", "192.0.2.1"], server), None),
            (request(KUBELET_SERVING_SIGNER, node, nodes, &[], server), Some("must be alternative names")),
            (Request::default(), Some("PEM block")),
        ];
        for (request, fault) in cases {
            match (request.checked(), fault) {
                (Ok(_), None) => {}
                (Err(error), Some(fault)) if error.contains(fault) => {}
                (outcome, _) => panic!("expected {fault:?}, got {outcome:?}"),
            }
        }
    }
}
