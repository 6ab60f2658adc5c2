//! A CertificateSigningRequest, and what each built-in signer accepts.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::Value;
use x509_parser::{
    certification_request::X509CertificationRequest,
    cri_attributes::ParsedCriAttribute,
    extensions::{GeneralName, ParsedExtension},
    pem::parse_x509_pem,
    prelude::FromDer,
};

use crate::{
    objects::{Condition, Conditions, Meta},
    runtime::kind,
};

pub const CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client";
pub const KUBELET_CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client-kubelet";
pub const KUBELET_SERVING_SIGNER: &str = "kubernetes.io/kubelet-serving";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Request {
    pub metadata: Meta,
    pub spec: RequestSpec,
    pub status: RequestStatus,
}
kind!(Request, "certificates.k8s.io/v1", "CertificateSigningRequest", "certificatesigningrequests");

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RequestSpec {
    /// PEM, in base64.
    pub request: String,
    pub signer_name: String,
    pub usages: Vec<String>,
    pub expiration_seconds: Option<i32>,
    pub username: String,
    pub uid: String,
    pub groups: Vec<String>,
    pub extra: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RequestStatus {
    pub conditions: Vec<Condition>,
    pub certificate: String,
}

/// What a valid request asks to have certified. Its other extensions, such as being a CA, are never granted.
#[derive(Debug)]
pub struct Subject {
    pub common_name: String,
    /// In DER, like the next two. Kept as it came, since a name may repeat an attribute: one for each group.
    pub name: Vec<u8>,
    pub public_key: Vec<u8>,
    pub alternative_names: Option<Vec<u8>>,
}

impl Request {
    /// Nothing more will happen to it.
    pub fn is_closed(&self) -> bool {
        let conditions = &self.status.conditions;
        !self.status.certificate.is_empty() || conditions.is_true("Denied") || conditions.is_true("Failed")
    }

    /// Its subject, or why its signer must refuse it.
    pub fn subject(&self) -> Result<Subject, String> {
        let pem = BASE64_STANDARD.decode(&self.spec.request).map_err(|error| error.to_string())?;
        let (_, pem) = parse_x509_pem(&pem).map_err(|error| format!("the request is not PEM: {error}"))?;
        let (_, parsed) = X509CertificationRequest::from_der(&pem.contents).map_err(|error| error.to_string())?;
        parsed.verify_signature().map_err(|error| format!("the request's signature cannot be verified: {error}"))?;
        let info = &parsed.certification_request_info;

        let extensions = info.iter_attributes().filter_map(|attribute| match attribute.parsed_attribute() {
            ParsedCriAttribute::ExtensionRequest(requested) => Some(&requested.extensions),
            _ => None,
        });
        let alternatives = extensions.flatten().find_map(|extension| match extension.parsed_extension() {
            ParsedExtension::SubjectAlternativeName(names) => Some((extension.value, names.general_names.as_slice())),
            _ => None,
        });
        // Of several common names, authenticators differ on which counts.
        let common_names: Vec<_> =
            info.subject.iter_common_name().map(|name| name.as_str().unwrap_or_default()).collect();
        let groups: Vec<_> = info.subject.iter_organization().map(|name| name.as_str().unwrap_or_default()).collect();
        self.check(&common_names, &groups, alternatives.map_or(&[], |(_, names)| names))?;
        Ok(Subject {
            common_name: common_names.concat(),
            name: info.subject.as_raw().to_vec(),
            public_key: info.subject_pki.raw.to_vec(),
            alternative_names: alternatives.map(|(der, _)| der.to_vec()),
        })
    }

    fn check(&self, common_names: &[&str], groups: &[&str], alternatives: &[GeneralName]) -> Result<(), String> {
        let signer = self.spec.signer_name.as_str();
        let has = |usage: &str| self.spec.usages.iter().any(|asked| asked == usage);
        let purpose = if signer == KUBELET_SERVING_SIGNER { "server auth" } else { "client auth" };
        let allowed = [purpose, "digital signature", "key encipherment"];
        let is_host = |name: &GeneralName| matches!(name, GeneralName::DNSName(_) | GeneralName::IPAddress(_));
        let for_kubelet = signer != CLIENT_SIGNER;
        let faults = [
            (!has(purpose), format!("the usages must include {purpose}")),
            (
                self.spec.usages.iter().any(|usage| !allowed.contains(&usage.as_str())),
                format!("the only usages allowed are {allowed:?}"),
            ),
            (for_kubelet && !has("digital signature"), "the usages must include digital signature".into()),
            (for_kubelet && groups != ["system:nodes"], "the only organization must be system:nodes".into()),
            (
                for_kubelet && !matches!(common_names, [name] if name.starts_with("system:node:")),
                "the only common name must begin with system:node:".into(),
            ),
            (signer == KUBELET_CLIENT_SIGNER && !alternatives.is_empty(), "alternative names are not allowed".into()),
            (
                signer == KUBELET_SERVING_SIGNER && (alternatives.is_empty() || !alternatives.iter().all(is_host)),
                "there must be alternative names, each a DNS name or an IP address".into(),
            ),
        ];
        faults.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, fault)| Err(fault))
    }
}

#[cfg(test)]
pub(super) mod tests {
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
            (Request::default(), Some("not PEM")),
        ];
        for (request, fault) in cases {
            match (request.subject(), fault) {
                (Ok(_), None) => {}
                (Err(error), Some(fault)) if error.contains(fault) => {}
                (outcome, _) => panic!("expected {fault:?}, got {outcome:?}"),
            }
        }
    }
}
