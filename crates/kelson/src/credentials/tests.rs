use std::fs;

use super::*;

const DAY: SignedDuration = SignedDuration::from_hours(24);
const LIFETIMES: Lifetimes =
    Lifetimes { authority: SignedDuration::from_hours(300 * 24), certificate: SignedDuration::from_hours(30 * 24) };

fn day(number: i32) -> Timestamp {
    Timestamp::constant(1_900_000_000, 0) + DAY * number
}

fn open(folder: &Path, on_day: i32) -> Result<Credentials> {
    let mut store = KeyStore::new(Some(folder.to_owned()));
    let credentials = Credentials::open(&mut store, None, LIFETIMES, day(on_day))?;
    store.save().map(|()| credentials)
}

fn parsed(pem: &str) -> Certificate {
    Certificate::first_in(pem).unwrap()
}

#[test]
fn each_certificate_is_renewed_when_a_third_of_its_time_is_left() {
    let folder = tempfile::tempdir().unwrap();
    let first = open(folder.path(), 0).unwrap();
    // (the day of a start, the last day of the authority, and that of the others)
    for (on_day, authority, others) in
        [(19, 300, 30), (20, 300, 50), (199, 300, 229), (200, 500, 229), (900, 1200, 930)]
    {
        let later = open(folder.path(), on_day).unwrap();
        let ends = [later.authority.bundle(), &later.admin.certificate, &later.front_proxy.certificate];
        assert_eq!(ends.map(|pem| parsed(pem).valid.end), [authority, others, others].map(day), "day {on_day}");
        assert!(later.authority.signed(&parsed(&first.admin.certificate)));
        assert!(first.authority.signed(&parsed(&later.admin.certificate)));
        assert_eq!((&later.admin.key, &later.token_key), (&first.admin.key, &first.token_key));
    }
}

#[test]
fn a_token_key_in_pkcs8_is_saved_as_the_same_key_in_sec1() {
    for algorithm in [&rcgen::PKCS_ECDSA_P256_SHA256, &rcgen::PKCS_ECDSA_P384_SHA384] {
        let (folder, before) = (tempfile::tempdir().unwrap(), rcgen::KeyPair::generate_for(algorithm).unwrap());
        let file = folder.path().join("service-account.key");
        fs::write(&file, before.serialize_pem()).unwrap();
        let in_use = open(folder.path(), 0).unwrap().token_key;
        assert!(in_use.starts_with("-----BEGIN EC PRIVATE KEY-----\n"));
        assert_eq!(fs::read_to_string(&file).unwrap(), in_use);
        assert_eq!(PrivateKey::from_pem(&before.serialize_pem()).unwrap().to_pem(), in_use);
    }
}

#[test]
fn what_was_made_under_a_clock_that_ran_ahead_is_issued_again_for_the_same_keys() {
    let [folder, serving] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let in_memory = |on_day| Credentials::open(&mut KeyStore::new(None), None, LIFETIMES, day(on_day)).unwrap();
    let files = |on_day, kind: &str| {
        open(folder.path(), on_day).unwrap();
        in_memory(on_day).keep_server(serving.path(), &["a".into()]).unwrap();
        let paths = ["ca", "admin", "front-proxy-ca", "front-proxy"].map(|name| folder.path().join(name));
        let paths = paths.into_iter().chain([serving.path().join("apiserver")]);
        paths.map(|path| fs::read_to_string(path.with_extension(kind)).unwrap()).collect::<Vec<_>>()
    };
    let (keys, early) = (files(2, "key"), files(2, "crt"));
    let mended = files(0, "crt");
    assert!(mended.iter().all(|pem| parsed(pem).valid.contains(&day(0))));
    assert_eq!((files(0, "key"), files(0, "crt")), (keys, mended));
    assert!(open(folder.path(), 0).unwrap().authority.signed(&parsed(&early[1])));
}

#[test]
fn a_damaged_or_foreign_certificate_is_issued_again() {
    let other = tempfile::tempdir().unwrap();
    let other = open(other.path(), 0).unwrap().admin;
    for (file, text) in
        [("admin.crt", ""), ("admin.key", "junk"), ("admin.crt", &other.certificate), ("admin.key", &other.key)]
    {
        let folder = tempfile::tempdir().unwrap();
        open(folder.path(), 0).unwrap();
        fs::write(folder.path().join(file), text).unwrap();
        let Credentials { authority, admin, .. } = open(folder.path(), 0).unwrap();
        let certificate = parsed(&fs::read_to_string(folder.path().join("admin.crt")).unwrap());
        assert!(
            authority.signed(&certificate) && certificate.is_for(&PrivateKey::from_pem(&admin.key).unwrap()),
            "{file}"
        );
    }
}

