//! The certificate authorities that kelson makes and keeps.

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use kelson_pki::{Authority, Identity, PrivateKey, pem};

use super::{KeyStore, log_if_ahead};

const WARNING_TIME: SignedDuration = SignedDuration::from_hours(30 * 24);

/// The authority in `FILE.crt` and `FILE.key`, which is made if there is no certificate.
///
/// One that kelson made is renewed if it is due or not valid yet. Its key and name stay, so all that it signed stays
/// good.
pub(super) fn keep(store: &mut KeyStore, file: &str, lifetime: SignedDuration, now: Timestamp) -> Result<Authority> {
    let name = format!("kelson-{file}");
    let pair = match store.get_pair(file)? {
        None => {
            let key = PrivateKey::generate()?;
            Identity { certificate: Authority::self_signed(&name, &key, lifetime, now)?, key: key.to_pem() }
        }
        Some(pair) => {
            let kept = Authority::new(&pair).with_context(|| {
                format!("cannot use {file}.crt and {file}.key in {store}: restore them, or remove both to get new ones")
            })?;
            let own = kept.certificate();
            if own.is_fresh(lifetime, now) || own.name.common_name() != name || !kept.signed(own) {
                return Ok(kept);
            }
            log_if_ahead(file, &pair, now);
            tracing::info!("renewing {file}.crt");
            let renewed = Authority::self_signed(&name, &PrivateKey::from_pem(&pair.key)?, lifetime, now)?;
            let others = pem::certificates(kept.bundle())?.split_off(1).concat();
            Identity { certificate: renewed + &others, key: pair.key }
        }
    };
    store.put_pair(file, &pair);
    Ok(Authority::new(&pair)?)
}

/// Only an authority that someone else made can have such faults, as kelson renews its own.
pub(super) fn check_dates(authority: &Authority, lifetime: SignedDuration, now: Timestamp) -> Result<()> {
    let own = authority.certificate();
    let (name, start, end) = (own.name.common_name(), own.valid.start, own.valid.end);
    ensure!(now < end, "the certificate of the authority {name:?} expired at {end}: replace it");
    if now < start {
        tracing::warn!("no client can connect before {start}, when the authority {name:?} is valid: check the clock");
    } else if now >= own.renewal_time(lifetime.min(WARNING_TIME * 3)) {
        tracing::warn!("the certificate of the authority {name:?} expires at {end}, and is not kelson's to renew");
    }
    Ok(())
}
