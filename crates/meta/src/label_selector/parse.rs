//! The text form of label selectors.

use super::{LabelOperator, LabelRequirement};
use crate::selector::{MAX_REQUIREMENTS, SelectorError};

const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];
const PUNCTUATION: [char; 7] = ['=', '!', '(', ')', ',', '>', '<'];
/// `==` comes before `=`, its prefix.
const COMPARISONS: [(&str, LabelOperator); 5] = [
    ("==", LabelOperator::Equals),
    ("=", LabelOperator::Equals),
    ("!=", LabelOperator::NotEquals),
    (">", LabelOperator::GreaterThan),
    ("<", LabelOperator::LessThan),
];

pub(super) fn requirements(text: &str) -> Result<Vec<LabelRequirement>, SelectorError> {
    let mut reader = Reader(text.trim_start_matches(SPACES));
    let mut requirements = Vec::new();
    while !reader.0.is_empty() {
        if requirements.len() == MAX_REQUIREMENTS {
            return Err(SelectorError::too_many_requirements());
        }
        if !requirements.is_empty() {
            reader.expect(",")?;
        }
        requirements.push(reader.requirement()?);
    }
    Ok(requirements)
}

/// The unread text, which never starts with a space.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn requirement(&mut self) -> Result<LabelRequirement, SelectorError> {
        let absent = self.take("!");
        let key = self.word();
        if key.is_empty() {
            return Err(self.unexpected("a label key"));
        }
        let (operator, values) = if absent {
            (LabelOperator::DoesNotExist, Vec::new())
        } else if self.0.is_empty() || self.0.starts_with(',') {
            (LabelOperator::Exists, Vec::new())
        } else if let Some((_, operator)) = COMPARISONS.into_iter().find(|(symbol, _)| self.take(symbol)) {
            (operator, vec![self.word().to_owned()])
        } else if self.take("in") {
            (LabelOperator::In, self.value_list()?)
        } else if self.take("notin") {
            (LabelOperator::NotIn, self.value_list()?)
        } else {
            return Err(self.unexpected("one of in, notin, =, ==, !=, > and <"));
        };
        LabelRequirement::new(key, operator, values)
    }

    fn value_list(&mut self) -> Result<Vec<String>, SelectorError> {
        self.expect("(")?;
        let mut values = vec![self.word().to_owned()];
        while self.take(",") {
            values.push(self.word().to_owned());
        }
        self.expect(")")?;
        Ok(values)
    }

    /// Everything up to the next space or punctuation, which may be nothing.
    fn word(&mut self) -> &'a str {
        let end = self.0.find(|next| SPACES.contains(&next) || PUNCTUATION.contains(&next));
        let (word, rest) = self.0.split_at(end.unwrap_or(self.0.len()));
        self.0 = rest.trim_start_matches(SPACES);
        word
    }

    fn take(&mut self, symbol: &str) -> bool {
        self.0.strip_prefix(symbol).map(|rest| self.0 = rest.trim_start_matches(SPACES)).is_some()
    }

    fn expect(&mut self, symbol: &str) -> Result<(), SelectorError> {
        if self.take(symbol) { Ok(()) } else { Err(self.unexpected(&format!("'{symbol}'"))) }
    }

    fn unexpected(&self, expected: &str) -> SelectorError {
        SelectorError(format!("found '{:.20}', expected {expected}", self.0))
    }
}
