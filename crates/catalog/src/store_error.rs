//! The one place where the store's errors become API errors.

use kelson_meta::ApiError;
use kelson_store::Error;

/// Failed guards get a general answer here; the write path handles those that it expects first.
pub fn api_error(error: Error) -> ApiError {
    match error {
        Error::AlreadyExists { .. } | Error::NotFound { .. } | Error::Conflict { .. } => {
            ApiError::new(409, "Conflict", error)
        }
        Error::Expired { .. } => ApiError::expired(error),
        Error::Future { .. } => ApiError::timeout(error)
            .with_cause("ResourceVersionTooLarge", "", "Too large resource version")
            .with_retry_after(1),
        Error::Unavailable(_) | Error::Closed => ApiError::unavailable(error).with_retry_after(1),
        // No Retry-After: clients would repeat a write that may have happened.
        Error::OutcomeUnknown(_) => ApiError::timeout(error),
        Error::TooLarge => ApiError::too_large(error),
        Error::Malformed(_) | Error::NotIndexed(_) => ApiError::internal(error),
    }
}
