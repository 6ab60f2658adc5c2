//! flowcontrol.apiserver.k8s.io. The server's `load/flow` obeys these objects.

mod bootstrap;
mod flow_schema;
mod priority_level;

use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::flowcontrol::v1::{FlowSchema, PriorityLevelConfiguration};

pub use self::bootstrap::{AUTOUPDATE, bootstrap_objects};
pub use self::flow_schema::set_dangling;
use crate::checks::{Checks, Seen};
use crate::{Generation, Registration, Rules};

pub const V1: &str = "flowcontrol.apiserver.k8s.io/v1";
const RULES: Rules = Rules { generation: Generation::Content, ..Rules::DEFAULT };
const SPEC: FieldPath = FieldPath::new("spec");
/// The names, in both kinds, of the objects whose specs are fixed.
pub const EXEMPT: &str = "exempt";
pub const CATCH_ALL: &str = "catch-all";

pub const KINDS: &[Registration] = &[
    Registration::of::<FlowSchema>(V1, "FlowSchema"),
    Registration::of::<PriorityLevelConfiguration>(V1, "PriorityLevelConfiguration"),
];

fn validate_condition_types<'a>(types: impl Iterator<Item = &'a String>, errors: &mut FieldErrors) {
    let (conditions, mut seen) = (FieldPath::new("status.conditions"), Seen::new());
    for (index, kind) in types.enumerate() {
        errors.non_empty(&conditions.index(index).child("type"), kind);
        errors.distinct(&conditions.index(index).child("type"), kind, &mut seen);
    }
}

fn refuse_changed_fixed_spec(name: &str, errors: &mut FieldErrors) {
    errors.invalid(&SPEC, name, "the spec of this built-in object cannot be changed");
}
