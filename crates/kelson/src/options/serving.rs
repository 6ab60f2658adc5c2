use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use kelson_pki::{Certificate, Identity, pem};
use kelson_server::{Listener, TlsSettings};
use rustls::sign::CertifiedKey;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::read_flag_file;
use super::socket::{self, Network};
use crate::credentials::{CertificateManager, Credentials, is_own_server, update};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Serving")]
pub(crate) struct ServingOptions {
    /// The address to listen on; 0.0.0.0 and :: mean every address of both families
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    bind_address: IpAddr,

    /// tcp4 keeps to IPv4, and tcp6 to IPv6
    #[arg(long, value_name = "NETWORK", default_value = "tcp")]
    bind_network: Network,

    /// The port to listen on; 0 picks a free one
    #[arg(long, value_name = "PORT", default_value = "6443")]
    secure_port: u16,

    /// The address that the `kubernetes` Service points to [default: that of the default route]
    #[arg(long, value_name = "IP")]
    advertise_address: Option<IpAddr>,

    /// More host names or addresses for the serving certificate that kelson makes
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with = "tls_cert_file")]
    tls_san: Vec<String>,

    /// Serve with this PEM certificate chain instead
    #[arg(long, value_name = "FILE", requires = "tls_private_key_file")]
    tls_cert_file: Option<PathBuf>,

    /// The PEM key of --tls-cert-file
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_private_key_file: Option<PathBuf>,

    /// Without --tls-cert-file, serve with apiserver.crt and apiserver.key from here, making them if need be
    #[arg(long, value_name = "FOLDER")]
    cert_dir: Option<PathBuf>,

    /// The oldest TLS version to speak
    #[arg(long, value_name = "VERSION", default_value = "VersionTLS12", value_parser = ["VersionTLS12", "VersionTLS13"])]
    tls_min_version: String,

    /// Allow only these TLS 1.2 cipher suites, by their IANA names
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    tls_cipher_suites: Vec<String>,

    /// The address of the server's own node, at which pods and other nodes reach the API.
    #[arg(skip)]
    pub node_address: Option<IpAddr>,
}

impl ServingOptions {
    pub(crate) fn bind(&self) -> Result<TcpListener> {
        socket::listen(SocketAddr::new(self.bind_address, self.secure_port), self.bind_network)
    }

    /// A second socket, if the first does not cover the node's address.
    pub(crate) fn bind_for_node(&self, port: u16) -> Result<Option<TcpListener>> {
        let covers_ipv4 = self.bind_address.is_unspecified() && self.bind_network != Network::Tcp6;
        let uncovered = self.node_address.filter(|address| *address != self.bind_address && !covers_ipv4);
        uncovered.map(|address| socket::listen(SocketAddr::new(address, port), self.bind_network)).transpose()
    }

    pub(crate) fn bind_any_port(&self) -> Result<TcpListener> {
        socket::listen(SocketAddr::new(self.bind_address, 0), self.bind_network)
    }

    /// The address at which a client on this machine finds the server.
    pub(crate) fn local_address(&self) -> IpAddr {
        match self.bind_address {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            address => address,
        }
    }

    /// The address at which other machines would find the server, or else the local one.
    pub(crate) fn advertised_address(&self, prefer_ipv6: bool) -> IpAddr {
        let given = self.advertise_address.filter(|address| !address.is_unspecified());
        let bound = Some(self.bind_address).filter(|address| !address.is_loopback() && !address.is_unspecified());
        given
            .or(self.node_address)
            .or(bound)
            .or_else(|| kelson_platform::default_route_address(prefer_ipv6))
            .unwrap_or(self.local_address())
    }

    /// The listener, and the PEM that a client must trust to accept it. Both stay current.
    pub(crate) fn listener(
        &self,
        socket: TcpListener,
        mut names: Vec<String>,
        manager: &mut CertificateManager,
    ) -> Result<(Listener, watch::Receiver<String>)> {
        names.extend(["localhost", "127.0.0.1", "::1"].map(String::from));
        names.push(self.local_address().to_string());
        names.extend(self.node_address.map(|address| address.to_string()));
        names.extend(self.tls_san.iter().cloned());
        names.sort();
        names.dedup();
        let (mut identity, trusted) = self.identity(&manager.credentials(), &names, None)?;
        let (presented, certificate) = watch::channel(certified_key(&identity)?);
        let (published, trusted) = watch::channel(trusted);
        let (options, clock) = (self.clone(), manager.clock().clone());
        manager.follow("serving certificate", self.files(), move |credentials| {
            let (next, trusted) = options.identity(credentials, &names, Some(identity.clone()))?;
            if next != identity {
                let (key, valid) = (certified_key(&next)?, Certificate::first_in(&next.certificate)?.valid);
                ensure!(valid.contains(&clock.now()), "the new one is valid from {} to {}", valid.start, valid.end);
                presented.send_replace(key);
                identity = next;
                tracing::info!("serving with a new certificate");
            }
            update(&published, trusted);
            Ok(())
        });
        let tls = TlsSettings {
            certificate,
            allow_tls12: self.tls_min_version == "VersionTLS12",
            cipher_suites: self.tls_cipher_suites.clone(),
        };
        Ok((Listener::new(socket, tls).context("cannot serve TLS with these cipher suites")?, trusted))
    }

    fn files(&self) -> Vec<PathBuf> {
        match (&self.tls_cert_file, &self.tls_private_key_file, &self.cert_dir) {
            (Some(certificate), Some(key), _) => vec![certificate.clone(), key.clone()],
            (.., Some(folder)) => vec![folder.join("apiserver.crt"), folder.join("apiserver.key")],
            _ => Vec::new(),
        }
    }

    /// The certificate to serve with after `last`, and what a client must trust.
    fn identity(
        &self,
        credentials: &Credentials,
        names: &[String],
        last: Option<Identity>,
    ) -> Result<(Identity, String)> {
        let authority = credentials.authority.bundle().to_owned();
        let given = match (&self.tls_cert_file, &self.tls_private_key_file, &self.cert_dir) {
            (Some(certificate), Some(key), _) => Identity {
                certificate: read_flag_file("--tls-cert-file", certificate)?,
                key: read_flag_file("--tls-private-key-file", key)?,
            },
            (.., Some(folder)) => {
                // Whoever is replacing the pair must not find one of ours in its place.
                let may_make = last.is_none() || folder.join("apiserver.crt").exists();
                ensure!(may_make, "apiserver.crt is missing from {}", folder.display());
                let kept = credentials.keep_server(folder, names)?;
                ensure!(
                    self.tls_san.is_empty() || is_own_server(&kept),
                    "--tls-san cannot add names to the apiserver.crt in {}, which kelson did not make",
                    folder.display()
                );
                kept
            }
            _ => return Ok((credentials.renew_server(last, names)?, authority)),
        };
        // The file may hold the key as well, and what clients trust is published.
        let chain =
            pem::certificates(&given.certificate).context("cannot use the serving certificate's file")?.concat();
        // Clients that trust the cluster's authority outlive any one certificate from it.
        let is_ours = credentials.authority.signed(&Certificate::first_in(&chain).context("the serving certificate")?);
        Ok((given, if is_ours { authority } else { chain }))
    }
}

fn certified_key(identity: &Identity) -> Result<Arc<CertifiedKey>> {
    identity.certified_key().context("cannot serve TLS with this certificate and key")
}
