//! The string formats that Kubernetes enforces, each as lenient or strict as it is there.

use std::net::{IpAddr, Ipv6Addr};

use kelson_meta::{names, net};
use kelson_table::{Change, Profile};

const HAS_NAME_FORMATS: Change = Change::since("1.35");
const TAKES_BARE_MACS: Change = Change::since("1.35");
const CHECKS_NUMBER_FORMATS: Change = Change::since("1.36");

#[derive(Debug)]
pub(super) struct Format {
    pub name: &'static str,
    accepts: fn(&str) -> bool,
}

impl Format {
    pub fn refuses(&self, text: &str, profile: Profile) -> bool {
        let is_bare_mac = || self.name == "mac" && matches!(text.len(), 12 | 16 | 40) && is_hex(text);
        self.is_in(profile) && !(self.accepts)(text) && !(is_bare_mac() && profile.has(TAKES_BARE_MACS))
    }

    fn is_in(&self, profile: Profile) -> bool {
        !self.name.starts_with("k8s-") || profile.has(HAS_NAME_FORMATS)
    }
}

/// What the type and format of a number ask it to fit in.
#[derive(Clone, Copy, Debug)]
pub(super) enum NumberFormat {
    Int32,
    Float,
}

impl NumberFormat {
    pub fn named(r#type: &str, name: &str) -> Option<Self> {
        match (r#type, name) {
            ("integer", "int32") => Some(Self::Int32),
            ("number", "float") => Some(Self::Float),
            _ => None,
        }
    }
}

pub(super) fn checks_numbers(profile: Profile) -> bool {
    profile.has(CHECKS_NUMBER_FORMATS)
}

const FORMATS: &[Format] = &[
    Format { name: "bsonobjectid", accepts: |text| text.len() == 24 && is_hex(text) },
    Format { name: "byte", accepts: is_base64 },
    Format { name: "cidr", accepts: |text| net::parse_legacy_cidr(text).is_ok() },
    Format { name: "creditcard", accepts: is_card_number },
    Format { name: "date", accepts: is_date },
    Format { name: "date-time", accepts: is_date_time },
    Format { name: "duration", accepts: is_duration },
    Format { name: "email", accepts: is_email },
    Format { name: "hexcolor", accepts: is_hex_colour },
    Format { name: "hostname", accepts: is_hostname },
    Format { name: "ipv4", accepts: |text| text.contains('.') && net::parse_legacy_ip(text).is_ok() },
    Format { name: "ipv6", accepts: |text| text.parse::<Ipv6Addr>().is_ok() },
    Format { name: "isbn", accepts: |text| is_isbn10(text) || is_isbn13(text) },
    Format { name: "isbn10", accepts: is_isbn10 },
    Format { name: "isbn13", accepts: is_isbn13 },
    Format { name: "k8s-long-name", accepts: |text| names::dns_subdomain(text).is_ok() },
    Format { name: "k8s-short-name", accepts: |text| names::dns_label(text).is_ok() },
    Format { name: "mac", accepts: is_mac },
    Format { name: "password", accepts: |_| true },
    Format { name: "rgbcolor", accepts: is_rgb_colour },
    Format { name: "ssn", accepts: |text| fits(&text.replace(' ', "-"), "000-00-0000") },
    Format { name: "uri", accepts: is_uri },
    Format { name: "uuid", accepts: |text| uuid_digits(text).is_some() },
    Format { name: "uuid3", accepts: |text| uuid_digits(text).is_some_and(|(version, _)| version == '3') },
    Format { name: "uuid4", accepts: |text| matches!(uuid_digits(text), Some(('4', '8' | '9' | 'a' | 'b'))) },
    Format { name: "uuid5", accepts: |text| matches!(uuid_digits(text), Some(('5', '8' | '9' | 'a' | 'b'))) },
];

/// Dashes in a name do not count, so `datetime` is `date-time`.
pub(super) fn find(name: &str) -> Option<&'static Format> {
    let letters = |name: &str| name.replace('-', "");
    let wanted = Some(letters(name)).filter(|name| !name.is_empty())?;
    FORMATS.iter().find(|format| letters(format.name) == wanted)
}

