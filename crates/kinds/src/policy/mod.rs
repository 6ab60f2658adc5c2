//! policy.

mod pod_disruption_budget;

use kelson_types::policy::v1::{Eviction, PodDisruptionBudget};

use crate::{Registration, Strategy};

pub const KINDS: &[Registration] = &[
    Registration::of::<Eviction>("policy/v1", "Eviction"),
    Registration::of::<PodDisruptionBudget>("policy/v1", "PodDisruptionBudget"),
];

/// Never stored: it is the body of a pod's `eviction` subresource.
impl Strategy for Eviction {}
