//! Reading a certificate.

use std::collections::HashSet;
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::{GeneralName, ParsedExtension};
use x509_parser::oid_registry::OID_X509_EXT_SUBJECT_ALT_NAME;
use x509_parser::time::ASN1Time;
use x509_parser::x509::X509Version;

use crate::{AlternativeName, Error, Name, PrivateKey, Result, SigningRequest, pem, signature};

#[derive(Clone, Debug)]
pub struct Certificate {
    pub name: Name,
    pub valid: Range<Timestamp>,
    pub is_authority: bool,
    /// In DER, like the next two.
    pub(crate) subject: Vec<u8>,
    pub(crate) alternative_names: Option<Vec<u8>>,
    der: Vec<u8>,
    pub(crate) key_id: Option<Vec<u8>>,
}

impl Certificate {
    pub fn first_in(text: &str) -> Result<Self> {
        Self::from_der(&pem::decode_certificates(text)?.swap_remove(0))
    }

    /// There is at least one. A block of another type is an error.
    pub fn all_in(text: &str) -> Result<Vec<Self>> {
        let blocks = ::pem::parse_many(text).map_err(|_| Error::NotPem)?;
        if blocks.is_empty() {
            return Err(Error::NoCertificate);
        }
        let read = |block: &::pem::Pem| match block.tag() {
            "CERTIFICATE" => Self::from_der(block.contents()),
            other => Err(Error::OtherBlock(other.chars().take(64).collect())),
        };
        blocks.iter().map(read).collect()
    }

    fn from_der(der: &[u8]) -> Result<Self> {
        let parsed = parse(der)?;
        let alternatives = parsed.extensions().iter().find(|it| it.oid == OID_X509_EXT_SUBJECT_ALT_NAME);
        let key_id = parsed.extensions().iter().find_map(|extension| match extension.parsed_extension() {
            ParsedExtension::SubjectKeyIdentifier(id) => Some(id.0.to_vec()),
            _ => None,
        });
        Ok(Self {
            name: subject_name(&parsed)?,
            valid: validity(&parsed),
            is_authority: parsed.is_ca(),
            subject: parsed.subject().as_raw().to_vec(),
            alternative_names: alternatives.map(|extension| extension.value.to_vec()),
            der: der.to_vec(),
            key_id,
        })
    }

    /// When a third of its time is left, or a third of `lifetime` if that is less.
    pub fn renewal_time(&self, lifetime: SignedDuration) -> Timestamp {
        self.valid.end - self.valid.end.duration_since(self.valid.start).clamp(SignedDuration::ZERO, lifetime) / 3
    }

    /// Whether it is valid and needs no renewal. One that was made under a clock that ran ahead is not valid yet.
    pub fn is_fresh(&self, lifetime: SignedDuration, now: Timestamp) -> bool {
        (self.valid.start..self.renewal_time(lifetime)).contains(&now)
    }

    pub fn is_for(&self, key: &PrivateKey) -> bool {
        parse(&self.der).is_ok_and(|own| *own.public_key().subject_public_key.data == *key.public_bits())
    }

    /// Whether it certifies the key of this request.
    pub fn answers(&self, request: &SigningRequest) -> bool {
        parse(&self.der).is_ok_and(|own| own.public_key().raw == request.content.public_key)
    }

    pub fn key_fingerprint(&self) -> String {
        parse(&self.der).map(|own| crate::key::fingerprint(own.public_key().raw)).unwrap_or_default()
    }

    /// The DNS names and IP addresses that it is for.
    pub fn hosts(&self) -> Vec<AlternativeName> {
        let Ok(parsed) = parse(&self.der) else { return Vec::new() };
        let names = parsed.subject_alternative_name().ok().flatten();
        names.iter().flat_map(|names| &names.value.general_names).map(AlternativeName::of).collect()
    }

    /// A DNS name with an empty part, or a mail address that is not one name at one domain.
    pub fn malformed_alternative_name(&self) -> Option<String> {
        let parsed = parse(&self.der).ok()?;
        let is_dotted = |text: &str| !text.split('.').any(str::is_empty);
        let is_half = |text: &str| is_dotted(text) && !text.contains(['@', ' ']);
        let is_address = |text: &str| text.split_once('@').is_some_and(|(user, host)| is_half(user) && is_half(host));
        parsed.subject_alternative_name().ok()??.value.general_names.iter().find_map(|name| match *name {
            GeneralName::DNSName(host) if !is_dotted(host) => Some(host.to_owned()),
            GeneralName::RFC822Name(address) if !is_address(address) => Some(address.to_owned()),
            _ => None,
        })
    }

    pub fn der(&self) -> &[u8] {
        &self.der
    }

    pub fn is_signed_by(&self, authority: &Self) -> bool {
        let (Ok(own), Ok(signer)) = (parse(&self.der), parse(&authority.der)) else { return false };
        own.issuer().as_raw() == authority.subject && signature::verify_certificate(&own, &signer).is_ok()
    }

    pub fn to_pem(&self) -> String {
        pem::encode_certificate(&self.der)
    }
}

/// Also refuses what two readers could understand differently.
pub(crate) fn parse(der: &[u8]) -> Result<X509Certificate<'_>> {
    let Ok(([], parsed)) = x509_parser::parse_x509_certificate(der) else {
        return Err(Error::MalformedCertificate("it is not X.509"));
    };
    let mut seen = HashSet::new();
    let fault = if parsed.version().0 > X509Version::V3.0 {
        "its version is unknown"
    } else if parsed.version() != X509Version::V3 && !parsed.extensions().is_empty() {
        "only version 3 has extensions"
    } else if !has_exact_frame(der) {
        "its signature is badly framed"
    } else if !parsed.extensions().iter().all(|extension| seen.insert(extension.oid.as_bytes())) {
        "it repeats an extension"
    } else {
        return Ok(parsed);
    };
    Err(Error::MalformedCertificate(fault))
}

/// No signature covers the frame around the signed part, and x509-parser reads it loosely. It must be DER, and repeat
/// the algorithm that the signed part names.
fn has_exact_frame(der: &[u8]) -> bool {
    let is_exact = yasna::parse_der(der, |frame| {
        frame.read_sequence(|fields| {
            let signed = fields.next().collect_sequence_of(|field| field.read_der())?;
            let (algorithm, (_, bits)) = (fields.next().read_der()?, fields.next().read_bitvec_bytes()?);
            // Only a version and a serial number come before it, and neither is a SEQUENCE.
            Ok(signed.iter().find(|field| field.starts_with(&[0x30])) == Some(&algorithm) && bits % 8 == 0)
        })
    });
    is_exact == Ok(true)
}

pub(crate) fn subject_name(certificate: &X509Certificate) -> Result<Name> {
    Name::decode(certificate.subject()).ok_or(Error::MalformedCertificate("its subject is not text"))
}

pub(crate) fn validity(certificate: &X509Certificate) -> Range<Timestamp> {
    let time = |time: ASN1Time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX);
    time(certificate.validity().not_before)..time(certificate.validity().not_after)
}
