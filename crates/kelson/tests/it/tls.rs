//! The handshake: who is believed, and which versions are spoken.

use std::path::Path;
use std::sync::Arc;

use kelson_pki::tls::crypto;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion};
use tempfile::tempdir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::support::{config_of, up};

/// Shows the administrator's certificate, signs with `key`, and returns the status line of a request for `host`.
async fn status_line(
    kubeconfig: &Path,
    version: &'static SupportedProtocolVersion,
    key: &str,
    host: &str,
) -> Option<String> {
    let pki = kubeconfig.with_file_name("pki");
    let certificate = |name: &str| CertificateDer::from_pem_file(pki.join(name)).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate("ca.crt")).unwrap();
    let builder = ClientConfig::builder_with_provider(crypto().into())
        .with_protocol_versions(&[version])
        .unwrap()
        .with_root_certificates(roots);
    let key = PrivateKeyDer::from_pem_file(pki.join(key)).unwrap();
    let key = builder.crypto_provider().key_provider.load_private_key(key).unwrap();
    let identity = SingleCertAndKey::from(CertifiedKey::new(vec![certificate("admin.crt")], key));
    let connector = TlsConnector::from(Arc::new(builder.with_client_cert_resolver(Arc::new(identity))));

    let port = config_of(kubeconfig).await.cluster_url.port_u16().unwrap();
    let socket = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    let mut stream = connector.connect(host.to_owned().try_into().unwrap(), socket).await.ok()?;
    stream.write_all(b"GET /api/v1/pods HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n").await.ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.ok()?;
    answer.lines().next().map(String::from)
}

#[tokio::test]
async fn a_certificate_is_worth_nothing_without_its_key() {
    let home = tempdir().unwrap();
    let (_server, kubeconfig) = up(home.path(), &["--controllers=none"]);
    for version in [&TLS12, &TLS13] {
        assert_eq!(status_line(&kubeconfig, version, "admin.key", "localhost").await.unwrap(), "HTTP/1.1 200 OK");
        assert_eq!(status_line(&kubeconfig, version, "ca.key", "localhost").await, None, "{version:?}");
    }
}

#[tokio::test]
async fn the_flags_set_the_names_and_the_oldest_version() {
    let home = tempdir().unwrap();
    let flags =
        ["--controllers=none", "--tls-min-version=VersionTLS13", "--tls-san=api.test", "--cluster-domain=corp.test"];
    let (_server, kubeconfig) = up(home.path(), &flags);
    let cases = [
        (&TLS13, "api.test", true),
        (&TLS13, "10.96.0.1", true),
        (&TLS13, "kubernetes.default.svc.corp.test", true),
        (&TLS13, "other.test", false),
        (&TLS12, "api.test", false),
    ];
    for (version, host, connects) in cases {
        assert_eq!(
            status_line(&kubeconfig, version, "admin.key", host).await.is_some(),
            connects,
            "{version:?} {host}"
        );
    }
}
