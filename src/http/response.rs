//! A reply from either transport: its head, and its body as decoded chunks.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http::{HeaderMap, Method, StatusCode, header};
use url::Url;

use super::condition::Condition;
use super::error::{Error, ErrorKind};
use super::request::Request;
use super::retry_after::retry_after;

pub type Chunks = BoxStream<'static, Result<Bytes, Error>>;

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Where it came from, if that is not where the request went.
    pub redirected_to: Option<Url>,
    /// Whether it answers the first hop, and that carried the account's credentials.
    pub answers_credentials: bool,
    pub chunks: Chunks,
    /// Decoded bytes so far, with those that a resumed download had already.
    pub received: u64,
}

/// What the host is told of a reply before its body.
pub struct Head {
    pub status: u16,
    /// Latin-1 lines: the URL that it was redirected to, if any; then header names and values in turn.
    pub lines: Vec<u8>,
    pub etag: Option<Box<[u8]>>,
    pub retry_after: Option<Duration>,
    pub answers_credentials: bool,
}

impl Response {
    pub fn new(status: StatusCode, headers: HeaderMap, chunks: Chunks) -> Self {
        Self { status, headers, redirected_to: None, answers_credentials: false, chunks, received: 0 }
    }

    pub fn url<'a>(&'a self, request: &'a Request) -> &'a Url {
        self.redirected_to.as_ref().unwrap_or(&request.url)
    }

    pub fn head(&self, request: &Request) -> Head {
        let mut lines = Vec::with_capacity(512);
        lines.extend_from_slice(self.redirected_to.as_ref().map_or("", Url::as_str).as_bytes());
        write_header_lines(&mut lines, &self.headers);
        Head {
            status: self.status.as_u16(),
            lines,
            etag: self.headers.get(header::ETAG).map(|etag| Condition::remember_etag(self.url(request), etag)),
            retry_after: if self.status.is_success() { None } else { self.retry_after() },
            answers_credentials: self.answers_credentials,
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        retry_after(self.text_of(header::RETRY_AFTER)?, self.text_of(header::DATE), SystemTime::now())
    }

    pub fn text_of(&self, name: header::HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn is_encoded(&self) -> bool {
        self.text_of(header::CONTENT_ENCODING).is_some_and(|coding| !coding.eq_ignore_ascii_case("identity"))
    }

    /// How many decoded bytes to expect, refused at once when that is over the limit.
    pub fn expected_length(&self, request: &Request) -> Result<Option<u64>, Error> {
        let has_body = request.method != Method::HEAD && !matches!(self.status.as_u16(), 204 | 304);
        let length = self.text_of(header::CONTENT_LENGTH).and_then(|length| length.parse().ok());
        match length.filter(|_| has_body && !self.is_encoded()) {
            Some(length) if length > request.max_bytes() => Err(Error::too_large(request.max_bytes())),
            length => Ok(length),
        }
    }

    pub async fn next_chunk(&mut self, request: &Request) -> Result<Option<Bytes>, Error> {
        // A little input can unpack to gigabytes without ever waiting for the socket.
        tokio::task::consume_budget().await;
        let chunk = self.chunks.next().await.transpose()?;
        self.received += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        if self.received > request.max_bytes() { Err(Error::too_large(request.max_bytes())) } else { Ok(chunk) }
    }

    pub async fn whole_body(&mut self, request: &Request, at_most: u64) -> Result<Vec<u8>, Error> {
        // The length is the server's claim, so it reserves only so much.
        let mut body = Vec::with_capacity(self.expected_length(request)?.unwrap_or(0).min(16 << 20) as usize);
        while let Some(chunk) = self.next_chunk(request).await? {
            if self.received > at_most {
                return Err(Error::too_large(at_most));
            }
            // Failing to grow would abort the host.
            body.try_reserve(chunk.len())
                .map_err(|_| Error::new(ErrorKind::BodyTooLarge, "the body is larger than there is memory for"))?;
            body.extend_from_slice(&chunk);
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
