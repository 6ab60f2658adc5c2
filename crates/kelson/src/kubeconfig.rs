//! The file that tells clients where the cluster is and who they are.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kelson_codec::yaml;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tokio::sync::watch;

use crate::credentials::Identity;
use crate::private_file;
use crate::upkeep::Upkeep;

/// What the cluster, the user and the context are all called.
const NAME: &str = "kelson";

/// The administrator's kubeconfig. The files that it is saved to are rewritten when its certificates change.
pub(crate) struct Kubeconfig {
    pub server: String,
    saved: Arc<Mutex<(Entries, Vec<PathBuf>)>>,
}

#[derive(PartialEq)]
struct Entries {
    server: String,
    /// The certificates to trust, as PEM.
    authority: String,
    user: Identity,
}

pub(crate) struct TemporaryKubeconfig {
    pub path: PathBuf,
    pub folder: TempDir,
}

impl Kubeconfig {
    pub(crate) fn new(server: String, trusted: watch::Receiver<String>, upkeep: &mut Upkeep) -> Self {
        let entries = {
            let server = server.clone();
            move |user: &Identity| Entries {
                server: server.clone(),
                authority: trusted.borrow().clone(),
                user: user.clone(),
            }
        };
        let saved = Arc::new(Mutex::new((entries(&upkeep.credentials().admin), Vec::new())));
        let this = Self { server, saved: saved.clone() };
        upkeep.follow("kubeconfig", Vec::new(), move |credentials| {
            let (next, (last, paths)) = (entries(&credentials.admin), &mut *saved.lock());
            if next != *last {
                paths.iter().map(|path| next.refresh(path)).fold(Ok(()), Result::and)?;
                *last = next;
            }
            Ok(())
        });
        this
    }

    /// Makes this the current context of the kubeconfig at `path`. Whatever else the file holds stays.
    pub(crate) fn save(&self, path: &Path) -> Result<()> {
        let (entries, paths) = &mut *self.saved.lock();
        entries.save(path).inspect(|()| paths.push(path.to_owned()))
    }

    /// Writes a kubeconfig that holds nothing else, and lasts as long as the returned value.
    pub(crate) fn save_temporarily(&self) -> Result<TemporaryKubeconfig> {
        let (entries, paths) = &mut *self.saved.lock();
        entries.save_temporarily().inspect(|temporary| paths.push(temporary.path.clone()))
    }
}

impl Entries {
    fn save(&self, path: &Path) -> Result<()> {
        // Following a link keeps it a link.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        ensure!(path.is_file() || !path.exists(), "{} is not a file: pass another --kubeconfig", path.display());
        let before = private_file::read(&path)?.unwrap_or_default();
        let after = self.merged_into(&before).with_context(|| {
            format!("{} is not a kubeconfig: remove it, or pass another --kubeconfig", path.display())
        })?;
        if after == before {
            return Ok(());
        }
        // The next start writes our own entries again, so only other people's are worth a wait for the disk.
        let is_all_ours = after == self.merged_into("")?;
        if is_all_ours { private_file::write_unsynced(&path, &after) } else { private_file::write(&path, &after) }
    }

    /// Replaces the certificates, if the file still leads to this server. Its owner's choice of context stays.
    fn refresh(&self, path: &Path) -> Result<()> {
        let Ok(path) = path.canonicalize() else { return Ok(()) };
        let refreshed = || {
            let mut config = parse(&private_file::read(&path)?.unwrap_or_default())?;
            if entry(&mut config, "cluster")?.get("server").is_none_or(|server| *server != self.server) {
                return Ok(());
            }
            self.put_certificates(&mut config)?;
            private_file::write(&path, &to_text(config)?)
        };
        refreshed().with_context(|| format!("cannot update {}", path.display()))
    }

