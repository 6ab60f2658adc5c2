//! The file that tells clients where the cluster is and who they are.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kelson_codec::yaml;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::credentials::Identity;
use crate::private_file;

/// What the cluster, the user and the context are all called.
const NAME: &str = "kelson";

pub(crate) struct Kubeconfig {
    pub server: String,
    /// The certificates to trust, as PEM.
    pub authority: String,
    pub user: Identity,
}

pub(crate) struct TemporaryKubeconfig {
    pub path: PathBuf,
    pub folder: TempDir,
}

impl Kubeconfig {
    /// Makes this the current context of the kubeconfig at `path`. Whatever else the file holds stays.
    pub(crate) fn save(&self, path: &Path) -> Result<()> {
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

    /// Writes a kubeconfig that holds nothing else, and lasts as long as the returned value.
    pub(crate) fn save_temporarily(&self) -> Result<TemporaryKubeconfig> {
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
        // A power cut can leave zeros in place of a file that had not reached the disk.
        let is_blank = existing.trim_matches('\0').trim().is_empty();
        let existing = if is_blank { Value::Null } else { yaml::parse(existing.as_bytes())?.value };
        let mut config = match existing {
            Value::Null => Map::new(),
            Value::Object(config) if config.get("kind").is_some_and(|kind| kind == "Config") => config,
            _ => bail!("it lacks `kind: Config`"),
        };
        let data = |pem: &str| BASE64_STANDARD.encode(pem);
        let cluster = json!({"server": self.server, "certificate-authority-data": data(&self.authority)});
        let user =
            json!({"client-certificate-data": data(&self.user.certificate), "client-key-data": data(&self.user.key)});
        *entry(&mut config, "cluster")? = cluster.as_object().cloned().unwrap_or_default();
        *entry(&mut config, "user")? = user.as_object().cloned().unwrap_or_default();
        // The context may also hold the namespace that its owner chose.
        entry(&mut config, "context")?.extend(["cluster", "user"].map(|key| (key.to_owned(), NAME.into())));
        for (key, value) in [("apiVersion", "v1"), ("kind", "Config"), ("current-context", NAME)] {
            config.insert(key.to_owned(), value.into());
        }
        Ok(String::from_utf8(yaml::to_vec(&Value::Object(config))?)?)
    }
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

    fn ours(server: &str) -> Kubeconfig {
        let user = Identity { certificate: "certificate".into(), key: "key".into() };
        Kubeconfig { server: server.into(), authority: "authority".into(), user }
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
    fn a_file_that_is_something_else_is_not_overwritten() {
        for text in ["my notes", "kind: Pod", "{", "{kind: Config, users: 1}"] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, text).unwrap();
            assert!(ours("new").save(file.path()).unwrap_err().to_string().contains("not a kubeconfig"), "{text}");
            assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
        }
    }
}
