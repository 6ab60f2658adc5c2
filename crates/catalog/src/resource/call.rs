//! One request, and what comes of it.

use std::sync::{Arc, LazyLock};

use kelson_merge::Versions;
use kelson_meta::{ApiError, FieldErrors};
use kelson_object::{Part, User};
use kelson_store::{Key, Revision, Witness};
use kelson_table::{Change, Profile};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    Attributes, AuditAnnotations, Backing, Endpoint, Form, Handler, Resource, Result, Storage, Stored, Subresource,
    Verb, WriteOptions,
};

/// A write that answers with no stored object still says at which revision it took effect.
pub const TELLS_REVISION: Change = Change::since("1.38");

const MAX_WARNINGS: usize = 64;
const MAX_WARNING_CHARS: usize = 512;

/// Who asks, and about what.
#[derive(Clone)]
pub struct Call {
    pub user: Arc<User>,
    pub resource: Arc<Resource>,
    pub subresource: Option<Arc<Subresource>>,
    /// Empty for a cluster-scoped resource, or for all namespaces.
    pub namespace: String,
    /// Empty for a collection, and so for a create.
    pub name: String,
    pub options: WriteOptions,
    pub warnings: Warnings,
    pub audit: AuditAnnotations,
    /// Told of what the call changes, in a cluster that records that.
    pub witness: Option<Arc<dyn Witness>>,
    /// False where the server writes on its own account, or for a subresource that has been admitted already.
    pub needs_admission: bool,
}

impl Call {
    /// A call that the server makes itself, past admission.
    pub fn internal(resource: Arc<Resource>, namespace: &str, name: &str) -> Self {
        static SERVER: LazyLock<Arc<User>> = LazyLock::new(|| {
            Arc::new(User { name: "system:apiserver".into(), groups: vec!["system:masters".into()], ..User::default() })
        });
        Self {
            user: SERVER.clone(),
            resource,
            subresource: None,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            options: WriteOptions { default_manager: "kube-apiserver".into(), ..WriteOptions::default() },
            warnings: Warnings::default(),
            audit: AuditAnnotations::default(),
            witness: None,
            needs_admission: false,
        }
    }

    /// The same call on another subresource, or with an empty name on the object itself.
    pub fn on_subresource(&self, name: &str) -> Self {
        Self { subresource: self.resource.subresource(name).cloned(), ..self.clone() }
    }

    /// The type of the bodies that go in and out.
    pub fn form(&self) -> &Arc<Form> {
        self.subresource.as_ref().map_or(&self.resource.form, |subresource| &subresource.form)
    }

    pub fn subresource_name(&self) -> &str {
        self.subresource.as_ref().map_or("", |subresource| &subresource.name)
    }

    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    /// For asking whether the caller may also use another verb here.
    pub fn attributes(&self, verb: Verb) -> Attributes {
        Attributes {
            user: self.user.clone(),
            verb,
            group: self.resource.name.group.clone(),
            version: self.resource.form.version.clone(),
            resource: self.resource.name.resource.clone(),
            subresource: self.subresource_name().to_owned(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            ..Attributes::default()
        }
    }

    pub fn storage(&self) -> Result<&Storage> {
        let not_stored = || ApiError::method_not_allowed(format!("{} are not stored", self.resource.name));
        self.resource.storage().ok_or_else(not_stored)
    }

    pub fn not_found(&self) -> ApiError {
        ApiError::not_found(&self.resource.name, &self.name)
    }

    pub fn conflict(&self, why: impl std::fmt::Display) -> ApiError {
        ApiError::conflict(&self.resource.name, &self.name, why)
    }

    /// The answer to a write that was based on an older version.
    pub fn stale(&self) -> ApiError {
        self.conflict("the object has been modified; read it again and repeat your change")
    }

    /// Fails with 422 unless `errors` is empty.
    pub fn refuse_invalid(&self, name: &str, errors: FieldErrors) -> Result<()> {
        let form = self.form();
        // An Event is refused as the core group's, whose fields the errors name.
        let group = if form.group == "events.k8s.io" { "" } else { &form.group };
        if errors.is_empty() { Ok(()) } else { Err(ApiError::invalid(group, &form.kind, name, errors)) }
    }
}

/// What the client is told besides the answer. Clones share one bounded list.
#[derive(Clone, Debug, Default)]
pub struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    pub fn add(&self, warning: impl AsRef<str>) {
        let warning: String = warning.as_ref().chars().take(MAX_WARNING_CHARS).collect();
        let mut warnings = self.0.lock();
        if !warning.is_empty() && warnings.len() < MAX_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn extend(&self, warnings: impl IntoIterator<Item: AsRef<str>>) {
        warnings.into_iter().for_each(|warning| self.add(warning));
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }
}

/// A successful outcome. Objects are in the call's [form](Call::form).
#[derive(Debug)]
pub enum Answer {
    Ok(Stored),
    Created(Stored),
    /// A deletion that is still under way, for the clients that expect to be told so.
    Accepted(Stored),
    /// A `Status`, with the HTTP code.
    Status(u16, Value),
}

impl Answer {
    /// The `Status` of a write that took effect at `revision`, with these further members.
    pub fn success(code: u16, mut members: Value, revision: Option<Revision>, profile: Profile) -> Self {
        (members["kind"], members["apiVersion"], members["status"]) = ("Status".into(), "v1".into(), "Success".into());
        members["metadata"] = match revision.filter(|_| profile.has(TELLS_REVISION)) {
            Some(revision) => json!({"resourceVersion": revision.to_string()}),
            None => json!({}),
        };
        Self::Status(code, members)
    }

    pub fn object(&self) -> Option<&Stored> {
        match self {
            Self::Ok(object) | Self::Created(object) | Self::Accepted(object) => Some(object),
            Self::Status(..) => None,
        }
    }
}

impl Call {
    /// What serves this call, unless the store does.
    pub fn endpoint(&self) -> Option<&dyn Endpoint> {
        match (self.subresource.as_ref().map(|subresource| &subresource.handler), &self.resource.backing) {
            (Some(Handler::Computed(endpoint)), _) | (None, Backing::Computed(endpoint)) => Some(&**endpoint),
            _ => None,
        }
    }

    pub fn part(&self) -> Option<&Part> {
        match &self.subresource.as_ref()?.handler {
            Handler::Part(part) => Some(part),
            Handler::Computed(_) | Handler::Stream => None,
        }
    }

    /// Whether this call's bodies have a status that is written through its own subresource.
    pub fn has_separate_status(&self) -> bool {
        self.endpoint().is_none()
            && self.resource.subresource("status").is_some()
            && !self.form().strategy().rules().status_on_every_write
    }

    /// What an endpoint takes, such as a Scale, has only one version.
    pub fn versions(&self) -> Option<&dyn Versions> {
        self.resource.storage().filter(|_| self.endpoint().is_none())?.versions.as_deref()
    }

    /// What is only ever posted and answered has no fields to own.
    pub fn tracks_fields(&self) -> bool {
        self.endpoint().is_none() || self.subresource.as_ref().is_some_and(|sub| sub.verbs.contains(&Verb::Update))
    }

    /// The write to the parent that follows from this call, which has been admitted in its place.
    pub fn on_parent(&self) -> Self {
        Self { subresource: None, needs_admission: false, ..self.clone() }
    }

    pub fn check_posted_name(&self, name: &str) -> Result<()> {
        if self.name.is_empty() || self.name == name {
            return Ok(());
        }
        let kind = &self.form().kind;
        Err(ApiError::bad_request(format!("the {kind} is named {name:?}, but the URL names {:?}", self.name)))
    }
}