/// Whether the writer of a schema is warned that this format means nothing for this type.
pub fn is_unknown_format(r#type: &str, name: &str, profile: Profile) -> bool {
    match r#type {
        _ if name.is_empty() => false,
        "string" => !find(name).is_some_and(|format| format.is_in(profile)),
        _ if !checks_numbers(profile) => false,
        "integer" => !matches!(name, "int32" | "int64"),
        "number" => !matches!(name, "float" | "double"),
        _ => true,
    }
}

/// Whether the text is in the named format, which must be a known one.
pub fn has_format(name: &str, text: &str) -> bool {
    find(name).is_some_and(|format| (format.accepts)(text))
}

/// Whether the text equals the template, in which `0` stands for any digit.
fn fits(text: &str, template: &str) -> bool {
    let same = |(found, wanted): (u8, u8)| if wanted == b'0' { found.is_ascii_digit() } else { found == wanted };
    text.len() == template.len() && text.bytes().zip(template.bytes()).all(same)
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_base64(text: &str) -> bool {
    let data = text.trim_end_matches('=');
    let is_symbol = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/';
    !text.is_empty() && text.len().is_multiple_of(4) && text.len() - data.len() <= 2 && data.bytes().all(is_symbol)
}

fn is_date(text: &str) -> bool {
    fits(text, "0000-00-00") && text.parse::<jiff::civil::Date>().is_ok()
}

fn is_date_time(text: &str) -> bool {
    let Some((date, time)) = text.split_once(['T', 't']) else { return false };
    let Some((clock, rest)) = time.split_at_checked(8) else { return false };
    let zone = match rest.strip_prefix(['.', ',']) {
        Some(fraction) if fraction.starts_with(|c: char| c.is_ascii_digit()) => {
            fraction.trim_start_matches(|c: char| c.is_ascii_digit())
        }
        _ => rest,
    };
    let in_range = clock.split(':').zip(["23", "59", "59"]).all(|(part, most)| part <= most);
    let is_zone = zone.eq_ignore_ascii_case("z") || fits(zone, "+00:00") || fits(zone, "-00:00");
    is_date(date) && fits(clock, "00:00:00") && in_range && is_zone
}

/// Any text that has a number with a unit of time in it, such as `1h30m` or `3 days`.
fn is_duration(text: &str) -> bool {
    const SHORT: &[&str] = &["ns", "us", "µs", "μs", "ms", "s", "m", "h", "hr", "d", "w", "wk"];
    const STEMS: &[&str] = &["nano", "micro", "milli", "sec", "min", "hour", "day", "week"];
    let is_unit = |after_digit: &str| {
        let word = after_digit.trim_start().split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
        let word = word.to_lowercase();
        SHORT.contains(&word.as_str()) || STEMS.iter().any(|stem| word.starts_with(stem))
    };
    matches!(text, "0" | "+0" | "-0") || text.split(|c: char| c.is_ascii_digit()).skip(1).any(is_unit)
}

/// An address, bare or as `Name <address>`.
fn is_email(text: &str) -> bool {
    let text = text.trim();
    let address = text.strip_suffix('>').and_then(|named| named.rsplit_once('<')).map_or(text, |(_, address)| address);
    let is_letter = |c: char| c.is_alphanumeric() || "!#$%&'*+-/=?^_`{|}~".contains(c);
    let is_words = |text: &str| text.split('.').all(|word| !word.is_empty() && word.chars().all(is_letter));
    let enclosed = |text: &str, open, close| Some(text.strip_prefix(open)?.strip_suffix(close)?.to_owned());
    address.rsplit_once('@').is_some_and(|(local, domain)| {
        let is_literal = enclosed(domain, '[', ']').is_some_and(|ip| ip.parse::<IpAddr>().is_ok());
        (is_words(local) || enclosed(local, '"', '"').is_some_and(|quoted| !quoted.is_empty()))
            && (is_words(domain) || is_literal)
    })
}

fn is_hex_colour(text: &str) -> bool {
    let digits = text.strip_prefix('#').unwrap_or(text);
    matches!(digits.len(), 3 | 6) && is_hex(digits)
}

fn is_rgb_colour(text: &str) -> bool {
    let is_level = |level: &str| level.trim().parse::<u8>().is_ok_and(|number| number.to_string() == level.trim());
    let levels = text.strip_prefix("rgb(").and_then(|rest| rest.strip_suffix(')'));
    levels.is_some_and(|levels| levels.split(',').count() == 3 && levels.split(',').all(is_level))
}

/// A name with dots ends in two or more letters. One without may have a dash only as its second character.
fn is_hostname(text: &str) -> bool {
    let is_letter = |c: char| c.is_alphanumeric() || "$+<=>^`|~".contains(c) || !c.is_ascii();
    let is_label = |label: &str| {
        label.starts_with(is_letter) && label.ends_with(is_letter) && label.chars().all(|c| c == '-' || is_letter(c))
    };
    let is_formed = match text.rsplit_once('.') {
        Some((labels, top)) => {
            labels.split('.').all(is_label) && top.chars().count() >= 2 && top.chars().all(char::is_alphabetic)
        }
        None => !text.is_empty() && text.chars().enumerate().all(|(at, c)| is_letter(c) || (at, c) == (1, '-')),
    };
    is_formed && text.len() <= 255 && text.split('.').all(|label| label.len() <= 63)
}

fn is_mac(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)].into_iter().any(|(separator, width)| {
        let digits = text.split(separator).count() * width;
        matches!(digits, 12 | 16 | 40) && text.split(separator).all(|group| group.len() == width && is_hex(group))
    })
}

