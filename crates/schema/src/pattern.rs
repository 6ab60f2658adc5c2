//! Regular expressions in RE2's syntax, which Kubernetes uses.

use std::fmt::Write;

use regex::{Regex, RegexBuilder};

/// Enough for `.{1,1000}` over Unicode.
const MAX_COMPILED_BYTES: usize = 4 << 20;
const MAX_REPETITIONS: u32 = 1000;

/// A compiled RE2 pattern. It matches anywhere in a text, in time linear in its length.
#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Regex,
    source: Box<str>,
}

impl Pattern {
    /// The error is a short phrase, such as `unclosed group`.
    pub fn new(source: &str) -> Result<Self, String> {
        match RegexBuilder::new(&translate(source)?).size_limit(MAX_COMPILED_BYTES).octal(true).build() {
            Ok(regex) => Ok(Self { regex, source: source.into() }),
            // The lines before the last would quote the translation, which the user never wrote.
            Err(error) => {
                Err(error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").into())
            }
        }
    }

    pub fn as_str(&self) -> &str {
        &self.source
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    pub fn find_all<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        self.regex.find_iter(text).map(|found| found.as_str())
    }
}

/// Rewrites what the `regex` crate reads differently: RE2's `\w`, `\d`, `\s` and `\b` are ASCII, its classes neither
/// nest nor have operators, and a brace that opens no repetition is a literal.
fn translate(source: &str) -> Result<String, String> {
    let (mut out, mut rest) = (String::with_capacity(source.len()), source);
    while let Some(next) = take(&mut rest) {
        match next {
            '\\' if eat(&mut rest, "Q") => {
                let quoted;
                (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
                out.push_str(&regex::escape(quoted));
            }
            '\\' if eat(&mut rest, "b") => out.push_str(r"(?-u:\b)"),
            '\\' if eat(&mut rest, "B") => out.push_str(r"(?-u:\B)"),
            '\\' => _ = escape(&mut rest, &mut out),
            '[' => class(&mut rest, &mut out),
            '{' if !opens_repetition(rest) => out.push_str(r"\{"),
            '{' if counts_too_far(rest) => return Err(format!("a repetition may count to {MAX_REPETITIONS} at most")),
            other => out.push(other),
        }
    }
    Ok(out)
}

/// Translates what follows a backslash. Returns whether it stands for one character, as a range's start must.
fn escape(rest: &mut &str, out: &mut String) -> bool {
    let letter = take(rest);
    let set = match letter {
        Some('d') => "[0-9]",
        Some('D') => "[^0-9]",
        Some('w') => "[0-9A-Za-z_]",
        Some('W') => "[^0-9A-Za-z_]",
        Some('s') => r"[\t\n\f\r ]",
        Some('S') => r"[^\t\n\f\r ]",
        Some(sign) if sign.is_ascii_punctuation() || sign == ' ' => {
            literal(sign, out);
            return true;
        }
        _ => {
            out.push('\\');
            out.extend(letter);
            let is_property = matches!(letter, Some('p' | 'P'));
            if (is_property || letter == Some('x'))
                && rest.starts_with('{')
                && let Some((argument, after)) = rest.split_once('}')
            {
                let _ = write!(out, "{argument}}}");
                *rest = after;
            }
            return !is_property;
        }
    };
    out.push_str(set);
    false
}

/// Translates what follows an opening bracket, up to the closing one.
fn class(rest: &mut &str, out: &mut String) {
    out.push_str(if eat(rest, "^") { "[^" } else { "[" });
    let start = out.len();
    while let Some(next) = take(rest) {
        if next == ']' && out.len() > start {
            return out.push(']');
        }
        if next == '['
            && let Some(after) = rest.strip_prefix(':')
            && let Some(length) = after.bytes().take(8).position(|byte| byte == b':')
            && let (name, after) = after.split_at(length)
            && let Some(after) = after.strip_prefix(":]")
        {
            let _ = write!(out, "[:{name}:]");
            *rest = after;
        } else if class_member(next, rest, out) && !rest.starts_with("-]") && eat(rest, "-") {
            out.push('-');
            take(rest).map(|end| class_member(end, rest, out));
        }
    }
}

fn class_member(first: char, rest: &mut &str, out: &mut String) -> bool {
    if first == '\\' {
        return escape(rest, out);
    }
    literal(first, out);
    true
}

fn literal(character: char, out: &mut String) {
    match character.is_ascii_punctuation() {
        true => _ = write!(out, r"\x{:02X}", u32::from(character)),
        false => out.push(character),
    }
}

fn opens_repetition(rest: &str) -> bool {
    fn after_digits(text: &str) -> &str {
        text.trim_start_matches(|character: char| character.is_ascii_digit())
    }
    let after_least = after_digits(rest);
    after_least.len() < rest.len() && after_least.strip_prefix(',').map_or(after_least, after_digits).starts_with('}')
}

fn counts_too_far(repetition: &str) -> bool {
    let mut counts = repetition.split('}').next().unwrap_or_default().split(',').filter(|count| !count.is_empty());
    counts.any(|count| !count.parse().is_ok_and(|count: u32| count <= MAX_REPETITIONS))
}

fn take(rest: &mut &str) -> Option<char> {
    let mut characters = rest.chars();
    let next = characters.next()?;
    *rest = characters.as_str();
    Some(next)
}

fn eat(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_do_in_re2() {
        let cases = [
            // (pattern, a text that it matches, one that it does not)
            (r"^\w+$", "a_1", "é"),
            (r"^\d\s\S$", "1 é", "١ é"),
            (r"\bé", "aé", " é"),
            (r"^[\w-.]+$", "a-.", "a,"),
            (r"^[a-z-_]+$", "a-_", "A"),
            (r"^[+--]$", ",", "."),
            (r"^[[a]+$", "[a", "]"),
            (r"^[]a]+$", "]a", "["),
            (r"^[^]a]$", "b", "]"),
            (r"^[a&&b~~]+$", "&~ab", "c"),
            (r"^[[:alpha:]-]+$", "a-", "1"),
            (r"^[^\W\d]$", "a", "1"),
            (r"^a{2}{x}{,3}$", "aa{x}{,3}", "aa"),
            (r"^\Qa.b\E+$", "a.bb", "axb"),
            (r"^\<\/\>$", "</>", "/"),
            (r"^\p{Greek}[\p{Lu}-]\x{41}$", "α-A", "a-A"),
            (r"(?i)^(?P<x>a|b)$", "B", "c"),
            (r"^.{1,1000}$", "é", ""),
        ];
        for (source, matched, unmatched) in cases {
            let pattern = Pattern::new(source).unwrap_or_else(|error| panic!("{source}: {error}"));
            assert!(pattern.is_match(matched) && !pattern.is_match(unmatched), "{source}");
        }
    }

    #[test]
    fn broken_patterns_get_one_line() {
        for source in ["(", "[a", r"a\", "(?=a)", "[z-a]", "a{1,1001}", "(.{1000}){1000}"] {
            assert_eq!(Pattern::new(source).unwrap_err().lines().count(), 1, "{source}");
        }
    }
}
