//! Update, patch and apply.

use kelson_catalog::{
    Answer, Call, Change, Edit, Failure, PatchType, Result, Stored, TELLS_REVISION, Verb, parse_revision,
};
use kelson_meta::{ApiError, FieldErrors, FieldPath};
use kelson_object::Object;

use super::Live;
use super::finish::Finished;
use crate::Verbs;

impl Verbs {
    pub async fn update(&self, call: &Call, change: Change) -> Result<Answer> {
        if let Some(endpoint) = call.endpoint() {
            return endpoint.update(self, call, change).await;
        }
        let (mut change, mut attempts) = (change.for_each_attempt(), self.retries.attempts(call));
        loop {
            if let Some(outcome) = attempts.judge(self.try_update(call, change()?).await).await {
                return outcome;
            }
        }
    }

    /// Changes a stored object on the server's own account: no admission, strategy or managed fields. `edit` runs
    /// again if the write loses a race.
    pub async fn rewrite(&self, call: &Call, edit: Edit<'_>) -> Result<Stored> {
        let mut attempts = self.retries.attempts(call);
        loop {
            let live = self.live(call).await?.ok_or_else(|| call.not_found())?;
            let mut object = live.object.boxed_clone();
            edit(&mut *object)?;
            let finished = Finished::new(call, object)?;
            if let Some(outcome) = attempts.judge(self.replace(call, live, finished).await).await {
                return outcome;
            }
        }
    }

    async fn try_update(&self, call: &Call, change: Change) -> Result<Answer, Failure> {
        let Some(live) = self.live(call).await? else {
            return self.create_by_update(call, change).await;
        };
        let is_put = matches!(change, Change::Replace(_));
        let draft = self.drafter.draft(call, change, Some(&*live.object)).await?;
        check_preconditions(call, &*draft, &live, is_put)?;
        let finished = self.finish(call, draft, Some(&live)).await?;
        Ok(Answer::Ok(self.replace(call, live, finished).await?))
    }

    /// Stores the successor of `live`, unless it is the same, or was all that kept a deleted object in place.
    async fn replace(&self, call: &Call, live: Live, finished: Finished) -> Result<Stored, Failure> {
        if is_released(call, &*finished.object) {
            let (removed, mut object) = (self.remove(call, live).await?, finished.object);
            if self.profile.has(TELLS_REVISION) {
                object.meta_mut().resource_version = removed.revision().to_string();
            }
            return Ok(call.resource.form.detach(&object.tree()));
        }
        // An object in an older storage version, or under an older key, is rewritten even so: that is how clients migrate it.
        let is_in_storage_version = *live.stored.text().api_version() == *call.storage()?.api_version;
        let is_up_to_date = is_in_storage_version && live.stored.problem() != Some(&kelson_store::ValueProblem::Stale);
        let collection = &call.storage()?.collection;
        if is_up_to_date && finished.repeats(&live) && !self.store.is_under_old_key(collection, live.stored.key()) {
            return Ok(live.served);
        }
        self.put(call, finished, Some(live)).await
    }

    async fn create_by_update(&self, call: &Call, change: Change) -> Result<Answer, Failure> {
        let may_create = call.subresource.is_none()
            && match change {
                Change::Replace(_) => call.form().strategy().rules().create_on_update,
                Change::Patch(patch_type, _) => patch_type == PatchType::Apply,
                Change::Computed(_) => false,
            };
        if !may_create {
            // A body that is wrong in itself is reported before a missing object.
            if matches!(change, Change::Replace(_)) {
                self.drafter.draft(call, change, None).await?;
            }
            return Err(call.not_found().into());
        }
        let mut draft = self.drafter.draft(call, change, None).await?;
        if !draft.meta().uid.is_empty() {
            return Err(wrong_uid(call, &draft.meta().uid, "").into());
        }
        self.authorizer.require(&call.attributes(Verb::Create)).await?;
        draft.meta_mut().resource_version.clear();
        match self.insert(call, draft).await {
            Err(Failure::Refused(error)) if error.is_already_exists() => Err(Failure::Raced),
            outcome => outcome,
        }
    }
}

/// Whether an object is marked for deletion and has nothing left to wait for.
fn is_released(call: &Call, object: &dyn Object) -> bool {
    let metadata = object.meta();
    metadata.deletion_timestamp.is_some()
        && metadata.deletion_grace_period_seconds.unwrap_or(0) == 0
        && metadata.finalizers.is_empty()
        && !call.resource.form.strategy().holds_deletion(object)
}

fn check_preconditions(call: &Call, draft: &dyn Object, live: &Live, is_put: bool) -> Result<()> {
    let (sent, current) = (draft.meta(), live.object.meta());
    // For a patch, another UID is an invalid change and not a failed precondition.
    if is_put && !sent.uid.is_empty() && sent.uid != current.uid {
        return Err(wrong_uid(call, &sent.uid, &current.uid));
    }
    match parse_revision(&sent.resource_version)? {
        Some(revision) if revision != live.stored.revision() => Err(call.stale()),
        None if !call.form().strategy().rules().unconditional_update => {
            let mut errors = FieldErrors::default();
            errors.invalid(&FieldPath::new("metadata.resourceVersion"), 0, "must be specified for an update");
            Err(ApiError::invalid(&call.resource.name.group, &call.resource.name.resource, &call.name, errors))
        }
        _ => Ok(()),
    }
}

pub(super) fn wrong_uid(call: &Call, expected: &str, found: &str) -> ApiError {
    call.conflict(format!("Precondition failed: UID in precondition: {expected}, UID in object meta: {found}"))
}
