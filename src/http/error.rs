//! Why an attempt failed, in words that hold no URL, header or path.

use std::error::Error as StdError;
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
    /// No byte of the request can have reached the server.
    pub never_left: bool,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), system_code: None, never_left: false }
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
            _ if error.raw_os_error().is_some() => error.to_string(),
            kind => kind.to_string(),
        };
        let message = format!("the download cannot be saved: {problem}");
        Self { system_code: system_code(&error), ..Self::new(ErrorKind::File, message) }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let root = causes(&error).last().map(ToString::to_string).unwrap_or_default();
        let message = if matches!(find_cause(&error), Some(rustls::Error::InvalidCertificate(_))) {
            format!("the server's certificate is not trusted ({root}); a private authority goes in network.ca")
        } else if error.proxy_url().is_some() {
            format!("could not connect through the proxy: {root}")
        } else if root.starts_with("tunnel error") {
            // hyper-util does not export the type of this error.
            format!("the proxy refused the connection; check its address and password ({root})")
        } else if error.is_connect() {
            format!("could not connect: {root}")
        } else {
            format!("the connection failed: {root}")
        };
        let system_code = causes(&error).filter_map(|cause| system_code(cause.downcast_ref()?)).last();
        Self { kind: ErrorKind::Network, message, system_code, never_left: error.is_connect() || error.is_builder() }
    }
}

/// The whole chain, including what an `io::Error` wraps, which its `source` skips.
fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn StdError + 'static)),
        None => error.source(),
    })
}

pub fn find_cause<E: StdError + 'static>(error: &reqwest::Error) -> Option<&E> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// The connection as a whole was gone, as against a server that answered badly or reset one stream.
pub fn is_dead_connection(error: &reqwest::Error) -> bool {
    use io::ErrorKind::*;
    let is_cut = |error: &io::Error| {
        matches!(error.kind(), ConnectionReset | ConnectionAborted | BrokenPipe | UnexpectedEof | TimedOut)
    };
    !error.is_connect()
        && (find_cause(error).is_some_and(|error: &hyper::Error| error.is_incomplete_message() || error.is_canceled())
            || find_cause(error)
                .is_some_and(|error: &h2::Error| error.is_io() || (error.is_go_away() && error.is_remote()))
            || find_cause(error).is_some_and(is_cut))
}

fn system_code(error: &io::Error) -> Option<&'static str> {
    use io::ErrorKind::*;
    Some(match error.kind() {
        NotFound => "ENOENT",
        PermissionDenied => "EACCES",
        IsADirectory => "EISDIR",
        NotADirectory => "ENOTDIR",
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
