//! Which objects a list or a watch is about.

use kelson_catalog::{Call, ListOptions, Result};
use kelson_cel::ShardSelector;
use kelson_meta::{ApiError, FieldSelector, LabelSelector};
use kelson_store::Object;
use kelson_table::{Gate, Profile};

pub(super) struct Selection {
    pub namespace: Option<String>,
    labels: LabelSelector,
    fields: Vec<FieldTest>,
    pub shard: Option<Box<ShardSelector>>,
    /// A custom resource's selectable fields belong to the served version, so they can be tested only after its view.
    pub fields_need_view: bool,
}

struct FieldTest {
    path: String,
    fallback_path: Option<String>,
    absent: String,
    value: String,
    equal: bool,
}

impl Selection {
    pub fn new(call: &Call, options: &ListOptions, profile: Profile) -> Result<Self> {
        let labels = LabelSelector::parse(&options.label_selector).map_err(ApiError::bad_request)?;
        let selector = FieldSelector::parse(&options.field_selector).map_err(ApiError::bad_request)?;
        let mut fields = Vec::new();
        for requirement in selector.requirements() {
            let (path, absent) = match requirement.field.as_str() {
                label @ ("metadata.name" | "metadata.namespace") => (label, ""),
                label => call.form().strategy().selectable_field(label).ok_or_else(|| {
                    ApiError::bad_request(format!("field label not supported: {label} on {}", call.resource.name))
                })?,
            };
            let (value, equal) = (requirement.value.clone(), !requirement.negated);
            let alternatives = path.split_once('|').filter(|_| !call.form().is_custom);
            let (path, fallback_path) =
                alternatives.map_or((path, None), |(path, other)| (path, Some(other.to_owned())));
            fields.push(FieldTest { path: path.to_owned(), fallback_path, absent: absent.to_owned(), value, equal });
        }
        let fields_need_view = call.form().is_custom && fields.iter().any(|test| !test.path.starts_with("metadata."));
        let namespace = Some(call.namespace.clone()).filter(|namespace| !namespace.is_empty());
        // What is computed has no shards, which a client can tell from the answer.
        let has_shard =
            !options.shard_selector.is_empty() && profile.is_on(Gate::ShardedListAndWatch) && call.endpoint().is_none();
        let shard = has_shard.then(|| options.shard_selector.parse().map(Box::new)).transpose();
        let shard = shard.map_err(|why| ApiError::bad_request(format!("invalid shard selector: {why}")))?;
        Ok(Self { namespace, labels, fields, shard, fields_need_view })
    }

    pub fn has_selectors(&self) -> bool {
        !self.labels.is_empty() || !self.fields.is_empty() || self.shard.is_some()
    }

    /// The value that the field at `path` must have.
    pub fn required_value(&self, path: &str) -> Option<&str> {
        self.fields.iter().find(|test| test.equal && test.path == path).map(|test| test.value.as_str())
    }

    /// Everything that can be told from the stored form.
    pub fn matches_stored(&self, object: &Object) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| object.namespace() == namespace)
            && (self.fields_need_view || self.matches_fields(object))
            && self.labels.matches(|key| object.label(key))
            && self.shard.as_ref().is_none_or(|shard| shard.matches(object.field(shard.field()).unwrap_or_default()))
    }

    /// The rest, for an object whose stored form matched.
    pub fn matches_served(&self, object: &Object) -> bool {
        !self.fields_need_view || self.matches_fields(object)
    }

    fn matches_fields(&self, object: &Object) -> bool {
        self.fields.iter().all(|test| {
            let found = object.field(&test.path).or_else(|| object.field(test.fallback_path.as_ref()?));
            (found.unwrap_or(&test.absent) == test.value) == test.equal
        })
    }
}
