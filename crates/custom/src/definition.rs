//! From one stored definition to the resources that it serves.

use std::sync::Arc;

use arc_swap::ArcSwap;
use base64::Engine;
use kelson_catalog::{Backing, Form, Handler, Model, Resource, Storage, Stored, Subresource, Verb};
use kelson_clock::Random;
use kelson_kinds::apiextensions::{CustomKind, status};
use kelson_kinds::{Kind, MetadataAccess, Part};
use kelson_meta::{GroupResource, maturity};
use kelson_outbound::Outbound;
use kelson_schema::Schema;
use kelson_store::{Collection, CollectionSpec, Object, Store};
use kelson_subresources::Scaler;
use kelson_table::Profile;
use kelson_types::apiextensions::v1::{CustomResourceDefinition, CustomResourceDefinitionVersion as Version};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::effects::NeedsDefinition;
use super::summary;
use super::view::{Converter, VersionView};
use super::webhook::ConversionWebhook;

const VERBS: &[Verb] = &[
    Verb::Delete,
    Verb::DeleteCollection,
    Verb::Get,
    Verb::List,
    Verb::Patch,
    Verb::Create,
    Verb::Update,
    Verb::Watch,
];
const SUBRESOURCE_VERBS: &[Verb] = &[Verb::Get, Verb::Patch, Verb::Update];

/// What it takes to serve any definition.
pub(super) struct Environment {
    pub profile: Profile,
    pub store: Store,
    pub outbound: Outbound,
    pub random: Random,
    pub builtin: Vec<Arc<Resource>>,
}

pub(super) struct Definition {
    pub summary: Arc<CustomResourceDefinition>,
    pub revision: kelson_store::Revision,
    /// Absent until the definition is established. It is shared with earlier states that had the same spec and names.
    pub serving: Option<Arc<Serving>>,
}

pub(super) struct Serving {
    /// The newest state, so that no older copy of the schemas stays in memory.
    source: Arc<ArcSwap<Object>>,
    /// One for each version.
    kinds: Vec<Arc<CustomKind>>,
    pub collection: Collection,
    /// Every version, and whether it is served.
    pub versions: Vec<(Arc<Resource>, bool)>,
    pub retired: CancellationToken,
}

impl Definition {
    pub fn read(stored: &Stored, previous: Option<&Self>, environment: &Environment) -> serde_json::Result<Self> {
        let summary = summary::summary(stored)?;
        let is_same = |old: &&Self| {
            (&old.summary.metadata.uid, old.summary.metadata.generation, &old.summary.status.accepted_names)
                == (&summary.metadata.uid, summary.metadata.generation, &summary.status.accepted_names)
        };
        // Such a definition would share, and on deletion empty, a built-in resource's storage.
        let is_shadowed =
            environment.builtin.iter().any(|builtin| builtin.is(&summary.spec.group, &summary.spec.names.plural));
        let serving = match previous.filter(is_same).and_then(|old| old.serving.clone()) {
            _ if is_shadowed || !status::is_established(&summary) => None,
            Some(serving) => {
                serving.source.store(stored.clone());
                Some(serving)
            }
            None => Some(Arc::new(Serving::new(&summary, stored, environment, None))),
        };
        Ok(Self { summary: Arc::new(summary), revision: stored.revision(), serving })
    }

    /// The same definition in a copy of the cluster.
    pub fn copy_for(&self, stored: &Stored, environment: &Environment) -> Self {
        let copy = |original| Arc::new(Serving::new(&self.summary, stored, environment, Some(original)));
        Self { summary: self.summary.clone(), revision: self.revision, serving: self.serving.as_deref().map(copy) }
    }

    pub fn has_its_names(&self) -> bool {
        status::has_its_names(&self.summary)
    }

    pub fn served(&self) -> impl Iterator<Item = &Arc<Resource>> {
        let versions = self.serving.iter().flat_map(|serving| &serving.versions);
        versions.filter(|(_, is_served)| *is_served).map(|(resource, _)| resource)
    }
}

