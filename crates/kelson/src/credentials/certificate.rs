//! What kelson needs to know about a certificate that it finds.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use rcgen::KeyPair;
use x509_parser::oid_registry::OID_X509_EXT_SUBJECT_ALT_NAME;
use x509_parser::parse_x509_certificate;
use x509_parser::time::ASN1Time;

const TAG: &str = "CERTIFICATE";

#[derive(Clone)]
pub(crate) struct Certificate {
    der: Vec<u8>,
    pub common_name: String,
    pub valid: Range<Timestamp>,
    pub(super) is_authority: bool,
    /// In DER, like the next.
    pub(super) subject: Vec<u8>,
    pub(super) alternative_names: Option<Vec<u8>>,
}

impl Certificate {
    pub(crate) fn first_in(pem: &str) -> Result<Self> {
        let der = parse(pem)?.swap_remove(0);
        let (_, parsed) = parse_x509_certificate(&der).context("its first certificate is malformed")?;
        let time = |time: ASN1Time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX);
        let name = parsed.subject().iter_common_name().last().and_then(|name| name.as_str().ok());
        let alternatives = parsed.extensions().iter().find(|it| it.oid == OID_X509_EXT_SUBJECT_ALT_NAME);
        Ok(Self {
            common_name: name.unwrap_or_default().to_owned(),
            valid: time(parsed.validity().not_before)..time(parsed.validity().not_after),
            is_authority: parsed.is_ca(),
            subject: parsed.subject().as_raw().to_vec(),
            alternative_names: alternatives.map(|extension| extension.value.to_vec()),
            der: der.clone(),
        })
    }

    /// When a third of its time is left, or a third of `lifetime` if that is less.
    pub(crate) fn renewal_time(&self, lifetime: SignedDuration) -> Timestamp {
        self.valid.end - self.valid.end.duration_since(self.valid.start).clamp(SignedDuration::ZERO, lifetime) / 3
    }

    pub(super) fn is_signed_by(&self, authority: &Self) -> bool {
        let (Ok((_, own)), Ok((_, signer))) =
            (parse_x509_certificate(&self.der), parse_x509_certificate(&authority.der))
        else {
            return false;
        };
        own.issuer().as_raw() == authority.subject && own.verify_signature(Some(signer.public_key())).is_ok()
    }

    pub(super) fn is_for(&self, key: &KeyPair) -> bool {
        parse_x509_certificate(&self.der)
            .is_ok_and(|(_, own)| *own.public_key().subject_public_key.data == *key.public_key_raw())
    }

    pub(super) fn to_pem(&self) -> String {
        to_pem(TAG, &self.der)
    }
}

/// A PEM text without its keys and comments.
pub(crate) fn only_certificates(pem: &str) -> Result<String> {
    Ok(blocks(pem)?.concat())
}

/// Each certificate of a PEM text. There is at least one.
pub(super) fn blocks(pem: &str) -> Result<Vec<String>> {
    Ok(parse(pem)?.iter().map(|der| to_pem(TAG, der)).collect())
}

pub(crate) fn to_pem(tag: &str, der: &[u8]) -> String {
    pem::encode_config(&pem::Pem::new(tag, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}

fn parse(pem: &str) -> Result<Vec<Vec<u8>>> {
    let blocks = pem::parse_many(pem).context("it is not valid PEM")?;
    let found: Vec<_> = blocks.into_iter().filter(|block| block.tag() == TAG).map(pem::Pem::into_contents).collect();
    ensure!(!found.is_empty(), "it holds no PEM certificate");
    Ok(found)
}
