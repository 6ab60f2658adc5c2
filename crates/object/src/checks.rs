//! One-line checks of single fields. An unset optional field passes each of them.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::Json;

/// A string field, optional or not.
pub trait Text {
    fn text(&self) -> Option<&str>;
}

impl Text for str {
    fn text(&self) -> Option<&str> {
        Some(self)
    }
}

impl Text for String {
    fn text(&self) -> Option<&str> {
        Some(self)
    }
}

impl Text for Option<String> {
    fn text(&self) -> Option<&str> {
        self.as_deref()
    }
}

/// An integer field, optional or not.
pub trait Number: Copy {
    fn number(self) -> Option<i64>;
}

impl Number for i32 {
    fn number(self) -> Option<i64> {
        Some(self.into())
    }
}

impl Number for i64 {
    fn number(self) -> Option<i64> {
        Some(self)
    }
}

impl<N: Number> Number for Option<N> {
    fn number(self) -> Option<i64> {
        self?.number()
    }
}

/// Each method reports what is wrong, and tells whether the field passed.
pub trait Checks {
    fn non_empty(&mut self, path: &FieldPath, value: &(impl Text + ?Sized)) -> bool;

    fn matching<E: Display>(
        &mut self,
        path: &FieldPath,
        value: &(impl Text + ?Sized),
        rule: impl FnOnce(&str) -> Result<(), E>,
    ) -> bool;

    fn one_of(&mut self, path: &FieldPath, value: &(impl Text + ?Sized), allowed: &[&str]) -> bool;

    fn within(&mut self, path: &FieldPath, value: impl Number, range: RangeInclusive<i64>) -> bool;

    fn has_items<T>(&mut self, path: &FieldPath, items: &[T]) -> bool;

    fn max_items(&mut self, path: &FieldPath, count: usize, max: usize) -> bool;

    fn max_bytes(&mut self, path: &FieldPath, length: usize, max: usize) -> bool;

    /// Refuses a text that `seen` holds, and adds it.
    fn distinct<'a>(&mut self, path: &FieldPath, text: &'a str, seen: &mut Seen<&'a str>) -> bool;

    fn unchanged<T: PartialEq + Json>(&mut self, path: &FieldPath, new: &T, old: &T);

    /// Like `unchanged`, for the fields where Kubernetes gives the reason Forbidden.
    fn forbid_change<T: PartialEq>(&mut self, path: &FieldPath, new: &T, old: &T);

    fn at_least(&mut self, path: &FieldPath, value: impl Number, min: i64) -> bool {
        self.within(path, value, min..=i64::MAX)
    }

    fn required_matching<E: Display>(
        &mut self,
        path: &FieldPath,
        value: &(impl Text + ?Sized),
        rule: impl FnOnce(&str) -> Result<(), E>,
    ) -> bool {
        self.non_empty(path, value) && self.matching(path, value, rule)
    }

    fn empty_or_matching<E: Display>(
        &mut self,
        path: &FieldPath,
        value: &str,
        rule: impl FnOnce(&str) -> Result<(), E>,
    ) -> bool {
        value.is_empty() || self.matching(path, value, rule)
    }

    fn required_one_of(&mut self, path: &FieldPath, value: &(impl Text + ?Sized), allowed: &[&str]) -> bool {
        self.non_empty(path, value) && self.one_of(path, value, allowed)
    }
}

impl Checks for FieldErrors {
    fn non_empty(&mut self, path: &FieldPath, value: &(impl Text + ?Sized)) -> bool {
        let empty = value.text() == Some("");
        if empty {
            self.required(path, "");
        }
        !empty
    }

    fn matching<E: Display>(
        &mut self,
        path: &FieldPath,
        value: &(impl Text + ?Sized),
        rule: impl FnOnce(&str) -> Result<(), E>,
    ) -> bool {
        let Some(text) = value.text() else { return true };
        rule(text).map_err(|why| self.invalid(path, text, why)).is_ok()
    }

    fn one_of(&mut self, path: &FieldPath, value: &(impl Text + ?Sized), allowed: &[&str]) -> bool {
        let Some(text) = value.text().filter(|text| !allowed.contains(text)) else { return true };
        self.not_supported(path, text, allowed);
        false
    }

    fn within(&mut self, path: &FieldPath, value: impl Number, range: RangeInclusive<i64>) -> bool {
        let Some(number) = value.number().filter(|number| !range.contains(number)) else { return true };
        match range.into_inner() {
            (min, i64::MAX) => self.invalid(path, number, format_args!("must be greater than or equal to {min}")),
            (min, max) => self.invalid(path, number, format_args!("must be between {min} and {max}, inclusive")),
        }
        false
    }

    fn has_items<T>(&mut self, path: &FieldPath, items: &[T]) -> bool {
        if items.is_empty() {
            self.required(path, "needs at least one item");
        }
        !items.is_empty()
    }

    fn max_items(&mut self, path: &FieldPath, count: usize, max: usize) -> bool {
        if count > max {
            self.too_many(path, count, max);
        }
        count <= max
    }

    fn max_bytes(&mut self, path: &FieldPath, length: usize, max: usize) -> bool {
        if length > max {
            self.too_long(path, max);
        }
        length <= max
    }

    fn distinct<'a>(&mut self, path: &FieldPath, text: &'a str, seen: &mut Seen<&'a str>) -> bool {
        let is_new = seen.insert(text);
        if !is_new {
            self.duplicate(path, text);
        }
        is_new
    }

    fn unchanged<T: PartialEq + Json>(&mut self, path: &FieldPath, new: &T, old: &T) {
        if new != old {
            self.immutable(path, new.to_value());
        }
    }

    fn forbid_change<T: PartialEq>(&mut self, path: &FieldPath, new: &T, old: &T) {
        if new != old {
            self.forbidden(path, "field is immutable: delete the object and create it again to change this");
        }
    }
}

/// An optional text, where absent and empty mean the same.
pub fn text_of(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}

/// Fills in a string field that was left out.
pub fn default_text(field: &mut String, default: &str) {
    if field.is_empty() {
        default.clone_into(field);
    }
}

/// A set that allocates nothing for the handful of entries that most lists have, and stays quick on huge ones.
pub struct Seen<T> {
    few: [Option<T>; 12],
    more: BTreeSet<T>,
}

impl<T: Ord> Default for Seen<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Ord> Seen<T> {
    pub fn new() -> Self {
        Self { few: [const { None }; 12], more: BTreeSet::new() }
    }

    pub fn contains(&self, item: &T) -> bool {
        self.few.iter().map_while(Option::as_ref).any(|seen| seen == item) || self.more.contains(item)
    }

    /// Tells whether the item is new.
    pub fn insert(&mut self, item: T) -> bool {
        for slot in &mut self.few {
            match slot {
                Some(seen) if *seen == item => return false,
                Some(_) => {}
                None => {
                    *slot = Some(item);
                    return true;
                }
            }
        }
        self.more.insert(item)
    }
}

impl<T: Ord> FromIterator<T> for Seen<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut seen = Self::new();
        for item in items {
            seen.insert(item);
        }
        seen
    }
}

#[cfg(test)]
mod tests {
    use super::Seen;

    #[test]
    fn a_set_remembers_more_than_fits_inline() {
        let mut seen = Seen::new();
        assert!((0..40).all(|n| seen.insert(n)));
        assert!((0..40).all(|n| seen.contains(&n) && !seen.insert(n)));
        assert!(!seen.contains(&40));
    }
}
