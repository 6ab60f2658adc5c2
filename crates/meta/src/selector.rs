//! What label and field selectors share.

/// Each requirement is checked against every listed or watched object, so their number is bounded.
pub(crate) const MAX_REQUIREMENTS: usize = 1000;

/// Why a selector was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SelectorError(pub(crate) String);

impl SelectorError {
    pub(crate) fn too_many_requirements() -> Self {
        Self(format!("a selector may have at most {MAX_REQUIREMENTS} requirements"))
    }
}
