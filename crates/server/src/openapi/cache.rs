//! The documents of the current catalog. Each is built when it is first asked for, and kept until its resources change.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use kelson_catalog::{Catalog, Form, Verb};
use kelson_meta::ApiError;
use kelson_openapi::{CustomSchema, Kind, Page, Resource, Subresource, protobuf};
use kelson_registry::Registry;
use kelson_table::Profile;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::git_version;

/// Clones are the same cache.
#[derive(Clone, Default)]
pub struct Cache(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    generation: u64,
    current: Shared,
    /// Of an earlier catalog, so that the documents that have not changed are kept.
    earlier: Option<Arc<Documents>>,
}

/// The documents of one catalog. Whichever cluster with that catalog needs one first builds it for all.
#[derive(Clone, Default)]
pub struct Shared(Arc<OnceLock<Arc<Documents>>>);

pub(super) struct Documents {
    pub v2: Document,
    /// By path, such as `apis/apps/v1`.
    pub v3: BTreeMap<String, Arc<Document>>,
}

pub(super) struct Document {
    /// Of what the document is built from, so that it is known without building it.
    pub hash: String,
    profile: Profile,
    subject: Arc<Subject>,
    json: OnceCell<Bytes>,
    protobuf: OnceCell<Bytes>,
}

#[derive(Hash)]
enum Subject {
    /// The one document of v2.
    Everything(Vec<Resource>),
    GroupVersion(Vec<Resource>),
    Page(Page),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Json,
    Protobuf,
}

impl Cache {
    pub(super) fn current(&self, registry: &Registry) -> Arc<Documents> {
        let mut state = self.0.lock();
        let catalog = registry.catalog();
        state.follow(&catalog);
        let earlier = state.earlier.take();
        state
            .current
            .0
            .get_or_init(|| Arc::new(Documents::new(registry.profile(), &catalog, earlier.as_deref())))
            .clone()
    }

    /// For a copy of the cluster that serves the very same resources.
    pub fn share(&self, registry: &Registry) -> Shared {
        let mut state = self.0.lock();
        state.follow(&registry.catalog());
        state.current.clone()
    }

    pub fn adopt(&self, registry: &Registry, current: Shared) {
        *self.0.lock() = State { generation: registry.catalog().generation(), current, earlier: None };
    }
}

impl State {
    fn follow(&mut self, catalog: &Catalog) {
        if self.generation != catalog.generation() {
            let outdated = std::mem::take(&mut self.current).0.get().cloned();
            (self.generation, self.earlier) = (catalog.generation(), outdated.or(self.earlier.take()));
        }
    }
}

impl Documents {
    fn new(profile: Profile, catalog: &Catalog, earlier: Option<&Self>) -> Self {
        let resources: Vec<_> = catalog.resources().iter().map(|resource| describe(resource)).collect();
        let mut group_versions: BTreeMap<String, Vec<Resource>> = BTreeMap::new();
        for resource in &resources {
            group_versions.entry(resource.kind.group_version_path()).or_default().push(resource.clone());
        }
        let pages = Page::all(&resources).into_iter().map(|page| (page.path(), Subject::Page(page)));
        let subjects = group_versions.into_iter().map(|(path, resources)| (path, Subject::GroupVersion(resources)));
        let document = |(path, subject): (String, Subject)| {
            let fresh = Document::new(profile, hash(profile, &subject), subject);
            let unchanged = earlier.and_then(|earlier| earlier.v3.get(&path)).filter(|kept| kept.hash == fresh.hash);
            let document = unchanged.cloned().unwrap_or_else(|| Arc::new(fresh));
            (path, document)
        };
        let v3: BTreeMap<_, _> = subjects.chain(pages).map(document).collect();
        let hashes: Vec<_> = v3.values().map(|document| &document.hash).collect();
        let v2 = Document::new(profile, hash(profile, &hashes), Subject::Everything(resources));
        Self { v2, v3 }
    }
}

impl Document {
    fn new(profile: Profile, hash: String, subject: Subject) -> Self {
        Self { hash, profile, subject: subject.into(), json: OnceCell::new(), protobuf: OnceCell::new() }
    }

    pub async fn bytes(&self, encoding: Encoding) -> Result<Bytes, ApiError> {
        let (subject, profile) = (self.subject.clone(), self.profile);
        let cell = if encoding == Encoding::Json { &self.json } else { &self.protobuf };
        let built = cell.get_or_try_init(|| tokio::task::spawn_blocking(move || build(&subject, profile, encoding)));
        built.await.cloned().map_err(ApiError::internal)
    }
}

fn build(subject: &Subject, profile: Profile, encoding: Encoding) -> Bytes {
    let document = match subject {
        Subject::Everything(resources) => kelson_openapi::v2(resources, profile),
        Subject::GroupVersion(resources) => kelson_openapi::v3(resources, None, profile),
        Subject::Page(page) => kelson_openapi::v3(&[], Some(page), profile),
    };
    let bytes = match (encoding, subject) {
        (Encoding::Json, _) => document.to_string().into_bytes(),
        (Encoding::Protobuf, Subject::Everything(_)) => protobuf::v2(&document),
        (Encoding::Protobuf, _) => protobuf::v3(&document),
    };
    bytes.into_boxed_slice().into()
}

fn hash(profile: Profile, content: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    (git_version(profile.version()), profile, content).hash(&mut hasher);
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
    // Kubernetes describes these two as answering with a Status, and generated clients are made from that.
    let is_misdescribed =
        resource.is("", "namespaces") || resource.is("apiextensions.k8s.io", "customresourcedefinitions");
    Resource {
        kind: kind(form, &form.kind),
        list_kind: resource.list_kind.clone(),
        plural: resource.name.resource.clone(),
        namespaced: resource.namespaced,
        verbs: owned(&resource.verbs),
        // Asking a custom resource's strategy would compile its schema.
        returns_deleted: !form.is_custom && !is_misdescribed && form.strategy().rules().delete_returns_object,
        subresources: resource.subresources.iter().map(subresource).collect(),
        custom_schema: form.model.edition().map(|edition| {
            let model = form.model.clone();
            CustomSchema { edition: edition.to_owned(), load: Arc::new(move || model.openapi_schema()) }
        }),
    }
}
