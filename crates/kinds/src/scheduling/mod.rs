//! scheduling.k8s.io: PriorityClass.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_table::Change;
use kelson_types::scheduling::v1::PriorityClass;
use serde_json::{Value, json};

use crate::checks::Checks;
use crate::common::refuse_change;
use crate::common::table::{age, row};
use crate::{Column, Context, Profile, Registration, Strategy};

pub const KINDS: &[Registration] = &[Registration::of::<PriorityClass>("scheduling.k8s.io/v1", "PriorityClass")];

const CHANGE_IS_INVALID: Change = Change::since("1.38");
const HIGHEST_USER_PRIORITY: i32 = 1_000_000_000;
/// The classes that every cluster has: name, value and description.
const SYSTEM_CLASSES: [(&str, i32, &str); 2] = [
    ("system-node-critical", 2_000_001_000, "For pods that their node cannot work without."),
    ("system-cluster-critical", 2_000_000_000, "For pods that the cluster needs, on whichever node."),
];

/// The classes to create when a cluster starts.
pub fn bootstrap_objects() -> impl Iterator<Item = Value> {
    SYSTEM_CLASSES.into_iter().map(|(name, value, description)| {
        json!({
            "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name},
            "value": value, "description": description,
        })
    })
}

/// Whether the class is one that may not be deleted.
pub fn is_system_class(name: &str) -> bool {
    SYSTEM_CLASSES.iter().any(|(system_name, ..)| *system_name == name)
}

impl Strategy for PriorityClass {
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::integer("Value"),
        Column::boolean("Global-Default"),
        Column::AGE,
        Column::string("PreemptionPolicy"),
    ];

    fn set_defaults(&mut self, _: Profile) {
        self.preemption_policy.get_or_insert_with(|| "PreemptLowerPriority".to_owned());
    }

    fn prepare_create(&mut self, _: &Context) {
        // Nothing raises it later.
        self.metadata.generation = 1;
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let name = self.metadata.name.as_str();
        if name.starts_with("system-") {
            if self.global_default || !SYSTEM_CLASSES.iter().any(|class| (class.0, class.1) == (name, self.value)) {
                errors.forbidden(&FieldPath::new("metadata.name"), "the prefix system- is for the built-in classes");
            }
        } else if self.value > HIGHEST_USER_PRIORITY {
            errors.forbidden(&FieldPath::new("value"), format_args!("may be at most {HIGHEST_USER_PRIORITY}"));
        }
        let policies = &["PreemptLowerPriority", "Never"];
        errors.required_one_of(&FieldPath::new("preemptionPolicy"), &self.preemption_policy, policies);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        refuse_change(
            &FieldPath::new("value"),
            &self.value,
            &old.value,
            context.profile.has(CHANGE_IS_INVALID),
            errors,
        );
        errors.unchanged(&FieldPath::new("preemptionPolicy"), &self.preemption_policy, &old.preemption_policy);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        row![self.metadata.name, self.value, self.global_default, age(&self.metadata, now), self.preemption_policy]
    }
}