/// An absolute URI or an absolute path.
fn is_uri(text: &str) -> bool {
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let is_escaped = |text: &str| text.split('%').skip(1).all(|rest| rest.get(..2).is_some_and(is_hex));
    let before_query = text.split('?').next().unwrap_or_default();
    let is_formed = match before_query.split_once(':').filter(|(scheme, _)| is_scheme(scheme)) {
        Some((_, rest)) => match rest.strip_prefix("//") {
            Some(rest) => is_authority(rest.split('/').next().unwrap_or_default()) && is_escaped(rest),
            None => !rest.starts_with('/') || is_escaped(rest),
        },
        None => text == "*" || (text.starts_with('/') && is_escaped(before_query)),
    };
    is_formed && !text.bytes().any(|byte| byte.is_ascii_control())
}

fn is_authority(authority: &str) -> bool {
    let host = authority.rsplit('@').next().unwrap_or_default();
    let after_address = host.rsplit(']').next().unwrap_or_default();
    let has_valid_port =
        after_address.rsplit_once(':').is_none_or(|(_, port)| port.bytes().all(|b| b.is_ascii_digit()));
    has_valid_port && host.starts_with('[') == host.contains(']') && !authority.contains(|c| " #\\^`{|}".contains(c))
}

/// The version and variant digits of a UUID, whose dashes are optional.
fn uuid_digits(text: &str) -> Option<(char, char)> {
    let mut rest = text;
    let mut leading = Vec::new();
    for width in [8, 4, 4, 4, 12] {
        let undashed = rest.strip_prefix('-').filter(|_| !leading.is_empty()).unwrap_or(rest);
        let (group, after) = undashed.split_at_checked(width).filter(|(group, _)| is_hex(group))?;
        leading.push(group.chars().next()?.to_ascii_lowercase());
        rest = after;
    }
    Some((*leading.get(2)?, *leading.get(3)?)).filter(|_| rest.is_empty())
}

/// The digits of a number that may be grouped by spaces or dashes. A final `X` is ten.
fn grouped_digits(text: &str) -> Option<Vec<u32>> {
    let (number, ten) = text.strip_suffix('X').map_or((text, None), |number| (number, Some(Some(10))));
    number.chars().filter(|c| !c.is_whitespace() && *c != '-').map(|c| c.to_digit(10)).chain(ten).collect()
}

