//! Delete and delete-collection.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use kelson_catalog::{Answer, Call, Failure, ListOptions, Result, Stored, Verb, is_unsafe_delete, validate_delete};
use kelson_meta::ApiError;
use kelson_object::{Context, Kind, Object};
use kelson_table::Profile;
use kelson_types::meta::v1::{DeleteOptions, ObjectMeta};
use serde_json::json;

use super::Live;
use super::finish::Finished;
use crate::{List, Operation, Proposal, Verbs};

const ORPHAN: &str = "orphan";
const FOREGROUND: &str = "foregroundDeletion";
/// How many deletes of one collection are under way at once, so that they share their commits.
const CONCURRENT_DELETES: usize = 64;

impl Verbs {
    /// Whether it is a dry run is taken from `options`.
    pub async fn delete(&self, call: &Call, options: &DeleteOptions) -> Result<Answer> {
        validate_delete(options, &Verb::Delete, self.profile)?;
        let mut call = call.clone();
        call.options.dry_run.clone_from(&options.dry_run);
        let (mut attempts, mut own_mark) = (self.retries.attempts(&call), None);
        loop {
            if let Some(outcome) = attempts.judge(self.try_delete(&call, options, &mut own_mark).await).await {
                return outcome;
            }
        }
    }

    /// Deletes each object of a list, and returns the list.
    pub async fn delete_collection(
        &self,
        call: &Call,
        selection: &ListOptions,
        options: &DeleteOptions,
    ) -> Result<List> {
        validate_delete(options, &Verb::DeleteCollection, self.profile)?;
        let list = self.list(call, selection).await?;
        let deletes = stream::iter(list.items.clone()).map(|item: Stored| async move {
            let call = Call { namespace: item.namespace().to_owned(), name: item.name().to_owned(), ..call.clone() };
            self.delete(&call, options)
                .await
                .map(drop)
                .or_else(|error| if error.is_not_found() { Ok(()) } else { Err(error) })
        });
        deletes.buffered(CONCURRENT_DELETES).try_collect::<()>().await?;
        Ok(list)
    }

    /// `own_mark` is the UID and the state of the object that an earlier try has marked but not removed.
    async fn try_delete(
        &self,
        call: &Call,
        options: &DeleteOptions,
        own_mark: &mut Option<(String, Stored)>,
    ) -> Result<Answer, Failure> {
        if is_unsafe_delete(options, self.profile) {
            return Box::pin(self.try_unsafe_delete(call)).await;
        }
        let live = self.live(call).await?;
        // A kubelet that sees the mark may remove the pod first, and a successor may have its name by now.
        if let Some((uid, marked)) = own_mark
            && live.as_ref().is_none_or(|live| live.object.meta().uid != *uid)
        {
            return Ok(deleted(call, uid, marked.clone(), self.profile));
        }
        let live = live.ok_or_else(|| call.not_found())?;
        let old = Some(&*live.object);
        let proposal =
            Proposal { drafter: &self.drafter, call, operation: Operation::Delete(options), name: &call.name, old };
        self.admission.mutate(&proposal, None).await?;
        check_delete_preconditions(call, options, live.object.meta())?;
        self.admission.validate(&proposal, None).await?;

        let strategy = call.form().strategy();
        let mut object = live.object.boxed_clone();
        let plan = mark(&mut *object, strategy, options, &self.context(call));
        let has_policy = options.propagation_policy.is_some() || options.orphan_dependents.is_some();
        if call.resource.name.group == "batch" && call.resource.name.resource == "jobs" && !has_policy {
            call.warnings.add("the Job's pods are left behind; set propagationPolicy=Background to delete them too");
        }
        let (finished, uid) = (Finished::new(call, object)?, live.object.meta().uid.clone());
        let is_marked = finished.repeats(&live);
        // The mark on such an object cannot be written without losing a field, and a removal needs none.
        let is_partial = live.stored.problem() == Some(&kelson_store::ValueProblem::Partial);
        let removed = match plan {
            Plan::Wait => {
                let marked = if is_marked { live.served } else { self.put(call, finished, Some(live)).await? };
                return Ok(if options.orphan_dependents == Some(false) {
                    Answer::Accepted(marked)
                } else {
                    Answer::Ok(marked)
                });
            }
            // A full store has no room for the mark.
            Plan::MarkThenRemove if !is_marked && !is_partial && !self.store.is_full() => {
                let object = finished.object.boxed_clone();
                let marked = self.put(call, finished, Some(live)).await?;
                *own_mark = Some((uid.clone(), marked.clone()));
                self.remove(
                    call,
                    Live { body: marked.body().into_owned(), stored: marked.clone(), served: marked, object },
                )
                .await?
            }
            Plan::MarkThenRemove | Plan::Remove => self.remove(call, live).await?,
        };
        Ok(deleted(call, &uid, removed, self.profile))
    }
}

fn deleted(call: &Call, uid: &str, last_state: Stored, profile: Profile) -> Answer {
    if call.form().strategy().rules().delete_returns_object {
        return Answer::Ok(last_state);
    }
    let mut details = json!({"name": call.name, "kind": call.resource.name.resource, "uid": uid});
    if !call.resource.name.group.is_empty() {
        details["group"] = call.resource.name.group.as_str().into();
    }
    Answer::success(200, json!({"details": details}), Some(last_state.revision()), profile)
}

