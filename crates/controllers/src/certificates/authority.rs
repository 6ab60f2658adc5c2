//! Issues certificates. They are put together here because `rcgen` cannot give a subject two organizations.

use std::{ops::Range, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::{SignedDuration, Timestamp};
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use x509_parser::{extensions::ParsedExtension, pem::parse_x509_pem};
use yasna::{DERWriter, Tag, construct_der, models::ObjectIdentifier, tags};

use super::request::Subject;

const LONGEST_LIFE: SignedDuration = SignedDuration::from_hours(365 * 24);
/// For clients whose clock is behind.
const BACKDATE: SignedDuration = SignedDuration::from_mins(5);

/// A CA certificate with its key.
#[derive(Clone)]
pub struct CertificateAuthority {
    key: Arc<KeyPair>,
    /// In DER, like the next.
    name: Vec<u8>,
    algorithm: Vec<u8>,
    key_id: Option<Vec<u8>>,
    expiry: Timestamp,
}

#[derive(Debug, thiserror::Error)]
pub enum AuthorityError {
    #[error("cannot read the CA certificate: {0}")]
    Certificate(String),
    #[error("the CA's key cannot sign: {0}")]
    Key(#[from] rcgen::Error),
    #[error("the key does not belong to the CA certificate")]
    Mismatch,
    #[error("the CA certificate expired at {0}")]
    Expired(Timestamp),
}

impl CertificateAuthority {
    /// Takes the first certificate of `certificate_pem`, and a PKCS#8 key.
    pub fn from_pem(certificate_pem: &str, key_pem: &str) -> Result<Self, AuthorityError> {
        let unreadable = |error: &dyn std::error::Error| AuthorityError::Certificate(error.to_string());
        let (_, pem) = parse_x509_pem(certificate_pem.as_bytes()).map_err(|error| unreadable(&error))?;
        let certificate = pem.parse_x509().map_err(|error| unreadable(&error))?;
        let key = KeyPair::from_pem(key_pem)?;
        if key.der_bytes() != &*certificate.public_key().subject_public_key.data {
            return Err(AuthorityError::Mismatch);
        }
        let key_id = certificate.extensions().iter().find_map(|extension| match extension.parsed_extension() {
            ParsedExtension::SubjectKeyIdentifier(id) => Some(id.0.to_vec()),
            _ => None,
        });
        let expiry = Timestamp::from_second(certificate.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX);
        let (name, algorithm) = (certificate.subject().as_raw().to_vec(), signature_algorithm(&key)?);
        Ok(Self { key: Arc::new(key), name, algorithm, key_id, expiry })
    }

    /// What a signer grants: a certificate that lasts a year at most.
    pub(super) fn issue(
        &self,
        subject: &Subject,
        usages: &[String],
        seconds: Option<i32>,
        now: Timestamp,
    ) -> Result<String, AuthorityError> {
        let life = seconds.map_or(LONGEST_LIFE, |seconds| SignedDuration::from_secs(seconds.into()).min(LONGEST_LIFE));
        self.certify(subject, usages, now - BACKDATE..now + life, now)
    }

    /// A certificate in PEM, which lasts no longer than the CA. `usages` are spelled as in a CertificateSigningRequest.
    pub fn certify(
        &self,
        subject: &Subject,
        usages: &[String],
        valid: Range<Timestamp>,
        now: Timestamp,
    ) -> Result<String, AuthorityError> {
        if self.expiry <= now {
            return Err(AuthorityError::Expired(self.expiry));
        }
        let unsigned = construct_der(|der| {
            der.write_sequence(|fields| {
                fields.next().write_tagged(Tag::context(0), |version| version.write_u8(2));
                fields.next().write_bigint_bytes(uuid::Uuid::new_v4().as_bytes(), true);
                fields.next().write_der(&self.algorithm);
                fields.next().write_der(&self.name);
                fields.next().write_sequence(|validity| {
                    write_time(validity.next(), valid.start);
                    write_time(validity.next(), valid.end.min(self.expiry));
                });
                fields.next().write_der(&subject.name);
                fields.next().write_der(&subject.public_key);
                fields.next().write_tagged(Tag::context(3), |list| self.write_extensions(list, subject, usages));
            });
        });
        let signature = self.key.sign(&unsigned)?;
        Ok(to_pem(&construct_der(|der| {
            der.write_sequence(|fields| {
                fields.next().write_der(&unsigned);
                fields.next().write_der(&self.algorithm);
                fields.next().write_bitvec_bytes(&signature, signature.len() * 8);
            });
        })))
    }

    /// Each is named by the last number of its OID under 2.5.29 (RFC 5280, 4.2.1).
    fn write_extensions(&self, list: DERWriter, subject: &Subject, usages: &[String]) {
        let has = |usage: &str| usages.iter().any(|asked| asked == usage);
        let bits = u8::from(has("digital signature")) << 7 | u8::from(has("key encipherment")) << 5;
        let key_usage = || construct_der(|der| der.write_bitvec_bytes(&[bits], 8 - bits.trailing_zeros() as usize));
        let purpose = ObjectIdentifier::from_slice(&[1, 3, 6, 1, 5, 5, 7, 3, if has("server auth") { 1 } else { 2 }]);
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
            (35, false, self.key_id.as_ref().map(issuer_key)),
            (17, false, subject.alternative_names.clone()),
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
}

fn signature_algorithm(key: &KeyPair) -> Result<Vec<u8>, rcgen::Error> {
    let known: [(_, &[u64]); 4] = [
        (&rcgen::PKCS_ECDSA_P256_SHA256, &[1, 2, 840, 10045, 4, 3, 2]),
        (&rcgen::PKCS_ECDSA_P384_SHA384, &[1, 2, 840, 10045, 4, 3, 3]),
        (&rcgen::PKCS_RSA_SHA256, &[1, 2, 840, 113549, 1, 1, 11]),
        (&rcgen::PKCS_ED25519, &[1, 3, 101, 112]),
    ];
    let found = known.into_iter().find(|(algorithm, _)| *algorithm == key.algorithm());
    let (algorithm, oid) = found.ok_or(rcgen::Error::UnsupportedSignatureAlgorithm)?;
    Ok(construct_der(|der| {
        der.write_sequence(|fields| {
            fields.next().write_oid(&ObjectIdentifier::from_slice(oid));
            if *algorithm == rcgen::PKCS_RSA_SHA256 {
                fields.next().write_null();
            }
        });
    }))
}

/// Years before 2050 must have two digits.
fn write_time(field: DERWriter, time: Timestamp) {
    let text = time.strftime("%Y%m%d%H%M%SZ").to_string();
    let (tag, text) =
        if *text < *"2050" { (tags::TAG_UTCTIME, &text[2..]) } else { (tags::TAG_GENERALIZEDTIME, &*text) };
    field.write_tagged_implicit(tag, |field| field.write_bytes(text.as_bytes()));
}

fn to_pem(der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

#[cfg(test)]
mod tests {
    use super::{
        super::request::{CLIENT_SIGNER, tests::request},
        *,
    };

    #[test]
    fn a_certificate_keeps_every_group_and_verifies_against_the_ca() {
        let key = KeyPair::generate().unwrap();
        let ca = rcgen::CertificateParams::default().self_signed(&key).unwrap();
        let other_key = KeyPair::generate().unwrap().serialize_pem();
        assert!(matches!(CertificateAuthority::from_pem(&ca.pem(), &other_key), Err(AuthorityError::Mismatch)));
        let authority = CertificateAuthority::from_pem(&ca.pem(), &key.serialize_pem()).unwrap();

        let request = request(CLIENT_SIGNER, "jane", &["devs", "ops"], &["a.example"], "client auth,digital signature");
        let now: Timestamp = "2049-12-31T23:30:00Z".parse().unwrap();
        let pem = authority.issue(&request.subject().unwrap(), &request.spec.usages, Some(3600), now).unwrap();
        let (_, pem) = parse_x509_pem(pem.as_bytes()).unwrap();
        let issued = pem.parse_x509().unwrap();
        let (_, ca) = x509_parser::parse_x509_certificate(ca.der()).unwrap();

        issued.verify_signature(Some(ca.public_key())).unwrap();
        assert_eq!(issued.subject().to_string(), "CN=jane, O=devs, O=ops");
        let validity = [issued.validity().not_before, issued.validity().not_after];
        assert_eq!(validity.map(|time| time.timestamp() - now.as_second()), [-300, 3600]);
        let purposes = issued.extended_key_usage().unwrap().unwrap().value;
        assert!(purposes.client_auth && !purposes.server_auth && !issued.is_ca());
        assert_eq!(issued.key_usage().unwrap().unwrap().value.flags, 1);
        assert_eq!(issued.subject_alternative_name().unwrap().unwrap().value.general_names.len(), 1);
    }
}
