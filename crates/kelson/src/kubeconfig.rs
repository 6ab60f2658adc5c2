//! The file that tells clients where the cluster is and who they are. Every kubeconfig that kelson writes is made here.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kelson_codec::yaml;
use kelson_pki::{Identity, pem};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio::sync::watch;

use crate::credentials::CertificateManager;
use crate::private_file;
use crate::scratch_folder::ScratchFolder;

/// What the cluster is called, and the administrator's user and context too.
const NAME: &str = "kelson";
/// The same for a fork, so that its entries can stand beside its parent's.
const FORK_NAME: &str = "kelson-fork";
/// An extension of the cluster's entry. It names the server's folder, by which `kelson down` finds the server.
pub(crate) const SERVER_EXTENSION: &str = "kelson.dev/server";

/// The administrator's kubeconfig. The files that it is saved to are rewritten when its certificates change.
pub(crate) struct Kubeconfig {
    pub server: String,
    saved: Arc<Mutex<(Entries, Vec<PathBuf>)>>,
}

/// A cluster, a user, and the context that joins them.
#[derive(PartialEq)]
pub(crate) struct Entries {
    cluster: ClusterEntry,
    cluster_name: &'static str,
    /// Of the user and of the context.
    name: String,
    credential: Credential,
}

#[derive(PartialEq)]
pub(crate) struct ClusterEntry {
    pub server: String,
    /// The certificates to trust in place of the system's, as PEM.
    pub authority: Option<String>,
    pub tls_server_name: Option<String>,
}

#[derive(PartialEq)]
pub(crate) enum Credential {
    Certificate(Identity),
    Token(String),
    /// The arguments with which kubectl runs a plugin of its own, which prints a token.
    #[cfg(feature = "cli")]
    Plugin(Vec<String>),
}

pub(crate) struct TemporaryKubeconfig {
    pub path: PathBuf,
    _folder: ScratchFolder,
}

impl Kubeconfig {
    pub(crate) fn new(server: String, trusted: watch::Receiver<String>, manager: &mut CertificateManager) -> Self {
        let entries = {
            let server = server.clone();
            move |user: &Identity| Entries::for_admin(server.clone(), trusted.borrow().clone(), user.clone())
        };
        let saved = Arc::new(Mutex::new((entries(&manager.credentials().admin), Vec::new())));
        let this = Self { server, saved: saved.clone() };
        manager.follow("kubeconfig", Vec::new(), move |credentials| {
            let (next, (last, paths)) = (entries(&credentials.admin), &mut *saved.lock());
            if next != *last {
                paths.iter().map(|path| next.refresh(path)).fold(Ok(()), Result::and)?;
                *last = next;
            }
            Ok(())
        });
        this
    }

    #[cfg(feature = "cli")]
    pub(crate) fn describe(&self) -> Result<Map<String, Value>> {
        self.saved.lock().0.describe()
    }

    /// Makes this the current context of the kubeconfig at `path`. Whatever else the file holds stays.
    pub(crate) fn save(&self, path: &Path, server_folder: Option<&Path>) -> Result<()> {
        let (entries, paths) = &mut *self.saved.lock();
        entries.save(path, server_folder.and_then(Path::to_str)).inspect(|()| paths.push(path.to_owned()))
    }

    /// Writes a kubeconfig that holds nothing else, and lasts as long as the returned value.
    pub(crate) fn save_temporarily(&self) -> Result<TemporaryKubeconfig> {
        let (entries, paths) = &mut *self.saved.lock();
        entries.save_temporarily().inspect(|temporary| paths.push(temporary.path.clone()))
    }
}

impl Entries {
    /// Their name lets them stand in `$KUBECONFIG` beside those of other users.
    pub(crate) fn for_user(cluster: ClusterEntry, user: &str, credential: Credential) -> Self {
        Self { cluster, cluster_name: NAME, name: format!("{user}@{NAME}"), credential }
    }

    fn for_admin(server: String, authority: String, admin: Identity) -> Self {
        let cluster = ClusterEntry { server, authority: Some(authority), tls_server_name: None };
        Self { cluster, cluster_name: NAME, name: NAME.into(), credential: Credential::Certificate(admin) }
    }

    pub(crate) fn for_fork(server: String, authority: String, admin: Identity) -> Self {
        Self { cluster_name: FORK_NAME, name: FORK_NAME.into(), ..Self::for_admin(server, authority, admin) }
    }

    /// A kubeconfig that holds nothing else.
    pub(crate) fn to_text(&self) -> Result<String> {
        self.merged_into("", None)
    }

    /// The text, and its parts for clients that read no YAML.
    pub(crate) fn describe(&self) -> Result<Map<String, Value>> {
        let mut parts = vec![("kubeconfig", self.to_text()?), ("server", self.cluster.server.clone())];
        parts.extend(self.cluster.authority.clone().map(|pem| ("certificateAuthority", pem)));
        if let Credential::Certificate(Identity { certificate, key }) = &self.credential {
            parts.extend([("clientCertificate", certificate.clone()), ("clientKey", pem::with_sec1_key(key))]);
        }
        Ok(parts.into_iter().map(|(name, text)| (name.to_owned(), text.into())).collect())
    }

