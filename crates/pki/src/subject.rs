//! Whom a certificate is for. Names are encoded here because `rcgen` cannot give a subject two organizations.

use std::net::IpAddr;

use rustls::pki_types::DnsName;
use yasna::models::ObjectIdentifier;
use yasna::{DERWriter, Tag, construct_der};

use crate::issue::Content;
use crate::{Certificate, Error, PrivateKey, Purpose, Result, Usages, pem};

const COMMON_NAME: &[u64] = &[2, 5, 4, 3];
const ORGANIZATION: &[u64] = &[2, 5, 4, 10];
const EXTENSION_REQUEST: &[u64] = &[1, 2, 840, 113549, 1, 9, 14];
const ALTERNATIVE_NAMES: &[u64] = &[2, 5, 29, 17];
/// The tags of a GeneralName.
const DNS_NAME: u64 = 2;
const IP_ADDRESS: u64 = 7;

/// A user or a server.
pub struct Subject {
    /// In DER, like the next, which only a server has.
    name: Vec<u8>,
    hosts: Option<Vec<u8>>,
}

impl Subject {
    pub fn client(name: &str, groups: &[&str]) -> Result<Self> {
        if let Some(text) = groups.iter().chain([&name]).find(|it| it.is_empty() || it.contains(char::is_control)) {
            return Err(Error::BadUserName(text.to_string()));
        }
        let attributes = groups.iter().map(|group| (ORGANIZATION, *group)).chain([(COMMON_NAME, name)]);
        let write_attribute = |der: DERWriter, (oid, value): (&[u64], &str)| {
            der.write_sequence(|fields| {
                fields.next().write_oid(&ObjectIdentifier::from_slice(oid));
                fields.next().write_utf8_string(value);
            });
        };
        let name = construct_der(|der| {
            der.write_sequence(|list| {
                attributes.for_each(|attribute| list.next().write_set(|set| write_attribute(set.next(), attribute)));
            });
        });
        Ok(Self { name, hosts: None })
    }

    pub fn server(name: &str, hosts: &[String]) -> Result<Self> {
        Self::client(name, &[])?.serving(hosts)
    }

    /// The same name, as that of a server on these hosts.
    pub fn serving(self, hosts: &[String]) -> Result<Self> {
        let encode = |host: &String| match host.parse() {
            Ok(IpAddr::V4(address)) => Ok((IP_ADDRESS, address.octets().to_vec())),
            Ok(IpAddr::V6(address)) => Ok((IP_ADDRESS, address.octets().to_vec())),
            Err(_) => match DnsName::try_from(host.strip_prefix("*.").unwrap_or(host)) {
                Ok(_) => Ok((DNS_NAME, host.as_bytes().to_vec())),
                Err(_) => Err(Error::BadHost(host.clone())),
            },
        };
        let hosts = hosts.iter().map(encode).collect::<Result<Vec<_>>>()?;
        let hosts = construct_der(|der| {
            der.write_sequence(|list| {
                for (tag, bytes) in hosts {
                    list.next().write_tagged_implicit(Tag::context(tag), |host| host.write_bytes(&bytes));
                }
            });
        });
        Ok(Self { hosts: Some(hosts), ..self })
    }

    pub fn is_named_in(&self, certificate: &Certificate) -> bool {
        certificate.subject == self.name && certificate.alternative_names == self.hosts
    }

    /// A request, as PEM, that `key` be certified under this name and for these hosts.
    pub fn signing_request(&self, key: &PrivateKey) -> Result<String> {
        let unsigned = construct_der(|der| {
            der.write_sequence(|fields| {
                fields.next().write_u8(0);
                fields.next().write_der(&self.name);
                fields.next().write_der(&key.public_key_info());
                fields.next().write_tagged_implicit(Tag::context(0), |attributes| {
                    attributes.write_set(|set| self.hosts.iter().for_each(|hosts| ask_for_hosts(set.next(), hosts)));
                });
            });
        });
        Ok(pem::encode("CERTIFICATE REQUEST", &key.signed(&unsigned)?))
    }

    pub(crate) fn usages(&self) -> Usages {
        let purpose = if self.hosts.is_some() { Purpose::Server } else { Purpose::Client };
        Usages { purpose, digital_signature: true, key_encipherment: false }
    }

    pub(crate) fn content(&self, key: &PrivateKey) -> Content {
        Content { name: self.name.clone(), public_key: key.public_key_info(), alternative_names: self.hosts.clone() }
    }
}

/// The attribute of a request that lists extensions, with the one for alternative names.
fn ask_for_hosts(der: DERWriter, hosts: &[u8]) {
    let extension = construct_der(|der| {
        der.write_sequence(|fields| {
            fields.next().write_oid(&ObjectIdentifier::from_slice(ALTERNATIVE_NAMES));
            fields.next().write_bytes(hosts);
        });
    });
    der.write_sequence(|fields| {
        fields.next().write_oid(&ObjectIdentifier::from_slice(EXTENSION_REQUEST));
        fields.next().write_set(|values| values.next().write_sequence(|list| list.next().write_der(&extension)));
    });
}
