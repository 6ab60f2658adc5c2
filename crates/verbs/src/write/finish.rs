//! From a draft to an object that is admitted, complete and valid.

use std::sync::LazyLock;

use kelson_catalog::{Call, Result};
use kelson_clock::Random;
use kelson_meta::{ApiError, FieldErrors, FieldPath};
use kelson_object::metadata::{
    metadata_warnings, validate_finalizer_domains, validate_metadata, validate_metadata_update,
};
use kelson_object::{Context, Generation, Object};
use kelson_store::{Body, Freshness, Member};
use kelson_table::Change;
use kelson_types::meta::v1::ObjectMeta;
use kelson_types::{Json, StoredText};
use memchr::memmem::Finder;

use super::Live;
use crate::{Operation, Proposal, Verbs};

const OWNED_KEYS_HAVE_NO_ESCAPES: Change = Change::since("1.38");
/// How often a generated name that is taken is drawn again.
const NAME_DRAWS: usize = 8;
/// serde_json takes this key for an instruction, so an object that held it could not be read again, or deleted.
const RESERVED_KEY: &str = r#""$serde_json::private::RawValue""#;
static RESERVED_MEMBER: LazyLock<Finder> = LazyLock::new(|| Finder::new(&format!("{RESERVED_KEY}:")).into_owned());

/// An object that is ready to be stored, and the same as text.
pub(super) struct Finished {
    pub object: Box<dyn Object>,
    pub body: Body,
}

impl Finished {
    pub fn new(call: &Call, object: Box<dyn Object>) -> Result<Self> {
        let StoredText { json, metadata_end } = object.stored_text();
        if RESERVED_MEMBER.find(&json).is_some() {
            return Err(ApiError::bad_request(format!("the key {RESERVED_KEY} is reserved, and cannot be stored")));
        }
        let body = Body::from_canonical(call.resource.form.api_version.clone(), &json);
        Ok(Self { body: body.map_err(ApiError::internal)?.with_metadata_end(Some(metadata_end)), object })
    }

    /// Whether it is `live` again, apart from the times in its managed fields.
    pub fn repeats(&self, live: &Live) -> bool {
        let (new, old) = (&self.body, &live.body);
        let trees = || old.parse().ok().zip(new.parse().ok());
        new.json() == old.json()
            || (new.content() == old.content()
                && except(new.metadata_members(), "managedFields").eq(except(old.metadata_members(), "managedFields"))
                && trees().is_some_and(|(old, new)| kelson_merge::differs_only_in_times(&old, &new)))
    }
}

fn except<'a>(members: impl Iterator<Item = Member<'a>>, name: &str) -> impl Iterator<Item = Member<'a>> {
    members.filter(move |(other, _)| *other != name.as_bytes())
}

impl Verbs {
    pub(super) async fn finish(
        &self,
        call: &Call,
        mut object: Box<dyn Object>,
        live: Option<&Live>,
    ) -> Result<Finished> {
        let (old, strategy, context) = (live.map(|live| &*live.object), call.form().strategy(), self.context(call));
        let operation = if old.is_some() { Operation::Update } else { Operation::Create };
        if old.is_none() {
            clear_system_fields(object.meta_mut());
        }
        drop_repeated_owners(call, object.meta_mut());
        let name = object.meta().name.clone();
        let proposal = Proposal { drafter: &self.drafter, call, operation, name: &name, old };
        self.admission.mutate(&proposal, Some(&mut object)).await?;
        drop_repeated_owners(call, object.meta_mut());

        match old {
            None => begin_life(call, object.meta_mut(), &context, &self.random)?,
            Some(old) => keep_system_fields(object.meta_mut(), old.meta()),
        }
        if let Some(effects) = &call.storage()?.effects {
            // A refusal may rest on a claim that another server has just freed.
            let freshness = if self.store.is_shared() { self.catch_up().await? } else { Freshness::CACHED };
            effects.allocate(call, &mut *object, old, freshness)?;
        }
        strategy.prepare(&mut *object, old, &context);
        if self.profile.has(OWNED_KEYS_HAVE_NO_ESCAPES) {
            drop_escapes(object.meta_mut());
        }
        let mut finished = Finished::new(call, object)?;
        if let Some(live) = live
            && let next = live.object.meta().generation.saturating_add(1)
            && finished.object.meta().generation != next
            && raises_generation(call, &finished.body, &live.body)
        {
            finished.object.meta_mut().generation = next;
            finished = Finished::new(call, finished.object)?;
        }

        let object = &*finished.object;
        let unauthorized = match old {
            Some(old) => self.authorizer.check_fields(call, object, old).await,
            None => FieldErrors::default(),
        };
        validate(call, object, old, &context, unauthorized)?;
        let proposal = Proposal { name: &object.meta().name, ..proposal };
        self.admission.validate(&proposal, Some(object)).await?;
        Ok(finished)
    }
}

