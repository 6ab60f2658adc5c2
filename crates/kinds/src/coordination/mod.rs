//! coordination.k8s.io: Lease.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::coordination::v1::Lease;
use serde_json::Value;

use crate::checks::{Checks, text_of};
use crate::common::table::{age, row};
use crate::{Column, Context, Profile, Registration, Rules, Strategy};

pub const KINDS: &[Registration] = &[Registration::of::<Lease>("coordination.k8s.io/v1", "Lease")];

impl Strategy for Lease {
    const RULES: Rules =
        Rules { qualified_finalizers: false, create_on_update: true, unconditional_update: false, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::string("Holder"), Column::AGE];

    fn prepare_create(&mut self, _: &Context) {
        // The CoordinatedLeaderElection feature is off in 1.34.
        self.spec.strategy = None;
        self.spec.preferred_holder = None;
    }

    fn prepare_update(&mut self, _: &Self, context: &Context) {
        self.prepare_create(context);
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        errors.at_least(&FieldPath::new("spec.leaseDurationSeconds"), self.spec.lease_duration_seconds, 1);
        errors.at_least(&FieldPath::new("spec.leaseTransitions"), self.spec.lease_transitions, 0);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        row![self.metadata.name, text_of(&self.spec.holder_identity), age(&self.metadata, now)]
    }
}
