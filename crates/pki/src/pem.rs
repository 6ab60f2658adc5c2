//! The text form of keys and certificates.

use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::{Error, PrivateKey, Result};

pub fn encode_certificate(der: &[u8]) -> String {
    encode("CERTIFICATE", der)
}

/// Each certificate of a text, without its keys and comments. There is at least one.
pub fn certificates(text: &str) -> Result<Vec<String>> {
    Ok(decode_certificates(text)?.iter().map(|der| encode_certificate(der)).collect())
}

/// An EC key that is alone in the text, in the form that [`PrivateKey::to_pem`] gives. Any other text stays as it is.
pub fn with_sec1_key(text: &str) -> String {
    let is_alone = matches!(pem::parse_many(text).as_deref(), Ok([only]) if only.tag() == "PRIVATE KEY");
    let key = is_alone.then(|| PrivateKey::from_pem(text).ok()?.to_sec1()).flatten();
    key.unwrap_or_else(|| text.to_owned())
}

/// Fails unless the text holds certificates and no other block. The error completes a sentence about a field.
pub fn check_chain(text: &[u8]) -> Result<(), &'static str> {
    let blocks: Vec<_> = blocks(text).collect::<Result<_>>().map_err(|_| "is not valid PEM")?;
    if blocks.is_empty() || blocks.iter().any(|block| block.label != "CERTIFICATE") {
        return Err("must be one or more PEM blocks of the type CERTIFICATE");
    }
    blocks.iter().try_for_each(|block| block.parse_x509().map(drop)).map_err(|_| "holds a malformed certificate")
}

/// Whether a block has lines such as `Proc-Type: 4,ENCRYPTED` before its content.
pub fn has_headers(text: &str) -> bool {
    pem::parse_many(text).is_ok_and(|blocks| blocks.iter().any(|block| block.headers().iter().next().is_some()))
}

pub(crate) fn encode(label: &str, der: &[u8]) -> String {
    pem::encode_config(&Pem::new(label, der), EncodeConfig::new().set_line_ending(LineEnding::LF))
}

pub(crate) fn blocks(text: &[u8]) -> impl Iterator<Item = Result<x509_parser::pem::Pem>> {
    x509_parser::pem::Pem::iter_from_buffer(text).map(|block| block.map_err(|_| Error::NotPem))
}

/// There is at least one.
pub(crate) fn decode_certificates(text: &str) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(unmarked(text.as_bytes()));
    let found: Vec<_> = found.collect::<Result<_, _>>().map_err(|_| Error::NotPem)?;
    if found.is_empty() { Err(Error::NoCertificate) } else { Ok(found) }
}

/// A byte order mark would hide the first block.
pub(crate) fn unmarked(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
