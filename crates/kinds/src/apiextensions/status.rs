//! What the server reports in a definition's status.

use std::collections::HashSet;

use jiff::Timestamp;
use kelson_types::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionCondition as Condition, CustomResourceDefinitionNames as Names,
    CustomResourceDefinitionStatus as Status,
};

use super::conversion::has_unusable_ca;
use super::names::Approval;

const ESTABLISHED: &str = "Established";
const NAMES_ACCEPTED: &str = "NamesAccepted";
const APPROVED: &str = "KubernetesAPIApprovalPolicyConformant";
const TERMINATING: &str = "Terminating";

fn holds(status: &Status, condition_type: &str) -> bool {
    status.conditions.iter().any(|condition| condition.r#type == condition_type && condition.status == "True")
}

/// Whether the definition's objects are served. Once they are, they stay so.
pub fn is_established(definition: &CustomResourceDefinition) -> bool {
    holds(&definition.status, ESTABLISHED)
}

pub fn has_its_names(definition: &CustomResourceDefinition) -> bool {
    holds(&definition.status, NAMES_ACCEPTED)
}

/// The status that a definition should have, given the names that the others of its group have been granted.
pub fn settled<'a>(
    definition: &CustomResourceDefinition,
    taken: impl Iterator<Item = &'a Names>,
    now: Timestamp,
) -> Status {
    let mut status = definition.status.clone();
    let conflict = grant_names(&definition.spec.names, &mut status.accepted_names, taken);
    let mut set =
        |r#type, holds, reason, message: &str| set_condition(&mut status, r#type, holds, reason, message, now);
    match &conflict {
        Some((reason, name)) => set(NAMES_ACCEPTED, false, reason, &format!("{name:?} is already in use")),
        None => set(NAMES_ACCEPTED, true, "NoConflicts", "no other definition uses these names"),
    }
    let (established, reason, message) = if conflict.is_some() {
        (false, "NotAccepted", "some of the names belong to another definition")
    } else if has_unusable_ca(definition) {
        (false, "InvalidCABundle", "the conversion webhook's caBundle holds no certificate")
    } else {
        (true, "InitialNamesAccepted", "the resource is served")
    };
    if !is_established(definition) {
        set(ESTABLISHED, established, reason, message);
    }
    let (approved, reason, message) = match Approval::of(definition) {
        Approval::NotNeeded => return status,
        Approval::Approved => (true, "ApprovedAnnotation", "the annotation links to an API review"),
        Approval::Waived => (false, "UnapprovedAnnotation", "the annotation says that the API is not approved"),
        Approval::Missing => (false, "MissingAnnotation", "the group needs an approval annotation"),
        Approval::Malformed => (false, "InvalidAnnotation", "the approval annotation is not a URL"),
    };
    set(APPROVED, approved, reason, message);
    status
}

/// Grants each wanted name that is free. Returns the reason and the name of the last that is not.
fn grant_names<'a>(
    wanted: &Names,
    granted: &mut Names,
    taken: impl Iterator<Item = &'a Names>,
) -> Option<(&'static str, String)> {
    let (mut resources, mut kinds) = (HashSet::new(), HashSet::new());
    for names in taken {
        resources.extend([&names.plural, &names.singular].into_iter().chain(&names.short_names));
        kinds.extend([&names.kind, &names.list_kind]);
    }
    let mut conflict = None;
    match wanted.short_names.iter().find(|name| resources.contains(name) && !granted.short_names.contains(name)) {
        Some(name) => conflict = Some(("ShortNamesConflict", name.clone())),
        None => granted.short_names.clone_from(&wanted.short_names),
    }
    for (reason, wanted, granted, taken) in [
        ("PluralConflict", &wanted.plural, &mut granted.plural, &resources),
        ("SingularConflict", &wanted.singular, &mut granted.singular, &resources),
        ("KindConflict", &wanted.kind, &mut granted.kind, &kinds),
        ("ListKindConflict", &wanted.list_kind, &mut granted.list_kind, &kinds),
    ] {
        if wanted != granted && taken.contains(wanted) {
            conflict = Some((reason, wanted.clone()));
        } else {
            granted.clone_from(wanted);
        }
    }
    granted.categories.clone_from(&wanted.categories);
    conflict
}

pub(super) fn mark_terminating(status: &mut Status, now: Timestamp) {
    set_condition(status, TERMINATING, true, "InstanceDeletionPending", "its objects are being deleted", now);
}

pub fn mark_emptied(status: &mut Status, now: Timestamp) {
    set_condition(status, TERMINATING, false, "InstanceDeletionCompleted", "its objects are gone", now);
}

fn set_condition(status: &mut Status, r#type: &str, holds: bool, reason: &str, message: &str, now: Timestamp) {
    let mut new = Condition {
        r#type: r#type.to_owned(),
        status: if holds { "True" } else { "False" }.to_owned(),
        last_transition_time: now.into(),
        reason: reason.to_owned(),
        message: message.to_owned(),
        ..Condition::default()
    };
    match status.conditions.iter_mut().find(|condition| condition.r#type == r#type) {
        Some(old) => {
            if old.status == new.status {
                new.last_transition_time = old.last_transition_time;
            }
            *old = new;
        }
        None => status.conditions.push(new),
    }
}
