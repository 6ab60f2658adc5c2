//! The `Impersonate-*` headers, by which one user acts as another.

use std::sync::Arc;

use http::{HeaderMap, HeaderName};
use kelson_access::{account_groups, authenticated};
use kelson_catalog::{Attributes, Verb};
use kelson_meta::{ApiError, names};
use kelson_object::User;
use kelson_registry::Registry;
use percent_encoding::percent_decode_str;

const PREFIX: &str = "impersonate-";

/// The user that the request acts as, if `real` may. The headers are taken out.
pub(crate) fn assume(registry: &Registry, real: Arc<User>, headers: &mut HeaderMap) -> Result<Arc<User>, ApiError> {
    let Some(mut wanted) = take_user(headers)? else { return Ok(real) };
    let may_be = |group: &str, resource: &str, subresource: &str, namespace: &str, name: &str| {
        registry.authorizer().require(&Attributes {
            user: real.clone(),
            verb: Verb::Impersonate,
            group: group.into(),
            version: "v1".into(),
            resource: resource.into(),
            subresource: subresource.into(),
            namespace: namespace.into(),
            name: name.into(),
            ..Attributes::default()
        })
    };
    let account = service_account(&wanted.name);
    match account {
        Some((namespace, name)) => may_be("", "serviceaccounts", "", namespace, name)?,
        None => may_be("", "users", "", "", &wanted.name)?,
    }
    for group in &wanted.groups {
        may_be("", "groups", "", "", group)?;
    }
    for (key, values) in &wanted.extra {
        values.iter().try_for_each(|value| may_be("authentication.k8s.io", "userextras", key, "", value))?;
    }
    if !wanted.uid.is_empty() {
        may_be("authentication.k8s.io", "uids", "", "", &wanted.uid)?;
    }
    if let Some((namespace, _)) = account.filter(|_| wanted.groups.is_empty()) {
        wanted.groups = account_groups(namespace);
    }
    Ok(authenticated(wanted))
}

fn take_user(headers: &mut HeaderMap) -> Result<Option<User>, ApiError> {
    let given: Vec<HeaderName> = headers.keys().filter(|name| name.as_str().starts_with(PREFIX)).cloned().collect();
    let mut user = User::default();
    for name in given {
        let values: Result<Vec<_>, _> =
            headers.get_all(&name).iter().map(|it| String::from_utf8(it.as_bytes().into())).collect();
        let values = values.map_err(|_| ApiError::bad_request(format!("the header {name} is not valid UTF-8")))?;
        headers.remove(&name);
        match name.as_str().strip_prefix(PREFIX).unwrap_or_default() {
            "user" => user.name = values.into_iter().next().unwrap_or_default(),
            "uid" => user.uid = values.into_iter().next().unwrap_or_default(),
            "group" => user.groups = values,
            other => {
                if let Some(key) = other.strip_prefix("extra-") {
                    user.extra.entry(percent_decode_str(key).decode_utf8_lossy().into()).or_default().extend(values);
                }
            }
        }
    }
    if user == User::default() {
        Ok(None)
    } else if user.name.is_empty() {
        Err(ApiError::bad_request("impersonating a group, a UID or extra fields needs the Impersonate-User header too"))
    } else {
        Ok(Some(user))
    }
}

/// The namespace and name of the ServiceAccount that has this user name.
fn service_account(user: &str) -> Option<(&str, &str)> {
    let (namespace, name) = user.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    (names::dns_label(namespace).is_ok() && names::dns_subdomain(name).is_ok()).then_some((namespace, name))
}
