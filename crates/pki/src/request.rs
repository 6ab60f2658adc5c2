//! Reading a PKCS #10 request for a certificate.

use std::net::IpAddr;

use x509_parser::certification_request::X509CertificationRequest;
use x509_parser::cri_attributes::ParsedCriAttribute;
use x509_parser::extensions::{GeneralName, ParsedExtension};
use x509_parser::prelude::FromDer;

use crate::issue::Content;
use crate::{Error, KeyType, Name, Result, key, pem, signature};

/// What a request asks to have certified. Its other extensions, such as being a CA, are never granted.
#[derive(Debug)]
pub struct SigningRequest {
    pub name: Name,
    pub alternative_names: Vec<AlternativeName>,
    pub key_type: KeyType,
    pub(crate) content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AlternativeName {
    Dns(String),
    Address(IpAddr),
    Other,
}

impl AlternativeName {
    pub(crate) fn of(name: &GeneralName) -> Self {
        match *name {
            GeneralName::DNSName(name) => Self::Dns(name.to_owned()),
            GeneralName::IPAddress(bytes) => {
                let address = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
                let address = address.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from));
                address.map_or(Self::Other, Self::Address)
            }
            _ => Self::Other,
        }
    }
}

impl SigningRequest {
    /// The request must be signed by the key that it asks a certificate for.
    pub fn from_pem(text: &[u8]) -> Result<Self> {
        Self::from_der(&decode(text)?)
    }

    pub fn from_der(der: &[u8]) -> Result<Self> {
        let (request, name) = parse(der)?;
        let info = &request.certification_request_info;
        signature::verify_request(&request)?;
        let key_type = KeyType::of(&info.subject_pki).ok_or(Error::UnsupportedSignature)?;

        let extensions = info.iter_attributes().filter_map(|attribute| match attribute.parsed_attribute() {
            ParsedCriAttribute::ExtensionRequest(requested) => Some(&requested.extensions),
            _ => None,
        });
        let alternatives = extensions.flatten().find_map(|extension| match extension.parsed_extension() {
            ParsedExtension::SubjectAlternativeName(names) => Some((extension.value, &names.general_names)),
            _ => None,
        });
        let kinds = alternatives.iter().flat_map(|(_, names)| *names).map(AlternativeName::of);
        let content = Content {
            name: info.subject.as_raw().to_vec(),
            public_key: info.subject_pki.raw.to_vec(),
            alternative_names: alternatives.map(|(der, _)| der.to_vec()),
        };
        Ok(Self { name, alternative_names: kinds.collect(), key_type, content })
    }

    pub fn key_fingerprint(&self) -> String {
        key::fingerprint(&self.content.public_key)
    }

    /// The name that a request asks for, whether or not it is properly signed.
    pub fn name_in(text: &[u8]) -> Result<Name> {
        parse(&decode(text)?).map(|(_, name)| name)
    }
}

fn decode(text: &[u8]) -> Result<Vec<u8>> {
    let block = pem::blocks(text).next().and_then(Result::ok).filter(|block| block.label == "CERTIFICATE REQUEST");
    block.map(|block| block.contents).ok_or(Error::NoRequest)
}

fn parse(der: &[u8]) -> Result<(X509CertificationRequest<'_>, Name)> {
    let Ok(([], request)) = X509CertificationRequest::from_der(der) else { return Err(Error::MalformedRequest) };
    let name = Name::decode(&request.certification_request_info.subject).ok_or(Error::MalformedRequest)?;
    Ok((request, name))
}
