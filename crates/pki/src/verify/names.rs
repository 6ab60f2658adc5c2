//! Name constraints (RFC 5280, 4.2.1.10). As in Kubernetes they bind alternative names, and not the subject.

use std::mem::discriminant;

use url::{Host, Url};
use x509_parser::extensions::GeneralName;

use super::{Distrust, Link, spend};

const MOST_COMPARISONS: usize = 250_000;

pub(super) fn is_constrainable(name: &GeneralName) -> bool {
    use GeneralName::{DNSName, IPAddress, RFC822Name, URI};
    matches!(name, DNSName(_) | IPAddress(_) | RFC822Name(_) | URI(_))
}

/// Each authority binds every certificate below it.
pub(super) fn check(path: &[&Link], comparisons: &mut usize) -> Result<(), Distrust> {
    for (index, authority) in path.iter().enumerate() {
        let (permitted, excluded) = (&authority.extensions.permitted_names, &authority.extensions.excluded_names);
        let names = path[..index].iter().flat_map(|link| &link.extensions.alternative_names);
        for name in names.filter(|name| is_constrainable(name)) {
            spend(comparisons, permitted.len() + excluded.len(), MOST_COMPARISONS)?;
            if !is_allowed(name, permitted, excluded) {
                return Err(Distrust::NameNotAllowed);
            }
        }
    }
    Ok(())
}

/// Only the constraints of the name's own type count. A name that cannot be compared with them is not allowed.
fn is_allowed(name: &GeneralName, permitted: &[GeneralName], excluded: &[GeneralName]) -> bool {
    let applies = |base: &&GeneralName| discriminant(*base) == discriminant(name);
    let mut permitted = permitted.iter().filter(applies).peekable();
    excluded.iter().filter(applies).all(|base| is_within(name, base) == Some(false))
        && (permitted.peek().is_none() || permitted.any(|base| is_within(name, base) == Some(true)))
}

fn is_within(name: &GeneralName, base: &GeneralName) -> Option<bool> {
    match (name, base) {
        (GeneralName::DNSName(name), GeneralName::DNSName(base)) => is_in_domain(name, base),
        (GeneralName::RFC822Name(name), GeneralName::RFC822Name(base)) => {
            let (mailbox, domain) = name.rsplit_once('@')?;
            match base.rsplit_once('@') {
                Some((only, host)) => Some(mailbox == only && domain.eq_ignore_ascii_case(host)),
                None => is_in_domain(domain, base),
            }
        }
        (GeneralName::URI(name), GeneralName::URI(base)) => match Host::parse(Url::parse(name).ok()?.host_str()?) {
            Ok(Host::Domain(host)) => is_in_domain(&host, base),
            _ => None,
        },
        (GeneralName::IPAddress(address), GeneralName::IPAddress(base)) if matches!(base.len(), 8 | 32) => {
            let (network, mask) = base.split_at(base.len() / 2);
            let mut bytes = address.iter().zip(network).zip(mask);
            Some(address.len() == network.len() && bytes.all(|((own, network), mask)| (own ^ network) & mask == 0))
        }
        _ => None,
    }
}

/// A leading dot leaves out the domain itself.
fn is_in_domain(name: &str, domain: &str) -> Option<bool> {
    if name.split('.').any(str::is_empty) {
        return None;
    }
    let (name, domain) = (name.to_ascii_lowercase(), domain.to_ascii_lowercase());
    let is_at_label = |rest: &str| rest.is_empty() || rest.ends_with('.') || domain.starts_with('.');
    Some(domain.is_empty() || name.strip_suffix(&domain).is_some_and(is_at_label))
}

#[cfg(test)]
mod tests {
    use GeneralName::{DNSName, IPAddress, RFC822Name, URI};

    use super::*;

    #[test]
    fn a_name_is_within_a_constraint_by_whole_labels() {
        let network = IPAddress(&[10, 1, 0, 0, 255, 255, 0, 0]);
        let cases = [
            (DNSName("A.example"), DNSName("a.EXAMPLE"), Some(true)),
            (DNSName("b.a.example"), DNSName("a.example"), Some(true)),
            (DNSName("ba.example"), DNSName("a.example"), Some(false)),
            (DNSName("a.example"), DNSName(".a.example"), Some(false)),
            (DNSName("b.a.example"), DNSName(".a.example"), Some(true)),
            (DNSName("a.example"), DNSName(""), Some(true)),
            (DNSName("a.example."), DNSName("a.example"), None),
            (RFC822Name("x@a.example"), RFC822Name("a.example"), Some(true)),
            (RFC822Name("x@a.example"), RFC822Name("X@a.example"), Some(false)),
            (RFC822Name("a.example"), RFC822Name("a.example"), None),
            (URI("spiffe://a.example:1/b"), URI("a.example"), Some(true)),
            (URI("https://a.example@b.example/"), URI("a.example"), Some(false)),
            (URI("spiffe://10.0.0.1/"), URI("a.example"), None),
            (URI("urn:a.example"), URI("a.example"), None),
            (IPAddress(&[10, 1, 2, 3]), network.clone(), Some(true)),
            (IPAddress(&[10, 2, 2, 3]), network.clone(), Some(false)),
            (IPAddress(&[10, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]), network, Some(false)),
        ];
        for (name, base, expected) in cases {
            assert_eq!(is_within(&name, &base), expected, "{name} in {base}");
        }
    }
}
