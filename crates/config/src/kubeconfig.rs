//! The kubeconfig files that say where a webhook is, and how the server proves itself to it.

use std::fmt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use kelson_pki::tls::Trust;
use kelson_pki::{Identity, pem};
use serde_json::Value;
use url::Url;

use crate::file::{self, Result, at, require, within};

/// The fields of a user that would change who the server is, and that kelson does not act on.
const UNSUPPORTED: &[&str] = &["exec", "auth-provider", "as", "as-uid", "as-groups", "as-user-extra"];

/// A service outside the cluster.
#[derive(Clone)]
pub struct Endpoint {
    pub url: Url,
    pub trust: Trust,
    /// The name that its certificate has, if that is not the URL's.
    pub server_name: Option<String>,
    /// In place of HTTPS_PROXY.
    pub proxy: Option<String>,
    pub credentials: Credentials,
}

/// What the server shows. Files are named and not held, since their content is renewed.
#[derive(Clone, Default)]
pub struct Credentials {
    pair: Option<[Source; 2]>,
    token: Option<Source>,
    basic: Option<String>,
}

#[derive(Clone)]
enum Source {
    Text(String),
    File(PathBuf),
}

/// [`Credentials`] as they are at one moment.
#[derive(Clone, Default, PartialEq)]
pub struct Secrets {
    pub identity: Option<Identity>,
    /// The value of the Authorization header.
    pub authorization: Option<String>,
}

/// The credentials for admission webhooks, by the hosts that the users are named after.
#[derive(Clone, Debug, Default)]
pub struct Keyring {
    users: Vec<(String, Credentials)>,
    current: Credentials,
}

struct Kubeconfig<'a> {
    tree: Value,
    folder: &'a Path,
}

impl Endpoint {
    pub fn new(url: Url, trust: Trust) -> Self {
        Self { url, trust, server_name: None, proxy: None, credentials: Credentials::default() }
    }

    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&file::read(path)?, path.parent().unwrap_or(path)).map_err(at(path.display()))
    }

    /// The current context's. Relative paths start at `folder`.
    pub fn parse(text: &[u8], folder: &Path) -> Result<Self> {
        let config = Kubeconfig { tree: file::parse_secret(text)?, folder };
        let (cluster, user) = config.current()?;
        let (field, cluster) = config.find("cluster", cluster).ok_or("current-context: it leads to no cluster")?;
        let mut endpoint = config.cluster(cluster).map_err(within(field))?;
        let credentials = config.user(user)?;
        // As with kubectl, nothing secret goes over plain HTTP.
        if endpoint.url.scheme() == "https" {
            endpoint.credentials = credentials;
        }
        Ok(endpoint)
    }
}

impl Keyring {
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&file::read(path)?, path.parent().unwrap_or(path)).map_err(at(path.display()))
    }

    pub fn parse(text: &[u8], folder: &Path) -> Result<Self> {
        let config = Kubeconfig { tree: file::parse_secret(text)?, folder };
        let names = config.tree["users"].as_array().ok_or("users: is required")?.iter().map(name_of);
        let users = names.map(|name| Ok((name.to_owned(), config.user(name)?))).collect::<Result<_>>()?;
        Ok(Self { users, current: config.user(config.current()?.1)? })
    }

    /// The closest name wins: `a.b:443`, `*.b:443`, for that port also `a.b` and `*.b`, and then `*`.
    pub fn credentials(&self, host: &str, port: u16) -> &Credentials {
        let named = |name: &str| self.users.iter().find(|(own, _)| own == name).map(|(_, credentials)| credentials);
        let closest = |target: &str| {
            let wider = || target.match_indices('.').find_map(|(dot, _)| named(&format!("*{}", &target[dot..])));
            named(target).or_else(wider)
        };
        let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        let without_port = || closest(&host).filter(|_| port == 443);
        closest(&format!("{host}:{port}")).or_else(without_port).or_else(|| named("*")).unwrap_or(&self.current)
    }
}

