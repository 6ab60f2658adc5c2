use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use kelson_pki::Identity;
use kelson_pki::tls::Trust;
use kelson_registry::access::{KUBELET_CLIENT, KUBELET_CLIENTS};
use kelson_registry::streams::{ADDRESS_TYPES, IdentitySource, KubeletSettings};

use super::access::authorities_in;
use super::read_flag_file;
use crate::credentials::CertificateManager;

#[derive(clap::Args)]
#[command(next_help_heading = "Kubelets")]
pub(crate) struct KubeletOptions {
    /// Require that a kubelet's serving certificate is from these PEM authorities [default: the cluster's with
    /// --node, and otherwise it is not checked]
    #[arg(long, value_name = "FILE")]
    pub kubelet_certificate_authority: Option<PathBuf>,

    /// The client certificate that kelson shows to kubelets [default: one from the cluster's authority]
    #[arg(long, value_name = "FILE", requires = "kubelet_client_key")]
    kubelet_client_certificate: Option<PathBuf>,

    /// The private key of --kubelet-client-certificate
    #[arg(long, value_name = "FILE", requires = "kubelet_client_certificate")]
    kubelet_client_key: Option<PathBuf>,

    /// The types of node address at which to call a kubelet, best first
    #[arg(long, value_name = "TYPES", value_delimiter = ',', value_parser = ADDRESS_TYPES)]
    #[arg(default_value = "InternalIP,ExternalIP,InternalDNS,ExternalDNS,Hostname")]
    kubelet_preferred_address_types: Vec<String>,

    /// Without the flag, require a certificate from the cluster's own authority.
    #[arg(skip)]
    pub verifies_by_default: bool,
}

impl KubeletOptions {
    pub(crate) fn load(&self, manager: &CertificateManager) -> Result<KubeletSettings> {
        let (credentials, clock) = (manager.subscribe(), manager.clock().clone());
        let trust = match &self.kubelet_certificate_authority {
            Some(file) => Trust::Bundle(authorities_in("--kubelet-certificate-authority", file)?.into()),
            None if self.verifies_by_default => Trust::Bundle(manager.credentials().authority.bundle().into()),
            None => Trust::Anyone,
        };
        let identity = match self.kubelet_client_certificate.clone().zip(self.kubelet_client_key.clone()) {
            Some((certificate, key)) => {
                given_identity(&certificate, &key)?;
                source(move || given_identity(&certificate, &key))
            }
            None => source(move || {
                let credentials = credentials.borrow().clone();
                credentials.issue_client(KUBELET_CLIENT, &[KUBELET_CLIENTS], clock.now())
            }),
        };
        let address_types = self.kubelet_preferred_address_types.clone();
        Ok(KubeletSettings { trust, identity: Some(identity), address_types })
    }
}

fn source(get: impl Fn() -> Result<Identity> + Send + Sync + 'static) -> IdentitySource {
    IdentitySource(Arc::new(move || get().map_err(|why| format!("{why:#}"))))
}

fn given_identity(certificate: &Path, key: &Path) -> Result<Identity> {
    let certificate = read_flag_file("--kubelet-client-certificate", certificate)?;
    let given = Identity { certificate, key: read_flag_file("--kubelet-client-key", key)? };
    given.check().map_err(|why| anyhow!("--kubelet-client-certificate and --kubelet-client-key: {why}"))?;
    Ok(given)
}
