//! What a document needs to know about a resource.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub group: String,
    pub version: String,
    pub kind: String,
}

impl Kind {
    pub fn new(group: &str, version: &str, kind: &str) -> Self {
        Self { group: group.to_owned(), version: version.to_owned(), kind: kind.to_owned() }
    }

    /// Such as `apis/apps/v1`.
    pub fn group_version_path(&self) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        format!("{root}/{}", self.api_version())
    }

    pub(crate) fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    pub(crate) fn to_value(&self) -> Value {
        json!({"group": self.group, "version": self.version, "kind": self.kind})
    }
}

#[derive(Clone, Hash)]
pub struct Resource {
    pub kind: Kind,
    pub list_kind: String,
    pub plural: String,
    pub namespaced: bool,
    pub verbs: Vec<String>,
    /// A delete answers with the object instead of a `Status`.
    pub returns_deleted: bool,
    pub subresources: Vec<Subresource>,
    /// Absent for a built-in kind.
    pub custom_schema: Option<CustomSchema>,
}

/// A definition's `openAPIV3Schema`. It is read only while a document is built: parsed, it is many times its size.
#[derive(Clone)]
pub struct CustomSchema {
    /// Changes whenever the schema does.
    pub edition: String,
    pub load: Arc<dyn Fn() -> Value + Send + Sync>,
}

impl Hash for CustomSchema {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.edition.hash(state);
    }
}

#[derive(Clone, Debug, Hash)]
pub struct Subresource {
    pub name: String,
    pub kind: Kind,
    pub verbs: Vec<String>,
}

impl Resource {
    pub(crate) fn list(&self) -> Kind {
        Kind { kind: self.list_kind.clone(), ..self.kind.clone() }
    }
}

impl From<&kelson_table::Resource> for Resource {
    fn from(resource: &kelson_table::Resource) -> Self {
        let owned = |verbs: &[&str]| verbs.iter().map(|verb| (*verb).to_owned()).collect();
        let subresource = |subresource: &kelson_table::Subresource| {
            let (group, version) = subresource.group_version.unwrap_or((resource.group, resource.version));
            let kind = Kind::new(group, version, subresource.kind);
            Subresource { name: subresource.name.to_owned(), kind, verbs: owned(&subresource.verbs) }
        };
        Self {
            kind: Kind::new(resource.group, resource.version, resource.kind),
            list_kind: format!("{}List", resource.kind),
            plural: resource.plural.to_owned(),
            namespaced: resource.namespaced,
            verbs: owned(&resource.verbs),
            returns_deleted: false,
            subresources: resource.subresources.iter().map(subresource).collect(),
            custom_schema: None,
        }
    }
}
