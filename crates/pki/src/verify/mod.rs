//! Whether a client's certificate leads to a trusted authority (RFC 5280, section 6).
//!
//! The rules are those that Kubernetes applies. webpki is made for the web's authorities, and refuses much that
//! clusters use: version 1 certificates, and clients that are marked as authorities.

mod extensions;
mod names;
mod policies;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use jiff::Timestamp;
use rustls::pki_types::CertificateDer;
use x509_parser::certificate::X509Certificate;
use x509_parser::x509::X509Version;

use self::extensions::Extensions;
use crate::signature::{self, Hash};
use crate::{Error, Name, Result, certificate, pem};

/// Anyone can send a chain, so both the issuers that are tried and the signatures that are checked are bounded.
const MOST_ATTEMPTS: usize = 100;

/// The authorities whose clients are believed.
pub struct TrustStore(Vec<Root>);

struct Root {
    /// In DER, like the next.
    subject: Vec<u8>,
    certificate: CertificateDer<'static>,
}

/// What a trusted certificate proves.
#[derive(Debug)]
pub struct Verified {
    pub name: Name,
    /// When every certificate on its path is valid.
    pub valid: RangeInclusive<Timestamp>,
    /// The SHA-256 hash of the certificate, in hexadecimal.
    pub fingerprint: String,
}

/// Why a certificate is not trusted.
#[derive(Debug, thiserror::Error)]
pub enum Distrust {
    #[error("no trusted authority issued it")]
    UnknownIssuer,
    #[error("a certificate on its path is valid only from {0} to {1}")]
    OutsideValidity(Timestamp, Timestamp),
    #[error("a certificate on its path is not for client authentication")]
    WrongPurpose,
    #[error("a certificate on its path has a critical extension that is not understood")]
    CriticalExtension,
    #[error("its issuer may not issue certificates")]
    IssuerIsNoAuthority,
    #[error("its path is longer than an authority allows")]
    PathTooLong,
    #[error("it has an alternative name that an authority does not allow")]
    NameNotAllowed,
    #[error("it lacks a policy that an authority requires")]
    PolicyNotMet,
    #[error("its chain takes too much work to check")]
    TooComplex,
    #[error("a certificate on its path {0}")]
    Signature(Error),
    #[error(transparent)]
    Unreadable(#[from] Error),
}

impl TrustStore {
    pub fn from_pem(text: &str) -> Result<Self> {
        let read = |certificate: CertificateDer<'static>| {
            let subject = Link::parse(&certificate)?.certificate.subject().as_raw().to_vec();
            Ok(Root { subject, certificate })
        };
        pem::decode_certificates(text)?.into_iter().map(read).collect::<Result<_>>().map(Self)
    }

    /// `chain` is as a client sends it: its own certificate, and then others in any order.
    pub fn verify_client(&self, chain: &[CertificateDer], now: Timestamp) -> Result<Verified, Distrust> {
        let chain: Vec<_> = chain.iter().map(|der| Link::parse(der)).collect::<Result<_>>()?;
        let (leaf, intermediates) = chain.split_first().ok_or(Error::NoCertificate)?;
        leaf.check_alone(now)?;
        let valid = if self.0.iter().any(|root| *root.certificate == *leaf.der) {
            common_validity(&[leaf])
        } else {
            let is_named = |root: &&Root| chain.iter().any(|link| link.certificate.issuer().as_raw() == root.subject);
            let roots = self.0.iter().filter(is_named).map(|root| Link::parse(&root.certificate));
            let roots: Vec<_> = roots.collect::<Result<_>>()?;
            let mut search = Search { roots: &roots, intermediates, now, issuers: 0, signatures: 0, names: 0 };
            search.extend(&mut vec![leaf])?
        };
        let fingerprint = Hash::Sha256.of(leaf.der).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Verified { name: certificate::subject_name(&leaf.certificate)?, valid, fingerprint })
    }
}

/// One certificate of a path. A path runs from the client's certificate to a root.
struct Link<'a> {
    der: &'a [u8],
    certificate: X509Certificate<'a>,
    extensions: Extensions<'a>,
}

impl<'a> Link<'a> {
    fn parse(der: &'a [u8]) -> Result<Self> {
        let certificate = certificate::parse(der)?;
        Ok(Self { der, extensions: Extensions::of(&certificate)?, certificate })
    }

