//! Why an apply was refused.

use std::fmt::{self, Write};

use kelson_meta::ApiError;

use super::entries::{Entry, Identity, UPDATE};

/// A Status lists no more conflicts than this.
const MAX_LISTED: usize = 1000;

#[derive(Debug)]
pub enum ApplyError {
    /// The body does not fit the kind.
    Malformed(String),
    /// The body would change fields that others own. Those of one owner are adjacent.
    Conflicts(Vec<Conflict>),
    /// The object could not be shown in the version of one of its owners.
    Conversion(ApiError),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Conflict {
    pub owner: Owner,
    /// Such as `.spec.containers[name="a"].image`.
    pub path: String,
}

/// The holder of a managed-fields entry.
#[derive(Debug, PartialEq, Eq)]
pub struct Owner {
    pub manager: String,
    pub subresource: String,
    /// The API version that it updated in, or none if it applied.
    pub updated_in: Option<String>,
}

impl From<&Entry> for Owner {
    fn from(entry: &Entry) -> Self {
        let Identity { manager, operation, api_version, subresource } = entry.identity();
        let updated_in = (operation == UPDATE).then(|| api_version.to_owned());
        Self { manager: manager.to_owned(), subresource: subresource.to_owned(), updated_in }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.manager)?;
        if !self.subresource.is_empty() {
            write!(f, " with subresource {:?}", self.subresource)?;
        }
        self.updated_in.iter().try_for_each(|version| write!(f, " using {version}"))
    }
}

/// Tools parse the conflict messages, so they keep Kubernetes' form.
impl fmt::Display for ApplyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conflicts = match self {
            Self::Malformed(why) => return write!(f, "the applied configuration is malformed: {why}"),
            Self::Conversion(error) => return f.write_str(error.message()),
            Self::Conflicts(conflicts) => conflicts.as_slice(),
        };
        if let [Conflict { owner, path }] = conflicts {
            return write!(f, "Apply failed with 1 conflict: conflict with {owner}: {path}");
        }
        write!(f, "Apply failed with {} conflicts:", conflicts.len())?;
        let mut previous = None;
        for Conflict { owner, path } in conflicts.iter().take(MAX_LISTED) {
            if previous != Some(owner) {
                f.write_char(if previous.is_none() { ' ' } else { '\n' })?;
                write!(f, "conflicts with {owner}:")?;
            }
            write!(f, "\n- {path}")?;
            previous = Some(owner);
        }
        Ok(())
    }
}

impl std::error::Error for ApplyError {}

impl From<ApplyError> for ApiError {
    fn from(error: ApplyError) -> Self {
        let message = error.to_string();
        let conflicts = match error {
            ApplyError::Malformed(_) => return ApiError::bad_request(message),
            ApplyError::Conversion(error) => return error,
            ApplyError::Conflicts(conflicts) => conflicts,
        };
        conflicts.into_iter().take(MAX_LISTED).fold(ApiError::new(409, "Conflict", message), |status, conflict| {
            status.with_cause("FieldManagerConflict", &conflict.path, format!("conflict with {}", conflict.owner))
        })
    }
}
