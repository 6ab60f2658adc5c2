//! The parts of a distinguished name that Kubernetes reads.

use x509_parser::asn1_rs::{Oid, Tag, oid};
use x509_parser::oid_registry::{OID_X509_COMMON_NAME, OID_X509_ORGANIZATION_NAME};
use x509_parser::x509::{AttributeTypeAndValue, X509Name};

/// From Kubernetes' own arc.
const UID: Oid = oid!(1.3.6.1.4.1.57683.2);

/// An attribute may be repeated. Its values are in the order of the certificate.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name {
    pub common_names: Vec<String>,
    pub organizations: Vec<String>,
    pub uids: Vec<String>,
}

impl Name {
    /// `None` if a value is not text, since leaving it out would give another identity than others see.
    pub(crate) fn decode(name: &X509Name) -> Option<Self> {
        let values = |oid| name.iter_by_oid(&oid).map(text).collect::<Option<_>>();
        Some(Self {
            common_names: values(OID_X509_COMMON_NAME)?,
            organizations: values(OID_X509_ORGANIZATION_NAME)?,
            uids: values(UID)?,
        })
    }

    /// Of several, the last counts. It is empty if there is none.
    pub fn common_name(&self) -> &str {
        self.common_names.last().map_or("", String::as_str)
    }
}

fn text(attribute: &AttributeTypeAndValue) -> Option<String> {
    let bytes = attribute.attr_value().data;
    match attribute.attr_value().tag() {
        // In practice this is Latin-1.
        Tag::T61String => Some(bytes.iter().copied().map(char::from).collect()),
        Tag::BmpString => match bytes.as_chunks() {
            (units, []) => units.iter().map(|unit| char::from_u32(u16::from_be_bytes(*unit).into())).collect(),
            _ => None,
        },
        _ => attribute.as_str().ok().map(str::to_owned),
    }
}
