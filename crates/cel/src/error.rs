//! Why an expression is refused, or fails.

use std::fmt::Display;

/// Why an expression can never run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CompileError {
    #[error("compilation failed: {0}")]
    Invalid(String),
    #[error("must evaluate to {wanted}, but its type is {found}")]
    WrongResult { wanted: &'static str, found: String },
}

/// Why an expression gave no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    #[error("{0}")]
    Failed(String),
    /// The expression, or all those of one request together, did too much work. `&&` and `||` do not absorb this.
    #[error("cost limit exceeded")]
    OverBudget,
}

impl EvalError {
    pub(crate) fn new(message: impl Display) -> Self {
        Self::Failed(message.to_string())
    }

    pub(crate) fn no_overload() -> Self {
        Self::new("no such overload")
    }

    pub(crate) fn overflow() -> Self {
        Self::new("integer overflow")
    }

    pub(crate) fn no_such_key(key: &str) -> Self {
        Self::Failed(format!("no such key: {}", excerpt(key)))
    }

    pub(crate) fn not_a(what: &str, text: &str) -> Self {
        Self::Failed(format!("{:?} is not {what}", excerpt(text)))
    }
}

pub(crate) type Result<T, E = EvalError> = std::result::Result<T, E>;

/// As much of a text as belongs in a message.
pub(crate) fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}