    fn save(&self, path: &Path, server_folder: Option<&str>) -> Result<()> {
        edit_file(path, "--kubeconfig", |existing| self.merged_into(existing, server_folder))
    }

    /// Replaces the certificates, if the file still leads to this server. Its owner's choice of context stays.
    fn refresh(&self, path: &Path) -> Result<()> {
        let Ok(path) = path.canonicalize() else { return Ok(()) };
        let refreshed = || {
            let mut config = parse(&private_file::read(&path)?.unwrap_or_default())?;
            if entry(&mut config, "cluster", self.cluster_name)?
                .get("server")
                .is_none_or(|server| *server != self.cluster.server)
            {
                return Ok(());
            }
            self.put_credentials(&mut config)?;
            private_file::write(&path, &to_text(config)?)?;
            private_file::hand_to_sudo_user(&path)
        };
        refreshed().with_context(|| format!("cannot update {}", path.display()))
    }

    pub(crate) fn save_temporarily(&self) -> Result<TemporaryKubeconfig> {
        let write = |text: &str| {
            let folder = ScratchFolder::new()?;
            let path = folder.path().join("kubeconfig");
            File::options().write(true).create_new(true).mode(0o600).open(&path)?.write_all(text.as_bytes())?;
            std::io::Result::Ok(TemporaryKubeconfig { path, _folder: folder })
        };
        write(&self.to_text()?).context("cannot write a kubeconfig to the temporary folder")
    }

    fn merged_into(&self, existing: &str, server_folder: Option<&str>) -> Result<String> {
        let mut config = parse(existing)?;
        let cluster = entry(&mut config, "cluster", self.cluster_name)?;
        *cluster = Map::from_iter([("server".to_owned(), self.cluster.server.as_str().into())]);
        cluster.extend(self.cluster.tls_server_name.as_deref().map(|name| ("tls-server-name".into(), name.into())));
        if let Some(folder) = server_folder {
            cluster.insert("extensions".into(), json!([{"name": SERVER_EXTENSION, "extension": {"folder": folder}}]));
        }
        entry(&mut config, "user", &self.name)?.clear();
        self.put_credentials(&mut config)?;
        // The context may also hold the namespace that its owner chose.
        let references = [("cluster".into(), self.cluster_name.into()), ("user".into(), self.name.as_str().into())];
        entry(&mut config, "context", &self.name)?.extend(references);
        for (key, value) in [("apiVersion", "v1"), ("kind", "Config"), ("current-context", &self.name)] {
            config.insert(key.to_owned(), value.into());
        }
        to_text(config)
    }

    fn put_credentials(&self, config: &mut Map<String, Value>) -> Result<()> {
        let data = |field: &str, pem: &str| (field.to_owned(), Value::from(BASE64_STANDARD.encode(pem)));
        let authority = self.cluster.authority.as_deref().map(|pem| data("certificate-authority-data", pem));
        entry(config, "cluster", self.cluster_name)?.extend(authority);
        entry(config, "user", &self.name)?.extend(match &self.credential {
            Credential::Token(token) => vec![("token".into(), token.as_str().into())],
            #[cfg(feature = "cli")]
            Credential::Plugin(arguments) => {
                let api_version = "client.authentication.k8s.io/v1";
                let exec = json!({"apiVersion": api_version, "command": "kubectl", "args": arguments, "interactiveMode": "IfAvailable"});
                vec![("exec".into(), exec)]
            }
            // A key in the data folder may be in PKCS #8, which not every client reads.
            Credential::Certificate(Identity { certificate, key }) => {
                vec![data("client-certificate-data", certificate), data("client-key-data", &pem::with_sec1_key(key))]
            }
        });
        Ok(())
    }
}

/// Makes the current context of the kubeconfig `text` that of the file at `path`. Entries of other names stay.
#[cfg(feature = "cli")]
pub(crate) fn add_to_file(path: &Path, text: &str) -> Result<()> {
    let added = parse(text)?;
    edit_file(path, "--output", |existing| {
        let mut config = parse(existing)?;
        for (key, value) in &added {
            let (Some(kind), Value::Array(items)) = (key.strip_suffix('s'), value) else {
                config.insert(key.clone(), value.clone());
                continue;
            };
            for item in items {
                let fields = item[kind].as_object().cloned().unwrap_or_default();
                *entry(&mut config, kind, item["name"].as_str().unwrap_or_default())? = fields;
            }
        }
        to_text(config)
    })
}

