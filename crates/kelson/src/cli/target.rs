//! Finding the cluster that a command is about, and getting certificates from it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::SignedDuration;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kelson_clock::{Clock, real};
use kelson_pki::{Authority, Certificate, Identity, PrivateKey, Subject, pem};
use kube::api::{Api, DeleteParams, Patch, PatchParams, PostParams};
use kube::{Client, Config, ResourceExt};
use serde_json::json;

use super::client_config;
use crate::credentials::KeyStore;
use crate::kubeconfig::{ClusterEntry, Credential, Entries};

const SIGNING_TIMEOUT: Duration = Duration::from_secs(30);
const SIGNING_POLL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct Target {
    /// The data folder of the cluster [default: kelson in the user's data folder, unless $KUBECONFIG is set]
    #[arg(long, value_name = "FOLDER", conflicts_with = "kubeconfig")]
    data_dir: Option<PathBuf>,

    /// An administrator's kubeconfig for the cluster [default: $KUBECONFIG]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl Target {
    /// Only reads files, so the cluster need not be running.
    pub(super) fn find(&self) -> Result<FoundCluster> {
        let files = self.kubeconfig_files()?;
        let merged = client_config::read_files(&files)?;
        let config = client_config::from_kubeconfig(merged, None).context("cannot use the kubeconfig")?;
        let authority = files.iter().find_map(|file| authority_beside(file, &config));
        Ok(FoundCluster { config, authority })
    }

    fn kubeconfig_files(&self) -> Result<Vec<PathBuf>> {
        let folder = match (&self.kubeconfig, &self.data_dir, client_config::variable()) {
            (Some(file), ..) => return Ok(vec![file.clone()]),
            (_, Some(folder), _) => folder.clone(),
            (.., Some(list)) => return client_config::listed_files(&list),
            _ => crate::options::default_data_dir()?,
        };
        let file = folder.join("kubeconfig");
        ensure!(
            file.try_exists().with_context(|| format!("cannot read {}", file.display()))?,
            "there is no cluster in {}: start one with `kelson up`, or pass --data-dir or --kubeconfig",
            folder.display()
        );
        Ok(vec![file])
    }
}

/// The authority in the data folder that holds `kubeconfig`, if it signed the client's own certificate. Any other may
/// be left over from before, or belong to another cluster.
fn authority_beside(kubeconfig: &Path, config: &Config) -> Option<Authority> {
    let pair = KeyStore::new(Some(kubeconfig.with_file_name("pki"))).get_pair("ca").ok()??;
    let own = BASE64_STANDARD.decode(config.auth_info.client_certificate_data.as_ref()?).ok()?;
    let own = Certificate::first_in(str::from_utf8(&own).ok()?).ok()?;
    Authority::new(&pair).ok().filter(|authority| authority.signed(&own))
}

pub(super) struct FoundCluster {
    config: Config,
    authority: Option<Authority>,
}

impl FoundCluster {
    /// The URL of the API server.
    pub(super) fn server(&self) -> String {
        self.config.cluster_url.to_string().trim_end_matches('/').to_owned()
    }

    /// The certificates by which clients verify the server, as PEM. Empty if they use the system's.
    pub(super) fn trusted_certificates(&self) -> String {
        self.config.root_cert.iter().flatten().map(|der| pem::encode_certificate(der)).collect()
    }

    pub(super) fn client(&self) -> Result<Client> {
        Client::try_from(self.config.clone()).with_context(|| format!("cannot set up a client for {}", self.server()))
    }

    /// A client that waits for as long as the server works on a request, and never sends one twice.
    pub(super) fn patient_client(mut self) -> Result<Client> {
        (self.config.read_timeout, self.config.default_retry) = (None, false);
        self.client()
    }

    /// A new key and client certificate. The signer may grant less than `lifetime`.
    pub(super) async fn issue(&self, user: &str, groups: &[&str], lifetime: SignedDuration) -> Result<Identity> {
        let subject = Subject::client(user, groups)?;
        match &self.authority {
            Some(authority) => Ok(authority.issue(&subject, lifetime, Clock::real().now())?),
            None => request_certificate(Api::all(self.client()?), &subject, lifetime)
                .await
                .with_context(|| format!("cannot get a certificate from {}", self.server())),
        }
    }

    /// The text of a kubeconfig with which `user` reaches this cluster, at `server` if not at its usual URL.
    pub(super) fn kubeconfig(&self, server: Option<&str>, user: &str, credential: Credential) -> Result<String> {
        let cluster = ClusterEntry {
            server: server.map_or_else(|| self.server(), str::to_owned),
            authority: self.config.root_cert.is_some().then(|| self.trusted_certificates()),
            tls_server_name: self.config.tls_server_name.clone(),
        };
        Entries::for_user(cluster, user, credential).to_text()
    }
}

/// Makes a CertificateSigningRequest, approves it, and removes it again.
async fn request_certificate(
    requests: Api<CertificateSigningRequest>,
    subject: &Subject,
    lifetime: SignedDuration,
) -> Result<Identity> {
    ensure!(lifetime.as_mins() >= 10, "the API issues no certificate for less than 10m");
    let key = PrivateKey::generate()?;
    let request = subject.signing_request(&key)?;
    let request = serde_json::from_value(json!({
        "metadata": {"generateName": "kelson-"},
        "spec": {
            "request": BASE64_STANDARD.encode(request),
            "signerName": "kubernetes.io/kube-apiserver-client",
            "usages": ["digital signature", "client auth"],
            "expirationSeconds": i32::try_from(lifetime.as_secs()).unwrap_or(i32::MAX),
        },
    }))?;
    let name = requests.create(&PostParams::default(), &request).await.map_err(plainly)?.name_any();
    let signed = real::timeout(SIGNING_TIMEOUT, approve_and_wait(&requests, &name)).await;
    // The cluster removes it in time if this user may not.
    let _ = requests.delete(&name, &DeleteParams::default()).await;
    let certificate = signed.ok().context("nothing signed the request: is the csr-signing controller running?")??;
    Ok(Identity { certificate, key: key.to_pem() })
}

async fn approve_and_wait(requests: &Api<CertificateSigningRequest>, name: &str) -> Result<String> {
    let approved = json!({"type": "Approved", "status": "True", "reason": "KelsonCommand"});
    let approval = Patch::Merge(json!({"status": {"conditions": [approved]}}));
    requests.patch_approval(name, &PatchParams::default(), &approval).await.map_err(plainly)?;
    loop {
        let status = requests.get(name).await.map_err(plainly)?.status.unwrap_or_default();
        if let Some(certificate) = status.certificate.filter(|certificate| !certificate.0.is_empty()) {
            return Ok(String::from_utf8(certificate.0)?);
        }
        let mut conditions = status.conditions.into_iter().flatten();
        if let Some(refusal) = conditions.find(|condition| ["Denied", "Failed"].contains(&&*condition.type_)) {
            bail!("the signer refused: {}", refusal.message.unwrap_or(refusal.type_));
        }
        real::sleep(SIGNING_POLL).await;
    }
}

/// The server's message or the first cause, without the layers that kube wraps them in.
pub(super) fn plainly(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow::anyhow!("{}", status.message),
        other => anyhow::anyhow!("{}", anyhow::Error::new(other).root_cause()),
    }
}