fn clear_system_fields(metadata: &mut ObjectMeta) {
    metadata.uid.clear();
    metadata.self_link.clear();
    metadata.creation_timestamp = Default::default();
    metadata.deletion_timestamp = None;
    metadata.deletion_grace_period_seconds = None;
}

fn begin_life(call: &Call, metadata: &mut ObjectMeta, context: &Context, random: &Random) -> Result<()> {
    clear_system_fields(metadata);
    metadata.uid = random.uid();
    metadata.creation_timestamp = context.now.into();
    if call.form().strategy().rules().generation != Generation::Untracked {
        metadata.generation = 1;
    }
    if metadata.name.is_empty() && !metadata.generate_name.is_empty() {
        // A name that the cache does not show as taken fails its commit, and is drawn again.
        let (collection, mut rng) = (call.storage()?.collection.cached(), random.rng());
        for _ in 0..NAME_DRAWS {
            metadata.name = kelson_meta::generate_name(&metadata.generate_name, &mut rng);
            if collection.get(&kelson_store::Key::new(&call.namespace, &metadata.name)).is_none() {
                break;
            }
        }
    }
    Ok(())
}

/// What a client leaves out is inherited. What it changes and may not is left for validation to refuse.
fn keep_system_fields(metadata: &mut ObjectMeta, old: &ObjectMeta) {
    metadata.resource_version.clone_from(&old.resource_version);
    metadata.generation = old.generation;
    metadata.creation_timestamp = old.creation_timestamp;
    metadata.self_link.clear();
    if metadata.uid.is_empty() {
        metadata.uid.clone_from(&old.uid);
    }
    metadata.deletion_timestamp = old.deletion_timestamp.or(metadata.deletion_timestamp);
    metadata.deletion_grace_period_seconds =
        metadata.deletion_grace_period_seconds.or(old.deletion_grace_period_seconds);
}

fn drop_escapes(metadata: &mut ObjectMeta) {
    for fields in metadata.managed_fields.iter_mut().filter_map(|entry| entry.fields_v1.as_mut()) {
        if fields.text().contains(r"\\")
            && let Some(plain) = kelson_merge::without_escapes(&fields.to_value())
        {
            *fields = Json::from_value(plain);
        }
    }
}

fn drop_repeated_owners(call: &Call, metadata: &mut ObjectMeta) {
    if metadata.owner_references.len() < 2 {
        return;
    }
    let mut seen = std::collections::HashSet::new();
    metadata.owner_references.retain(|owner| {
        let is_first = seen.insert(owner.to_value().to_string());
        if !is_first {
            call.warnings
                .add(format!("metadata.ownerReferences: dropped a repeat of the owner with UID {}", owner.uid));
        }
        is_first
    });
}

fn raises_generation(call: &Call, new: &Body, old: &Body) -> bool {
    let differs_beside_status = || except(new.content_members(), "status").ne(except(old.content_members(), "status"));
    let content_changed = || new.content() != old.content() && (!call.has_separate_status() || differs_beside_status());
    match call.form().strategy().rules().generation {
        _ if call.subresource_name() == "status" => false,
        Generation::Untracked => false,
        Generation::Content => content_changed(),
        Generation::ContentAndAnnotations => {
            new.raw("metadata.annotations") != old.raw("metadata.annotations") || content_changed()
        }
    }
}

fn validate(
    call: &Call,
    object: &dyn Object,
    old: Option<&dyn Object>,
    context: &Context,
    unauthorized: FieldErrors,
) -> Result<()> {
    let (strategy, metadata, path) = (call.form().strategy(), object.meta(), FieldPath::new("metadata"));
    let mut errors = FieldErrors::default();
    match old {
        None => validate_metadata(
            metadata,
            strategy.rules().name,
            call.resource.namespaced,
            &path,
            context.profile,
            &mut errors,
        ),
        Some(old) => validate_metadata_update(metadata, old.meta(), &path, context.profile, &mut errors),
    }
    if strategy.rules().qualified_finalizers {
        validate_finalizer_domains(metadata, &path, &mut errors);
    }
    errors.extend(unauthorized);
    strategy.validate(object, old, context, &mut errors);
    call.refuse_invalid(&metadata.name, errors)?;
    if call.form().is_custom {
        call.warnings.extend(metadata_warnings(metadata, old.map(Object::meta)));
    }
    call.warnings.extend(strategy.warnings(object, old, context));
    Ok(())
}
