//! Field selectors, such as `spec.nodeName=a,status.phase!=Failed`.

use std::fmt;

use crate::selector::{MAX_REQUIREMENTS, SelectorError};

const ESCAPED: [char; 3] = ['\\', ',', '='];

/// One field that must, or must not, have a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldRequirement {
    pub field: String,
    pub value: String,
    /// `!=` rather than `=`.
    pub negated: bool,
}

/// Requirements that must all hold. The default selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldSelector(Vec<FieldRequirement>);

impl FieldSelector {
    /// Reads the `fieldSelector` parameter. Whether the kind has such fields is for the caller to check.
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        let mut escaped = false;
        let ends_term = |character| {
            let ends = character == ',' && !escaped;
            escaped = character == '\\' && !escaped;
            ends
        };
        let terms = text.split(ends_term).filter(|term| !term.is_empty()).take(MAX_REQUIREMENTS + 1);
        let requirements = terms.map(parse_term).collect::<Result<Vec<_>, _>>()?;
        if requirements.len() > MAX_REQUIREMENTS {
            return Err(SelectorError::too_many_requirements());
        }
        Ok(Self(requirements))
    }

    /// Selects objects whose `field` is `value`.
    pub fn equal(field: impl Into<String>, value: impl Into<String>) -> Self {
        Self(vec![FieldRequirement { field: field.into(), value: value.into(), negated: false }])
    }

    /// A field that `value_of` does not know counts as empty.
    pub fn matches<'a>(&self, value_of: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|term| (value_of(&term.field).unwrap_or_default() == term.value) != term.negated)
    }

    /// The one value that `field` must have, if the selector pins it.
    pub fn required_value(&self, field: &str) -> Option<&str> {
        self.0.iter().find(|term| !term.negated && term.field == field).map(|term| term.value.as_str())
    }

    pub fn requirements(&self) -> &[FieldRequirement] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<FieldRequirement> for FieldSelector {
    fn from_iter<I: IntoIterator<Item = FieldRequirement>>(requirements: I) -> Self {
        Self(requirements.into_iter().collect())
    }
}

impl fmt::Display for FieldSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, FieldRequirement { field, value, negated }) in self.0.iter().enumerate() {
            write!(f, "{}{field}{}", if index > 0 { "," } else { "" }, if *negated { "!=" } else { "=" })?;
            for character in value.chars() {
                write!(f, "{}{character}", if ESCAPED.contains(&character) { "\\" } else { "" })?;
            }
        }
        Ok(())
    }
}

fn parse_term(term: &str) -> Result<FieldRequirement, SelectorError> {
    let refuse = |why: &str| SelectorError(format!("invalid selector: {term:?} {why}"));
    let (left, right) = term.split_once('=').ok_or_else(|| refuse("needs one of '=', '==' and '!='"))?;
    let (field, written, negated) = match left.strip_suffix('!') {
        Some(field) => (field, right, true),
        None => (left, right.strip_prefix('=').unwrap_or(right), false),
    };
    let value =
        unescape(written).ok_or_else(|| refuse(r"must write '\', ',' and '=' in a value as '\\', '\,' and '\='"))?;
    Ok(FieldRequirement { field: field.to_owned(), value, negated })
}

fn unescape(written: &str) -> Option<String> {
    let mut value = String::with_capacity(written.len());
    let mut characters = written.chars();
    while let Some(character) = characters.next() {
        value.push(match character {
            '\\' => characters.next().filter(|next| ESCAPED.contains(next))?,
            '=' => return None,
            plain => plain,
        });
    }
    Some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_match_by_exact_value() {
        let value_of = |field: &str| (field == "a").then_some("x,y");
        let cases =
            [("", true), (r"a=x\,y", true), (r"a==x\,y,,b=", true), ("a!=x", true), ("a=x", false), ("b!=", false)];
        for (text, expected) in cases {
            let selector = FieldSelector::parse(text).unwrap();
            assert_eq!(selector.matches(value_of), expected, "{text}");
            assert_eq!(FieldSelector::parse(&selector.to_string()), Ok(selector));
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for text in ["a", "a in (b)", "a=b=c", r"a=\b", r"a=b\", &"a=b,".repeat(MAX_REQUIREMENTS + 1)] {
            assert!(FieldSelector::parse(text).is_err(), "{text}");
        }
    }
}
