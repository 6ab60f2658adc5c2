//! A node's three certificates, and how it gets and renews them. Their keys never leave the machine.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::SignedDuration;
use kelson_clock::{Clock, real};
use kelson_controllers::real_nodes::{AGENT_GROUP, AGENT_PREFIX, KUBELET_PORT, NODE};
use kelson_pki::{Certificate, Identity, PrivateKey, Subject};
use serde_json::json;
use tokio::net::TcpListener;

use super::{Api, BuiltIn, Published, handshake};
use crate::machine::{Layout, files};

const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
/// The API issues none for less.
const SHORTEST_LIFETIME: SignedDuration = SignedDuration::from_mins(10);
const SIGNING_TIMEOUT: Duration = Duration::from_secs(30);
const SIGNING_POLL: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// The kubelet as a client, which is the node's identity.
    Kubelet,
    /// The kubelet as a server.
    Serving,
    /// kube-proxy, and kelson's own controllers on the node.
    Agent,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Kubelet, Self::Serving, Self::Agent];

    /// Its certificate and its key.
    pub fn files(self, layout: &Layout) -> [PathBuf; 2] {
        let name = match self {
            Self::Kubelet => "kubelet-client",
            Self::Serving => "kubelet-serving",
            Self::Agent => "agent",
        };
        ["crt", "key"].map(|extension| layout.credentials().join(format!("{name}.{extension}")))
    }

    /// What the files hold, unless one is missing.
    pub fn identity(self, layout: &Layout) -> Result<Option<Identity>> {
        let [certificate, key] = self.files(layout);
        Ok(files::read(&certificate)?.zip(files::read(&key)?).map(|(certificate, key)| Identity { certificate, key }))
    }
}

#[derive(PartialEq)]
pub(crate) enum State {
    Current,
    Due,
    /// Missing, expired, or for another key, name or address.
    Unusable,
}

pub(crate) struct Credentials<'a> {
    pub layout: &'a Layout,
    pub name: &'a str,
    pub address: Ipv4Addr,
    pub published: &'a Published,
}

impl Credentials<'_> {
    /// It is on disk before it is used, so that a join that is cut short can go on under the same name.
    pub fn key(&self, role: Role) -> Result<PrivateKey> {
        let [_, path] = role.files(self.layout);
        if let Some(kept) = files::read(&path)? {
            return PrivateKey::from_pem(&kept).with_context(|| format!("cannot use {}", path.display()));
        }
        let key = PrivateKey::generate()?;
        files::write(&path, &key.to_pem()).map(|()| key)
    }

    pub fn state(&self, role: Role) -> Result<State> {
        let kept = role.identity(self.layout)?.and_then(|kept| Certificate::first_in(&kept.certificate).ok());
        let Some(kept) = kept else { return Ok(State::Unusable) };
        let authorities = Certificate::all_in(&self.published.client_authority)?;
        let Some(signer) = authorities.iter().find(|authority| kept.is_signed_by(authority)) else {
            return Ok(State::Unusable);
        };
        let (now, renews) = (Clock::real().now(), self.published.settings.has(BuiltIn::CredentialRenewal));
        let is_due = renews && now >= kept.renewal_time(self.lifetime()) && kept.valid.end < signer.valid.end;
        let is_right = kept.is_for(&self.key(role)?) && self.subject(role)?.is_named_in(&kept);
        Ok(match (is_right && now < kept.valid.end, is_due) {
            (false, _) => State::Unusable,
            (true, true) => State::Due,
            (true, false) => State::Current,
        })
    }

    /// Asks as `api`. An administrator approves its own request.
    pub async fn request(&self, role: Role, api: &Api, is_administrator: bool) -> Result<()> {
        let key = self.key(role)?;
        let (signer, purpose, what) = match role {
            Role::Kubelet => ("kube-apiserver-client-kubelet", "client auth", "the node's certificate"),
            Role::Serving => ("kubelet-serving", "server auth", "the kubelet's serving certificate"),
            Role::Agent => ("kube-apiserver-client", "client auth", "kube-proxy's certificate"),
        };
        let request = json!({
            "metadata": {"generateName": "kelson-node-", "labels": {NODE: self.name}},
            "spec": {
                "request": BASE64_STANDARD.encode(self.subject(role)?.signing_request(&key)?),
                "signerName": format!("kubernetes.io/{signer}"),
                "usages": ["digital signature", purpose],
                "expirationSeconds": i32::try_from(self.lifetime().as_secs()).unwrap_or(i32::MAX),
            },
        });
        // The server looks for the key at the kubelet's port. If that is taken, the kubelet itself shows the key.
        let listener = match role {
            Role::Serving if !is_administrator => TcpListener::bind((self.address, KUBELET_PORT)).await.ok(),
            _ => None,
        };
        let showing = listener.map(|listener| handshake::show_key(listener, &key)).transpose()?;
        let signed = async {
            let made = api.create(REQUESTS, &request).await?;
            let path = format!("{REQUESTS}/{}", made["metadata"]["name"].as_str().unwrap_or_default());
            if is_administrator {
                let approved = json!({"type": "Approved", "status": "True", "reason": "ServersOwnNode"});
                api.merge(&format!("{path}/approval"), &json!({"status": {"conditions": [approved]}})).await?;
            }
            let certificate = real::timeout(SIGNING_TIMEOUT, wait_for_certificate(api, &path)).await;
            certificate.ok().context("nothing answered the request: does the server run with --node?")?
        };
        let certificate = signed.await.with_context(|| format!("cannot get {what}"))?;
        if let Some(showing) = showing {
            showing.abort();
            let _ = showing.await;
        }
        files::write(&role.files(self.layout)[0], &certificate)
    }

    fn lifetime(&self) -> SignedDuration {
        self.published.settings.certificate_lifetime.max(SHORTEST_LIFETIME)
    }

    fn subject(&self, role: Role) -> Result<Subject> {
        let kubelet = || Subject::client(&format!("system:node:{}", self.name), &["system:nodes"]);
        Ok(match role {
            Role::Kubelet => kubelet()?,
            Role::Serving => kubelet()?.serving(&[self.name.to_owned(), self.address.to_string()])?,
            Role::Agent => Subject::client(&format!("{AGENT_PREFIX}{}", self.name), &[AGENT_GROUP])?,
        })
    }
}

async fn wait_for_certificate(api: &Api, path: &str) -> Result<String> {
    loop {
        let status = api.get(path).await?.context("the request was deleted")?["status"].take();
        if let Some(certificate) = status["certificate"].as_str() {
            return Ok(String::from_utf8(BASE64_STANDARD.decode(certificate)?)?);
        }
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        if let Some(refusal) =
            conditions.find(|condition| condition["type"] == "Denied" || condition["type"] == "Failed")
        {
            bail!("{}", refusal["message"].as_str().unwrap_or("the request was refused"));
        }
        real::sleep(SIGNING_POLL).await;
    }
}