fn name_of(entry: &Value) -> &str {
    entry["name"].as_str().unwrap_or_default()
}

fn text<'a>(entry: &'a Value, field: &str) -> Result<Option<&'a str>> {
    require(entry[field].is_null() || entry[field].is_string(), field, "must be a string")?;
    Ok(entry[field].as_str().filter(|text| !text.is_empty()))
}

impl Kubeconfig<'_> {
    /// The entry, and its path.
    fn find(&self, kind: &str, name: &str) -> Option<(String, &Value)> {
        let entries = self.tree[format!("{kind}s")].as_array()?;
        let index = entries.iter().position(|entry| name_of(entry) == name)?;
        Some((format!("{kind}s[{index}].{kind}"), &entries[index][kind]))
    }

    /// The names of the cluster and the user. Without a context, those that have no name are meant.
    fn current(&self) -> Result<(&str, &str)> {
        let name = text(&self.tree, "current-context")?.unwrap_or_default();
        let Some((_, context)) = self.find("context", name) else {
            return require(name.is_empty(), "current-context", "no context has that name").map(|()| ("", ""));
        };
        Ok((context["cluster"].as_str().unwrap_or_default(), context["user"].as_str().unwrap_or_default()))
    }

    fn cluster(&self, cluster: &Value) -> Result<Endpoint> {
        let url = Url::parse(text(cluster, "server")?.unwrap_or_default()).ok();
        let url = url.filter(|url| ["https", "http"].contains(&url.scheme()) && url.has_host());
        let url = url.ok_or("server: must be a URL such as https://host/path")?;
        require(url.username().is_empty(), "server", "credentials belong in the user's entry")?;
        let is_insecure = cluster["insecure-skip-tls-verify"] == true;
        let trust = match self.source(cluster, "certificate-authority")? {
            Some(_) if is_insecure => return Err("insecure-skip-tls-verify: cannot go with an authority".into()),
            Some(source) => source.read().and_then(|pem| bundle(&pem)).map_err(at("certificate-authority"))?,
            None if is_insecure => Trust::Anyone,
            None => Trust::System,
        };
        let proxy = text(cluster, "proxy-url")?.map(String::from);
        let is_http = |proxy: &String| proxy.starts_with("http://") || proxy.starts_with("https://");
        require(proxy.as_ref().is_none_or(is_http), "proxy-url", "must be an http or https URL")?;
        let server_name = text(cluster, "tls-server-name")?.map(String::from);
        Ok(Endpoint { server_name, proxy, ..Endpoint::new(url, trust) })
    }

    fn user(&self, name: &str) -> Result<Credentials> {
        let Some((field, user)) = self.find("user", name) else { return Ok(Credentials::default()) };
        let credentials = self.credentials(user).map_err(within(&field))?;
        credentials.read().map_err(at(field))?;
        Ok(credentials)
    }

    fn credentials(&self, user: &Value) -> Result<Credentials> {
        for field in UNSUPPORTED {
            require(user[field].is_null(), field, "kelson supports only certificates, tokens and passwords here")?;
        }
        let pair = match (self.source(user, "client-certificate")?, self.source(user, "client-key")?) {
            (Some(certificate), Some(key)) => Some([certificate, key]),
            (None, None) => None,
            _ => return Err("client-key: the certificate and its key are needed together".into()),
        };
        let in_file = text(user, "tokenFile")?.map(|path| Source::File(self.folder.join(path)));
        let token = in_file.or(text(user, "token")?.map(|token| Source::Text(token.into())));
        let password = text(user, "password")?.unwrap_or_default();
        let basic = text(user, "username")?.map(|name| BASE64_STANDARD.encode(format!("{name}:{password}")));
        require(token.is_none() || basic.is_none(), "username", "cannot go with a token")?;
        Ok(Credentials { pair, token, basic })
    }

    /// `FIELD-data` in base64, or else the file that `FIELD` names.
    fn source(&self, entry: &Value, field: &str) -> Result<Option<Source>> {
        let data_field = format!("{field}-data");
        let Some(data) = text(entry, &data_field)? else {
            return Ok(text(entry, field)?.map(|path| Source::File(self.folder.join(path))));
        };
        let decoded = BASE64_STANDARD.decode(data.replace(['\r', '\n'], "")).ok();
        let decoded = decoded.and_then(|bytes| String::from_utf8(bytes).ok());
        decoded.map(|pem| Some(Source::Text(pem))).ok_or_else(|| format!("{data_field}: must be PEM in base64"))
    }
}

