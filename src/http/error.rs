//! Why an attempt failed, in words that hold no URL, header or path.

use std::io;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Network,
    BodyTooLarge,
    Decode,
    Redirect,
    File,
    Internal,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// The name that Node gives the system error behind it.
    pub system_code: Option<&'static str>,
    /// The server cannot have acted on the request: no byte reached it, or it refused the request unread.
    pub never_left: bool,
    /// The whole attempt is safe to make again, and may well go through then: HTTP/2 says that the server did not
    /// process it, or a service's `fetch` will follow the redirect of this GET next time.
    pub was_refused: bool,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), system_code: None, never_left: false, was_refused: false }
    }

    pub fn before_sending(self) -> Self {
        Self { never_left: true, ..self }
    }

    pub fn too_large(max_bytes: u64) -> Self {
        Self::new(ErrorKind::BodyTooLarge, format!("the body is larger than the {max_bytes} bytes allowed (maxBytes)"))
    }

    pub fn panicked() -> Self {
        Self::new(ErrorKind::Internal, "the I/O thread panicked; this is a bug in arkme-coordinator")
    }

    pub fn file(error: io::Error) -> Self {
        let problem = match error.kind() {
            io::ErrorKind::NotFound => "the folder that `to` is in does not exist".into(),
            io::ErrorKind::IsADirectory => "`to` is a folder".into(),
            io::ErrorKind::StorageFull => "the disk is full".into(),
            io::ErrorKind::ResourceBusy => "another program has `to` open, or it may not be replaced".into(),
            io::ErrorKind::InvalidFilename => "a name in `to` is too long, or is not allowed".into(),
            _ => error.to_string(),
        };
        let message = format!("the download cannot be saved: {problem}");
        Self { system_code: system_code(&error), ..Self::new(ErrorKind::File, message) }
    }
}

pub fn system_code(error: &io::Error) -> Option<&'static str> {
    use io::ErrorKind::*;
    Some(match error.kind() {
        NotFound => "ENOENT",
        PermissionDenied => "EACCES",
        IsADirectory => "EISDIR",
        NotADirectory => "ENOTDIR",
        ResourceBusy => "EBUSY",
        InvalidInput => "EINVAL",
        // Windows has one answer for every name that it will not take.
        InvalidFilename if cfg!(windows) && error.raw_os_error().is_some() => "EINVAL",
        InvalidFilename => "ENAMETOOLONG",
        StorageFull => "ENOSPC",
        QuotaExceeded => "EDQUOT",
        FileTooLarge => "EFBIG",
        ReadOnlyFilesystem => "EROFS",
        ConnectionRefused => "ECONNREFUSED",
        ConnectionReset => "ECONNRESET",
        ConnectionAborted => "ECONNABORTED",
        BrokenPipe => "EPIPE",
        HostUnreachable => "EHOSTUNREACH",
        NetworkUnreachable => "ENETUNREACH",
        TimedOut => "ETIMEDOUT",
        _ => return None,
    })
}
