//! From what a client sent to the object that it asks for: decode, `patch` or apply, prune, `confine`, default, and
//! track `ownership`.

mod confine;
mod entries;
mod ownership;
mod patch;
mod remarks;
mod status_metadata;

use kelson_catalog::{Call, Change, Duplicates, FieldValidation, Form, PatchType, Result, Sent};
use kelson_clock::Clock;
use kelson_merge::{Live, Scope, Writer};
use kelson_meta::rfc3339::{self, Precision};
use kelson_meta::{ApiError, FieldErrors, FieldPath};
use kelson_object::Object;
use kelson_schema::custom::normalise_applied;
use serde_json::Value;

use self::entries::SetAside;
use self::patch::{Reach, patched};
use self::remarks::Remarks;
use self::status_metadata::StatusGuard;

pub use self::status_metadata::{Allowance, StatusMetadata};

/// Their kinds are never stored, but Kubernetes answers them with managed fields all the same.
const REVIEW_GROUPS: [&str; 2] = ["authentication.k8s.io", "authorization.k8s.io"];

/// What a client's mistake is reported as.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Body,
    Patch,
    Apply,
}

pub struct Drafter {
    clock: Clock,
    status_guard: StatusGuard,
}

impl Drafter {
    pub(crate) fn new(
        clock: &Clock,
        mode: StatusMetadata,
        allowed: &[Allowance],
        metrics: &mut prometheus_client::registry::Registry,
    ) -> Self {
        Self { clock: clock.clone(), status_guard: StatusGuard::new(mode, allowed, metrics) }
    }

    /// The object that a change asks for: pruned, confined, defaulted, and with its managed fields up to date.
    /// `live` is in the call's form, and absent for a create. The object keeps the UID and resourceVersion that were
    /// sent, for the caller to check.
    pub(crate) async fn draft(
        &self,
        call: &Call,
        change: Change,
        live: Option<&dyn Object>,
    ) -> Result<Box<dyn Object>> {
        let form = call.form();
        let now = rfc3339::format(self.clock.now().as_microsecond(), Precision::Seconds).unwrap_or_default();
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
        let mut applied_entries = None;
        let (mut tree, reach) = match change {
            Change::Replace(sent) => (conform(call, sent, Source::Body)?, Reach::All),
            Change::Computed(compute) => {
                (conform(call, form.with_type(compute(current()?.tree())?).into(), Source::Patch)?, Reach::All)
            }
            Change::Patch(PatchType::Apply, Sent { tree: mut body, duplicates, .. }) => {
                check_type(form, &body, true)?;
                let stored = live.map_or(&[][..], |live| &live.meta().managed_fields);
                let reach = ownership::reach_of_apply(form, &writer, stored, &body);
                let base = live.map(|live| live.tree_with(&|name| reach.includes(name)));
                self.confine_applied(call, &mut body, base.as_ref());
                let mut aside = SetAside::default();
                let base = base.as_ref().map(|object| Live { object, managed_fields: aside.list_of(stored, &reach) });
                let applied = writer.apply(base, body, call.options.force == Some(true)).await;
                let mut tree = form.with_type(applied.map_err(Into::<ApiError>::into)?);
                applied_entries = Some(aside.take_entries(&mut tree));
                (conform(call, Sent { duplicates, ..tree.into() }, Source::Apply)?, reach)
            }
            Change::Patch(patch_type, Sent { tree: patch, duplicates, .. }) => {
                let (tree, reach) = patched(form, current()?, patch_type, patch)?;
                (conform(call, Sent { duplicates, ..tree.into() }, Source::Patch)?, reach)
            }
        };
        check_identity(call, &mut tree)?;
        let clears_fields = tree["metadata"]["managedFields"].as_array().is_some_and(Vec::is_empty);
        let mut object = self.confine(call, tree, &reach, live);
        if let Some(entries) = applied_entries {
            object.meta_mut().managed_fields = entries;
        }
        form.strategy().set_defaults(&mut *object);
        if live.is_none() {
            // Only a delete sets these, so a creator must not come to own them.
            (object.meta_mut().deletion_timestamp, object.meta_mut().deletion_grace_period_seconds) = (None, None);
        }
        if !is_tracked && (call.tracks_fields() || REVIEW_GROUPS.contains(&form.group.as_str())) {
            ownership::track(form, &writer, live, &mut *object, &reach, clears_fields).await;
        }
        Ok(object)
    }

    /// Turns a tree that a policy or webhook has changed back into an object: pruned, defaulted, and confined once more to what
    /// this write may change.
    pub fn redraft(&self, call: &Call, mut tree: Value, old: Option<&dyn Object>) -> Result<Box<dyn Object>> {
        prune(call.form(), &mut tree)
            .map_err(|why| ApiError::internal(format!("the mutated object is unusable: {why}")))?;
        check_identity(call, &mut tree)?;
        let mut object = self.confine(call, tree, &Reach::All, old);
        call.form().strategy().set_defaults(&mut *object);
        Ok(object)
    }
}

/// Removes the type and the unknown fields, whose paths it returns.
pub fn prune(form: &Form, tree: &mut Value) -> Result<Vec<String>, String> {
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
fn conform(call: &Call, Sent { mut tree, duplicates, json, .. }: Sent, source: Source) -> Result<Value> {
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
    let (Duplicates::Paths(repeated) | Duplicates::Lines(repeated)) = &duplicates;
    let validation = call.options.validation();
    if unknown.is_empty() && repeated.is_empty() || matches!(validation, FieldValidation::Ignore) {
        return Ok(tree);
    }
    let remarks = match json {
        Some(body) if !form.is_custom => Remarks::in_order_of(&body, repeated, &unknown),
        _ => Remarks::grouped(duplicates, unknown, form.is_custom),
    };
    if matches!(validation, FieldValidation::Strict) {
        return Err(refuse(remarks.into_error()));
    }
    call.warnings.extend(remarks.into_warnings());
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
        confine::set(tree, &["metadata", "namespace"], Some(call.namespace.as_str().into()));
    }
    Ok(())
}

/// A string in a tree's metadata, or an empty one.
fn metadata_text<'a>(tree: &'a Value, field: &str) -> &'a str {
    tree["metadata"][field].as_str().unwrap_or_default()
}