pub fn check_delete_preconditions(call: &Call, options: &DeleteOptions, metadata: &ObjectMeta) -> Result<(), ApiError> {
    let Some(preconditions) = &options.preconditions else { return Ok(()) };
    let why = match (&preconditions.uid, &preconditions.resource_version) {
        (Some(uid), _) if *uid != metadata.uid => {
            format!("UID in precondition: {uid}, UID in object meta: {}", metadata.uid)
        }
        (_, Some(expected)) if *expected != metadata.resource_version => format!(
            "the object has been modified since resourceVersion {expected}, and is now at {}",
            metadata.resource_version
        ),
        _ => return Ok(()),
    };
    // Here Kubernetes names the kind, and not the resource.
    let kind = kelson_meta::GroupResource::new(&call.resource.form.group, &call.resource.form.kind);
    Err(ApiError::conflict(&kind, &call.name, format!("Precondition failed: {why}")))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Plan {
    Remove,
    /// A kind with graceful deletion shows watchers its mark even when the grace period is zero.
    MarkThenRemove,
    /// A grace period or a finalizer keeps the object.
    Wait,
}

/// Marks the object as deleted, and says whether that is all for now.
fn mark(object: &mut dyn Object, strategy: &dyn Kind, options: &DeleteOptions, context: &Context) -> Plan {
    let requested = options.grace_period_seconds.map(|seconds| if seconds < 0 { 1 } else { seconds });
    let is_first = object.meta().deletion_timestamp.is_none();
    // During a grace period, a delete counts only if it shortens that. Not even its policy does otherwise.
    let running = object.meta().deletion_grace_period_seconds.filter(|seconds| !is_first && *seconds > 0);
    if running.is_some_and(|running| requested.is_none_or(|seconds| seconds >= running)) {
        return Plan::Wait;
    }
    let grace = strategy.grace_period(object, requested);
    if is_first {
        object.meta_mut().deletion_timestamp = Some(context.now.into());
        strategy.prepare_deletion(object, context);
    }
    // Such a kind goes through its own phases, and has no use for a grace period or a new generation.
    let is_held = strategy.holds_deletion(object);
    let metadata = object.meta_mut();
    if is_first && !is_held {
        metadata.generation = metadata.generation.saturating_add((metadata.generation > 0).into());
        set_grace(metadata, context.now, grace.unwrap_or(0));
    } else if let Some(seconds) = requested {
        shorten_grace(metadata, seconds, context.now);
    }
    set_propagation(metadata, options, strategy.rules().orphans_by_default && is_first);
    match metadata.deletion_grace_period_seconds {
        _ if is_held || !metadata.finalizers.is_empty() => Plan::Wait,
        Some(1..) => Plan::Wait,
        _ if grace.is_some() => Plan::MarkThenRemove,
        _ => Plan::Remove,
    }
}

fn set_grace(metadata: &mut ObjectMeta, since: Timestamp, seconds: i64) {
    let deadline = since.checked_add(SignedDuration::from_secs(seconds)).unwrap_or(Timestamp::MAX);
    metadata.deletion_timestamp = Some(deadline.into());
    metadata.deletion_grace_period_seconds = Some(seconds);
}

/// A later delete can bring the deadline forward, counting from the first, but not into the past.
fn shorten_grace(metadata: &mut ObjectMeta, seconds: i64, now: Timestamp) {
    let (Some(deadline), Some(before)) = (metadata.deletion_timestamp, metadata.deletion_grace_period_seconds) else {
        return;
    };
    if seconds >= before {
        return;
    }
    let began = deadline.timestamp().checked_sub(SignedDuration::from_secs(before)).unwrap_or(now);
    set_grace(metadata, began, seconds);
    if metadata.deletion_timestamp.is_some_and(|deadline| deadline.timestamp() < now) {
        metadata.deletion_timestamp = Some(now.into());
        metadata.deletion_grace_period_seconds = Some(seconds.min(1));
    }
}

/// Leaves the finalizer that tells the garbage collector what to do with the dependents, if any.
fn set_propagation(metadata: &mut ObjectMeta, options: &DeleteOptions, orphans_by_default: bool) {
    let is_policy = |finalizer: &String| finalizer == ORPHAN || finalizer == FOREGROUND;
    let wanted = match (options.orphan_dependents, options.propagation_policy.as_deref()) {
        (Some(true), _) | (_, Some("Orphan")) => Some(ORPHAN),
        (_, Some("Foreground")) => Some(FOREGROUND),
        (None, None) if metadata.finalizers.iter().any(is_policy) => return,
        (None, None) if orphans_by_default => Some(ORPHAN),
        _ => None,
    };
    metadata.finalizers.retain(|finalizer| !is_policy(finalizer) || Some(finalizer.as_str()) == wanted);
    if !metadata.finalizers.iter().any(is_policy) {
        metadata.finalizers.extend(wanted.map(str::to_owned));
    }
}
