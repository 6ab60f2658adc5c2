//! The named sets of characters.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

/// Go's tables are those of this version of Unicode.
static KNOWN: LazyLock<ClassUnicode> = LazyLock::new(|| builtin(r"\p{age=15.0}").unwrap_or_else(ClassUnicode::empty));
static CASED: LazyLock<ClassUnicode> = LazyLock::new(|| {
    let mut cased = builtin(r"\p{Changes_When_Casemapped}").unwrap_or_else(ClassUnicode::empty);
    cased.intersect(&KNOWN);
    cased
});

/// Other names of four letters are codes such as `Grek`, which Go does not take.
const FOUR_LETTER_SCRIPTS: [&str; 9] = ["ahom", "cham", "kawi", "lisu", "miao", "modi", "newa", "thai", "toto"];

/// The characters between two code points. Surrogates are not characters, and no text holds one.
pub(super) fn range(first: u32, last: u32) -> Option<ClassUnicodeRange> {
    let (first, last) = (char::from_u32(first).unwrap_or('\u{e000}'), char::from_u32(last).unwrap_or('\u{d7ff}'));
    (first <= last).then(|| ClassUnicodeRange::new(first, last))
}

/// Adds the other cases of each letter.
pub(super) fn fold(class: &mut ClassUnicode) {
    if class.is_ascii() {
        return class.case_fold_simple();
    }
    // Folding visits every character of a range, so it is given only those that have another case.
    let mut cased = CASED.clone();
    cased.intersect(class);
    let mut cased = ClassUnicode::new(cased.iter().copied());
    cased.case_fold_simple();
    cased.intersect(&KNOWN);
    class.union(&cased);
}

/// `\d`, `\s` and `\w`, which are ASCII.
pub(super) fn perl(letter: char) -> Option<ClassUnicode> {
    let ranges: &[_] = match letter.to_ascii_lowercase() {
        'd' => &[('0', '9')],
        's' => &[('\t', '\n'), ('\x0c', '\r'), (' ', ' ')],
        'w' => &[('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')],
        _ => return None,
    };
    Some(ClassUnicode::new(ranges.iter().map(|&(first, last)| ClassUnicodeRange::new(first, last))))
}

/// `[:alpha:]` and its like.
pub(super) fn posix(name: &str) -> Option<ClassUnicode> {
    regex_syntax::ast::ClassAsciiKind::from_name(name)?;
    builtin(&format!("[[:{name}:]]"))
}

/// A general category or a script. Case, spaces, dashes and underscores in its name do not count.
pub(super) fn unicode(name: &str) -> Option<ClassUnicode> {
    let name = name.replace([' ', '-', '_'], "").to_ascii_lowercase();
    // The library would skip a leading "is".
    if name.starts_with("is") || !name.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return None;
    }
    let category = || builtin(&format!(r"\p{{gc={name}}}"));
    let script = || {
        let is_code = name.len() == 4 && !FOUR_LETTER_SCRIPTS.contains(&name.as_str());
        builtin(&format!(r"\p{{sc={name}}}")).filter(|_| !is_code)
    };
    match name.as_str() {
        "cs" | "surrogate" => Some(ClassUnicode::empty()),
        "any" | "c" | "other" | "cn" | "unassigned" => {
            let mut class = KNOWN.clone();
            class.negate();
            class.union(&category()?);
            Some(class)
        }
        _ => {
            let mut class = category().or_else(script)?;
            class.intersect(&KNOWN);
            Some(class).filter(|class| !class.ranges().is_empty())
        }
    }
}

/// A set from the library's tables, named in its syntax.
fn builtin(expression: &str) -> Option<ClassUnicode> {
    match regex_syntax::parse(expression).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(literal) => {
            let only = str::from_utf8(&literal.0).ok()?.chars().next()?;
            Some(ClassUnicode::new([ClassUnicodeRange::new(only, only)]))
        }
        _ => None,
    }
}
