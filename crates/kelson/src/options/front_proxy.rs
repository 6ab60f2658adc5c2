use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use http::HeaderName;
use kelson_server::{Authorities, FrontProxy, IdentityHeaders};

use super::access::authorities_in;

const CA_FLAG: &str = "--requestheader-client-ca-file";

#[derive(clap::Args)]
#[command(next_help_heading = "Front proxies")]
pub(super) struct FrontProxyOptions {
    /// Let clients with a certificate of these PEM authorities name the user in request headers
    #[arg(long, value_name = "FILE")]
    requestheader_client_ca_file: Option<PathBuf>,

    /// The common names that such a certificate may have [default: any]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', requires = "requestheader_client_ca_file")]
    requestheader_allowed_names: Vec<String>,

    /// The headers that hold the user's name; the first with a value counts
    #[arg(long, value_name = "HEADERS", value_delimiter = ',', default_value = "X-Remote-User")]
    #[arg(requires = "requestheader_client_ca_file")]
    requestheader_username_headers: Vec<String>,

    /// The headers that hold the user's UID
    #[arg(long, value_name = "HEADERS", value_delimiter = ',', requires = "requestheader_client_ca_file")]
    requestheader_uid_headers: Vec<String>,

    /// The headers that hold the user's groups
    #[arg(long, value_name = "HEADERS", value_delimiter = ',', default_value = "X-Remote-Group")]
    #[arg(requires = "requestheader_client_ca_file")]
    requestheader_group_headers: Vec<String>,

    /// How the headers with the user's extra fields begin
    #[arg(long, value_name = "PREFIXES", value_delimiter = ',', default_value = "X-Remote-Extra-")]
    #[arg(requires = "requestheader_client_ca_file")]
    requestheader_extra_headers_prefix: Vec<String>,
}

impl FrontProxyOptions {
    pub(super) fn load(&self) -> Result<Option<FrontProxy>> {
        let Some(file) = &self.requestheader_client_ca_file else { return Ok(None) };
        let headers = IdentityHeaders {
            name: header_names(&self.requestheader_username_headers)?,
            uid: header_names(&self.requestheader_uid_headers)?,
            groups: header_names(&self.requestheader_group_headers)?,
            extra_prefixes: header_names(&self.requestheader_extra_headers_prefix)?,
        };
        ensure!(!headers.name.is_empty(), "--requestheader-username-headers must name a header");
        let authorities = Authorities::from_pem(&authorities_in(CA_FLAG, file)?)?;
        Ok(Some(FrontProxy { authorities, allowed_names: given(&self.requestheader_allowed_names), headers }))
    }

    /// The same settings for extension servers, under the keys that they read.
    pub(super) fn published(&self) -> Result<BTreeMap<String, String>> {
        let Some(file) = &self.requestheader_client_ca_file else { return Ok(BTreeMap::new()) };
        let lists = [
            ("allowed-names", &self.requestheader_allowed_names),
            ("username-headers", &self.requestheader_username_headers),
            ("uid-headers", &self.requestheader_uid_headers),
            ("group-headers", &self.requestheader_group_headers),
            ("extra-headers-prefix", &self.requestheader_extra_headers_prefix),
        ];
        let lists = lists.into_iter().map(|(key, values)| (key, serde_json::Value::from(given(values)).to_string()));
        let entries = lists.chain([("client-ca-file", authorities_in(CA_FLAG, file)?)]);
        Ok(entries.map(|(key, value)| (format!("requestheader-{key}"), value)).collect())
    }
}

/// `--flag=` is an empty list.
fn given(values: &[String]) -> Vec<String> {
    values.iter().filter(|value| !value.is_empty()).cloned().collect()
}

fn header_names(names: &[String]) -> Result<Vec<HeaderName>> {
    given(names).iter().map(|name| name.parse().map_err(|_| anyhow::anyhow!("{name:?} is not a header name"))).collect()
}
