//! A certificate authority whose key is at hand.

use std::ops::Range;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rcgen::{BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, KeyUsagePurpose};
use time::OffsetDateTime;

use crate::issue::{Content, issue};
use crate::{Certificate, Error, Identity, PrivateKey, Result, SigningRequest, Subject, Usages, pem};

/// For clients whose clocks run behind.
const BACKDATE: SignedDuration = SignedDuration::from_hours(1);

/// It is cheap to clone.
#[derive(Clone)]
pub struct Authority(Arc<Parts>);

struct Parts {
    certificate: Certificate,
    bundle: String,
    key: PrivateKey,
}

impl Authority {
    /// From a PEM certificate and its key, in any of the usual forms.
    pub fn new(pair: &Identity) -> Result<Self> {
        // The file may hold the key as well, and the certificates are published.
        let bundle = pem::certificates(&pair.certificate)?.concat();
        let certificate = Certificate::first_in(&bundle)?;
        if !certificate.is_authority {
            return Err(Error::NotAuthority);
        }
        let key = PrivateKey::from_pem(&pair.key)?;
        if !certificate.is_for(&key) {
            return Err(Error::KeyMismatch);
        }
        Ok(Self(Arc::new(Parts { certificate, bundle, key })))
    }

    /// The certificate of a root, as PEM. One with the same name and key vouches for all that an earlier one signed.
    pub fn self_signed(name: &str, key: &PrivateKey, lifetime: SignedDuration, now: Timestamp) -> Result<String> {
        let time = |at: Timestamp| OffsetDateTime::from_unix_timestamp(at.as_second()).map_err(|_| Error::BadTime(at));
        let mut params = CertificateParams::default();
        (params.not_before, params.not_after) = (time(now - BACKDATE)?, time(now + lifetime)?);
        // rcgen would derive it from the key, which a renewal keeps.
        params.serial_number = Some(now.as_nanosecond().to_be_bytes().to_vec().into());
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign];
        Ok(params.self_signed(&key.0)?.pem())
    }

    pub fn certificate(&self) -> &Certificate {
        &self.0.certificate
    }

    /// Its certificate as PEM, and any that followed it in its file, which are trusted as well.
    pub fn bundle(&self) -> &str {
        &self.0.bundle
    }

    pub fn signed(&self, certificate: &Certificate) -> bool {
        certificate.is_signed_by(self.certificate())
    }

    /// A new key and its certificate.
    pub fn issue(&self, subject: &Subject, lifetime: SignedDuration, now: Timestamp) -> Result<Identity> {
        let key = PrivateKey::generate()?;
        Ok(Identity { certificate: self.certify_key(subject, &key, lifetime, now)?, key: key.to_pem() })
    }

    /// `kept` without its chain if it is still right, and otherwise a new certificate.
    ///
    /// The key stays if it can. Then one file changes, and no reader or crash finds half of a new pair.
    pub fn renew(
        &self,
        kept: Option<Identity>,
        subject: &Subject,
        lifetime: SignedDuration,
        now: Timestamp,
    ) -> Result<Identity> {
        let Some((key, kept)) = kept.and_then(|kept| Some((PrivateKey::from_pem(&kept.key).ok()?, kept))) else {
            return self.issue(subject, lifetime, now);
        };
        let right = Certificate::first_in(&kept.certificate).ok().filter(|old| {
            let could_last_longer = old.valid.end < self.certificate().valid.end;
            let is_due = could_last_longer && old.renewal_time(lifetime) <= now;
            let has_right_dates = old.valid.start <= now && old.valid.end <= now + lifetime;
            !is_due && has_right_dates && old.is_for(&key) && subject.is_named_in(old) && self.signed(old)
        });
        let certificate = match right {
            Some(certificate) => certificate.to_pem(),
            None => self.certify_key(subject, &key, lifetime, now)?,
        };
        Ok(Identity { certificate, key: kept.key })
    }

    /// The certificate that `request` asks for, as PEM.
    pub fn sign(
        &self,
        request: &SigningRequest,
        usages: Usages,
        valid: Range<Timestamp>,
        now: Timestamp,
    ) -> Result<String> {
        self.certify(&request.content, usages, valid, now)
    }

    fn certify_key(
        &self,
        subject: &Subject,
        key: &PrivateKey,
        lifetime: SignedDuration,
        now: Timestamp,
    ) -> Result<String> {
        self.certify(&subject.content(key), subject.usages(), now - BACKDATE..now + lifetime, now)
    }

    /// No certificate outlasts the authority's own.
    fn certify(&self, content: &Content, usages: Usages, valid: Range<Timestamp>, now: Timestamp) -> Result<String> {
        let expiry = self.certificate().valid.end;
        if expiry <= now {
            return Err(Error::AuthorityExpired(expiry));
        }
        issue(self.certificate(), &self.0.key, content, usages, valid.start..valid.end.min(expiry))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Purpose;

    const HOUR: SignedDuration = SignedDuration::from_hours(1);

    fn root(now: Timestamp) -> Identity {
        let key = PrivateKey::generate().unwrap();
        Identity { certificate: Authority::self_signed("root", &key, HOUR * 2, now).unwrap(), key: key.to_pem() }
    }

    #[test]
    fn a_certificate_keeps_every_group_and_verifies_against_the_ca() {
        let now: Timestamp = "2049-12-31T23:30:00Z".parse().unwrap();
        let authority = Authority::new(&root(now)).unwrap();
        let mut params = CertificateParams::new(["a.example".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "jane");
        params.distinguished_name.push(DnType::OrganizationName, "devs");
        // rcgen keeps one value for each type, so the second group spells out the same OID.
        params.distinguished_name.push(DnType::CustomDnType(vec![2, 5, 4, 10]), "ops");
        let request = params.serialize_request(&PrivateKey::generate().unwrap().0).unwrap().pem().unwrap();
        let request = SigningRequest::from_pem(request.as_bytes()).unwrap();

        let usages = Usages { purpose: Purpose::Client, digital_signature: true, key_encipherment: false };
        let text = authority.sign(&request, usages, now - HOUR..now + HOUR * 9, now).unwrap();
        let (_, block) = x509_parser::pem::parse_x509_pem(text.as_bytes()).unwrap();
        let issued = block.parse_x509().unwrap();
        assert!(authority.signed(&Certificate::first_in(&text).unwrap()));
        assert_eq!(issued.subject().to_string(), "CN=jane, O=devs, O=ops");
        assert_eq!(crate::certificate::validity(&issued), now - HOUR..now + HOUR * 2);
        let purposes = issued.extended_key_usage().unwrap().unwrap().value;
        assert!(purposes.client_auth && !purposes.server_auth && !issued.is_ca());
        assert_eq!(issued.key_usage().unwrap().unwrap().value.flags, 1);
        assert_eq!(issued.subject_alternative_name().unwrap().unwrap().value.general_names.len(), 1);
    }

    #[test]
    fn an_authority_needs_its_own_key_and_signs_nothing_once_it_has_expired() {
        let now = Timestamp::constant(1_900_000_000, 0);
        let pair = root(now);
        assert!(matches!(Authority::new(&Identity { key: root(now).key, ..pair.clone() }), Err(Error::KeyMismatch)));
        let late = Authority::new(&pair).unwrap().issue(&Subject::client("a", &[]).unwrap(), HOUR, now + HOUR * 2);
        assert!(matches!(late, Err(Error::AuthorityExpired(_))));
    }
}