/// The authorities in a PEM text.
pub fn bundle(text: &str) -> Result<Trust> {
    let certificates = pem::certificates(text).map_err(|why| why.to_string())?;
    let trust = Trust::Bundle(certificates.concat().into());
    kelson_pki::tls::client_config(&trust, Vec::new(), None).map_err(|_| "it holds no certificate in PEM form")?;
    Ok(trust)
}

impl Source {
    fn read(&self) -> Result<String> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::File(path) => {
                std::fs::read_to_string(path).map_err(|why| format!("cannot read {}: {why}", path.display()))
            }
        }
    }
}

impl Credentials {
    pub fn bearer(token: &str) -> Self {
        Self { token: Some(Source::Text(token.into())), ..Self::default() }
    }

    pub fn read(&self) -> Result<Secrets> {
        let identity = match &self.pair {
            Some([certificate, key]) => Some(Identity { certificate: certificate.read()?, key: key.read()? }),
            None => None,
        };
        identity.iter().try_for_each(Identity::check).map_err(at("the client certificate is unusable"))?;
        let bearer = self.token.as_ref().map(Source::read).transpose()?.map(|token| format!("Bearer {}", token.trim()));
        let authorization = bearer.or_else(|| self.basic.as_ref().map(|pair| format!("Basic {pair}")));
        if authorization.as_ref().is_some_and(|header| header.contains(char::is_control)) {
            return Err("the token has a line break or another control character".into());
        }
        Ok(Secrets { identity, authorization })
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Credentials").finish_non_exhaustive()
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Endpoint").field(&self.url.host_str()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_name_gives_a_webhook_its_credentials() {
        let names = ["a.ns.svc", "*.ns.svc", "*.svc:8443", "host:1", "*"];
        let users = names.map(|name| format!("{{name: '{name}', user: {{token: '{name}'}}}}")).join(",");
        let keyring = Keyring::parse(format!("users: [{users}]").as_bytes(), Path::new("")).unwrap();
        let cases = [
            ("a.ns.svc", 443, "a.ns.svc"),
            ("b.ns.svc", 443, "*.ns.svc"),
            ("a.ns.svc", 8443, "*.svc:8443"),
            ("host", 1, "host:1"),
            ("a.ns.svc", 2, "*"),
        ];
        for (host, port, expected) in cases {
            let sent = keyring.credentials(host, port).read().unwrap().authorization;
            assert_eq!(sent, Some(format!("Bearer {expected}")), "{host}:{port}");
        }
    }

    #[test]
    fn a_token_is_kept_off_plain_http_and_out_of_errors() {
        let parse = |server: &str, user: &str| {
            let text = format!("clusters: [{{cluster: {{server: '{server}'}}}}]\nusers: [{{user: {{{user}}}}}]");
            Endpoint::parse(text.as_bytes(), Path::new("")).map(|it| it.credentials.read().unwrap().authorization)
        };
        assert_eq!(parse("https://a/b", "token: hunter2"), Ok(Some("Bearer hunter2".into())));
        assert_eq!(parse("http://a/b", "token: hunter2"), Ok(None));
        for user in ["token: [hunter2]", "token: \"hunter2\\na\"", "exec: {command: hunter2}", "token: !!int hunter2"] {
            assert!(!parse("https://a", user).unwrap_err().contains("hunter2"), "{user}");
        }
    }
}
