//! Pieces of table rows.

use jiff::Timestamp;
use kelson_types::meta::v1::ObjectMeta;

/// A row of cells of mixed types.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$(serde_json::json!($cell)),*] };
}
pub(crate) use row;

/// The Age cell.
pub(crate) fn age(meta: &ObjectMeta, now: Timestamp) -> String {
    kelson_object::age(meta.creation_timestamp, now)
}

/// `text`, or a placeholder such as `<none>` where it is empty.
pub(crate) fn or<'a>(text: &'a str, placeholder: &'a str) -> &'a str {
    if text.is_empty() { placeholder } else { text }
}

pub(crate) fn join(parts: impl IntoIterator<Item = impl AsRef<str>>, separator: &str) -> String {
    parts.into_iter().map(|part| part.as_ref().to_owned()).collect::<Vec<_>>().join(separator)
}
