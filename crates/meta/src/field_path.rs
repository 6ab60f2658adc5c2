//! The place of a field in an object.

use std::fmt;

/// A path such as `spec.containers[0].name`. Each link borrows its parent, so walking a valid object allocates nothing.
#[derive(Clone, Copy, Debug)]
pub struct FieldPath<'a> {
    parent: Option<&'a FieldPath<'a>>,
    step: Step<'a>,
}

#[derive(Clone, Copy, Debug)]
enum Step<'a> {
    Root,
    Field(&'a str),
    Index(usize),
    Key(&'a str),
}

impl FieldPath<'static> {
    /// The object itself. It prints as nothing.
    pub const ROOT: Self = Self { parent: None, step: Step::Root };
}

impl<'a> FieldPath<'a> {
    /// A top-level field. The name may hold dots, as in `spec.template`.
    pub const fn new(name: &'a str) -> Self {
        Self { parent: None, step: Step::Field(name) }
    }

    /// `self.name`
    pub const fn child(&'a self, name: &'a str) -> Self {
        Self { parent: Some(self), step: Step::Field(name) }
    }

    /// `self[index]`
    pub const fn index(&'a self, index: usize) -> Self {
        Self { parent: Some(self), step: Step::Index(index) }
    }

    /// `self[key]`
    pub const fn key(&'a self, key: &'a str) -> Self {
        Self { parent: Some(self), step: Step::Key(key) }
    }

    /// Each item of the list at this path, beside its own path.
    pub fn items<'list, T>(&'a self, list: &'list [T]) -> impl Iterator<Item = (&'list T, FieldPath<'a>)> {
        list.iter().enumerate().map(move |(index, item)| (item, self.index(index)))
    }

    pub const fn is_root(&self) -> bool {
        matches!(self.step, Step::Root)
    }
}

impl fmt::Display for FieldPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parent = self.parent.filter(|parent| !parent.is_root());
        if let Some(parent) = parent {
            parent.fmt(f)?;
        }
        match self.step {
            Step::Root => Ok(()),
            Step::Field(name) if parent.is_some() => write!(f, ".{name}"),
            Step::Field(name) => f.write_str(name),
            Step::Index(index) => write!(f, "[{index}]"),
            Step::Key(key) => write!(f, "[{key}]"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_print_as_clients_expect() {
        assert_eq!(FieldPath::new("spec").child("ports").index(1).child("name").to_string(), "spec.ports[1].name");
        assert_eq!(FieldPath::ROOT.child("data").key("a.b").to_string(), "data[a.b]");
        assert_eq!(FieldPath::ROOT.to_string(), "");
    }
}
