//! URLs, split as they are written. The `url` crate follows browsers, which rewrite hosts, ports and paths and
//! refuse a bare path, so its answers would differ from Kubernetes'.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

const ESCAPED_IN_PATHS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

#[derive(PartialEq, Eq)]
pub(crate) struct Url {
    pub scheme: String,
    /// The user, or all that follows the scheme in a URL such as `mailto:a@b`.
    opaque: String,
    /// With its port.
    pub host: String,
    pub path: String,
    pub query: String,
    fragment: String,
}

impl Url {
    pub fn parse(text: &str) -> Option<Self> {
        if text.contains(|character: char| character.is_ascii_control()) {
            return None;
        }
        let (rest, fragment) = text.split_once('#').unwrap_or((text, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (scheme, rest) = rest.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", rest));
        let (opaque, host, path) = match rest.strip_prefix("//") {
            Some(rest) => {
                let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
                (user, host, path)
            }
            None if rest.starts_with('/') || text == "*" => ("", "", rest),
            None if !scheme.is_empty() => (rest, "", ""),
            None => return None,
        };
        (is_host(host) && is_well_escaped(path)).then(|| Self {
            scheme: scheme.to_ascii_lowercase(),
            opaque: opaque.into(),
            host: host.into(),
            path: utf8_percent_encode(path, ESCAPED_IN_PATHS).collect(),
            query: query.into(),
            fragment: fragment.into(),
        })
    }

    pub fn hostname(&self) -> &str {
        split_host(&self.host).0
    }

    pub fn port(&self) -> &str {
        split_host(&self.host).1
    }

    pub fn len(&self) -> usize {
        [&self.scheme, &self.opaque, &self.host, &self.path, &self.query, &self.fragment].map(String::len).iter().sum()
    }
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}

fn is_host(host: &str) -> bool {
    let (name, port) = split_host(host);
    !name.starts_with('[')
        && !name.contains([' ', '\\', '^', '`', '{', '|', '}'])
        && is_well_escaped(name)
        && port.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_well_escaped(text: &str) -> bool {
    text.split('%')
        .skip(1)
        .all(|after| after.get(..2).is_some_and(|code| code.bytes().all(|it| it.is_ascii_hexdigit())))
}

/// The name, without an IPv6 address's brackets, and the port.
fn split_host(host: &str) -> (&str, &str) {
    let (name, port) = host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, ""));
    (name.strip_prefix('[').and_then(|address| address.strip_suffix(']')).unwrap_or(name), port)
}
