//! Request-header authentication: a proxy in front of the server says who the user is.

use http::{HeaderMap, HeaderName};
use kelson_object::User;
use percent_encoding::percent_decode_str;

use super::{Authorities, Verdict};

pub struct FrontProxy {
    pub authorities: Authorities,
    /// The common names that a proxy's certificate may have. Empty allows any.
    pub allowed_names: Vec<String>,
    pub headers: IdentityHeaders,
}

/// The headers that carry a user.
#[derive(Clone, Debug, Default)]
pub struct IdentityHeaders {
    pub name: Vec<HeaderName>,
    pub uid: Vec<HeaderName>,
    pub groups: Vec<HeaderName>,
    pub extra_prefixes: Vec<HeaderName>,
}

impl FrontProxy {
    /// Whether the holder of a certificate on which these authorities gave `verdict` is such a proxy.
    pub(super) fn accepts(&self, verdict: &Verdict) -> bool {
        let name = match verdict {
            Verdict::User(holder) | Verdict::BadUid(holder) => &*holder.name,
            Verdict::Nameless => "",
            Verdict::Refused(_) => return false,
        };
        self.allowed_names.is_empty() || self.allowed_names.iter().any(|allowed| allowed == name)
    }
}

impl IdentityHeaders {
    /// Takes the headers out, whoever sent them, and gives the user that they name.
    pub(super) fn take(&self, headers: &mut HeaderMap) -> Option<User> {
        let mut take = |names: &[HeaderName]| -> Vec<String> {
            let values = names.iter().flat_map(|name| headers.get_all(name));
            let texts =
                values.filter(|value| !value.is_empty()).map(|value| String::from_utf8_lossy(value.as_bytes()).into());
            let texts = texts.collect();
            names.iter().for_each(|name| drop(headers.remove(name)));
            texts
        };
        let [name, uid] = [&self.name, &self.uid].map(|names| take(names).into_iter().next());
        let mut user = User { uid: uid.unwrap_or_default(), groups: take(&self.groups), ..User::default() };

        let extra_key = |header: &HeaderName| {
            let key = self.extra_prefixes.iter().find_map(|prefix| header.as_str().strip_prefix(prefix.as_str()))?;
            Some((header.clone(), percent_decode_str(key).decode_utf8_lossy().into_owned()))
        };
        for (header, key) in headers.keys().filter_map(extra_key).collect::<Vec<_>>() {
            let values = headers.get_all(&header).iter().map(|value| String::from_utf8_lossy(value.as_bytes()).into());
            user.extra.entry(key).or_default().extend(values);
            headers.remove(header);
        }
        Some(User { name: name?, ..user })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_headers_name_a_user_and_never_stay_in_the_request() {
        let names = |names: &[&'static str]| names.iter().map(|name| HeaderName::from_static(name)).collect();
        let identity = IdentityHeaders {
            name: names(&["x-a", "x-b"]),
            uid: Vec::new(),
            groups: names(&["x-g"]),
            extra_prefixes: names(&["x-e-"]),
        };
        let sent = [("x-a", ""), ("x-b", "ann"), ("x-g", "one"), ("x-g", "two"), ("x-e-a%2fb", "c"), ("accept", "*/*")];
        let headers =
            |skip| sent[skip..].iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();

        let mut all: HeaderMap = headers(0);
        let user = identity.take(&mut all).unwrap();
        assert_eq!(
            (user.name.as_str(), user.groups.join(" "), &user.extra["a/b"][0]),
            ("ann", "one two".into(), &"c".into())
        );
        let mut nameless = headers(2);
        assert!(identity.take(&mut nameless).is_none());
        assert_eq!((all.len(), nameless.len()), (1, 1));
    }
}
