//! TLS handshakes that carry no request. They show which authority a server has, or which key is at an address.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jiff::SignedDuration;
use kelson_clock::{Clock, real};
use kelson_pki::tls::{Trust, client_config, crypto};
use kelson_pki::{AlternativeName, Authority, Certificate, Identity, PrivateKey, pem};
use rustls::ServerConfig;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tokio_util::task::AbortOnDropHandle;

const TIMEOUT: Duration = Duration::from_secs(5);

/// The certificate in the server's chain whose key has this fingerprint, as PEM, if the server's own is valid under it.
pub async fn pinned_authority(server: &str, fingerprint: &str) -> Result<String> {
    let url: http::Uri = server.parse()?;
    let (host, port) = (url.host().unwrap_or_default().trim_matches(['[', ']']), url.port_u16().unwrap_or(443));
    let chain = chain_at(host, port, &Trust::Anyone).await.with_context(|| format!("cannot reach {server}"))?;
    let pinned = chain.iter().find(|certificate| certificate.key_fingerprint() == fingerprint);
    let pinned = pinned.with_context(|| format!("{server} does not show the authority that the token pins"))?.to_pem();
    let verified = chain_at(host, port, &Trust::Bundle(pinned.clone().into())).await;
    verified.with_context(|| format!("the certificate of {server} is not valid for it; --tls-san adds names to it"))?;
    Ok(pinned)
}

/// The names and addresses in the certificate of the server at this address.
pub async fn hosts_at(address: SocketAddr) -> Result<Vec<String>> {
    let chain = chain_at(&address.ip().to_string(), address.port(), &Trust::Anyone).await?;
    let text = |host| match host {
        AlternativeName::Dns(name) => Some(name),
        AlternativeName::Address(address) => Some(address.to_string()),
        AlternativeName::Other => None,
    };
    Ok(chain.first().map(Certificate::hosts).into_iter().flatten().filter_map(text).collect())
}

/// The fingerprint of the key that the other side proves to hold.
pub async fn key_at(address: SocketAddr) -> Result<String, String> {
    let chain = chain_at(&address.ip().to_string(), address.port(), &Trust::Anyone).await;
    Ok(chain.map_err(|why| format!("{why:#}"))?.first().ok_or("it shows no certificate")?.key_fingerprint())
}

async fn chain_at(host: &str, port: u16, trust: &Trust) -> Result<Vec<Certificate>> {
    let connector = TlsConnector::from(client_config(trust, Vec::new(), None).map_err(|why| anyhow!(why))?);
    let name = ServerName::try_from(host.to_owned())?;
    let handshake = async { connector.connect(name, TcpStream::connect((host, port)).await?).await };
    let stream =
        real::timeout(TIMEOUT, handshake).await.ok().context("nothing answers: is a firewall in the way?")??;
    let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
    chain.iter().map(|der| Ok(Certificate::first_in(&pem::encode_certificate(der))?)).collect()
}

/// Answers [`key_at`] with this key, until the handle is dropped.
pub(super) fn show_key(listener: TcpListener, key: &PrivateKey) -> Result<AbortOnDropHandle<()>> {
    let certificate = Authority::self_signed("joining", key, SignedDuration::from_hours(1), Clock::real().now())?;
    let shown = SingleCertAndKey::from(Identity { certificate, key: key.to_pem() }.certified_key()?);
    let config = ServerConfig::builder_with_provider(crypto().into()).with_safe_default_protocol_versions()?;
    let acceptor = TlsAcceptor::from(Arc::new(config.with_no_client_auth().with_cert_resolver(Arc::new(shown))));
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(real::timeout(TIMEOUT, acceptor.accept(stream)));
        }
    })))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_handshake_shows_the_key_and_a_pin_refuses_any_other() {
        let (key, listener) = (PrivateKey::generate().unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let address = listener.local_addr().unwrap();
        let _showing = show_key(listener, &key).unwrap();
        assert_eq!(key_at(address).await, Ok(key.fingerprint()));

        let refusal =
            async |pin: String| pinned_authority(&format!("https://{address}"), &pin).await.unwrap_err().to_string();
        assert!(refusal(PrivateKey::generate().unwrap().fingerprint()).await.contains("does not show the authority"));
        assert!(refusal(key.fingerprint()).await.contains("is not valid for it"));
    }
}