#[test]
fn a_damaged_authority_is_refused_and_left_alone() {
    let other_key = PrivateKey::generate().unwrap().to_pem();
    for (key, complaint) in [(None, "ca.key is missing"), (Some("junk"), "ca.key"), (Some(&other_key), "belong")] {
        let folder = tempfile::tempdir().unwrap();
        let original = open(folder.path(), 0).unwrap().authority.bundle().to_owned();
        match key {
            Some(key) => fs::write(folder.path().join("ca.key"), key).unwrap(),
            None => fs::remove_file(folder.path().join("ca.key")).unwrap(),
        }
        let error = format!("{:#}", open(folder.path(), 0).err().unwrap());
        assert!(error.contains(complaint), "{error}");
        assert_eq!(fs::read_to_string(folder.path().join("ca.crt")).unwrap(), original);
    }
}

#[test]
fn an_authority_that_someone_else_made_is_never_renewed() {
    let folder = tempfile::tempdir().unwrap();
    open(folder.path(), 0).unwrap();
    for kind in ["crt", "key"] {
        fs::copy(folder.path().join(format!("front-proxy-ca.{kind}")), folder.path().join(format!("ca.{kind}")))
            .unwrap();
    }
    let [late, later] = [290, 299].map(|on_day| open(folder.path(), on_day).unwrap().admin.certificate);
    assert_eq!((parsed(&late).valid.end, &late), (day(300), &later));
    assert!(open(folder.path(), 301).err().unwrap().to_string().contains("expired"));
}

#[test]
fn only_our_own_certificate_in_a_folder_is_replaced() {
    let [pki, other_pki, folder] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let keep = |credentials: &Credentials, name: &str| credentials.keep_server(folder.path(), &[name.into()]).unwrap();
    let mut last = keep(&open(pki.path(), 0).unwrap(), "a");
    let in_memory = Credentials::open(&mut KeyStore::new(None), None, LIFETIMES, day(20)).unwrap();
    let cases = [
        ("nothing has changed", open(pki.path(), 1).unwrap(), "a", false),
        ("it is due", open(pki.path(), 20).unwrap(), "a", true),
        ("it lacks a name", open(pki.path(), 20).unwrap(), "b", true),
        ("the authority is a passing one", in_memory, "b", false),
        ("the authority has changed", open(other_pki.path(), 20).unwrap(), "b", true),
    ];
    for (rule, credentials, name, is_replaced) in cases {
        let before = std::mem::replace(&mut last, keep(&credentials, name));
        assert_eq!(before != last, is_replaced, "{rule}");
    }
    let foreign = open(pki.path(), 20).unwrap().issue_client("kelson", &[], day(20)).unwrap().certificate;
    fs::write(folder.path().join("apiserver.crt"), &foreign).unwrap();
    assert_eq!(keep(&open(pki.path(), 99).unwrap(), "a").certificate, foreign);
}

#[test]
fn a_renewal_leaves_a_folder_alone_whose_keys_were_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let admin = open(folder.path(), 0).unwrap().admin.certificate;
    let mut store = KeyStore::new(Some(folder.path().to_owned()));
    Credentials::open(&mut store, None, LIFETIMES, day(1)).unwrap();
    fs::write(folder.path().join("ca.key"), "another").unwrap();
    assert_ne!(Credentials::open(&mut store, None, LIFETIMES, day(250)).unwrap().admin.certificate, admin);
    assert!(store.save().unwrap_err().to_string().contains("restart kelson"));
    assert_eq!(fs::read_to_string(folder.path().join("admin.crt")).unwrap(), admin);
}

#[test]
fn a_lifetime_is_in_days_or_less_and_within_bounds() {
    assert_eq!(parse_lifetime("2d").unwrap(), parse_lifetime("47h60m").unwrap());
    for text in ["", "7", "1y", "2s", "-1h", "36501d"] {
        assert!(parse_lifetime(text).is_err(), "{text}");
    }
}
