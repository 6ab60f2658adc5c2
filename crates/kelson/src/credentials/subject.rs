//! Whom a certificate is for. Names are encoded here because `rcgen` cannot give a subject two organizations.

use std::net::IpAddr;

use anyhow::{Result, ensure};
use kelson_controllers::Subject;
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use yasna::models::ObjectIdentifier;
use yasna::{DERWriter, Tag, construct_der};

use super::certificate::{Certificate, to_pem};

const COMMON_NAME: &[u64] = &[2, 5, 4, 3];
const ORGANIZATION: &[u64] = &[2, 5, 4, 10];
const ECDSA_WITH_SHA256: &[u64] = &[1, 2, 840, 10045, 4, 3, 2];

/// A user or a server.
pub(crate) struct Holder {
    common_name: String,
    /// In DER, like the next, which only a server has.
    name: Vec<u8>,
    hosts: Option<Vec<u8>>,
}

impl Holder {
    pub(crate) fn client(name: &str, groups: &[&str]) -> Result<Self> {
        for text in groups.iter().chain([&name]) {
            ensure!(!text.is_empty() && !text.contains(char::is_control), "{text:?} cannot name a user or a group");
        }
        let attributes = groups.iter().map(|group| (ORGANIZATION, *group)).chain([(COMMON_NAME, name)]);
        let write_attribute = |der: DERWriter, (oid, value): (&[u64], &str)| {
            der.write_sequence(|fields| {
                fields.next().write_oid(&ObjectIdentifier::from_slice(oid));
                fields.next().write_utf8_string(value);
            });
        };
        let encoded = construct_der(|der| {
            der.write_sequence(|list| {
                attributes.for_each(|attribute| list.next().write_set(|set| write_attribute(set.next(), attribute)));
            });
        });
        Ok(Self { common_name: name.to_owned(), name: encoded, hosts: None })
    }

    pub(super) fn server(name: &str, hosts: &[String]) -> Result<Self> {
        let encode = |host: &String| match host.parse() {
            Ok(IpAddr::V4(address)) => Ok((7, address.octets().to_vec())),
            Ok(IpAddr::V6(address)) => Ok((7, address.octets().to_vec())),
            Err(_) => {
                let is_name = rustls::pki_types::DnsName::try_from(host.strip_prefix("*.").unwrap_or(host)).is_ok();
                ensure!(is_name, "{host:?} cannot be in a serving certificate: it is not a host name or an address");
                Ok((2, host.as_bytes().to_vec()))
            }
        };
        let hosts = hosts.iter().map(encode).collect::<Result<Vec<_>>>()?;
        let hosts = construct_der(|der| {
            der.write_sequence(|list| {
                for (tag, bytes) in hosts {
                    list.next().write_tagged_implicit(Tag::context(tag), |host| host.write_bytes(&bytes));
                }
            });
        });
        Ok(Self { hosts: Some(hosts), ..Self::client(name, &[])? })
    }

    /// As a CertificateSigningRequest spells them.
    pub(crate) fn usages(&self) -> Vec<String> {
        vec!["digital signature".into(), if self.hosts.is_some() { "server auth" } else { "client auth" }.into()]
    }

    pub(super) fn subject(&self, key: &KeyPair) -> Subject {
        Subject {
            common_name: self.common_name.clone(),
            name: self.name.clone(),
            public_key: key.subject_public_key_info(),
            alternative_names: self.hosts.clone(),
        }
    }

    pub(super) fn is_named_in(&self, certificate: &Certificate) -> bool {
        certificate.subject == self.name && certificate.alternative_names == self.hosts
    }

    /// A request for a client certificate, and the new key that it is for, both as PEM.
    pub(crate) fn signing_request(&self) -> Result<(String, String)> {
        let key = super::key::generate()?;
        let unsigned = construct_der(|der| {
            der.write_sequence(|fields| {
                fields.next().write_u8(0);
                fields.next().write_der(&self.name);
                fields.next().write_der(&key.subject_public_key_info());
                fields.next().write_tagged_implicit(Tag::context(0), |attributes| attributes.write_set(|_| {}));
            });
        });
        let signature = key.sign(&unsigned)?;
        let request = construct_der(|der| {
            der.write_sequence(|fields| {
                fields.next().write_der(&unsigned);
                let algorithm = ObjectIdentifier::from_slice(ECDSA_WITH_SHA256);
                fields.next().write_sequence(|fields| fields.next().write_oid(&algorithm));
                fields.next().write_bitvec_bytes(&signature, signature.len() * 8);
            });
        });
        Ok((to_pem("CERTIFICATE REQUEST", &request), key.serialize_pem()))
    }
}
