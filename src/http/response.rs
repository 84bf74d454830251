//! A reply from either transport: its head, and its body as decoded chunks.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http::{HeaderMap, HeaderName, Method, StatusCode, header};
use url::Url;

use super::condition::Condition;
use super::error::{Error, ErrorKind};
use super::request::{Request, Sink};
use super::retry_after::requested_wait;

pub type Chunks = BoxStream<'static, Result<Bytes, Error>>;

pub const KEEP_ALIVE: HeaderName = HeaderName::from_static("keep-alive");

/// What a 304 does not update (RFC 9111, sections 3.1 and 3.2): headers that describe the stored body as it was
/// decoded, and those that belong to one connection or proxy.
const NOT_UPDATED: [&str; 13] = [
    "content-length",
    "content-encoding",
    "content-range",
    "content-type",
    "connection",
    "keep-alive",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
    "proxy-authenticate",
    "proxy-authentication-info",
    "proxy-authorization",
];

pub struct Response {
    pub status: StatusCode,
    pub status_text: Bytes,
    pub headers: HeaderMap,
    /// Where it came from, if that is not where the request went.
    pub redirected_to: Option<Url>,
    /// False when a service's `fetch` may have followed a redirect without saying so.
    pub is_url_known: bool,
    /// Whether the attempt's [`Condition`] went along to the resource that gave this reply.
    pub answers_condition: bool,
    /// Whether it answers the first hop, and that carried the account's credentials.
    pub answers_credentials: bool,
    pub chunks: Chunks,
    /// Decoded bytes so far, with those that a resumed download had already.
    pub received: u64,
}

/// What the host is told of a reply before its body.
pub struct Head {
    pub status: u16,
    /// Latin-1 lines. The first is the URL that it was redirected to, if any, a space and the reason phrase.
    /// A `fetch` that was not redirected has `=` and its own URL there. Header names and values follow in turn.
    pub lines: Vec<u8>,
    pub etag: Option<Box<[u8]>>,
    pub retry_after: Option<Duration>,
    pub answers_credentials: bool,
}

impl Response {
    pub fn new(status: StatusCode, status_text: Bytes, headers: HeaderMap, chunks: Chunks) -> Self {
        Self {
            status,
            status_text,
            headers,
            redirected_to: None,
            is_url_known: true,
            answers_condition: false,
            answers_credentials: false,
            chunks,
            received: 0,
        }
    }

    pub fn url<'a>(&'a self, request: &'a Request) -> &'a Url {
        self.redirected_to.as_ref().unwrap_or(&request.url)
    }

    pub fn head(&self, request: &Request) -> Head {
        let mut lines = Vec::with_capacity(512);
        if let Some(url) = &self.redirected_to {
            lines.extend_from_slice(url.as_str().as_bytes());
        } else if matches!(request.sink, Sink::Fetch(_)) {
            lines.push(b'=');
            lines.extend_from_slice(request.url.as_str().as_bytes());
        }
        lines.push(b' ');
        lines.extend_from_slice(&self.status_text);
        write_header_lines(&mut lines, &self.headers);
        let etag = self.headers.get(header::ETAG).filter(|_| self.is_url_known);
        Head {
            status: self.status.as_u16(),
            lines,
            etag: etag.map(|etag| Condition::remember_etag(self.url(request), etag)),
            retry_after: self.retry_after(),
            answers_credentials: self.answers_credentials,
        }
    }

    /// The head of a 304, with only the headers that replace stored ones.
    pub fn into_update(mut self, request: &Request) -> Head {
        let connection = self.headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
        let listed: Vec<String> =
            connection.flat_map(|names| names.split(',')).map(|name| name.trim().into()).collect();
        for name in listed.iter().map(String::as_str).chain(NOT_UPDATED) {
            self.headers.remove(name);
        }
        self.head(request)
    }

    pub fn retry_after(&self) -> Option<Duration> {
        (!self.status.is_success()).then(|| requested_wait(&self.headers, SystemTime::now()))?
    }

    pub fn text_of(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn is_encoded(&self) -> bool {
        self.text_of(header::CONTENT_ENCODING).is_some_and(|coding| !coding.eq_ignore_ascii_case("identity"))
    }

    pub fn stated_length(&self) -> Option<u64> {
        self.text_of(header::CONTENT_LENGTH)?.parse().ok()
    }

    /// How many decoded bytes to expect, refused at once when that is over the limit.
    pub fn expected_length(&self, request: &Request) -> Result<Option<u64>, Error> {
        let has_body = request.method != Method::HEAD && !matches!(self.status.as_u16(), 204 | 304);
        match self.stated_length().filter(|_| has_body && !self.is_encoded()) {
            Some(length) if length > request.max_bytes() => Err(Error::too_large(request.max_bytes())),
            length => Ok(length),
        }
    }

    pub async fn next_chunk(&mut self, request: &Request) -> Result<Option<Bytes>, Error> {
        // Yield now and then: a little input can unpack to gigabytes without ever waiting for the socket.
        tokio::task::consume_budget().await;
        let chunk = self.chunks.next().await.transpose()?;
        self.received += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        if self.received > request.max_bytes() { Err(Error::too_large(request.max_bytes())) } else { Ok(chunk) }
    }

    pub async fn whole_body(&mut self, request: &Request, at_most: u64, on_chunk: impl Fn()) -> Result<Vec<u8>, Error> {
        // The length may be false, so the space reserved for it is capped.
        let mut body = Vec::with_capacity(self.expected_length(request)?.unwrap_or(0).min(16 << 20) as usize);
        while let Some(chunk) = self.next_chunk(request).await? {
            if self.received > at_most {
                return Err(Error::too_large(at_most));
            }
            // A failed allocation would otherwise abort the process.
            body.try_reserve(chunk.len())
                .map_err(|_| Error::new(ErrorKind::BodyTooLarge, "the body is larger than there is memory for"))?;
            body.extend_from_slice(&chunk);
            on_chunk();
        }
        Ok(body)
    }
}

/// Appends each name and each value on a line of its own. Neither can hold a line break.
pub fn write_header_lines(lines: &mut Vec<u8>, headers: &HeaderMap) {
    for (name, value) in headers {
        for line in [name.as_str().as_bytes(), value.as_bytes()] {
            lines.push(b'\n');
            lines.extend_from_slice(line);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::stream;

    use super::super::Format;
    use super::*;

    #[test]
    fn a_304_updates_neither_what_describes_the_body_nor_what_belongs_to_the_connection() {
        let headers = [
            ("link", "</2>"),
            ("content-length", "0"),
            ("content-type", "text/html"),
            ("connection", "keep-alive, X-Hop"),
            ("x-hop", "1"),
        ];
        let headers =
            headers.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let response = Response::new(StatusCode::NOT_MODIFIED, "Same".into(), headers, stream::empty().boxed());
        let request = Request::get("http://localhost/", Sink::Memory(Format::Json));
        assert_eq!(response.into_update(&request).lines, b" Same\nlink\n</2>");
    }
}
