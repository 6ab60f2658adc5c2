use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use http::HeaderName;
use kelson_pki::{Identity, pem};
use kelson_server::{Authenticator, Authorities, FrontProxy, IdentityHeaders};
use kelson_table::{Gate, Profile};
use tokio::sync::watch;

use super::access::{Published, authorities_in, replace_authorities};
use super::read_flag_file;
use crate::credentials::{CertificateManager, Credentials};

const CA_FLAG: &str = "--requestheader-client-ca-file";
const PUBLISHED_CA: &str = "requestheader-client-ca-file";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Front proxies")]
pub(super) struct FrontProxyOptions {
    /// Let clients with a certificate of these PEM authorities name the user in request headers
    #[arg(long, value_name = "FILE")]
    requestheader_client_ca_file: Option<PathBuf>,

    /// The common names that such a certificate may have [default: any]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', requires = "requestheader_client_ca_file")]
    requestheader_allowed_names: Vec<String>,

    /// The headers that hold the user's name; the first with a value counts
    #[arg(long, value_name = "HEADERS", value_delimiter = ',', requires = "requestheader_client_ca_file")]
    requestheader_username_headers: Vec<String>,

    /// The headers that hold the user's UID
    #[arg(long, value_name = "HEADERS", value_delimiter = ',', requires = "requestheader_client_ca_file")]
    requestheader_uid_headers: Vec<String>,

    /// The headers that hold the user's groups
    #[arg(long, value_name = "HEADERS", value_delimiter = ',', requires = "requestheader_client_ca_file")]
    requestheader_group_headers: Vec<String>,

    /// How the headers with the user's extra fields begin
    #[arg(long, value_name = "PREFIXES", value_delimiter = ',', requires = "requestheader_client_ca_file")]
    requestheader_extra_headers_prefix: Vec<String>,

    /// The client certificate that kelson shows to aggregated APIs [default: one that it makes and keeps, unless
    /// --requestheader-client-ca-file is given]
    #[arg(long, value_name = "FILE", requires_all = ["proxy_client_key_file", "requestheader_client_ca_file"])]
    proxy_client_cert_file: Option<PathBuf>,

    /// The private key of --proxy-client-cert-file
    #[arg(long, value_name = "FILE", requires = "proxy_client_cert_file")]
    proxy_client_key_file: Option<PathBuf>,
}

impl FrontProxyOptions {
    pub(super) fn load(&self, profile: Profile) -> Result<Option<FrontProxy>> {
        let Some(file) = &self.requestheader_client_ca_file else { return Ok(None) };
        let [_, name, uid, groups, prefixes] = self.lists().map(header_names);
        let headers = IdentityHeaders { name: name?, uid: uid?, groups: groups?, extra_prefixes: prefixes? };
        ensure!(!headers.name.is_empty(), "--requestheader-username-headers must name a header");
        ensure!(
            headers.uid.is_empty() || profile.is_on(Gate::RemoteRequestHeaderUID),
            "--requestheader-uid-headers needs the feature gate RemoteRequestHeaderUID"
        );
        let authorities = Authorities::from_pem(&authorities_in(CA_FLAG, file)?)?;
        Ok(Some(FrontProxy { authorities, allowed_names: given(&self.requestheader_allowed_names), headers }))
    }

    pub(super) fn follow(
        &self,
        authenticator: &Authenticator,
        published: watch::Sender<Published>,
        manager: &mut CertificateManager,
    ) {
        let (options, in_use) = (self.clone(), authenticator.front_proxy.as_ref().map(|it| it.authorities.clone()));
        let files = self.requestheader_client_ca_file.iter().cloned().collect();
        manager.follow("authorities of front proxies", files, move |credentials| {
            replace_authorities(in_use.as_ref(), &published, PUBLISHED_CA, options.authorities(credentials)?)
        });
    }

    fn authorities(&self, credentials: &Credentials) -> Result<String> {
        match &self.requestheader_client_ca_file {
            Some(file) => authorities_in(CA_FLAG, file),
            None => pem::certificates(&credentials.front_proxy.certificate)?
                .pop()
                .context("the front proxy has no authority"),
        }
    }

    /// How this server, as a proxy itself, proves who it is to aggregated APIs.
    pub(super) fn follow_identity(
        &self,
        manager: &mut CertificateManager,
    ) -> Result<Option<watch::Receiver<Identity>>> {
        let Some(first) = self.identity(&manager.credentials())? else { return Ok(None) };
        let (options, (in_use, changes)) = (self.clone(), watch::channel(first));
        let files = self.proxy_client_cert_file.iter().chain(&self.proxy_client_key_file).cloned().collect();
        manager.follow("certificate for aggregated APIs", files, move |credentials| {
            if let Some(identity) = options.identity(credentials)? {
                in_use.send_replace(identity);
            }
            Ok(())
        });
        Ok(Some(changes))
    }

    fn identity(&self, credentials: &Credentials) -> Result<Option<Identity>> {
        let Some((certificate, key)) = self.proxy_client_cert_file.as_ref().zip(self.proxy_client_key_file.as_ref())
        else {
            return Ok(self.requestheader_client_ca_file.is_none().then(|| credentials.front_proxy.clone()));
        };
        let certificate = read_flag_file("--proxy-client-cert-file", certificate)?;
        let given = Identity { certificate, key: read_flag_file("--proxy-client-key-file", key)? };
        given.check().map_err(|why| anyhow!("--proxy-client-cert-file and --proxy-client-key-file: {why}"))?;
        Ok(Some(given))
    }

    /// Which proxies extension servers should believe, under the keys that they read.
    pub(super) fn published(&self, credentials: &Credentials, profile: Profile) -> Result<Published> {
        let keys = ["allowed-names", "username-headers", "uid-headers", "group-headers", "extra-headers-prefix"];
        let own = ["", "X-Remote-User", "X-Remote-Uid", "X-Remote-Group", "X-Remote-Extra-"];
        let lists = match &self.requestheader_client_ca_file {
            Some(_) => self.lists().map(given),
            None => own.map(|it| given(&[it.into()])),
        };
        let lists = keys.into_iter().zip(lists.map(|list| serde_json::Value::from(list).to_string()));
        let lists = lists.filter(|(key, _)| *key != "uid-headers" || profile.is_on(Gate::RemoteRequestHeaderUID));
        let lists = lists.map(|(key, value)| (format!("requestheader-{key}"), value));
        Ok(lists.chain([(PUBLISHED_CA.to_owned(), self.authorities(credentials)?)]).collect())
    }

    fn lists(&self) -> [&[String]; 5] {
        [
            &self.requestheader_allowed_names,
            &self.requestheader_username_headers,
            &self.requestheader_uid_headers,
            &self.requestheader_group_headers,
            &self.requestheader_extra_headers_prefix,
        ]
    }
}

/// `--flag=` is an empty list.
fn given(values: &[String]) -> Vec<String> {
    values.iter().filter(|value| !value.is_empty()).cloned().collect()
}

fn header_names(names: &[String]) -> Result<Vec<HeaderName>> {
    given(names).iter().map(|name| name.parse().map_err(|_| anyhow!("{name:?} is not a header name"))).collect()
}
