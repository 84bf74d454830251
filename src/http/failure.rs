//! Reads an error of reqwest's: what happened, and how to say it.

use std::error::Error as StdError;
use std::io;

use h2::Reason;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use rustls::{AlertDescription, CertificateError, InvalidMessage, OtherError};

use super::error::{Error, ErrorKind, system_code};
use super::network::CONNECT_TIMEOUT;

const OTHER_TRANSPORT: &str = "give its service a `fetch` that can reach it";

/// hyper-util exports this type only as the error of its tunnel.
type TunnelError = <Tunnel<HttpConnector> as tower::Service<http::Uri>>::Error;

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let was_refused = was_refused(&error);
        let system_code = causes(&error).filter_map(|cause| system_code(cause.downcast_ref()?)).last();
        Self {
            kind: ErrorKind::Network,
            message: describe(&error),
            system_code: system_code.or(error.is_timeout().then_some("ETIMEDOUT")),
            never_left: was_refused || error.is_connect() || error.is_builder(),
            was_refused,
        }
    }
}

/// The server said that it did not process the request (RFC 9113, section 8.7). h2 gives a GOAWAY as the error
/// only to streams above its last stream id.
fn was_refused(error: &reqwest::Error) -> bool {
    find_cause(error).is_some_and(|error: &h2::Error| {
        error.is_remote()
            && (error.is_go_away()
                || matches!(error.reason(), Some(Reason::REFUSED_STREAM | Reason::HTTP_1_1_REQUIRED)))
    }) && error.is_request()
}

pub fn is_http1_required(error: &reqwest::Error) -> bool {
    find_cause(error).and_then(h2::Error::reason) == Some(Reason::HTTP_1_1_REQUIRED)
}

pub fn was_on_http1(error: &reqwest::Error) -> bool {
    let connection = find_cause(error).and_then(hyper_util::client::legacy::Error::connect_info);
    connection.is_some_and(|connection| !connection.is_negotiated_h2())
}

/// The connection as a whole was gone, as against a server that answered badly or reset one stream.
pub fn is_dead_connection(error: &reqwest::Error) -> bool {
    use io::ErrorKind::*;
    let is_cut = |error: &io::Error| {
        matches!(error.kind(), ConnectionReset | ConnectionAborted | BrokenPipe | UnexpectedEof | TimedOut)
    };
    !error.is_connect()
        && (find_cause(error).is_some_and(|error: &hyper::Error| error.is_incomplete_message() || error.is_canceled())
            || find_cause(error).is_some_and(h2::Error::is_io)
            || find_cause(error).is_some_and(is_cut))
}

pub fn is_unexpected_end(error: &reqwest::Error) -> bool {
    find_cause(error).is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::UnexpectedEof)
}

pub fn is_certificate_refused(error: &reqwest::Error) -> bool {
    error.is_connect() && matches!(find_cause(error), Some(rustls::Error::InvalidCertificate(_)))
}

fn describe(error: &reqwest::Error) -> String {
    let root = causes(error).last().map(ToString::to_string).unwrap_or_default();
    if let Some((problem, advice)) = find_cause(error).and_then(tls_problem) {
        let peer = if error.proxy_url().is_some() { "proxy" } else { "server" };
        format!("the {peer}{problem} ({root}); {advice}")
    } else if error.proxy_url().is_some() {
        format!("could not connect through the proxy: {root}")
    } else if error.is_connect() && error.is_timeout() {
        format!("could not connect within {} s", CONNECT_TIMEOUT.as_secs())
    } else if let Some(error) = find_cause(error) {
        format!("the proxy {} ({root})", tunnel_problem(error))
    } else if error.is_connect() {
        format!("could not connect: {root}")
    } else if was_refused(error) {
        format!("the server refused the request without processing it: {root}")
    } else {
        format!("the connection failed: {root}")
    }
}

fn tunnel_problem(error: &TunnelError) -> &'static str {
    match error {
        TunnelError::ProxyAuthRequired => "refused the connection without the right user name and password",
        TunnelError::TunnelUnsuccessful => "refused the connection, or could not reach the server",
        _ => "broke off the connection; check its address",
    }
}

/// What is wrong with the peer, worded to follow its name, and what to do about it.
fn tls_problem(error: &rustls::Error) -> Option<(&'static str, &'static str)> {
    use AlertDescription::*;
    use rustls::Error::*;
    Some(match error {
        InvalidCertificate(error) => certificate_problem(error),
        AlertReceived(CertificateRequired) => (" wants a client certificate", OTHER_TRANSPORT),
        AlertReceived(HandshakeFailure | ProtocolVersion | InsufficientSecurity) | PeerIncompatible(_) => {
            (" has only an old TLS version or old ciphers, or wants a client certificate", OTHER_TRANSPORT)
        }
        InvalidMessage(self::InvalidMessage::InvalidContentType) => {
            (" did not answer in TLS", "check the scheme and the port")
        }
        _ => return None,
    })
}

fn certificate_problem(error: &CertificateError) -> (&'static str, &'static str) {
    use CertificateError::*;
    match error {
        Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
            ("'s certificate has expired or is not valid yet", "check this machine's clock")
        }
        NotValidForNameContext { presented, .. } if presented.is_empty() => {
            ("'s certificate is of an old kind, with no subjectAltName", OTHER_TRANSPORT)
        }
        NotValidForName | NotValidForNameContext { .. } => ("'s certificate is for another name", "check the host"),
        UnsupportedSignatureAlgorithmContext { .. }
        | UnsupportedSignatureAlgorithmForPublicKeyContext { .. }
        | BadSignature => ("'s certificate has an old or bad signature, such as SHA-1 or a short key", OTHER_TRANSPORT),
        Other(OtherError(cause)) if matches!(cause.downcast_ref(), Some(webpki::Error::UnsupportedCertVersion)) => {
            ("'s certificate is of an old kind, before X.509 version 3", OTHER_TRANSPORT)
        }
        BadEncoding | UnhandledCriticalExtension => ("'s certificate cannot be read", OTHER_TRANSPORT),
        Revoked => ("'s certificate has been revoked", "it needs a new one"),
        _ => ("'s certificate is not trusted", "a private authority goes in network.ca"),
    }
}

/// The whole chain, including what an `io::Error` wraps, which its `source` skips.
fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn StdError + 'static)),
        None => error.source(),
    })
}

fn find_cause<E: StdError + 'static>(error: &reqwest::Error) -> Option<&E> {
    causes(error).find_map(|cause| cause.downcast_ref())
}
