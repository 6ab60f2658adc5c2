//! What is wrong with an object, field by field.

use std::fmt::{self, Display};

use serde::Serialize;

use crate::FieldPath;

/// A small request can hold a great many mistakes; the answer must not grow with them.
const MAX_ERRORS: usize = 1000;
const MAX_SHOWN_VALUE_BYTES: usize = 1024;

/// The class of a mistake. Clients see it as a cause's `reason`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FieldErrorKind {
    Required,
    Invalid,
    Forbidden,
    NotSupported,
    Duplicate,
    NotFound,
    TooShort,
    TooLong,
    TooFew,
    TooMany,
    TypeInvalid,
    Internal,
}

impl FieldErrorKind {
    /// The `reason` of a Status cause.
    pub fn reason(self) -> &'static str {
        self.words().0
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Required => ("FieldValueRequired", "Required value"),
            Self::Invalid => ("FieldValueInvalid", "Invalid value"),
            Self::Forbidden => ("FieldValueForbidden", "Forbidden"),
            Self::NotSupported => ("FieldValueNotSupported", "Unsupported value"),
            Self::Duplicate => ("FieldValueDuplicate", "Duplicate value"),
            Self::NotFound => ("FieldValueNotFound", "Not found"),
            Self::TooShort => ("FieldValueTooShort", "Too short"),
            Self::TooLong => ("FieldValueTooLong", "Too long"),
            Self::TooFew => ("FieldValueTooFew", "Too few"),
            Self::TooMany => ("FieldValueTooMany", "Too many"),
            Self::TypeInvalid => ("FieldValueTypeInvalid", "Invalid value"),
            Self::Internal => ("InternalError", "Internal error"),
        }
    }
}

/// One mistake in one field.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldError {
    pub kind: FieldErrorKind,
    /// The printed path. A mistake in the object as a whole has `<nil>`, as in Kubernetes.
    pub field: String,
    /// The refused value as JSON, shortened if it is long.
    pub value: Option<String>,
    pub detail: String,
}

impl FieldError {
    /// The text without the path: a Status cause's `message`.
    pub fn message(&self) -> String {
        let parts = [self.kind.words().1, self.value.as_deref().unwrap_or_default(), &self.detail];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    }
}

impl Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message())
    }
}

/// The mistakes found so far. Past the first thousand, more are dropped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldErrors(Vec<FieldError>);

impl FieldErrors {
    /// A field that must be set is not. `why` may be empty.
    pub fn required(&mut self, path: &FieldPath, why: impl Display) {
        self.add(FieldErrorKind::Required, path, None, &why);
    }

    pub fn invalid(&mut self, path: &FieldPath, value: impl Serialize, why: impl Display) {
        self.add(FieldErrorKind::Invalid, path, Some(show(&value)), &why);
    }

    /// A field is set where, or changed when, it may not be.
    pub fn forbidden(&mut self, path: &FieldPath, why: impl Display) {
        self.add(FieldErrorKind::Forbidden, path, None, &why);
    }

    pub fn not_supported(&mut self, path: &FieldPath, value: impl Serialize, allowed: &[&str]) {
        self.add(FieldErrorKind::NotSupported, path, Some(show(&value)), &supported_values(allowed));
    }

    pub fn duplicate(&mut self, path: &FieldPath, value: impl Serialize) {
        self.add(FieldErrorKind::Duplicate, path, Some(show(&value)), &"");
    }

    /// A field refers to something that the object does not hold.
    pub fn not_found(&mut self, path: &FieldPath, value: impl Serialize) {
        self.add(FieldErrorKind::NotFound, path, Some(show(&value)), &"");
    }

    pub fn too_short(&mut self, path: &FieldPath, value: impl Serialize, min_characters: usize) {
        let unit = if min_characters == 1 { "character" } else { "characters" };
        let detail = format_args!("must be at least {min_characters} {unit}");
        self.add(FieldErrorKind::TooShort, path, Some(show(&value)), &detail);
    }

    pub fn too_long(&mut self, path: &FieldPath, max_bytes: usize) {
        let unit = if max_bytes == 1 { "byte" } else { "bytes" };
        self.add(FieldErrorKind::TooLong, path, None, &format_args!("may not be more than {max_bytes} {unit}"));
    }

    pub fn too_few(&mut self, path: &FieldPath, actual: usize, min: usize) {
        let unit = if min == 1 { "item" } else { "items" };
        let detail = format_args!("must have at least {min} {unit}");
        self.add(FieldErrorKind::TooFew, path, Some(actual.to_string()), &detail);
    }

    pub fn too_many(&mut self, path: &FieldPath, actual: usize, max: usize) {
        let unit = if max == 1 { "item" } else { "items" };
        let detail = format_args!("must have at most {max} {unit}");
        self.add(FieldErrorKind::TooMany, path, Some(actual.to_string()), &detail);
    }

