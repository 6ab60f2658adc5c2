use kelson_meta::ApiError;

/// The sender's mistake.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read the body as {format}: {cause}")]
pub struct DecodeError {
    format: &'static str,
    cause: String,
}

impl DecodeError {
    /// What is wrong, for a message about something other than a request.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    pub(crate) fn new(format: &'static str, cause: impl ToString) -> Self {
        Self { format, cause: cause.to_string() }
    }
}

impl From<DecodeError> for ApiError {
    fn from(error: DecodeError) -> Self {
        Self::bad_request(error)
    }
}

/// The server's own mistake: it tried to send an object that was never normalised.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot encode the object: {0}")]
pub struct EncodeError(pub(crate) String);

impl From<EncodeError> for ApiError {
    fn from(error: EncodeError) -> Self {
        Self::internal(error)
    }
}
