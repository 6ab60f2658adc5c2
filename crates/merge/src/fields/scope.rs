//! The fields that a write may come to own.

use super::element;
use super::set::{self, FieldSet};

/// A path of member names, in which `*` stands for any item of a list.
pub(crate) type Path<'a> = &'a [&'a str];

/// The part of an object that a write can change. What lies outside is neither owned nor fought over.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// Everything but these fields and what is below them.
    AllBut(&'a [Path<'a>]),
    /// These fields and what is below them.
    Only(&'a [Path<'a>]),
}

/// The server sets these, so nobody owns them.
pub(crate) const SERVER_FIELDS: &[Path] = &[
    &["apiVersion"],
    &["kind"],
    &["metadata", "creationTimestamp"],
    &["metadata", "generation"],
    &["metadata", "managedFields"],
    &["metadata", "name"],
    &["metadata", "namespace"],
    &["metadata", "resourceVersion"],
    &["metadata", "selfLink"],
    &["metadata", "uid"],
];

impl Scope<'_> {
    pub const ALL: Self = Self::AllBut(&[]);

    /// Drops from a set of the whole object what this write cannot own.
    pub(crate) fn confine(self, fields: &mut FieldSet) {
        self.filter(fields);
        Scope::AllBut(SERVER_FIELDS).filter(fields);
        fields.retain(|element, node| element != "f:metadata" || set::edit(node, |_, _| false));
    }

    fn filter(self, fields: &mut FieldSet) {
        let (Self::AllBut(paths) | Self::Only(paths)) = self;
        filter(fields, paths, matches!(self, Self::Only(_)));
    }
}

fn filter(fields: &mut FieldSet, paths: &[Path], keep_matches: bool) {
    fields.retain(|element, node| {
        let step = element::field_name(element).unwrap_or("*");
        let rests: Vec<Path> = paths.iter().filter_map(|path| path.strip_prefix(&[step])).collect();
        if rests.is_empty() {
            return !keep_matches;
        }
        if rests.iter().any(|rest| rest.is_empty()) {
            return keep_matches;
        }
        set::edit(node, |below, member| {
            filter(below, &rests, keep_matches);
            member
        })
    });
}