    pub fn type_invalid(&mut self, path: &FieldPath, value: impl Serialize, why: impl Display) {
        self.add(FieldErrorKind::TypeInvalid, path, Some(show(&value)), &why);
    }

    /// A field changed that may not. `value` is the new one.
    pub fn immutable(&mut self, path: &FieldPath, value: impl Serialize) {
        self.invalid(path, value, "field is immutable");
    }

    /// The field could not be checked.
    pub fn internal(&mut self, path: &FieldPath, why: impl Display) {
        self.add(FieldErrorKind::Internal, path, None, &why);
    }

    /// Reports `text` as invalid if `rule`, usually one from [`crate::names`], refuses it. Returns whether it passed.
    pub fn check<T>(
        &mut self,
        path: &FieldPath,
        text: &str,
        rule: impl FnOnce(&str) -> Result<T, &'static str>,
    ) -> bool {
        rule(text).map_err(|why| self.invalid(path, text, why)).is_ok()
    }

    /// Reports `text` as unsupported unless it is one of `allowed`. Returns whether it is.
    pub fn check_one_of(&mut self, path: &FieldPath, text: &str, allowed: &[&str]) -> bool {
        let known = allowed.contains(&text);
        if !known {
            self.not_supported(path, text, allowed);
        }
        known
    }

    /// Records a mistake of any kind. `value` is printed as given.
    pub fn add(&mut self, kind: FieldErrorKind, path: &FieldPath, value: Option<String>, detail: &dyn Display) {
        if !self.is_full() {
            let field = if path.is_root() { "<nil>".to_owned() } else { path.to_string() };
            self.0.push(FieldError { kind, field, value, detail: detail.to_string() });
        }
    }

    pub fn push(&mut self, error: FieldError) {
        if !self.is_full() {
            self.0.push(error);
        }
    }

    pub fn extend(&mut self, other: impl IntoIterator<Item = FieldError>) {
        other.into_iter().for_each(|error| self.push(error));
    }

    pub fn retain(&mut self, keep: impl FnMut(&FieldError) -> bool) {
        self.0.retain(keep);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether further mistakes would be dropped, so that a costly walk can stop.
    pub fn is_full(&self) -> bool {
        self.0.len() >= MAX_ERRORS
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, FieldError> {
        self.0.iter()
    }
}

impl IntoIterator for FieldErrors {
    type Item = FieldError;
    type IntoIter = std::vec::IntoIter<FieldError>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a FieldErrors {
    type Item = &'a FieldError;
    type IntoIter = std::slice::Iter<'a, FieldError>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// One mistake prints alone, several as `[a, b]`. Repeats are left out.
impl Display for FieldErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut seen = std::collections::HashSet::new();
        let lines: Vec<String> = self.iter().filter(|error| seen.insert(*error)).map(ToString::to_string).collect();
        match lines.as_slice() {
            [only] => f.write_str(only),
            _ => write!(f, "[{}]", lines.join(", ")),
        }
    }
}

fn show(value: &impl Serialize) -> String {
    shorten(serde_json::to_string(value).unwrap_or_default())
}

fn shorten(mut text: String) -> String {
    if text.len() > MAX_SHOWN_VALUE_BYTES {
        text.truncate(text.floor_char_boundary(MAX_SHOWN_VALUE_BYTES));
        text.push_str("...");
        text.shrink_to_fit();
    }
    text
}

fn supported_values(allowed: &[&str]) -> String {
    if allowed.is_empty() {
        return String::new();
    }
    let quoted: Vec<String> = allowed.iter().map(|value| format!("{value:?}")).collect();
    format!("supported values: {}", quoted.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATH: FieldPath = FieldPath::new("spec.a");

    #[test]
    fn mistakes_print_with_path_value_and_detail() {
        let mut errors = FieldErrors::default();
        errors.required(&PATH, "");
        assert_eq!(errors.to_string(), "spec.a: Required value");
        errors.required(&PATH, "");
        errors.not_supported(&PATH, "x", &["a", "b"]);
        errors.immutable(&FieldPath::ROOT, 3);
        assert_eq!(
            errors.to_string(),
            r#"[spec.a: Required value, spec.a: Unsupported value: "x": supported values: "a", "b", <nil>: Invalid value: 3: field is immutable]"#
        );
    }

    #[test]
    fn the_report_is_bounded() {
        let mut errors = FieldErrors::default();
        errors.duplicate(&PATH, "é".repeat(5000));
        assert!(errors.to_string().len() < 2 * MAX_SHOWN_VALUE_BYTES);
        (0..2 * MAX_ERRORS).for_each(|index| errors.duplicate(&PATH, index));
        assert_eq!(errors.len(), MAX_ERRORS);
    }
}
