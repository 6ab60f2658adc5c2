//! Where a webhook is reached: at a URL, or through a Service.

use kelson_meta::{FieldErrors, FieldPath, names};

use crate::checks::Checks;

pub fn validate_webhook_url(url: &str, path: &FieldPath, errors: &mut FieldErrors) {
    errors.matching(path, url, |text| {
        let url = url::Url::parse(text).map_err(|_| "must be a URL of the form https://host[:port][/path]")?;
        // The parser would supply slashes that are missing or skip extra ones.
        let host = text.split_once("://").map(|(_, rest)| rest).filter(|rest| !rest.starts_with('/'));
        let problems = [
            (url.scheme() != "https", "'https' is the only allowed URL scheme"),
            (host.is_none() || text.trim() != text, "must name a host, as in https://host[:port][/path]"),
            (!url.username().is_empty() || url.password().is_some(), "may not hold user information"),
            (url.query().is_some_and(|query| !query.is_empty()), "may not have a query"),
            (url.fragment().is_some_and(|fragment| !fragment.is_empty()), "may not have a fragment"),
        ];
        problems.into_iter().find(|(found, _)| *found).map_or(Ok(()), |(_, why)| Err(why))
    });
}

pub fn validate_webhook_service(
    namespace: &str,
    name: &str,
    url_path: Option<&str>,
    port: Option<i32>,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    errors.non_empty(&path.child("namespace"), namespace);
    errors.non_empty(&path.child("name"), name);
    errors.within(&path.child("port"), port, 1..=65535);
    if let Some(url_path) = url_path.filter(|url_path| !matches!(*url_path, "" | "/")) {
        errors.matching(&path.child("path"), url_path, |text| {
            let parts = text.strip_prefix('/').ok_or("must start with a '/'")?;
            parts.strip_suffix('/').unwrap_or(parts).split('/').try_for_each(names::dns_subdomain)
        });
    }
}

/// The versions of a review that a webhook speaks must include one that this server does.
pub fn validate_review_versions(versions: &[String], path: &FieldPath, errors: &mut FieldErrors) {
    let mut seen = crate::checks::Seen::new();
    for (version, path) in path.items(versions) {
        if errors.matching(&path, version, names::dns_1035_label) && !seen.insert(version.as_str()) {
            errors.invalid(&path, version, "duplicate version");
        }
    }
    if errors.has_items(path, versions) && !seen.contains(&"v1") && !seen.contains(&"v1beta1") {
        errors.invalid(path, versions, "must include at least one of v1, v1beta1");
    }
}
