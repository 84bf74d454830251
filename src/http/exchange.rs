//! One attempt, from the first hop to the last byte.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};

use super::client::Clients;
use super::content::{Content, Format};
use super::error::Error;
use super::event::{Event, Reporter};
use super::io_thread::off_thread;
use super::redirect::Hop;
use super::request::{Body, Request, Sink};
use super::response::Response;
use super::{decompress, host, pipe};
use crate::engine::route::BoundHeaders;

/// A larger body is decoded on another thread, so that it holds up no other reply.
const INLINE_BYTES: usize = 256 << 10;
/// The body of a reply that is not a success only explains it, and is dropped when larger than this.
const MAX_ERROR_BYTES: u64 = 8 << 20;

pub struct Attempt {
    pub request: Arc<Request>,
    pub credentials: Option<Arc<BoundHeaders>>,
    /// Of the expired entry to revalidate.
    pub etag: Option<Box<[u8]>>,
    pub clients: Arc<Clients>,
    pub reporter: Reporter,
}

impl Attempt {
    /// Gives the attempt's last event.
    pub(super) async fn run(&self) -> Result<Event, Error> {
        #[cfg(feature = "fault-injection")]
        assert!(!self.request.headers.contains_key("x-inject-panic"), "injected panic");

        // The transfers are boxed so that the task of a plain request stays small.
        match &self.request.sink {
            Sink::Memory(format) => self.read(*format).await,
            Sink::Stream { .. } => Box::pin(pipe::stream(self)).await,
            Sink::File(download) => Box::pin(download.attempt(self)).await,
        }
    }

    async fn read(&self, format: Format) -> Result<Event, Error> {
        let etag = self.etag.as_deref().and_then(|etag| HeaderValue::from_bytes(etag).ok());
        let added: HeaderMap = etag.map(|etag| (header::IF_NONE_MATCH, etag)).into_iter().collect();
        let mut response = self.send(&added).await?;
        if response.status == StatusCode::NOT_MODIFIED && !added.is_empty() {
            return Ok(Event::NotModified);
        }
        if !response.status.is_success() {
            return self.read_failure(response).await;
        }
        let body = response.whole_body(&self.request, u64::MAX).await?;
        reply(response, body, format, None).await
    }

    /// The status is the news; a body that breaks off or is too large does not replace it.
    pub(super) async fn read_failure(&self, mut response: Response) -> Result<Event, Error> {
        self.reporter.report(Event::Status { status: response.status.as_u16(), retry_after: response.retry_after() });
        let body = response.whole_body(&self.request, MAX_ERROR_BYTES).await.unwrap_or_default();
        let bytes = matches!(self.request.sink, Sink::Stream { keeps_failures: true }).then(|| body.clone());
        reply(response, body, Format::ByContentType, bytes).await
    }

    /// Follows redirects. The `added` headers are the coordinator's own, and go on every hop.
    pub(super) async fn send(&self, added: &HeaderMap) -> Result<Response, Error> {
        let mut hop = Hop::first(&self.request, self.credentials.as_deref());
        let headers_of = |hop: &Hop| {
            let mut headers = hop.headers();
            headers.extend(added.clone());
            headers
        };
        if self.request.uses_host_fetch {
            return Box::pin(host::fetch(&self.reporter, &hop, headers_of(&hop), self.request.redirect)).await;
        }
        let mut response = loop {
            let sent = self.clients.send(|| self.outgoing(&hop, headers_of(&hop))).await;
            let response =
                sent.map_err(|error| Error { never_left: error.never_left && hop.redirects == 0, ..error })?;
            if !hop.follow(self.request.redirect, response.status(), response.headers())? {
                break response;
            }
        };
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        Ok(Response {
            status,
            chunks: decompress::decompress(&headers, response.bytes_stream().map_err(Error::from).boxed())?,
            headers,
            answers_credentials: hop.redirects == 0 && hop.carries_credentials(),
            redirected_to: (hop.redirects > 0).then(|| hop.url.into_owned()),
            received: 0,
        })
    }

    fn outgoing(&self, hop: &Hop, mut headers: HeaderMap) -> reqwest::Request {
        // A range of compressed bytes could not be decoded.
        let codings = if headers.contains_key(header::RANGE) { decompress::IDENTITY } else { decompress::ACCEPTED };
        headers.entry(header::ACCEPT_ENCODING).or_insert(codings);
        let (length, body) = match &hop.body {
            Body::None => (matches!(hop.method, Method::POST | Method::PUT | Method::PATCH).then_some(0), None),
            Body::Bytes(bytes) => (Some(bytes.len() as u64), Some(bytes.clone().into())),
            Body::Upload { length } => (Some(*length), Some(reqwest::Body::wrap_stream(host::upload(&self.reporter)))),
        };
        headers.extend(length.map(|length| (header::CONTENT_LENGTH, HeaderValue::from(length))));

        let mut request = reqwest::Request::new(hop.method.clone(), hop.url.clone().into_owned());
        *request.headers_mut() = headers;
        *request.body_mut() = body;
        request
    }
}

async fn reply(response: Response, body: Vec<u8>, format: Format, bytes: Option<Vec<u8>>) -> Result<Event, Error> {
    let (head, size) = (response.head(), body.len());
    let content_type = response.headers.get_all(header::CONTENT_TYPE).iter().next_back().cloned();
    let read = move || Content::read(body, format, content_type.as_ref().and_then(|value| value.to_str().ok()));
    let content = if size > INLINE_BYTES { off_thread(read).await } else { read() }?;
    Ok(Event::Reply { head, content, size, bytes })
}
