//! An `AdmissionConfiguration`, which holds or names a document for each plugin. The plugins read their own.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::file::{self, Result, at, each, require};

const VERSIONS: &[&str] = &["apiserver.config.k8s.io/v1", "apiserver.k8s.io/v1alpha1"];
/// Before there was one file for all plugins, the flag named the document of one of these. By its only field.
const BARE_DOCUMENTS: [(&str, &str); 2] =
    [("imagePolicy", "ImagePolicyWebhook"), ("podNodeSelectorPluginConfig", "PodNodeSelector")];

pub struct Document {
    pub plugin: String,
    /// Where it was found, to put before an error.
    pub origin: String,
    pub tree: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    plugins: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    name: String,
    path: PathBuf,
    configuration: Option<Value>,
}

/// Relative paths start at `folder`.
pub fn parse(text: &[u8], folder: &Path) -> Result<Vec<Document>> {
    let tree = file::parse(text)?;
    let bare = BARE_DOCUMENTS.iter().filter(|(field, _)| tree["kind"].is_null() && !tree[field].is_null());
    let bare =
        bare.map(|(field, plugin)| Document { plugin: (*plugin).into(), origin: (*field).into(), tree: tree.clone() });
    let bare: Vec<_> = bare.collect();
    if !bare.is_empty() {
        return Ok(bare);
    }
    let file: File = file::decode(file::of_kind(tree, "AdmissionConfiguration", VERSIONS)?)?;
    let mut names = Vec::new();
    let documents = each("plugins", file.plugins, |Entry { name, path, configuration }| {
        require(!names.contains(&name), "name", "an earlier entry has it too")?;
        let place = format!("plugins[{}]", names.len());
        names.push(name.clone());
        let (origin, tree) = match configuration {
            Some(tree) => (format!("{place}.configuration"), tree),
            None if path.as_os_str().is_empty() => (place, Value::Null),
            None => {
                let path = folder.join(path);
                let tree = file::read(&path).and_then(|text| file::parse(&text).map_err(at(path.display())));
                (format!("{place}.path: {}", path.display()), tree.map_err(at("path"))?)
            }
        };
        Ok(Document { plugin: name, origin, tree })
    })?;
    Ok(documents)
}
