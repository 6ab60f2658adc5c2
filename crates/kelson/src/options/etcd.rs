use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use http::Uri;
use jiff::SignedDuration;
use kelson_pki::Identity;
use kelson_pki::tls::{Trust, client_config};
use kelson_store::{EtcdSettings, EtcdTls};

use super::read_flag_file;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "etcd")]
pub(crate) struct EtcdOptions {
    /// Keep the objects in the etcd cluster at these URLs, which other servers may use too
    #[arg(long, value_name = "URLS", value_delimiter = ',', value_parser = parse_url)]
    pub etcd_servers: Vec<Uri>,

    /// The PEM authorities that etcd's certificate must come from [default: the system's]
    #[arg(long, value_name = "FILE", requires = "etcd_servers")]
    etcd_cafile: Option<PathBuf>,

    /// The client certificate to show to etcd
    #[arg(long, value_name = "FILE", requires_all = ["etcd_servers", "etcd_keyfile"])]
    etcd_certfile: Option<PathBuf>,

    /// The private key of --etcd-certfile
    #[arg(long, value_name = "FILE", requires = "etcd_certfile")]
    etcd_keyfile: Option<PathBuf>,

    /// What the keys in etcd start with
    #[arg(long, value_name = "PATH", default_value = "/registry", requires = "etcd_servers")]
    etcd_prefix: String,

    /// How much history etcd keeps; 0 leaves compaction to others
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_interval, requires = "etcd_servers")]
    etcd_compaction_interval: Duration,
}

impl EtcdOptions {
    pub(crate) fn settings(&self, profile: kelson_table::Profile) -> Result<EtcdSettings> {
        let is_secure = |url: &Uri| url.scheme_str() == Some("https");
        let has_files = self.etcd_cafile.is_some() || self.etcd_certfile.is_some();
        ensure!(
            !has_files || self.etcd_servers.iter().all(is_secure),
            "--etcd-cafile and --etcd-certfile are for TLS, so each of --etcd-servers must start with https://"
        );
        Ok(EtcdSettings {
            servers: self.etcd_servers.clone(),
            tls: self.etcd_servers.iter().any(is_secure).then(|| self.tls()).transpose()?,
            prefix: self.etcd_prefix.clone(),
            encoding: Arc::new(kelson_persistence::Kubernetes::of(profile)),
            compaction_interval: Some(self.etcd_compaction_interval).filter(|interval| !interval.is_zero()),
        })
    }

    /// Reads the files again for each connection, and keeps the last certificates that were sound while they are not.
    fn tls(&self) -> Result<EtcdTls> {
        let files = self.read_files(None)?;
        let (options, current) = (self.clone(), Mutex::new((files.config()?, files, String::new())));
        Ok(Arc::new(move || {
            let (config, files, complaint) = &mut *current.lock().unwrap_or_else(PoisonError::into_inner);
            match options.read_files(Some(files)).and_then(|now| Ok((now.config()?, now))) {
                Ok(sound) => ((*config, *files), *complaint) = (sound, String::new()),
                // Connections are tried many times a second while etcd is away.
                Err(error) if *complaint == format!("{error:#}") => {}
                Err(error) => {
                    *complaint = format!("{error:#}");
                    tracing::warn!("keeping the old certificates for etcd: {complaint}");
                }
            }
            config.clone()
        }))
    }

    fn read_files(&self, before: Option<&TlsFiles>) -> Result<TlsFiles> {
        let read = |flag, file: &Option<PathBuf>, text: fn(&TlsFiles) -> &Option<String>| match (file, before) {
            // A pipe cannot be read twice.
            (Some(file), Some(before)) if file.metadata().is_ok_and(|it| !it.is_file()) => Ok(text(before).clone()),
            _ => file.as_ref().map(|file| read_flag_file(flag, file)).transpose(),
        };
        Ok(TlsFiles {
            authorities: read("--etcd-cafile", &self.etcd_cafile, |it| &it.authorities)?,
            certificate: read("--etcd-certfile", &self.etcd_certfile, |it| &it.certificate)?,
            key: read("--etcd-keyfile", &self.etcd_keyfile, |it| &it.key)?,
        })
    }
}

/// The text of each file that was given.
struct TlsFiles {
    authorities: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl TlsFiles {
    fn config(&self) -> Result<Arc<rustls::ClientConfig>> {
        let trust = self.authorities.clone().map_or(Trust::System, |pem| Trust::Bundle(pem.into()));
        let identity = self.certificate.clone().zip(self.key.clone());
        let identity = identity.map(|(certificate, key)| Identity { certificate, key });
        let config = client_config(&trust, Vec::new(), identity.as_ref()).map_err(|why| anyhow!(why));
        let mut config = config.context("cannot use --etcd-cafile, --etcd-certfile and --etcd-keyfile")?;
        Arc::make_mut(&mut config).alpn_protocols = vec![b"h2".to_vec()];
        Ok(config)
    }
}

fn parse_url(text: &str) -> Result<Uri, &'static str> {
    let is_server = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.path() == "/";
    text.trim().parse().ok().filter(is_server).ok_or("must be like https://192.0.2.1:2379")
}

fn parse_interval(text: &str) -> Result<Duration, &'static str> {
    let interval = if text == "0" { Some(SignedDuration::ZERO) } else { text.parse().ok() };
    interval.and_then(|interval| interval.try_into().ok()).ok_or("must be a duration such as 5m, or 0")
}
