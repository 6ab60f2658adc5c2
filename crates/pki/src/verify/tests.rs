//! What needs a chosen time or hostile input. `conformance/tools/client-certificates` has the forms of certificate.

use jiff::SignedDuration;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd};

use super::*;

type Issuer = CertifiedIssuer<'static, KeyPair>;

fn year(year: i32) -> Timestamp {
    format!("{year}-01-01T00:00:00Z").parse().unwrap()
}

fn issue(name: &str, years: [i32; 2], issuer: Option<&Issuer>) -> Issuer {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    [params.not_before, params.not_after] = years.map(|year| date_time_ymd(year, 1, 1));
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    match issuer {
        Some(issuer) => CertifiedIssuer::signed_by(params, key, issuer).unwrap(),
        None => CertifiedIssuer::self_signed(params, key).unwrap(),
    }
}

#[test]
fn a_path_is_valid_only_while_all_its_certificates_are() {
    let root = issue("root", [2020, 2040], None);
    let middle = issue("middle", [2025, 2050], Some(&root));
    let chain = [issue("jane", [2010, 2060], Some(&middle)).der().clone(), middle.der().clone()];
    let (store, second) = (TrustStore::from_pem(&root.pem()).unwrap(), SignedDuration::from_secs(1));
    for now in [year(2025), year(2040)] {
        let verified = store.verify_client(&chain, now).unwrap();
        assert_eq!((verified.name.common_name(), &verified.valid), ("jane", &(year(2025)..=year(2040))));
    }
    for now in [year(2025) - second, year(2040) + second] {
        assert!(matches!(store.verify_client(&chain, now), Err(Distrust::OutsideValidity(..))), "{now}");
    }
}

#[test]
fn a_maze_of_issuers_is_given_up() {
    let store = TrustStore::from_pem(&issue("root", [2020, 2040], None).pem()).unwrap();
    let chain: Vec<_> = (0..30).map(|_| issue("same", [2020, 2040], None).der().clone()).collect();
    assert!(matches!(store.verify_client(&chain, year(2030)), Err(Distrust::TooComplex)));
}

#[test]
fn no_changed_or_shortened_certificate_is_trusted() {
    let root = issue("root", [2020, 2040], None);
    let (store, good) = (TrustStore::from_pem(&root.pem()).unwrap(), issue("jane", [2020, 2040], Some(&root)));
    let is_trusted = |der: &[u8]| store.verify_client(&[der.into()], year(2030)).is_ok();
    assert!(is_trusted(good.der()));
    for index in 0..good.der().len() {
        assert!(!is_trusted(&good.der()[..index]), "cut at {index}");
        for bit in 0..8 {
            let mut changed = good.der().to_vec();
            changed[index] ^= 1 << bit;
            assert!(!is_trusted(&changed), "bit {bit} of byte {index}");
        }
    }
}

#[test]
fn a_bundle_is_read_however_it_was_saved() {
    let root = issue("root", [2020, 2040], None);
    let (clean, chain) = (root.pem(), [issue("jane", [2020, 2040], Some(&root)).der().clone()]);
    let saved = [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.trim_end().to_owned(),
        format!("subject=root\n\n{clean}\n\n{}", root.key().serialize_pem()),
    ];
    for text in saved {
        assert!(TrustStore::from_pem(&text).unwrap().verify_client(&chain, year(2030)).is_ok(), "{text}");
    }
}
