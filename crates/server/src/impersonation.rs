//! The `Impersonate-*` headers, by which one user acts as another.

use http::{HeaderMap, HeaderName};
use kelson_meta::ApiError;
use kelson_object::User;
use percent_encoding::percent_decode_str;

const PREFIX: &str = "impersonate-";

/// The user that the request asks to act as. The headers are taken out.
pub(crate) fn take_user(headers: &mut HeaderMap) -> Result<Option<User>, ApiError> {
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
