//! Writing a certificate. It is put together here because `rcgen` cannot give a subject two organizations.

use std::ops::Range;

use jiff::Timestamp;
use ring::rand::{SystemRandom, generate};
use yasna::models::ObjectIdentifier;
use yasna::{DERWriter, Tag, construct_der, tags};

use crate::{Certificate, Error, PrivateKey, Result, pem};

/// What is certified, all in DER. A name is kept as it came, since it may repeat an attribute: one for each group.
#[derive(Debug)]
pub(crate) struct Content {
    pub name: Vec<u8>,
    pub public_key: Vec<u8>,
    pub alternative_names: Option<Vec<u8>>,
}

/// A certificate's key usage and extended key usage.
#[derive(Clone, Copy, Debug)]
pub struct Usages {
    pub purpose: Purpose,
    pub digital_signature: bool,
    pub key_encipherment: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Client,
    Server,
}

/// A leaf certificate, as PEM.
pub(crate) fn issue(
    issuer: &Certificate,
    issuer_key: &PrivateKey,
    content: &Content,
    usages: Usages,
    valid: Range<Timestamp>,
) -> Result<String> {
    let serial: [u8; 16] = generate(&SystemRandom::new()).map_err(|_| Error::NoRandomness)?.expose();
    let algorithm = issuer_key.signature_algorithm()?;
    let unsigned = construct_der(|der| {
        der.write_sequence(|fields| {
            fields.next().write_tagged(Tag::context(0), |version| version.write_u8(2));
            fields.next().write_bigint_bytes(&serial, true);
            fields.next().write_der(&algorithm);
            fields.next().write_der(&issuer.subject);
            fields.next().write_sequence(|validity| {
                write_time(validity.next(), valid.start);
                write_time(validity.next(), valid.end);
            });
            fields.next().write_der(&content.name);
            fields.next().write_der(&content.public_key);
            fields.next().write_tagged(Tag::context(3), |list| write_extensions(list, issuer, content, usages));
        });
    });
    Ok(pem::encode_certificate(&issuer_key.signed(&unsigned)?))
}

/// Each is named by the last number of its OID under 2.5.29 (RFC 5280, 4.2.1).
fn write_extensions(list: DERWriter, issuer: &Certificate, content: &Content, usages: Usages) {
    let bits = u8::from(usages.digital_signature) << 7 | u8::from(usages.key_encipherment) << 5;
    let key_usage = || construct_der(|der| der.write_bitvec_bytes(&[bits], 8 - bits.trailing_zeros() as usize));
    let purpose = ObjectIdentifier::from_slice(match usages.purpose {
        Purpose::Server => &[1, 3, 6, 1, 5, 5, 7, 3, 1],
        Purpose::Client => &[1, 3, 6, 1, 5, 5, 7, 3, 2],
    });
    let issuer_key = |id: &Vec<u8>| {
        let write_id = |field: DERWriter| field.write_tagged_implicit(Tag::context(0), |it| it.write_bytes(id));
        construct_der(|der| der.write_sequence(|fields| write_id(fields.next())))
    };
    let not_a_ca = construct_der(|der| der.write_sequence(|_| {}));
    let extensions = [
        // (number, critical, value)
        (15, true, (bits != 0).then(key_usage)),
        (37, false, Some(construct_der(|der| der.write_sequence(|purposes| purposes.next().write_oid(&purpose))))),
        (19, true, Some(not_a_ca)),
        (35, false, issuer.key_id.as_ref().map(issuer_key)),
        (17, false, content.alternative_names.clone()),
    ];
    list.write_sequence(|list| {
        for (number, critical, value) in extensions {
            let Some(value) = value else { continue };
            list.next().write_sequence(|fields| {
                fields.next().write_oid(&ObjectIdentifier::from_slice(&[2, 5, 29, number]));
                if critical {
                    fields.next().write_bool(true);
                }
                fields.next().write_bytes(&value);
            });
        }
    });
}

/// Years before 2050 must have two digits.
fn write_time(field: DERWriter, time: Timestamp) {
    let text = time.strftime("%Y%m%d%H%M%SZ").to_string();
    let (tag, text) =
        if *text < *"2050" { (tags::TAG_UTCTIME, &text[2..]) } else { (tags::TAG_GENERALIZEDTIME, &*text) };
    field.write_tagged_implicit(tag, |field| field.write_bytes(text.as_bytes()));
}