/// `merge` puts our entries into the file's text. `flag` is the one that named the file.
fn edit_file(path: &Path, flag: &str, merge: impl Fn(&str) -> Result<String>) -> Result<()> {
    // Following a link keeps it a link.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    ensure!(path.is_file() || !path.exists(), "{} is not a file: pass another {flag}", path.display());
    let before = private_file::read(&path)?.unwrap_or_default();
    let after = merge(&before)
        .with_context(|| format!("{} is not a kubeconfig: remove it, or pass another {flag}", path.display()))?;
    if after == before {
        return Ok(());
    }
    // Our own entries can be written again, so only other people's are worth a wait for the disk.
    let is_all_ours = after == merge("")?;
    if is_all_ours { private_file::write_unsynced(&path, &after) } else { private_file::write(&path, &after) }?;
    private_file::hand_to_sudo_user(&path)
}

fn parse(text: &str) -> Result<Map<String, Value>> {
    // A power cut can leave zeros in place of a file that had not reached the disk.
    let is_blank = text.trim_matches('\0').trim().is_empty();
    match if is_blank { Value::Null } else { yaml::parse(text.as_bytes())?.value } {
        Value::Null => Ok(Map::new()),
        Value::Object(config) if config.get("kind").is_some_and(|kind| kind == "Config") => Ok(config),
        _ => bail!("it lacks `kind: Config`"),
    }
}

fn to_text(config: Map<String, Value>) -> Result<String> {
    Ok(String::from_utf8(yaml::to_vec(&Value::Object(config))?)?)
}

/// The `cluster`, `user` or `context` of this name, which is added if it is not there.
fn entry<'a>(config: &'a mut Map<String, Value>, kind: &str, name: &str) -> Result<&'a mut Map<String, Value>> {
    let list = config.entry(format!("{kind}s")).or_insert(Value::Null);
    if list.is_null() {
        *list = json!([]);
    }
    let list = list.as_array_mut().with_context(|| format!("`{kind}s` is not a list"))?;
    if !list.iter().any(|entry| entry["name"] == name) {
        list.push(json!({"name": name, kind: {}}));
    }
    let ours = list.iter_mut().find(|entry| entry["name"] == name);
    ours.and_then(|entry| entry.get_mut(kind)?.as_object_mut()).with_context(|| format!("a {kind} is malformed"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ours(server: &str) -> Entries {
        with_authority(server, "authority")
    }

    fn with_authority(server: &str, authority: &str) -> Entries {
        let user = Identity { certificate: "certificate".into(), key: "key".into() };
        Entries::for_admin(server.into(), authority.into(), user)
    }

    #[test]
    fn a_key_that_is_kept_in_pkcs8_is_written_as_sec1() {
        let admin =
            Identity { certificate: "certificate".into(), key: rcgen::KeyPair::generate().unwrap().serialize_pem() };
        let config = parse(&Entries::for_admin("here".into(), "authority".into(), admin).to_text().unwrap()).unwrap();
        let key = BASE64_STANDARD.decode(config["users"][0]["user"]["client-key-data"].as_str().unwrap()).unwrap();
        assert!(key.starts_with(b"-----BEGIN EC PRIVATE KEY-----\n"));
    }

    #[test]
    fn other_entries_and_the_chosen_namespace_survive() {
        let before = "
            kind: Config
            current-context: work
            clusters: [{name: work, cluster: {server: w}}, {name: kelson, cluster: {server: old}}]
            contexts: [{name: kelson, context: {namespace: mine}}]
            users: null";
        let after = yaml::parse(ours("new").merged_into(before, None).unwrap().as_bytes()).unwrap().value;
        assert_eq!(after["clusters"][0], json!({"name": "work", "cluster": {"server": "w"}}));
        assert_eq!(after["clusters"][1]["cluster"]["server"], "new");
        assert_eq!(after["contexts"][0]["context"], json!({"cluster": NAME, "user": NAME, "namespace": "mine"}));
        assert_eq!(after["users"][0]["user"]["client-key-data"], "a2V5");
        assert_eq!(after["current-context"], NAME);
    }

    #[test]
    fn a_renewal_changes_only_certificates_and_only_our_own() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let before = ours("here").to_text().unwrap().replace("current-context: kelson", "current-context: work");
        for (server, authority) in [("elsewhere", "YXV0aG9yaXR5"), ("here", "bmV3")] {
            std::fs::write(&file, &before).unwrap();
            with_authority(server, "new").refresh(file.path()).unwrap();
            let after = parse(&std::fs::read_to_string(&file).unwrap()).unwrap();
            assert_eq!(
                after["clusters"][0]["cluster"],
                json!({"server": "here", "certificate-authority-data": authority})
            );
            assert_eq!(after["current-context"], "work");
        }
    }

    #[test]
    fn a_file_that_is_something_else_is_not_overwritten() {
        for text in ["my notes", "kind: Pod", "{", "{kind: Config, users: 1}"] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, text).unwrap();
            assert!(
                ours("new").save(file.path(), None).unwrap_err().to_string().contains("not a kubeconfig"),
                "{text}"
            );
            assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
        }
    }
}
