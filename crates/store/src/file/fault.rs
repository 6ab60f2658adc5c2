//! Why a file could not be used, before its name is attached.

use std::{io, path::Path};

use rusqlite::ErrorCode;

use super::database::FORMAT;
use crate::OpenError;

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("it is in use")]
    InUse,
    #[error("it has format {0}")]
    NewerFormat(i64),
    #[error("{0}")]
    Corrupt(String),
    #[error("{key}: {cause}")]
    Sealed { key: String, cause: String },
    #[error("the disk is full")]
    DiskFull,
    #[error("{0}")]
    Io(String),
}

impl Fault {
    pub fn at(self, path: &Path) -> OpenError {
        let path = path.to_owned();
        match self {
            Self::InUse => OpenError::InUse { path },
            Self::NewerFormat(found) => OpenError::NewerFormat { path, found, supported: FORMAT },
            Self::Corrupt(cause) => OpenError::Corrupt { path, cause },
            Self::Sealed { key, cause } => OpenError::Sealed { path, key, cause },
            Self::DiskFull | Self::Io(_) => OpenError::Io { path, cause: self.to_string() },
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Io(error.to_string()),
        }
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::InUse,
            Some(ErrorCode::DiskFull) => Self::DiskFull,
            // Without a code of its own, the fault is a missing table or a value of the wrong type.
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
                // SQLite quotes the damaged bytes.
                Self::Corrupt(error.to_string().replace(char::is_control, " "))
            }
            Some(_) => Self::Io(error.to_string()),
        }
    }
}