fn is_isbn10(text: &str) -> bool {
    let digits = grouped_digits(text).filter(|digits| digits.len() == 10);
    digits.is_some_and(|digits| digits.iter().zip(1..).map(|(digit, weight)| digit * weight).sum::<u32>() % 11 == 0)
}

fn is_isbn13(text: &str) -> bool {
    let digits = grouped_digits(text).filter(|digits| digits.len() == 13 && !digits.contains(&10));
    let weighted =
        |digits: Vec<u32>| digits.iter().zip([1, 3].iter().cycle()).map(|(d, weight)| d * weight).sum::<u32>();
    digits.is_some_and(|digits| weighted(digits) % 10 == 0)
}

/// A number of a known card network, with a right Luhn check digit.
fn is_card_number(text: &str) -> bool {
    let digits: Vec<u32> = text.chars().filter_map(|c| c.to_digit(10)).collect();
    let is_issued = matches!(
        (digits.as_slice(), digits.len()),
        ([4, ..], 13 | 16)
            | ([5, 1..=5, ..] | [6, 0, 1, 1, ..] | [6, 5, ..] | [3, 5, ..], 16)
            | ([3, 4 | 7, ..] | [2, 1, 3, 1, ..] | [1, 8, 0, 0, ..], 15)
            | ([3, 0, 0..=5, ..] | [3, 6 | 8, ..], 14)
    );
    let weighted = digits.iter().rev().zip([1, 2].iter().cycle()).map(|(digit, weight)| digit * weight);
    is_issued && weighted.map(|product| product / 10 + product % 10).sum::<u32>() % 10 == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_accept_what_kubernetes_does() {
        let cases: &[(&str, &[&str], &[&str])] = &[
            ("byte", &["aGk=", "aGVs"], &["", "aGk", "a-_=", "a==="]),
            ("cidr", &["010.0.0.1/8", "fd00::1/64"], &["10.0.0.0", "::/129"]),
            ("creditcard", &["4111 1111 1111 1111"], &["4111111111111112", ""]),
            ("date", &["2020-02-29"], &["2020-02-30", "2020-1-2"]),
            ("datetime", &["2020-01-02t03:04:05z", "2020-01-02T03:04:05.5+01:00"], &["2020-01-02T24:00:00Z", "Té"]),
            ("duration", &["0", "1.5h", "3 days", "P1D"], &["1", "1 parsec", ""]),
            ("email", &["a@b", "A <a@b.c>"], &["a b@c", "a@", "nobody"]),
            ("hexcolor", &["#fff", "ffffff"], &["#ffff"]),
            ("hostname", &["a", "a-b", "db-1.example.com", "é.example"], &["ab-c", "a.b", "1.2.3.4", "a-.com", ""]),
            ("ipv4", &["01.2.3.4", "::ffff:1.2.3.4"], &["::1", "1.2.3.256"]),
            ("ipv6", &["fd00::1"], &["1.2.3.4", "fe80::1%eth0"]),
            ("isbn", &["0-306-40615-2", "080442957X", "9780306406157"], &["0306406153"]),
            ("mac", &["00:11:22:33:44:55", "0011.2233.4455"], &["001122334455"]),
            ("rgbcolor", &["rgb(0, 10,255)"], &["rgb(0,0,256)", "rgb(0,0)"]),
            ("ssn", &["123-45-6789"], &["123456789"]),
            ("uri", &["/path", "a:b", "http://a/b c", "http://[::1]:80"], &["relative", "http://a b/", "http://a/%zz"]),
            ("uuid", &["123E4567E89B12D3A456426614174000"], &["123e4567"]),
            ("uuid4", &["123e4567-e89b-42d3-a456-426614174000"], &["123e4567-e89b-42d3-c456-426614174000"]),
        ];
        for (name, good, bad) in cases {
            let accepts = find(name).unwrap().accepts;
            good.iter().for_each(|text| assert!(accepts(text), "{name}: {text}"));
            bad.iter().for_each(|text| assert!(!accepts(text), "{name}: {text}"));
        }
    }
}
