//! A certificate authority whose key is at hand.

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use kelson_controllers::CertificateAuthority;
use rcgen::{BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, KeyPair, KeyUsagePurpose};
use time::OffsetDateTime;

use super::{Certificate, Holder, Identity, Shelf, key};

/// For clients whose clocks run behind.
const BACKDATE: SignedDuration = SignedDuration::from_hours(1);
const WARNING_TIME: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone)]
pub(crate) struct Authority {
    /// As PEM. Others may follow it, which are trusted as well.
    pub certificate: String,
    pub signer: CertificateAuthority,
    own: Certificate,
}

impl Authority {
    /// From a PEM certificate and its key, in any of the usual forms.
    pub(crate) fn new(pair: &Identity) -> Result<Self> {
        // The file may hold the key as well, and the certificates are published.
        let certificate = super::certificate::only_certificates(&pair.certificate)?;
        let own = Certificate::first_in(&certificate)?;
        ensure!(own.is_authority, "the certificate is not that of a certificate authority");
        let signer = CertificateAuthority::from_pem(&certificate, &key::read(&pair.key)?.serialize_pem())?;
        Ok(Self { certificate, signer, own })
    }

    /// The authority in `FILE.crt` and `FILE.key`, which is made if there is no certificate.
    ///
    /// One that kelson made is renewed when due. Its key and name stay, so all that it signed stays good.
    pub(super) fn keep(shelf: &mut Shelf, file: &str, lifetime: SignedDuration, now: Timestamp) -> Result<Self> {
        let name = format!("kelson-{file}");
        let key = match shelf.get_pair(file)? {
            None => super::key::generate()?,
            Some(pair) => {
                let kept = Self::new(&pair).with_context(|| {
                    format!(
                        "cannot use {file}.crt and {file}.key in {shelf}: restore them, or remove both to get new ones"
                    )
                })?;
                let is_ours = kept.own.common_name == name && kept.signed(&kept.own);
                if !is_ours || now < kept.own.renewal_time(lifetime) {
                    return Ok(kept);
                }
                tracing::info!("renewing {file}.crt");
                let renewed = self_signed(&name, &key::read(&pair.key)?, lifetime, now)?;
                let others = super::certificate::blocks(&kept.certificate)?.split_off(1).concat();
                return Self::shelve(shelf, file, Identity { certificate: renewed + &others, key: pair.key });
            }
        };
        let certificate = self_signed(&name, &key, lifetime, now)?;
        Self::shelve(shelf, file, Identity { certificate, key: key.serialize_pem() })
    }

    fn shelve(shelf: &mut Shelf, file: &str, pair: Identity) -> Result<Self> {
        shelf.put_pair(file, &pair);
        Self::new(&pair)
    }

    /// Only an authority that someone else made can get this far, as kelson renews its own.
    pub(super) fn check_expiry(&self, lifetime: SignedDuration, now: Timestamp) -> Result<()> {
        let (name, end) = (&self.own.common_name, self.own.valid.end);
        ensure!(now < end, "the certificate of the authority {name:?} expired at {end}: replace it");
        if now >= self.own.renewal_time(lifetime.min(WARNING_TIME * 3)) {
            tracing::warn!("the certificate of the authority {name:?} expires at {end}, and is not kelson's to renew");
        }
        Ok(())
    }

    pub(crate) fn signed(&self, certificate: &Certificate) -> bool {
        certificate.is_signed_by(&self.own)
    }

    /// A new key and its certificate, which lasts no longer than the authority's own.
    pub(crate) fn issue(&self, holder: &Holder, lifetime: SignedDuration, now: Timestamp) -> Result<Identity> {
        self.certify(holder, &super::key::generate()?, lifetime, now)
    }

    /// `kept` without its chain if it is still right, and otherwise a new certificate.
    ///
    /// The key stays if it can. Then one file changes, and no reader or crash finds half of a new pair.
    pub(super) fn renew(
        &self,
        kept: Option<Identity>,
        holder: &Holder,
        lifetime: SignedDuration,
        now: Timestamp,
    ) -> Result<Identity> {
        let Some((key, kept)) = kept.and_then(|kept| Some((key::read(&kept.key).ok()?, kept))) else {
            return self.issue(holder, lifetime, now);
        };
        let right = Certificate::first_in(&kept.certificate).ok().filter(|old| {
            let could_last_longer = old.valid.end < self.own.valid.end;
            let is_due = could_last_longer && old.renewal_time(lifetime) <= now;
            let has_right_dates = old.valid.start <= now && old.valid.end <= now + lifetime;
            !is_due && has_right_dates && old.is_for(&key) && holder.is_named_in(old) && self.signed(old)
        });
        let certificate = match right {
            Some(certificate) => certificate.to_pem(),
            None => self.certify(holder, &key, lifetime, now)?.certificate,
        };
        Ok(Identity { certificate, key: kept.key })
    }

    fn certify(&self, holder: &Holder, key: &KeyPair, lifetime: SignedDuration, now: Timestamp) -> Result<Identity> {
        let valid = now - BACKDATE..now + lifetime;
        let certificate = self.signer.certify(&holder.subject(key), &holder.usages(), valid, now)?;
        Ok(Identity { certificate, key: key.serialize_pem() })
    }
}

fn self_signed(name: &str, key: &KeyPair, lifetime: SignedDuration, now: Timestamp) -> Result<String> {
    let time = |time: Timestamp| OffsetDateTime::from_unix_timestamp(time.as_second());
    let mut params = CertificateParams::default();
    (params.not_before, params.not_after) = (time(now - BACKDATE)?, time(now + lifetime)?);
    // rcgen would derive it from the key, which a renewal keeps.
    params.serial_number = Some(now.as_nanosecond().to_be_bytes().to_vec().into());
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign];
    Ok(params.self_signed(key)?.pem())
}
