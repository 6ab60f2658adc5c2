//! The cluster's certificate authority, its administrator, and the key that signs tokens.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use time::{Duration, OffsetDateTime};

use crate::private_file;

const LIFETIME: Duration = Duration::days(3650);
/// For clients whose clocks run behind.
const BACKDATE: Duration = Duration::hours(1);

/// A certificate chain and its key, both as PEM.
#[derive(Clone)]
pub(crate) struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Identity {
    /// Reads `NAME.crt` and `NAME.key` from `folder`, after making them if there is no certificate.
    pub(crate) fn keep(folder: Option<&Path>, name: &str, make: impl FnOnce() -> Result<Self>) -> Result<Self> {
        let Some(folder) = folder else { return make() };
        let (certificate_file, key_file) = (folder.join(format!("{name}.crt")), folder.join(format!("{name}.key")));
        if let Some(certificate) = private_file::read(&certificate_file)? {
            let key = private_file::read(&key_file)?.with_context(|| {
                format!("{} is missing: restore it, or remove {name}.crt to get a new pair", key_file.display())
            })?;
            return Ok(Self { certificate, key });
        }
        // The key goes first, so that a crash cannot leave a certificate without one.
        let identity = make()?;
        private_file::write(&key_file, &identity.key)?;
        private_file::write(&certificate_file, &identity.certificate)?;
        Ok(identity)
    }
}

pub(crate) struct Credentials {
    pub authority: Identity,
    pub admin: Identity,
    /// What aggregated APIs know this server by. Its chain ends in an authority that signs nothing else.
    pub front_proxy: Identity,
    /// The private key for service account tokens, as PEM.
    pub token_key: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Credentials {
    /// Loads the credentials in `folder`, making those that it lacks. With no folder they are new, and not kept.
    pub(crate) fn open(folder: Option<&Path>) -> Result<Self> {
        let authority = Identity::keep(folder, "ca", || new_authority("kelson-ca"))?;
        let issuer = issuer(&authority).with_context(|| {
            let folder = folder.unwrap_or(Path::new("memory")).display();
            format!("cannot use ca.crt and ca.key in {folder}: restore them, or remove that folder to get new ones")
        })?;
        let admin = Identity::keep(folder, "admin", || {
            let mut admin = template("admin", Vec::new())?;
            admin.distinguished_name.push(DnType::OrganizationName, "system:masters");
            issue(&issuer, admin, ExtendedKeyUsagePurpose::ClientAuth)
        })?;
        let front_proxy = Identity::keep(folder, "front-proxy", new_front_proxy)?;
        let credentials = Self { authority, admin, front_proxy, token_key: token_key(folder)?, issuer };
        folder.map_or(Ok(()), private_file::sync_folder)?;
        Ok(credentials)
    }

    /// A new serving certificate for these host names and addresses, followed by the authority's.
    pub(crate) fn issue_server(&self, names: Vec<String>) -> Result<Identity> {
        let mut server = issue(&self.issuer, template("kelson", names)?, ExtendedKeyUsagePurpose::ServerAuth)?;
        server.certificate += &self.authority.certificate;
        Ok(server)
    }
}

fn template(common_name: &str, names: Vec<String>) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(names).context("a name for the serving certificate is not valid")?;
    let now = OffsetDateTime::now_utc();
    (params.not_before, params.not_after) = (now - BACKDATE, now + LIFETIME);
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    Ok(params)
}

fn new_authority(name: &str) -> Result<Identity> {
    let (mut params, key) = (template(name, Vec::new())?, KeyPair::generate()?);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages.push(KeyUsagePurpose::KeyCertSign);
    Ok(Identity { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
}

fn new_front_proxy() -> Result<Identity> {
    let authority = new_authority("kelson-front-proxy-ca")?;
    let mut client =
        issue(&issuer(&authority)?, template("front-proxy-client", Vec::new())?, ExtendedKeyUsagePurpose::ClientAuth)?;
    client.certificate += &authority.certificate;
    Ok(client)
}

fn issuer(authority: &Identity) -> Result<Issuer<'static, KeyPair>> {
    let key = KeyPair::from_pem(&authority.key)?;
    let (_, pem) = x509_parser::pem::parse_x509_pem(authority.certificate.as_bytes())?;
    let matches = *pem.parse_x509()?.public_key().subject_public_key.data == *key.public_key_raw();
    ensure!(matches, "the key does not belong to the certificate");
    Ok(Issuer::from_ca_cert_pem(&authority.certificate, key)?)
}

fn issue(issuer: &Issuer<KeyPair>, mut params: CertificateParams, usage: ExtendedKeyUsagePurpose) -> Result<Identity> {
    params.is_ca = IsCa::ExplicitNoCa;
    params.extended_key_usages = vec![usage];
    // OpenSSL insists on this in strict mode, which is Python's default.
    params.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    Ok(Identity { certificate: params.signed_by(&key, issuer)?.pem(), key: key.serialize_pem() })
}

fn token_key(folder: Option<&Path>) -> Result<String> {
    let Some(folder) = folder else { return Ok(KeyPair::generate()?.serialize_pem()) };
    let file = folder.join("service-account.key");
    if let Some(key) = private_file::read(&file)? {
        return Ok(key);
    }
    let key = token_key(None)?;
    private_file::write(&file, &key)?;
    Ok(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_made_once() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] = [(); 2].map(|()| Credentials::open(Some(folder.path())).unwrap());
        assert_eq!(first.authority.certificate, second.authority.certificate);
        assert_eq!(first.admin.key, second.admin.key);
        assert_eq!(first.token_key, second.token_key);
    }

    #[test]
    fn a_damaged_authority_is_refused_and_left_alone() {
        let other_key = KeyPair::generate().unwrap().serialize_pem();
        for (key, complaint) in [(None, "ca.key is missing"), (Some("junk"), "ca.key"), (Some(&other_key), "belong")] {
            let folder = tempfile::tempdir().unwrap();
            let original = Credentials::open(Some(folder.path())).unwrap().authority.certificate;
            match key {
                Some(key) => std::fs::write(folder.path().join("ca.key"), key).unwrap(),
                None => std::fs::remove_file(folder.path().join("ca.key")).unwrap(),
            }
            let error = format!("{:#}", Credentials::open(Some(folder.path())).err().unwrap());
            assert!(error.contains(complaint), "{error}");
            assert_eq!(std::fs::read_to_string(folder.path().join("ca.crt")).unwrap(), original);
        }
    }
}
