//! Loading objects into a new cluster.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::Client;
use kube::core::Request;
use kube::core::params::{Patch, PatchParams, PostParams};
use serde_json::Value;

const FIELD_MANAGER: &str = "kelson";
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
/// Kinds that others need, in the order in which they are loaded.
const FOUNDATIONS: [&str; 5] =
    ["CustomResourceDefinition", "Namespace", "ServiceAccount", "PriorityClass", "RuntimeClass"];
/// Their servers cannot be running yet, so they would refuse whatever came after them.
const WEBHOOKS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
/// A new namespace gets its default ServiceAccount from a controller, and Pods are refused until then.
const ACCOUNT_PATIENCE: Duration = Duration::from_secs(5);
const ACCOUNT_RETRY: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(crate) struct Manifests(Vec<Manifest>);

struct Manifest {
    /// Where the object came from, for errors.
    source: String,
    object: Value,
}

impl Manifests {
    /// Reads these files, and the YAML and JSON files anywhere below these folders.
    pub(crate) fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut manifests = Self::default();
        for path in paths {
            let before = manifests.0.len();
            for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
                let entry = entry.with_context(|| format!("cannot read {}", path.display()))?;
                let is_manifest =
                    entry.path().extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known));
                if !entry.file_type().is_dir() && (entry.depth() == 0 || is_manifest) {
                    manifests.read_file(entry.path())?;
                }
            }
            ensure!(manifests.0.len() > before, "{} holds no Kubernetes objects", path.display());
        }
        Ok(manifests)
    }

    fn read_file(&mut self, file: &Path) -> Result<()> {
        let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        for (line, document) in documents(&text) {
            let source = format!("{}:{line}", file.display());
            let parsed = kelson_codec::yaml::parse(document.as_bytes());
            self.add(
                &source,
                parsed.with_context(|| format!("{source}: the document that starts here is malformed"))?.value,
            )?;
        }
        Ok(())
    }

    /// Adds an object, or the items of a list.
    pub(crate) fn add(&mut self, source: &str, mut object: Value) -> Result<()> {
        if object.is_null() {
            return Ok(());
        }
        for field in ["/apiVersion", "/kind"] {
            ensure!(!text(&object, field).is_empty(), "{source}: the object has no {}", &field[1..]);
        }
        if text(&object, "/kind").ends_with("List")
            && let Some(Value::Array(items)) = object.get_mut("items")
        {
            return items.drain(..).try_for_each(|item| self.add(source, item));
        }
        self.0.push(Manifest { source: source.to_owned(), object });
        Ok(())
    }

    /// Applies every object, definitions before their uses, and stops at the first that is refused.
    pub(crate) async fn apply(mut self, client: &Client) -> Result<()> {
        self.0.sort_by_key(|manifest| rank(text(&manifest.object, "/kind")));
        let mut loader = Loader { client, served: HashMap::new() };
        for Manifest { source, object } in &self.0 {
            let (kind, name) = (text(object, "/kind"), text(object, "/metadata/name"));
            loader.load(object).await.with_context(|| format!("{source}: cannot apply {kind} {name:?}"))?;
        }
        Ok(())
    }
}

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

fn rank(kind: &str) -> usize {
    let rest = FOUNDATIONS.len() + usize::from(WEBHOOKS.contains(&kind));
    FOUNDATIONS.iter().position(|foundation| *foundation == kind).unwrap_or(rest)
}

/// The documents of a YAML stream that hold more than comments, each with the number of its first line.
fn documents(text: &str) -> Vec<(usize, String)> {
    let mut documents = vec![(1, String::new())];
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        match line.strip_prefix("---").filter(|rest| rest.chars().next().is_none_or(char::is_whitespace)) {
            Some(rest) if rest.trim().is_empty() => documents.push((number + 1, String::new())),
            Some(rest) => documents.push((number, rest.to_owned())),
            None => documents.last_mut().into_iter().for_each(|(_, document)| document.push_str(line)),
        }
    }
    documents
        .retain(|(_, document)| document.lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with('#')));
    documents
}

struct Loader<'a> {
    client: &'a Client,
    /// The resources of each API version that has been looked up.
    served: HashMap<String, Vec<APIResource>>,
}

impl Loader<'_> {
    async fn load(&mut self, object: &Value) -> Result<()> {
        let collection = Request::new(self.collection_path(object).await?);
        let deadline = Instant::now() + ACCOUNT_PATIENCE;
        loop {
            let request = match text(object, "/metadata/name") {
                "" => collection.create(&PostParams::default(), serde_json::to_vec(object)?)?,
                name => {
                    let params = PatchParams::apply(FIELD_MANAGER).force().validation_strict();
                    collection.patch(name, &params, &Patch::Apply(object))?
                }
            };
            match self.client.request_text(request).await {
                Ok(_) => return Ok(()),
                Err(kube::Error::Api(status)) => {
                    let awaits_account = status.message.contains(r#"serviceaccount "default" not found"#);
                    ensure!(awaits_account && Instant::now() < deadline, "{}", status.message);
                    tokio::time::sleep(ACCOUNT_RETRY).await;
                }
                Err(error) => bail!(error),
            }
        }
    }

    async fn collection_path(&mut self, object: &Value) -> Result<String> {
        let (api_version, kind) = (text(object, "/apiVersion"), text(object, "/kind"));
        let root = format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
        let unknown = || anyhow!("the cluster has no such kind in {api_version}; is its CRD among the manifests?");
        if !self.served.contains_key(api_version) {
            let listed = match api_version.contains('/') {
                true => self.client.list_api_group_resources(api_version).await,
                false => self.client.list_core_api_resources(api_version).await,
            };
            let resources = match listed {
                Err(kube::Error::Api(status)) if status.code == 404 => return Err(unknown()),
                other => other?.resources,
            };
            self.served.insert(api_version.to_owned(), resources);
        }
        let mut resources = self.served.get(api_version).into_iter().flatten();
        let resource = resources.find(|it| it.kind == kind && !it.name.contains('/')).ok_or_else(unknown)?;
        Ok(match text(object, "/metadata/namespace") {
            _ if !resource.namespaced => format!("{root}/{}", resource.name),
            "" => format!("{root}/namespaces/default/{}", resource.name),
            namespace => format!("{root}/namespaces/{namespace}/{}", resource.name),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_splits_at_separators_only() {
        let cases: [(&str, &[(usize, &str)]); 5] = [
            ("", &[]),
            ("a: 1\n---\nb: 2", &[(1, "a: 1\n"), (3, "b: 2")]),
            ("---\n# nothing\n---\r\na: 1\n---", &[(4, "a: 1\n")]),
            ("a: |\n  ---\n----: 1\n", &[(1, "a: |\n  ---\n----: 1\n")]),
            ("--- {a: 1}\n", &[(1, " {a: 1}\n")]),
        ];
        for (text, expected) in cases {
            let found = documents(text);
            assert_eq!(
                found.iter().map(|(line, text)| (*line, text.as_str())).collect::<Vec<_>>(),
                expected,
                "{text:?}"
            );
        }
    }
}
