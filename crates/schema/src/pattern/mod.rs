//! Regular expressions in the syntax of Go's `regexp`, which Kubernetes uses.
//!
//! The `regex` crate has a syntax of its own, so `parse` reads Go's and hands the crate's engine a finished tree.

mod alphabet;
mod classes;
mod cursor;
mod parse;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use regex_automata::meta::Regex;

use alphabet::Alphabet;

/// Room for about twenty repetitions like `.{1,1000}`.
const MAX_COMPILED_BYTES: usize = 8 << 20;
const TOO_LARGE: &str = "expression too large";

/// A compiled pattern. It matches anywhere in a text, in time linear in its length.
#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Regex,
    alphabet: Option<Box<Alphabet>>,
    source: Box<str>,
}

impl Pattern {
    /// The error has Go's phrase, and the part of the pattern at fault.
    pub fn new(source: &str) -> Result<Self, String> {
        let hir = parse::parse(source)?;
        let alphabet = Alphabet::of(&hir).map(Box::new);
        let hir = alphabet.as_ref().map(|alphabet| alphabet.narrow(&hir)).unwrap_or(hir);
        let config = Regex::config().nfa_size_limit(Some(MAX_COMPILED_BYTES));
        let regex = Regex::builder().configure(config).build_from_hir(&hir).map_err(|_| refusal(TOO_LARGE, source))?;
        Ok(Self { regex, alphabet, source: source.into() })
    }

    pub fn as_str(&self) -> &str {
        &self.source
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(&*self.respell(text))
    }

    /// The matches that do not overlap, from the left.
    pub fn find_all<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        let respelled = self.respell(text);
        let mut start = 0;
        let mut last_end = None;
        std::iter::from_fn(move || {
            loop {
                let found = self.regex.search(&regex_automata::Input::new(&*respelled).range(start..))?;
                // An empty match right after another match does not count.
                if !found.is_empty() || last_end != Some(found.end()) {
                    (start, last_end) = (found.end(), Some(found.end()));
                    return text.get(found.range());
                }
                start += text.get(start..)?.chars().next()?.len_utf8();
            }
        })
    }

    fn respell<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match &self.alphabet {
            Some(alphabet) if !text.is_ascii() => text.chars().map(|letter| alphabet.stand_in(letter)).collect(),
            _ => text.into(),
        }
    }
}

fn refusal(phrase: &str, part: &str) -> String {
    format!("error parsing regexp: {phrase}: `{part:.256}`")
}
