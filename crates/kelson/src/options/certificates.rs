use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use kelson_pki::{Authority, Identity};

use super::read_flag_file;
use crate::credentials::{Credentials, KeyStore, Lifetimes, parse_lifetime};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Certificates")]
pub(crate) struct CertificateOptions {
    /// The PEM certificate of the cluster's authority [default: one that kelson makes and keeps]
    #[arg(long, value_name = "FILE", requires = "cluster_signing_key_file")]
    cluster_signing_cert_file: Option<PathBuf>,

    /// The PEM key of --cluster-signing-cert-file
    #[arg(long, value_name = "FILE", requires = "cluster_signing_cert_file")]
    cluster_signing_key_file: Option<PathBuf>,

    /// How long the certificates last that kelson makes for itself, its administrator and its nodes
    #[arg(long, value_name = "DURATION", default_value = "365d", value_parser = parse_lifetime)]
    pub certificate_lifetime: SignedDuration,

    /// How long the certificates last of the authorities that kelson makes
    #[arg(long, value_name = "DURATION", default_value = "3650d", value_parser = parse_lifetime)]
    ca_lifetime: SignedDuration,
}

impl CertificateOptions {
    pub(crate) fn load(&self, store: &mut KeyStore, now: Timestamp) -> Result<Credentials> {
        let lifetimes = Lifetimes { authority: self.ca_lifetime, certificate: self.certificate_lifetime };
        Credentials::open(store, self.given_authority()?, lifetimes, now)
    }

    pub(crate) fn files(&self) -> Vec<PathBuf> {
        self.cluster_signing_cert_file.iter().chain(&self.cluster_signing_key_file).cloned().collect()
    }

    pub(crate) fn shortest_lifetime(&self) -> Duration {
        self.ca_lifetime.min(self.certificate_lifetime).unsigned_abs()
    }

    fn given_authority(&self) -> Result<Option<Authority>> {
        let (Some(certificate), Some(key)) = (&self.cluster_signing_cert_file, &self.cluster_signing_key_file) else {
            return Ok(None);
        };
        let pair = Identity {
            certificate: read_flag_file("--cluster-signing-cert-file", certificate)?,
            key: read_flag_file("--cluster-signing-key-file", key)?,
        };
        let context = || format!("cannot sign with {} and {}", certificate.display(), key.display());
        Authority::new(&pair).with_context(context).map(Some)
    }
}
