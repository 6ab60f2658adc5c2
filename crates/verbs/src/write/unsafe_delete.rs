//! The delete of an object that cannot be read, such as one under a lost encryption key.
//!
//! Its finalizers and owners are unknown and admission has nothing to look at, so it needs a right of its own.

use kelson_catalog::{Answer, Call, Failure, UNSAFE_DELETE_OPTION};
use kelson_store::{ValueProblem, Write};
use serde_json::json;

use crate::Verbs;

const VERB: &str = "unsafe-delete-ignore-read-errors";

impl Verbs {
    pub(super) async fn try_unsafe_delete(&self, call: &Call) -> Result<Answer, Failure> {
        call.audit.add("apiserver.k8s.io/unsafe-delete-ignore-read-error", "");
        self.authorizer.require(&call.attributes(VERB.into())).await?;
        let (collection, freshness) = (&call.storage()?.collection, self.catch_up().await?);
        let stored = collection.read(freshness).get(&call.key()).ok_or_else(|| call.not_found())?;
        if !matches!(stored.problem(), Some(ValueProblem::Unreadable(_))) {
            return Err(call.conflict(format!("it can be read, so delete it without {UNSAFE_DELETE_OPTION}")).into());
        }
        if !call.options.is_dry_run() {
            self.commit(call, Write::delete(collection, call.key(), stored.revision()), None, None).await?;
        }
        let details = json!({"name": call.name, "kind": call.form().kind});
        Ok(Answer::success(200, json!({"details": details, "code": 200}), None, self.profile))
    }
}
