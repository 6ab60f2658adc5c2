//! The forms that names take. Each rule returns why it refuses a text; `FieldErrors::check` reports that.

/// A check on a name.
pub type Rule = fn(&str) -> Verdict;
/// Nothing, or why a name is refused.
pub type Verdict = Result<(), &'static str>;

const LABEL_MAX: usize = 63;
const SUBDOMAIN_MAX: usize = 253;
const LABEL_TOO_LONG: &str = "must be no more than 63 characters";
const SUBDOMAIN_TOO_LONG: &str = "must be no more than 253 characters";
const SUFFIX_LENGTH: usize = 5;

fn require(holds: bool, why: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(why) }
}

fn is_lower_alphanumeric(byte: &u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

/// Whether `text` begins and ends with an `edge` byte, and has only those and `inner` ones between.
fn is_word(text: &str, edge: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(edge)
        && bytes.last().is_some_and(edge)
        && bytes.iter().all(|byte| edge(byte) || inner.contains(byte))
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, is_lower_alphanumeric, b"-")
}

fn is_label_word(text: &str) -> bool {
    is_word(text, u8::is_ascii_alphanumeric, b"-_.")
}

fn is_config_key_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)
}

/// One part of a host name, such as `my-name`.
pub fn dns_label(text: &str) -> Verdict {
    require(text.len() <= LABEL_MAX, LABEL_TOO_LONG)?;
    require(is_dns_word(text), "a lowercase RFC 1123 label has only a-z, 0-9 and '-', with no '-' at either end")
}

/// A DNS label that starts with a letter.
pub fn dns_1035_label(text: &str) -> Verdict {
    require(text.len() <= LABEL_MAX, LABEL_TOO_LONG)?;
    require(
        is_dns_word(text) && text.starts_with(|first: char| first.is_ascii_lowercase()),
        "a DNS-1035 label has only a-z, 0-9 and '-', starts with a letter and does not end with '-'",
    )
}

/// DNS labels joined by dots, such as `example.com`. Only the whole is limited in length.
pub fn dns_subdomain(text: &str) -> Verdict {
    require(text.len() <= SUBDOMAIN_MAX, SUBDOMAIN_TOO_LONG)?;
    require(
        text.split('.').all(is_dns_word),
        "a lowercase RFC 1123 subdomain has only a-z, 0-9, '-' and '.', with a letter or digit at both ends of each part",
    )
}

/// A subdomain whose parts may also hold, or start with, an underscore, such as `_sip._tcp.example.com`.
pub fn dns_subdomain_with_underscore(text: &str) -> Verdict {
    require(text.len() <= SUBDOMAIN_MAX, SUBDOMAIN_TOO_LONG)?;
    require(
        text.split('.').all(|part| is_word(part.strip_prefix('_').unwrap_or(part), is_lower_alphanumeric, b"-_")),
        "must be dot-separated parts of a-z, 0-9, '-' and '_', each ending with a letter or digit",
    )
}

/// `*.` followed by a subdomain.
pub fn wildcard_dns_subdomain(text: &str) -> Verdict {
    require(text.len() <= SUBDOMAIN_MAX, SUBDOMAIN_TOO_LONG)?;
    dns_subdomain(text.strip_prefix("*.").ok_or("a wildcard host is '*.' followed by a DNS subdomain")?)
}

/// At least two DNS labels, with or without a closing dot.
pub fn fully_qualified_domain_name(text: &str) -> Verdict {
    let text = text.strip_suffix('.').unwrap_or(text);
    dns_subdomain(text)?;
    require(text.contains('.'), "must be a domain of at least two dot-separated parts")?;
    text.split('.').try_for_each(dns_label)
}

/// A subdomain, a slash and a URL path, such as `example.com/ingress-controller`.
pub fn domain_prefixed_path(text: &str) -> Verdict {
    const SHAPE: &str = "must be a domain-prefixed path, such as example.com/name";
    let (domain, path) = text.split_once('/').ok_or(SHAPE)?;
    require(!domain.is_empty() && !path.is_empty(), SHAPE)?;
    dns_subdomain(domain)?;
    require(
        path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-._~%!$&'()*+,;=:".contains(&byte)),
        "the part after the domain may hold only the characters of a URL path",
    )
}

/// A label or annotation key: a name with an optional subdomain before a slash, such as `example.com/My_name`.
pub fn qualified_name(text: &str) -> Verdict {
    let name = match text.split_once('/') {
        Some((prefix, name)) => {
            require(dns_subdomain(prefix).is_ok(), "prefix part must be a lowercase RFC 1123 subdomain")?;
            name
        }
        None => text,
    };
    require(!name.is_empty(), "name part must be non-empty")?;
    require(name.len() <= LABEL_MAX, "name part must be no more than 63 characters")?;
    require(
        is_label_word(name),
        "name part has only letters, digits, '-', '_' and '.', with a letter or digit at both ends",
    )
}

pub fn label_value(text: &str) -> Verdict {
    require(text.len() <= LABEL_MAX, LABEL_TOO_LONG)?;
    require(
        text.is_empty() || is_label_word(text),
        "a valid label is empty, or has only letters, digits, '-', '_' and '.', with a letter or digit at both ends",
    )
}

/// An IANA service name, such as `http-alt`.
pub fn port_name(text: &str) -> Verdict {
    require(text.len() <= 15, "must be no more than 15 characters")?;
    require(is_dns_word(text), "a port name has only a-z, 0-9 and '-', with no '-' at either end")?;
    require(text.bytes().any(|byte| byte.is_ascii_lowercase()), "a port name needs at least one letter")?;
    require(!text.contains("--"), "a port name may not have two '-' in a row")
}

