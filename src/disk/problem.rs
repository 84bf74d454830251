//! Why the disk could not do something.

use std::io;

use rusqlite::{ErrorCode, ffi};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Problem {
    Full,
    ReadOnly,
    Damaged,
    WrongKey,
    NewerFormat,
    Locked,
    /// Stores came faster than the disk took them.
    Overloaded,
    Unavailable,
}

pub(super) type Result<T> = std::result::Result<T, Problem>;

impl Problem {
    /// The folder belongs to another key or a later release, and must stay as it is.
    pub(super) fn forbids_changes(self) -> bool {
        matches!(self, Self::WrongKey | Self::NewerFormat)
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => Self::Full,
            io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied => Self::ReadOnly,
            _ => Self::Unavailable,
        }
    }
}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Self {
        // The statements are fixed, so a missing table, a missing row or a value of the wrong type is damage.
        let Some(error) = error.sqlite_error() else { return Self::Damaged };
        match error.code {
            ErrorCode::DatabaseCorrupt
            | ErrorCode::NotADatabase
            | ErrorCode::ConstraintViolation
            | ErrorCode::TypeMismatch
            | ErrorCode::Unknown => Self::Damaged,
            ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed => Self::Locked,
            ErrorCode::ReadOnly | ErrorCode::PermissionDenied => Self::ReadOnly,
            ErrorCode::DiskFull => Self::Full,
            _ if error.extended_code.get() == ffi::SQLITE_IOERR_SHMSIZE => Self::Full,
            _ => Self::Unavailable,
        }
    }
}

impl From<aws_lc_rs::error::Unspecified> for Problem {
    fn from(_: aws_lc_rs::error::Unspecified) -> Self {
        Self::Unavailable
    }
}

/// Turns "no such file" into `None`.
pub(super) fn if_present<T>(outcome: io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