    fn save_temporarily(&self) -> Result<TemporaryKubeconfig> {
        let write = |text: &str| {
            let owner_only = Permissions::from_mode(0o700);
            let folder = tempfile::Builder::new().prefix("kelson-").permissions(owner_only).tempdir()?;
            let path = folder.path().join("kubeconfig");
            File::options().write(true).create_new(true).mode(0o600).open(&path)?.write_all(text.as_bytes())?;
            std::io::Result::Ok(TemporaryKubeconfig { path, folder })
        };
        write(&self.merged_into("")?).context("cannot write a kubeconfig to the temporary folder")
    }

    fn merged_into(&self, existing: &str) -> Result<String> {
        let mut config = parse(existing)?;
        *entry(&mut config, "cluster")? = Map::from_iter([("server".to_owned(), self.server.as_str().into())]);
        entry(&mut config, "user")?.clear();
        self.put_certificates(&mut config)?;
        // The context may also hold the namespace that its owner chose.
        entry(&mut config, "context")?.extend(["cluster", "user"].map(|key| (key.to_owned(), NAME.into())));
        for (key, value) in [("apiVersion", "v1"), ("kind", "Config"), ("current-context", NAME)] {
            config.insert(key.to_owned(), value.into());
        }
        to_text(config)
    }

    fn put_certificates(&self, config: &mut Map<String, Value>) -> Result<()> {
        let fields = [
            ("cluster", "certificate-authority-data", &self.authority),
            ("user", "client-certificate-data", &self.user.certificate),
            ("user", "client-key-data", &self.user.key),
        ];
        for (kind, field, pem) in fields {
            entry(config, kind)?.insert(field.to_owned(), BASE64_STANDARD.encode(pem).into());
        }
        Ok(())
    }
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

/// Our `cluster`, `user` or `context`, which is added if it is not there.
fn entry<'a>(config: &'a mut Map<String, Value>, kind: &str) -> Result<&'a mut Map<String, Value>> {
    let list = config.entry(format!("{kind}s")).or_insert(Value::Null);
    if list.is_null() {
        *list = json!([]);
    }
    let list = list.as_array_mut().with_context(|| format!("`{kind}s` is not a list"))?;
    if !list.iter().any(|entry| entry["name"] == NAME) {
        list.push(json!({"name": NAME, kind: {}}));
    }
    let ours = list.iter_mut().find(|entry| entry["name"] == NAME);
    ours.and_then(|entry| entry.get_mut(kind)?.as_object_mut()).with_context(|| format!("a {kind} is malformed"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ours(server: &str) -> Entries {
        let user = Identity { certificate: "certificate".into(), key: "key".into() };
        Entries { server: server.into(), authority: "authority".into(), user }
    }

    #[test]
    fn other_entries_and_the_chosen_namespace_survive() {
        let before = "
            kind: Config
            current-context: work
            clusters: [{name: work, cluster: {server: w}}, {name: kelson, cluster: {server: old}}]
            contexts: [{name: kelson, context: {namespace: mine}}]
            users: null";
        let after = yaml::parse(ours("new").merged_into(before).unwrap().as_bytes()).unwrap().value;
        assert_eq!(after["clusters"][0], json!({"name": "work", "cluster": {"server": "w"}}));
        assert_eq!(after["clusters"][1]["cluster"]["server"], "new");
        assert_eq!(after["contexts"][0]["context"], json!({"cluster": NAME, "user": NAME, "namespace": "mine"}));
        assert_eq!(after["users"][0]["user"]["client-key-data"], "a2V5");
        assert_eq!(after["current-context"], NAME);
    }

    #[test]
    fn a_renewal_changes_only_certificates_and_only_our_own() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let before = ours("here").merged_into("").unwrap().replace("current-context: kelson", "current-context: work");
        for (server, authority) in [("elsewhere", "YXV0aG9yaXR5"), ("here", "bmV3")] {
            std::fs::write(&file, &before).unwrap();
            Entries { authority: "new".into(), ..ours(server) }.refresh(file.path()).unwrap();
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
            assert!(ours("new").save(file.path()).unwrap_err().to_string().contains("not a kubeconfig"), "{text}");
            assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
        }
    }
}
