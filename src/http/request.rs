//! A request as the host described it, checked before it can take a place in a queue.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use url::Url;

use super::content::Format;
use super::download::Download;
use super::fetch::Fetch;
use super::host::HostFetch;
use super::notice::Notices;
use super::pools::AwaitedPool;
use crate::base_url::{BaseUrl, BoundHeaders};

/// The most that `http::Uri` holds.
const MAX_URL_BYTES: usize = 65_534;
const MAX_HEADERS: usize = 1_000;

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub service_headers: Option<Arc<BoundHeaders>>,
    pub body: Body,
    pub redirect: Redirect,
    pub sink: Sink,
    /// The largest limit among its callers, which grows when one joins.
    pub max_bytes: AtomicU64,
    /// Of one attempt. The engine enforces it; here it only bounds the waits that must end sooner.
    pub timeout: Duration,
    pub shows_progress: bool,
    pub shows_upload_progress: bool,
    pub notices: Notices,
    pub host_fetch: Option<Arc<HostFetch>>,
    pub awaited_pool: AwaitedPool,
}

#[derive(Clone)]
pub enum Body {
    None,
    Bytes(Bytes),
    /// Read from the host a chunk at a time, anew for each send. A stream may not know its length.
    Upload {
        length: Option<u64>,
    },
}

impl Body {
    pub fn length(&self) -> Option<u64> {
        match self {
            Self::None => None,
            Self::Bytes(bytes) => Some(bytes.len() as u64),
            Self::Upload { length } => *length,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Redirect {
    Follow,
    Error,
    Manual,
}

/// Where the body of a successful reply goes.
pub enum Sink {
    Memory(Format),
    Stream,
    Fetch(Fetch),
    File(Arc<Download>),
}

impl Request {
    pub fn max_bytes(&self) -> u64 {
        self.max_bytes.load(Ordering::Relaxed)
    }

    pub fn allow_bytes(&self, max_bytes: u64) {
        self.max_bytes.fetch_max(max_bytes, Ordering::Relaxed);
    }

    /// A GET whose caller is not doing conditional or range requests of its own.
    pub fn is_plain_get(&self) -> bool {
        let own = [header::IF_NONE_MATCH, header::IF_MODIFIED_SINCE, header::RANGE];
        self.method == Method::GET && !own.iter().any(|name| self.headers.contains_key(name))
    }
}

/// Says what is wrong without repeating a URL or a header value, which may hold a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadRequest(pub String);

pub fn parse_url(option: &str, text: &str, query: Option<&str>) -> Result<Url, BadRequest> {
    let bad = |problem: &str| BadRequest(format!("{option} must be an http: or https: URL{problem}"));
    let mut url = Url::parse(text).map_err(|error| bad(&format!(" ({error})")))?;
    if let Some(problem) = url_problem(&url) {
        return Err(bad(problem));
    }
    url.set_fragment(None);
    match (url.query(), query) {
        (_, None | Some("")) => {}
        (None | Some(""), added) => url.set_query(added),
        (Some(own), Some(added)) => url.set_query(Some(&format!("{own}&{added}"))),
    }
    if url.as_str().len() > MAX_URL_BYTES {
        return Err(bad(&format!(" of at most {MAX_URL_BYTES} bytes, query included")));
    }
    Ok(url)
}

pub fn url_problem(url: &Url) -> Option<&'static str> {
    if !matches!(url.scheme(), "http" | "https") {
        Some(", not one of another scheme")
    } else if !url.username().is_empty() || url.password().is_some() {
        Some(" without a user name or password; put those in an authorization header")
    } else {
        None
    }
}

pub fn parse_base_url(option: &str, text: &str) -> Result<BaseUrl, BadRequest> {
    let url = parse_url(option, text, None)?;
    match url.query() {
        Some(_) => Err(BadRequest(format!("{option} must not have a query"))),
        None => Ok(BaseUrl::new(&url)),
    }
}

/// In any letter case.
pub fn parse_method(text: &str) -> Result<Method, BadRequest> {
    (Method::from_bytes(text.to_ascii_uppercase().as_bytes()).ok())
        .filter(|method| !matches!(method.as_str(), "CONNECT" | "TRACE" | "TRACK"))
        .ok_or_else(|| BadRequest(format!("method must be an HTTP method other than CONNECT and TRACE; got {text:?}")))
}

/// From names and values in turn, by the rules of `fetch`.
pub fn parse_headers(option: &str, pairs: &[String]) -> Result<HeaderMap, BadRequest> {
    if pairs.len() / 2 > MAX_HEADERS {
        return Err(BadRequest(format!("{option} must hold at most {MAX_HEADERS} headers; got {}", pairs.len() / 2)));
    }
    let mut headers = HeaderMap::with_capacity(pairs.len() / 2);
    for [name, value] in pairs.as_chunks().0 {
        // A bad name is not repeated: it is often a whole header line, secret included.
        let name = HeaderName::try_from(name.as_str())
            .map_err(|_| BadRequest(format!("{option} has a name that is empty or not an HTTP token")))?;
        let value = latin1_value(value).ok_or_else(|| {
            BadRequest(format!("{option}['{name}'] must be Latin-1 text without line breaks or control characters"))
        })?;
        match name {
            // Always worked out from the body: a wrong one would cut it short or hang the server.
            header::CONTENT_LENGTH => {}
            header::TRANSFER_ENCODING | header::UPGRADE => {
                return Err(BadRequest(format!("{option}['{name}'] cannot be set: it belongs to the connection")));
            }
            name => drop(headers.append(name, value)),
        }
    }
    Ok(headers)
}

pub fn latin1_value(text: &str) -> Option<HeaderValue> {
    let text = text.trim_matches([' ', '\t', '\r', '\n']);
    let bytes = encoding_rs::mem::is_str_latin1(text).then(|| encoding_rs::mem::encode_latin1_lossy(text))?;
    HeaderValue::from_bytes(&bytes).ok()
}

#[cfg(test)]
impl Request {
    /// A plain GET with no limits.
    pub fn get(url: &str, sink: Sink) -> Self {
        Self {
            method: Method::GET,
            url: url.parse().unwrap(),
            headers: HeaderMap::new(),
            service_headers: None,
            body: Body::None,
            redirect: Redirect::Follow,
            sink,
            max_bytes: u64::MAX.into(),
            timeout: Duration::MAX,
            shows_progress: false,
            shows_upload_progress: false,
            notices: Notices::Telling,
            host_fetch: None,
            awaited_pool: AwaitedPool::default(),
        }
    }
}
