//! What becomes of an object, given the state of its owners.

use super::{FOREGROUND, ORPHAN};
use crate::{
    objects::{Meta, OwnerReference},
    runtime::Propagation,
};

#[derive(Clone, Copy, PartialEq)]
pub enum OwnerState {
    /// It exists, or there is no telling.
    Holds,
    /// It is being deleted in the foreground.
    Waits,
    Gone,
}

impl OwnerState {
    pub fn of(owner: &Meta) -> Self {
        if owner.is_deleting() && owner.has_finalizer(FOREGROUND) { Self::Waits } else { Self::Holds }
    }
}

pub enum Step {
    Keep,
    SetOwners(Vec<OwnerReference>),
    Delete(Propagation),
}

pub fn blocks(reference: &OwnerReference) -> bool {
    reference.block_owner_deletion == Some(true)
}

/// `owners` has a state for each owner reference, and `dependents` gives that of each object that this one owns.
pub fn plan(object: &Meta, owners: &[OwnerState], dependents: impl FnOnce() -> Vec<OwnerState>) -> Step {
    let references = &object.owner_references;
    let holding = references.iter().zip(owners).filter(|(_, state)| **state == OwnerState::Holds);
    let holding: Vec<_> = holding.map(|(reference, _)| reference.clone()).collect();
    if holding.len() == references.len() {
        return Step::Keep;
    }
    if !holding.is_empty() {
        return Step::SetOwners(holding);
    }
    let dependents = if owners.contains(&OwnerState::Waits) { dependents() } else { Vec::new() };
    // In a cycle of owners each would wait for the next, so this one stops blocking.
    if dependents.contains(&OwnerState::Waits) && references.iter().any(blocks) {
        let unblock = |owner: &OwnerReference| OwnerReference { block_owner_deletion: Some(false), ..owner.clone() };
        return Step::SetOwners(references.iter().map(unblock).collect());
    }
    Step::Delete(match () {
        () if !dependents.is_empty() => Propagation::Foreground,
        () if object.has_finalizer(ORPHAN) => Propagation::Orphan,
        () if object.has_finalizer(FOREGROUND) => Propagation::Foreground,
        () => Propagation::Background,
    })
}

#[cfg(test)]
mod tests {
    use super::{OwnerState::*, *};

    #[test]
    fn an_object_goes_when_no_owner_holds_it() {
        let cases: [(_, &[_], &[_], _, _); 7] = [
            // (rule, its owners, its dependents, its finalizer, expected)
            ("its owner exists", &[Holds], &[], "", "keep"),
            ("one of two does", &[Gone, Holds], &[], "", "owners [true]"),
            ("none does", &[Gone], &[Holds], "", "Background"),
            ("its finalizer has a say", &[Gone], &[], ORPHAN, "Orphan"),
            ("a waiting owner's leaf", &[Waits], &[], "", "Background"),
            ("and its branch", &[Waits], &[Holds], ORPHAN, "Foreground"),
            ("a cycle", &[Waits], &[Waits], "", "owners [false]"),
        ];
        for (rule, owners, dependents, finalizer, expected) in cases {
            let blocking = OwnerReference { block_owner_deletion: Some(true), ..OwnerReference::default() };
            let (owner_references, finalizers) = (vec![blocking; owners.len()].into(), vec![finalizer.into()].into());
            let object = Meta { owner_references, finalizers, ..Meta::default() };
            let step = match plan(&object, owners, || dependents.to_vec()) {
                Step::Keep => "keep".to_owned(),
                Step::SetOwners(owners) => format!("owners {:?}", Vec::from_iter(owners.iter().map(blocks))),
                Step::Delete(propagation) => format!("{propagation:?}"),
            };
            assert_eq!(step, expected, "{rule}");
        }
    }
}
