//! The extensions of a certificate that bear on whether it is trusted.

use x509_parser::asn1_rs::Oid;
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::{
    BasicConstraints, GeneralName, GeneralSubtree, ParsedExtension, PolicyConstraints, PolicyMapping,
};
use x509_parser::oid_registry as oids;

use super::names::is_constrainable;
use crate::{Error, Result};

/// If one of these cannot be read, it may have been meant to forbid something.
const RESTRICTIONS: [Oid; 9] = [
    oids::OID_X509_EXT_BASIC_CONSTRAINTS,
    oids::OID_X509_EXT_KEY_USAGE,
    oids::OID_X509_EXT_EXTENDED_KEY_USAGE,
    oids::OID_X509_EXT_SUBJECT_ALT_NAME,
    oids::OID_X509_EXT_NAME_CONSTRAINTS,
    oids::OID_X509_EXT_CERTIFICATE_POLICIES,
    oids::OID_X509_EXT_POLICY_MAPPINGS,
    oids::OID_X509_EXT_POLICY_CONSTRAINTS,
    oids::OID_X509_EXT_INHIBIT_ANY_POLICY,
];

#[derive(Default)]
pub(super) struct Extensions<'a> {
    pub has_unknown_critical: bool,
    /// By its extended key usage.
    pub excludes_clients: bool,
    /// By its key usage. That of a client's own certificate does not count.
    pub excludes_issuing: bool,
    pub basic_constraints: Option<BasicConstraints>,
    pub alternative_names: Vec<GeneralName<'a>>,
    pub permitted_names: Vec<GeneralName<'a>>,
    pub excluded_names: Vec<GeneralName<'a>>,
    pub policies: Vec<Oid<'a>>,
    pub policy_mappings: Vec<PolicyMapping<'a>>,
    pub policy_constraints: Option<PolicyConstraints>,
    pub inhibit_any_policy: Option<u32>,
}

impl<'a> Extensions<'a> {
    pub fn of(certificate: &X509Certificate<'a>) -> Result<Self> {
        let mut all = Self::default();
        for extension in certificate.extensions() {
            let is_understood = all.add(extension.parsed_extension());
            if extension.parsed_extension().error().is_some() && RESTRICTIONS.contains(&extension.oid) {
                return Err(Error::MalformedCertificate("an extension cannot be read"));
            }
            all.has_unknown_critical |= extension.critical && !is_understood;
        }
        let mut names = all.alternative_names.iter().chain(&all.permitted_names).chain(&all.excluded_names);
        if names.any(|name| matches!(name, GeneralName::Invalid(..))) {
            return Err(Error::MalformedCertificate("a name in an extension cannot be read"));
        }
        Ok(all)
    }

    /// Returns whether it is understood.
    fn add(&mut self, extension: &ParsedExtension<'a>) -> bool {
        let bases = |list: &Option<Vec<GeneralSubtree<'a>>>| list.iter().flatten().map(|it| it.base.clone()).collect();
        match extension {
            ParsedExtension::BasicConstraints(constraints) => self.basic_constraints = Some(constraints.clone()),
            ParsedExtension::KeyUsage(usage) => self.excludes_issuing = usage.flags != 0 && !usage.key_cert_sign(),
            ParsedExtension::ExtendedKeyUsage(usage) => self.excludes_clients = !(usage.any || usage.client_auth),
            ParsedExtension::SubjectAlternativeName(names) => {
                self.alternative_names = names.general_names.clone();
                return self.alternative_names.iter().any(is_constrainable);
            }
            ParsedExtension::NameConstraints(constraints) => {
                self.permitted_names = bases(&constraints.permitted_subtrees);
                self.excluded_names = bases(&constraints.excluded_subtrees);
                return self.permitted_names.iter().chain(&self.excluded_names).all(is_constrainable);
            }
            ParsedExtension::CertificatePolicies(policies) => {
                self.policies = policies.iter().map(|policy| policy.policy_id.clone()).collect();
            }
            ParsedExtension::PolicyMappings(mappings) => self.policy_mappings = mappings.mappings.clone(),
            ParsedExtension::PolicyConstraints(constraints) => self.policy_constraints = Some(constraints.clone()),
            ParsedExtension::InhibitAnyPolicy(inhibit) => self.inhibit_any_policy = Some(inhibit.skip_certs),
            // Kubernetes knows this one, though it consults no revocation list.
            ParsedExtension::CRLDistributionPoints(_) => {}
            _ => return false,
        }
        true
    }
}