pub fn port_number(port: impl Into<i64>) -> Verdict {
    require((1..=65535).contains(&port.into()), "must be between 1 and 65535, inclusive")
}

/// Anything that can stand between two slashes of a URL. Every object's name must.
pub fn path_segment(text: &str) -> Verdict {
    require(text != ".", "may not be '.'")?;
    require(text != "..", "may not be '..'")?;
    require(!text.contains('/'), "may not contain '/'")?;
    require(!text.contains('%'), "may not contain '%'")
}

/// A key of a ConfigMap or Secret, which becomes a file name.
pub fn config_key(text: &str) -> Verdict {
    require(text.len() <= SUBDOMAIN_MAX, SUBDOMAIN_TOO_LONG)?;
    require(
        !text.is_empty() && text.bytes().all(is_config_key_byte),
        "a valid config key has only letters, digits, '-', '_' and '.'",
    )?;
    require(text != "." && !text.starts_with(".."), "must not be '.' or start with '..'")
}

/// The name of an environment variable: printable ASCII without `=`.
pub fn env_var_name(text: &str) -> Verdict {
    require(
        !text.is_empty() && text.bytes().all(|byte| (b' '..=b'~').contains(&byte) && byte != b'='),
        "an environment variable's name is printable ASCII without '='",
    )
}

pub fn c_identifier(text: &str) -> Verdict {
    require(
        text.starts_with(|first: char| !first.is_ascii_digit())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'),
        "a C identifier has only letters, digits and '_', and does not start with a digit",
    )
}

pub fn http_header_name(text: &str) -> Verdict {
    require(
        !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
        "an HTTP header's name has only letters, digits and '-'",
    )
}

/// Digits and a percent sign.
pub fn percent(text: &str) -> Verdict {
    let digits = text.strip_suffix('%').unwrap_or_default();
    require(!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()), "must be a percentage, such as 25%")
}

/// Checks the start of a name. It may end in a dash, since more will follow it.
pub fn prefix(text: &str, rule: impl FnOnce(&str) -> Verdict) -> Verdict {
    match text.strip_suffix('-') {
        Some(stem) if !stem.is_empty() => rule(&format!("{stem}a")),
        _ => rule(text),
    }
}

/// `prefix` and five random characters, with the prefix cut so that the whole fits a DNS label.
pub fn generate_name(prefix: &str, rng: &mut fastrand::Rng) -> String {
    let kept = prefix.get(..prefix.floor_char_boundary(LABEL_MAX - SUFFIX_LENGTH)).unwrap_or_default();
    let suffix = std::iter::repeat_with(|| safe_character(rng.usize(..))).take(SUFFIX_LENGTH);
    kept.chars().chain(suffix).collect()
}

/// Maps a number onto the alphabet of generated names, which has no vowels or look-alikes and so spells no words.
pub fn safe_character(number: usize) -> char {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    char::from(ALPHABET[number % ALPHABET.len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_draws_its_line() {
        let (at_limit, too_long) = ("a".repeat(63), "a".repeat(64));
        let cases: [(Rule, &[&str], &[&str]); 15] = [
            (dns_label, &["a", "0-a", &at_limit], &["", "A", "a.b", "-a", "a-", "é", &too_long]),
            (dns_1035_label, &["a-0"], &["0a", ""]),
            (dns_subdomain, &["a.b-c", &too_long], &["", "a..b", "a.", "a-.b", "a_b"]),
            (dns_subdomain_with_underscore, &["_a._b.c_d"], &["a_", "__a"]),
            (wildcard_dns_subdomain, &["*.a.b"], &["*", "a.*.b", "*a"]),
            (fully_qualified_domain_name, &["a.b", "a.b."], &["a", ""]),
            (domain_prefixed_path, &["a.io/b/c"], &["a.io", "/b", "a.io/", "a.io/b c"]),
            (qualified_name, &["A_b.c", "a.io/B"], &["", "/a", "a/", "a/b/c", "A/b", "_a", &too_long]),
            (label_value, &["", "A_b"], &["a b", "-", &too_long]),
            (port_name, &["http-2"], &["80", "a--b", "A", "abcdefghijklmnop"]),
            (path_segment, &["system:a b", "..."], &[".", "..", "a/b", "a%b"]),
            (config_key, &[".a", "A_b-c"], &["", ".", "..a", "a/b"]),
            (env_var_name, &["1 a"], &["", "a=b", "é"]),
            (c_identifier, &["_a1"], &["", "1a", "a-b"]),
            (percent, &["0%", "150%"], &["%", "5", "-1%"]),
        ];
        for (rule, accepted, refused) in cases {
            accepted.iter().for_each(|text| assert_eq!(rule(text), Ok(()), "{text:?}"));
            refused.iter().for_each(|text| assert!(rule(text).is_err(), "{text:?} beside {accepted:?}"));
        }
    }

    #[test]
    fn generated_names_fit_a_dns_label() {
        let generate_name = |prefix: &str| generate_name(prefix, &mut fastrand::Rng::with_seed(1));
        assert_eq!(generate_name("web-").len(), 9);
        assert_eq!(dns_label(&generate_name(&"a".repeat(200))), Ok(()));
        assert!(generate_name(&format!("a{}", "é".repeat(40))).len() <= LABEL_MAX);
    }
}
