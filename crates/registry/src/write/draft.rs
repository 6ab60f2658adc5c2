//! From what a client sent to the object that it asks for.

use std::sync::Arc;

use kelson_kinds::Object;
use kelson_merge::{Live, Scope, Versions, Writer};
use kelson_meta::{ApiError, FieldErrors, FieldPath};
use kelson_schema::custom::normalise_applied;
use serde_json::Value;

use super::patch::{Reach, patched};
use super::{metadata_text, ownership};
use crate::{Call, FieldValidation, Form, Registry, Result};

/// Their kinds are never stored, but Kubernetes answers them with managed fields all the same.
const REVIEW_GROUPS: [&str; 2] = ["authentication.k8s.io", "authorization.k8s.io"];

/// A decoded body.
#[derive(Clone)]
pub struct Sent {
    pub tree: Value,
    /// The paths of the fields that the body had more than once.
    pub duplicates: Vec<String>,
    /// Decodes the body again, which spares a write a copy of the tree that only a lost race would need.
    pub again: Option<Arc<dyn Fn() -> Result<Self> + Send + Sync>>,
}

impl From<Value> for Sent {
    fn from(tree: Value) -> Self {
        Self { tree, duplicates: Vec::new(), again: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchType {
    Json,
    Merge,
    Strategic,
    Apply,
}

/// Computes a new tree from the live one, managed fields included.
pub type Compute = Arc<dyn Fn(Value) -> Result<Value> + Send + Sync>;

/// How an update gets its new object. It is worked out afresh for each attempt.
#[derive(Clone)]
pub enum Change {
    Replace(Sent),
    Patch(PatchType, Sent),
    /// For the server's own writes, such as that behind a scale.
    Computed(Compute),
}

impl Change {
    /// Gives this change, and after that a fresh copy for each further attempt.
    pub(super) fn for_each_attempt(self) -> impl FnMut() -> Result<Self> {
        let (patch_type, again) = match &self {
            Self::Replace(sent) => (None, sent.again.clone()),
            Self::Patch(patch_type, sent) => (Some(*patch_type), sent.again.clone()),
            Self::Computed(_) => (None, None),
        };
        let mut kept = Some(self);
        move || match (&again, patch_type) {
            (Some(again), None) if kept.is_none() => again().map(Self::Replace),
            (Some(again), Some(patch_type)) if kept.is_none() => again().map(|sent| Self::Patch(patch_type, sent)),
            _ => if again.is_some() { kept.take() } else { kept.clone() }.ok_or_else(|| ApiError::internal("no body")),
        }
    }
}

/// What a client's mistake is reported as.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Body,
    Patch,
    Apply,
}

impl Registry {
    /// The object that a change asks for: pruned, confined, defaulted, and with its managed fields up to date.
    /// `live` is in the call's form, and absent for a create. The object keeps the UID and resourceVersion that were
    /// sent, for the caller to check.
    pub(crate) async fn draft_change(
        &self,
        call: &Call,
        change: Change,
        live: Option<&dyn Object>,
    ) -> Result<Box<dyn Object>> {
        let form = call.form();
        let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let owned_paths = call.part().map(|part| [part.path, &["metadata"]]);
        let writer = Writer {
            schema: form.schema(),
            blank: form.blank(),
            api_version: &form.api_version,
            versions: call.versions(),
            manager: call.options.manager(),
            subresource: call.subresource_name(),
            scope: match &owned_paths {
                Some(paths) => Scope::Only(paths),
                None if call.has_separate_status() => Scope::AllBut(&[&["status"]]),
                None => Scope::ALL,
            },
            time: &now,
        };
        let current = || live.ok_or_else(|| call.not_found());
        let is_tracked = matches!(change, Change::Patch(PatchType::Apply, _) | Change::Computed(_));
        let (mut tree, reach) = match change {
            Change::Replace(sent) => (conform(call, sent, Source::Body)?, Reach::All),
            Change::Computed(compute) => {
                (conform(call, form.with_type(compute(current()?.tree())?).into(), Source::Patch)?, Reach::All)
            }
            Change::Patch(PatchType::Apply, Sent { tree: mut body, duplicates, .. }) => {
                check_type(form, &body, true)?;
                let base = live.map(|live| live.tree_with(&|_| true));
                self.confine_applied(call, &mut body, base.as_ref());
                let managed_fields = live.and_then(ownership::managed_fields);
                let base = base.as_ref().map(|object| Live { object, managed_fields });
                let applied = writer.apply(base, body, call.options.force == Some(true)).await;
                let tree = form.with_type(applied.map_err(Into::<ApiError>::into)?);
                (conform(call, Sent { tree, duplicates, again: None }, Source::Apply)?, Reach::All)
            }
            Change::Patch(patch_type, Sent { tree: patch, duplicates, .. }) => {
                let (tree, reach) = patched(form, current()?, patch_type, patch)?;
                (conform(call, Sent { tree, duplicates, again: None }, Source::Patch)?, reach)
            }
        };
        check_identity(call, &mut tree)?;
        let clears_fields = tree["metadata"]["managedFields"].as_array().is_some_and(Vec::is_empty);
        let mut object = self.confine(call, tree, &reach, live);
        form.strategy().set_defaults(&mut *object);
        if live.is_none() {
            // Only a delete sets these, so a creator must not come to own them.
            (object.meta_mut().deletion_timestamp, object.meta_mut().deletion_grace_period_seconds) = (None, None);
        }
        if !is_tracked && (call.tracks_fields() || REVIEW_GROUPS.contains(&form.group.as_str())) {
            ownership::track(form, &writer, live, &mut *object, clears_fields).await;
        }
        Ok(object)
    }

    /// See [`Request::readmit`](crate::admission::Request::readmit).
    pub(crate) fn redraft(&self, call: &Call, mut tree: Value, old: Option<&dyn Object>) -> Result<Box<dyn Object>> {
        prune(call.form(), &mut tree)
            .map_err(|why| ApiError::internal(format!("a webhook's patch is unusable: {why}")))?;
        check_identity(call, &mut tree)?;
        let mut object = self.confine(call, tree, &Reach::All, old);
        call.form().strategy().set_defaults(&mut *object);
        Ok(object)
    }
}

impl Call {
    /// What an endpoint takes, such as a Scale, has only one version.
    fn versions(&self) -> Option<&dyn Versions> {
        self.resource.storage().filter(|_| self.endpoint().is_none())?.versions.as_deref()
    }

    /// What is only ever posted and answered has no fields to own.
    fn tracks_fields(&self) -> bool {
        self.endpoint().is_none() || self.subresource.as_ref().is_some_and(|sub| sub.verbs.contains(&"update"))
    }
}

/// Removes the type and the unknown fields, whose paths it returns.
pub(crate) fn prune(form: &Form, tree: &mut Value) -> Result<Vec<String>, String> {
    remove_type(tree)?;
    form.model.normalise(tree).map_err(|why| why.to_string())
}

fn remove_type(tree: &mut Value) -> Result<(), String> {
    let fields = tree.as_object_mut().ok_or("the body must be an object")?;
    fields.remove("apiVersion");
    fields.remove("kind");
    Ok(())
}

/// Makes a tree fit its schema, and deals with unknown and repeated fields as the client asked.
fn conform(call: &Call, Sent { mut tree, duplicates, .. }: Sent, source: Source) -> Result<Value> {
    let form = call.form();
    let refuse = |why: String| {
        let why = format!("{} in version {:?} cannot be handled as a {0}: {why}", form.kind, form.version);
        if source != Source::Patch {
            return ApiError::bad_request(why);
        }
        let mut errors = FieldErrors::default();
        errors.invalid(&FieldPath::new("patch"), "", why);
        ApiError::invalid("", "", "", errors)
    };
    check_type(form, &tree, form.is_custom)?;
    let unknown = if source == Source::Apply && form.is_custom {
        remove_type(&mut tree).and_then(|()| normalise_applied(&mut tree, form.schema()).map_err(|why| why.to_string()))
    } else {
        prune(form, &mut tree)
    };
    let unknown = unknown.map_err(refuse)?;
    let duplicates = duplicates.iter().map(|path| format!("duplicate field \"{path}\""));
    let remarks: Vec<String> =
        duplicates.chain(unknown.iter().map(|path| format!("unknown field \"{path}\""))).collect();
    match call.options.validation() {
        FieldValidation::Strict if !remarks.is_empty() => {
            return Err(refuse(format!("strict decoding error: {}", remarks.join(", "))));
        }
        FieldValidation::Warn => call.warnings.extend(remarks),
        FieldValidation::Strict | FieldValidation::Ignore => {}
    }
    Ok(tree)
}

/// The body's `kind` and `apiVersion` must be those of the URL. Most bodies may leave them out.
fn check_type(form: &Form, tree: &Value, required: bool) -> Result<()> {
    if !tree.is_object() {
        return Err(ApiError::bad_request(format!("the body must be an object of kind {}", form.kind)));
    }
    for (field, expected) in [("kind", form.kind.as_str()), ("apiVersion", &form.api_version)] {
        let found = Some(&tree[field]).filter(|found| !found.is_null() && *found != "");
        match found {
            None if required => {
                return Err(ApiError::bad_request(format!("Object '{field}' is missing: it must be {expected:?}")));
            }
            Some(Value::String(kind)) if form.is_custom && field == "kind" && kind != expected => {
                let mut errors = FieldErrors::default();
                errors.invalid(&FieldPath::new("kind"), kind, format!("must be {expected}"));
                return Err(ApiError::invalid(&form.group, &form.kind, metadata_text(tree, "name"), errors));
            }
            Some(found) if found != expected => {
                let why = format!("the body's {field} is {found}, but this URL takes {expected:?}");
                return Err(ApiError::bad_request(why));
            }
            _ => {}
        }
    }
    Ok(())
}

/// The body's name and namespace must be those of the URL. The namespace is filled in.
fn check_identity(call: &Call, tree: &mut Value) -> Result<()> {
    let (name, namespace) = (metadata_text(tree, "name"), metadata_text(tree, "namespace"));
    // What is posted to a subresource is another object, whose endpoint knows what its name may be.
    if !call.name.is_empty() && name != call.name && call.tracks_fields() {
        let why = format!("the name of the object ({name}) does not match the name on the URL ({})", call.name);
        return Err(ApiError::bad_request(why));
    }
    if call.resource.namespaced && !namespace.is_empty() && namespace != call.namespace {
        let why =
            format!("the namespace of the object ({namespace}) does not match the one on the URL ({})", call.namespace);
        return Err(ApiError::bad_request(why));
    }
    if namespace != call.namespace {
        super::confine::set(tree, &["metadata", "namespace"], Some(call.namespace.as_str().into()));
    }
    Ok(())
}