impl Serving {
    /// What follows from the definition alone is shared with the `original` in another cluster, if there is one.
    fn new(
        summary: &CustomResourceDefinition,
        stored: &Stored,
        environment: &Environment,
        original: Option<&Self>,
    ) -> Self {
        let (spec, names) = (&summary.spec, &summary.status.accepted_names);
        let source = Arc::new(ArcSwap::new(stored.clone()));
        let prefix = format!("{}/{}", spec.group, spec.names.plural);
        let collection = environment.store.collection(CollectionSpec::new(&prefix).of_kind(&names.kind));
        let retired = CancellationToken::new();
        let kinds: Vec<Arc<CustomKind>> = match original {
            Some(original) => original.kinds.clone(),
            None => spec.versions.iter().map(|version| kind(summary, version, &source)).collect(),
        };
        let storage_version = spec.versions.iter().find(|version| version.storage).map_or("", |version| &version.name);
        let storage_api_version: Arc<str> = format!("{}/{storage_version}", spec.group).into();
        let webhook = spec.conversion.as_ref().and_then(|conversion| conversion.webhook.as_deref());
        let converter = Arc::new(Converter {
            kinds: kinds.clone(),
            storage_version: storage_api_version.clone(),
            webhook: webhook.filter(|webhook| webhook.client_config.is_some()).map(|webhook| {
                Box::new(ConversionWebhook::new(webhook, &names.kind, &environment.outbound, &environment.random))
            }),
            defined_at: stored.revision(),
        });
        let effects = Arc::new(NeedsDefinition::new(&environment.store, summary));

        let forms = |version: &Version, kind: &Arc<CustomKind>| {
            let mut originals = original.iter().flat_map(|original| &original.versions).map(|(resource, _)| resource);
            if let Some(original) = originals.find(|resource| resource.form.version == version.name) {
                return (original.form.clone(), original.subresources.clone());
            }
            let edition = format!("{}/{}", summary.metadata.uid, summary.metadata.generation);
            let model = Arc::new(CustomModel { kind: kind.clone(), edition });
            let form = Arc::new(Form::new(kind.api_version(), &names.kind, true, model));
            let subresources = subresources(environment.profile, summary, version, &form);
            (form, subresources)
        };
        let resource = |version: &Version, kind: Arc<CustomKind>| {
            let (form, subresources) = forms(version, &kind);
            Resource {
                name: GroupResource::new(&spec.group, &spec.names.plural),
                list_kind: names.list_kind.clone(),
                singular: names.singular.clone(),
                namespaced: spec.scope == "Namespaced",
                verbs: VERBS.into(),
                short_names: names.short_names.clone(),
                categories: names.categories.clone(),
                storage_version_hash: Some(version_hash(&storage_api_version, &names.kind)),
                deprecation: deprecation(summary, version),
                subresources,
                backing: Backing::Stored(Storage {
                    collection: collection.clone(),
                    api_version: storage_api_version.clone(),
                    view: Some(Arc::new(VersionView::new(converter.clone(), kind))),
                    versions: converter.webhook.is_some().then(|| converter.clone() as _),
                    effects: Some(effects.clone()),
                    ttl: None,
                    retired: retired.clone(),
                }),
                form,
            }
        };
        let versions = spec.versions.iter().zip(kinds.iter().cloned());
        let versions = versions.map(|(version, kind)| (Arc::new(resource(version, kind)), version.served)).collect();
        Self { source, kinds, collection, versions, retired }
    }
}

fn kind(summary: &CustomResourceDefinition, version: &Version, source: &Arc<ArcSwap<Object>>) -> Arc<CustomKind> {
    let (source, name) = (source.clone(), version.name.clone());
    let load_schema = Box::new(move || summary::schema(&source.load(), &name).unwrap_or_else(open_schema));
    let api_version = format!("{}/{}", summary.spec.group, version.name);
    Arc::new(CustomKind::new(&api_version, &summary.status.accepted_names.kind, version.clone(), load_schema))
}

/// For a definition that an older Kubernetes stored without a schema. Pruning by an empty one would lose everything.
fn open_schema() -> Value {
    serde_json::json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

struct CustomModel {
    kind: Arc<CustomKind>,
    edition: String,
}

impl Model for CustomModel {
    fn schema(&self) -> &Schema {
        self.kind.schema()
    }

    fn strategy(&self) -> &dyn Kind {
        &*self.kind
    }

    fn edition(&self) -> Option<&str> {
        Some(&self.edition)
    }

    fn openapi_schema(&self) -> Value {
        self.kind.open_api_schema()
    }
}

fn subresources(
    profile: Profile,
    summary: &CustomResourceDefinition,
    version: &Version,
    form: &Arc<Form>,
) -> Vec<Arc<Subresource>> {
    let Some(defined) = &version.subresources else { return Vec::new() };
    let subresource = |name: &str, form: Arc<Form>, handler| {
        let (name, kind, verbs) = (name.to_owned(), form.kind.clone(), SUBRESOURCE_VERBS.into());
        Arc::new(Subresource { name, form, kind, verbs, handler })
    };
    let status = Handler::Part(Part::status(MetadataAccess::NONE));
    let status = defined.status.as_ref().map(|_| subresource("status", form.clone(), status));
    let scale = defined.scale.as_ref().zip(kelson_kinds::find("autoscaling/v1", "Scale")).map(|(paths, scale)| {
        let selector = paths.label_selector_path.as_deref();
        let scaler = Scaler::custom(&paths.spec_replicas_path, &paths.status_replicas_path, selector);
        let scaler = scaler.with_versions(summary.spec.versions.iter().filter_map(|other| {
            let paths = other.subresources.as_ref()?.scale.as_ref()?;
            Some((format!("{}/{}", summary.spec.group, other.name), paths.spec_replicas_path.as_str()))
        }));
        subresource(
            "scale",
            Form::builtin(profile.version(), scale.api_version, scale.kind, scale.strategy(profile)),
            Handler::Computed(Arc::new(scaler)),
        )
    });
    status.into_iter().chain(scale).collect()
}

/// Kubernetes' opaque name for a storage version.
fn version_hash(api_version: &str, kind: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, format!("{api_version}/{kind}").as_bytes());
    base64::engine::general_purpose::STANDARD.encode(digest.as_ref().get(..8).unwrap_or_default())
}

fn deprecation(summary: &CustomResourceDefinition, version: &Version) -> Option<String> {
    let (group, kind) = (&summary.spec.group, &summary.spec.names.kind);
    let standard = || {
        let current = summary.spec.versions.iter().filter(|other| other.served && !other.deprecated);
        let best = current.map(|other| other.name.as_str()).min_by_key(|name| maturity(name));
        let successor = best.filter(|best| maturity(best) < maturity(&version.name));
        let advice = successor.map(|successor| format!("; use {group}/{successor} {kind}")).unwrap_or_default();
        format!("{group}/{} {kind} is deprecated{advice}", version.name)
    };
    version.deprecated.then(|| version.deprecation_warning.clone().unwrap_or_else(standard))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_storage_version_hash_is_kubernetes_own() {
        assert_eq!(version_hash("apps/v1", "Deployment"), "8aSe+NMegvE=");
    }
}
