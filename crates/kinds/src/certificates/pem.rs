//! The two PEM fields of a signing request.

use x509_parser::certification_request::X509CertificationRequest;
use x509_parser::error::X509Error;
use x509_parser::pem::Pem;
use x509_parser::prelude::FromDer;

/// The request must be signed by the key that it asks a certificate for.
pub(super) fn check_request(text: &[u8]) -> Result<(), &'static str> {
    let block =
        Pem::iter_from_buffer(text).next().and_then(Result::ok).filter(|block| block.label == "CERTIFICATE REQUEST");
    let block = block.ok_or("PEM block type must be CERTIFICATE REQUEST")?;
    let (_, request) = X509CertificationRequest::from_der(&block.contents).map_err(|_| "is not a PKCS #10 request")?;
    request.verify_signature().map_err(|error| match error {
        X509Error::SignatureUnsupportedAlgorithm => "must be signed with RSA, ECDSA on P-256 or P-384, or Ed25519",
        _ => "has a signature that does not verify, or an RSA key of under 2048 bits",
    })
}

pub(super) fn check_chain(text: &[u8]) -> Result<(), &'static str> {
    let blocks: Vec<Pem> = Pem::iter_from_buffer(text).collect::<Result<_, _>>().map_err(|_| "is not valid PEM")?;
    if blocks.is_empty() || blocks.iter().any(|block| block.label != "CERTIFICATE") {
        return Err("must be one or more PEM blocks of the type CERTIFICATE");
    }
    blocks.iter().try_for_each(|block| block.parse_x509().map(drop)).map_err(|_| "holds a malformed certificate")
}
