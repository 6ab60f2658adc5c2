//! The documents of the current catalog. Each is built when it is first asked for, and kept until its resources change.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;
use kelson_catalog::{Catalog, Form, Verb};
use kelson_meta::ApiError;
use kelson_openapi::{CustomSchema, Kind, Resource, Subresource, protobuf};
use kelson_registry::Registry;
use kelson_table::Version;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::git_version;

#[derive(Default)]
pub(crate) struct Cache(Mutex<Option<Arc<Documents>>>);

pub(super) struct Documents {
    generation: u64,
    pub v2: Document,
    /// By path, such as `apis/apps/v1`.
    pub v3: BTreeMap<String, Arc<Document>>,
}

pub(super) struct Document {
    /// Of what the document is built from, so that it is known without building it.
    pub hash: String,
    version: Version,
    is_v2: bool,
    resources: Arc<[Resource]>,
    json: OnceCell<Bytes>,
    protobuf: OnceCell<Bytes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Json,
    Protobuf,
}

impl Cache {
    pub(super) fn current(&self, registry: &Registry) -> Arc<Documents> {
        let mut cached = self.0.lock();
        let catalog = registry.catalog();
        match &*cached {
            Some(documents) if documents.generation == catalog.generation() => documents.clone(),
            outdated => {
                let documents = Arc::new(Documents::new(registry.profile().version(), &catalog, outdated.as_deref()));
                cached.insert(documents).clone()
            }
        }
    }
}

impl Documents {
    fn new(version: Version, catalog: &Catalog, earlier: Option<&Self>) -> Self {
        let resources: Vec<_> = catalog.resources().iter().map(|resource| describe(resource)).collect();
        let mut group_versions: BTreeMap<String, Vec<Resource>> = BTreeMap::new();
        for resource in &resources {
            group_versions.entry(resource.kind.group_version_path()).or_default().push(resource.clone());
        }
        let document = |(path, resources): (String, Vec<Resource>)| {
            let fresh = Document::new(version, hash(version, &resources), false, resources);
            let unchanged = earlier.and_then(|earlier| earlier.v3.get(&path)).filter(|kept| kept.hash == fresh.hash);
            let document = unchanged.cloned().unwrap_or_else(|| Arc::new(fresh));
            (path, document)
        };
        let v3: BTreeMap<_, _> = group_versions.into_iter().map(document).collect();
        let hashes: Vec<_> = v3.values().map(|document| &document.hash).collect();
        Self {
            generation: catalog.generation(),
            v2: Document::new(version, hash(version, &hashes), true, resources),
            v3,
        }
    }
}

impl Document {
    fn new(version: Version, hash: String, is_v2: bool, resources: Vec<Resource>) -> Self {
        Self { hash, version, is_v2, resources: resources.into(), json: OnceCell::new(), protobuf: OnceCell::new() }
    }

    pub async fn bytes(&self, encoding: Encoding) -> Result<Bytes, ApiError> {
        let (resources, version, is_v2) = (self.resources.clone(), self.version, self.is_v2);
        let cell = if encoding == Encoding::Json { &self.json } else { &self.protobuf };
        let built =
            cell.get_or_try_init(|| tokio::task::spawn_blocking(move || build(&resources, version, is_v2, encoding)));
        built.await.cloned().map_err(ApiError::internal)
    }
}

fn build(resources: &[Resource], version: Version, is_v2: bool, encoding: Encoding) -> Bytes {
    let document = if is_v2 { kelson_openapi::v2 } else { kelson_openapi::v3 }(resources, version);
    let bytes = match encoding {
        Encoding::Json => document.to_string().into_bytes(),
        Encoding::Protobuf if is_v2 => protobuf::v2(&document),
        Encoding::Protobuf => protobuf::v3(&document),
    };
    bytes.into_boxed_slice().into()
}

fn hash(version: Version, content: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    (git_version(version), content).hash(&mut hasher);
    format!("{:016X}", hasher.finish())
}

fn describe(resource: &kelson_catalog::Resource) -> Resource {
    let kind = |form: &Form, kind: &str| Kind::new(&form.group, &form.version, kind);
    let owned = |verbs: &[Verb]| verbs.iter().map(Verb::to_string).collect();
    let subresource = |it: &Arc<kelson_catalog::Subresource>| Subresource {
        name: it.name.clone(),
        kind: kind(&it.form, &it.kind),
        verbs: owned(&it.verbs),
    };
    let form = &resource.form;
    Resource {
        kind: kind(form, &form.kind),
        list_kind: resource.list_kind.clone(),
        plural: resource.name.resource.clone(),
        namespaced: resource.namespaced,
        verbs: owned(&resource.verbs),
        // Asking a custom resource's strategy would compile its schema.
        returns_deleted: !form.is_custom && form.strategy().rules().delete_returns_object,
        subresources: resource.subresources.iter().map(subresource).collect(),
        custom_schema: form.model.edition().map(|edition| {
            let model = form.model.clone();
            CustomSchema { edition: edition.to_owned(), load: Arc::new(move || model.openapi_schema()) }
        }),
    }
}