    /// What holds for every certificate of a path, the root too.
    fn check_alone(&self, now: Timestamp) -> Result<(), Distrust> {
        let valid = common_validity(&[self]);
        if !valid.contains(&now) {
            Err(Distrust::OutsideValidity(*valid.start(), *valid.end()))
        } else if self.extensions.has_unknown_critical {
            Err(Distrust::CriticalExtension)
        } else if self.extensions.excludes_clients {
            Err(Distrust::WrongPurpose)
        } else {
            Ok(())
        }
    }

    fn check_as_issuer(&self, is_root: bool, intermediates_below: usize) -> Result<(), Distrust> {
        let constraints = self.extensions.basic_constraints.as_ref();
        // Before version 3 a certificate could not say that it is an authority, so being trusted has to do.
        let is_old_root = is_root && self.certificate.version() != X509Version::V3;
        if !(is_old_root || constraints.is_some_and(|it| it.ca)) || self.extensions.excludes_issuing {
            return Err(Distrust::IssuerIsNoAuthority);
        }
        match constraints.and_then(|it| it.path_len_constraint) {
            Some(most) if intermediates_below > most as usize => Err(Distrust::PathTooLong),
            _ => Ok(()),
        }
    }

    /// Whether both speak for the same holder, whoever issued them. A path with both would go in a circle.
    fn is_equivalent(&self, other: &Self) -> bool {
        self.certificate.subject().as_raw() == other.certificate.subject().as_raw()
            && self.certificate.public_key().raw == other.certificate.public_key().raw
            && self.extensions.alternative_names == other.extensions.alternative_names
    }

    fn is_self_issued(&self) -> bool {
        self.certificate.subject().as_raw() == self.certificate.issuer().as_raw()
    }
}

/// A depth-first search for a good path, with counts of its work so far.
struct Search<'a> {
    roots: &'a [Link<'a>],
    intermediates: &'a [Link<'a>],
    now: Timestamp,
    issuers: usize,
    signatures: usize,
    names: usize,
}

impl<'a> Search<'a> {
    fn extend(&mut self, path: &mut Vec<&'a Link<'a>>) -> Result<RangeInclusive<Timestamp>, Distrust> {
        let wanted = path[path.len() - 1].certificate.issuer().as_raw();
        let candidates = self.roots.iter().map(|it| (it, true)).chain(self.intermediates.iter().map(|it| (it, false)));
        let mut reason = Distrust::UnknownIssuer;
        for (issuer, is_root) in candidates.filter(|(it, _)| it.certificate.subject().as_raw() == wanted) {
            if path.iter().any(|link| link.is_equivalent(issuer)) {
                continue;
            }
            spend(&mut self.issuers, 1, MOST_ATTEMPTS)?;
            let allowed = issuer.check_alone(self.now).and_then(|()| issuer.check_as_issuer(is_root, path.len() - 1));
            path.push(issuer);
            let outcome = allowed.and_then(|()| if is_root { self.check_whole(path) } else { self.extend(path) });
            path.pop();
            match outcome {
                Ok(_) | Err(Distrust::TooComplex) => return outcome,
                Err(Distrust::UnknownIssuer) => {}
                Err(other) => reason = other,
            }
        }
        Err(reason)
    }

    /// Signatures come first and from the root down, so that no work is done with a key or a rule of a stranger's.
    fn check_whole(&mut self, path: &[&Link]) -> Result<RangeInclusive<Timestamp>, Distrust> {
        for pair in path.windows(2).rev() {
            spend(&mut self.signatures, 1, MOST_ATTEMPTS)?;
            signature::verify_certificate(&pair[0].certificate, &pair[1].certificate).map_err(Distrust::Signature)?;
        }
        names::check(path, &mut self.names)?;
        policies::check(path)?;
        Ok(common_validity(path))
    }
}

fn spend(spent: &mut usize, cost: usize, limit: usize) -> Result<(), Distrust> {
    *spent += cost;
    if *spent > limit { Err(Distrust::TooComplex) } else { Ok(()) }
}

fn common_validity(path: &[&Link]) -> RangeInclusive<Timestamp> {
    let each = path.iter().map(|link| certificate::validity(&link.certificate));
    each.fold(Timestamp::MIN..=Timestamp::MAX, |all, own| own.start.max(*all.start())..=own.end.min(*all.end()))
}
