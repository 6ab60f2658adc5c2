//! The second half of a recreate: the old Service is gone, and something must take its place.

use std::time::Duration;

use k8s_openapi::api::core::v1::Service;
use kube::Api;

use super::reconcile::{Outcome, write_params};
use super::{change, metadata, plan};
use crate::Error;
use crate::error::{explain, status_code};

const RETRY_PAUSES: [Duration; 3] = [Duration::from_millis(50), Duration::from_millis(250), Duration::from_secs(1)];

/// Creates `desired` in the place of `old`, or else puts `old` back.
pub(super) async fn create_successor(api: &Api<Service>, desired: &Service, old: &Service) -> Result<Outcome, Error> {
    let mut created = create_patiently(api, &plan::successor(desired, old)?).await;
    if created.as_ref().is_err_and(is_allocation_conflict) {
        // Someone took an address or port that was only kept, not asked for. A fresh one will do.
        let without_allocations = Service { spec: None, ..old.clone() };
        created = api.create(&write_params(false), &plan::successor(desired, &without_allocations)?).await;
    }
    match created {
        Ok(service) => Ok(Outcome::Recreated { changes: change::between(old, &service), service: Box::new(service) }),
        // The name is taken again, so there is nothing to put back. The caller plans against the newcomer.
        Err(cause) if status_code(&cause) == Some(409) => Err(Error::during("create the Service")(cause)),
        Err(cause) => Err(restore(api, old, cause).await),
    }
}

async fn restore(api: &Api<Service>, old: &Service, cause: kube::Error) -> Error {
    let old = Service { metadata: metadata::inheritance(&old.metadata), spec: old.spec.clone(), status: None };
    let cause = Box::new(cause);
    match create_patiently(api, &old).await {
        Ok(_) => Error::Restored { cause },
        Err(restore) => Error::NotRestored { cause, restore: Box::new(restore), old: Box::new(old) },
    }
}

/// Kubernetes frees a Service's address and ports a moment after the Service is gone, so a first refusal is not final.
async fn create_patiently(api: &Api<Service>, service: &Service) -> Result<Service, kube::Error> {
    let params = write_params(false);
    for pause in RETRY_PAUSES {
        match api.create(&params, service).await {
            Err(error) if is_allocation_conflict(&error) || status_code(&error).is_none_or(|code| code >= 500) => {
                tokio::time::sleep(pause).await;
            }
            result => return result,
        }
    }
    api.create(&params, service).await
}

fn is_allocation_conflict(error: &kube::Error) -> bool {
    explain(error).contains("already allocated")
}
