//! One attempt, from the first hop to the last byte.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use tokio::time::timeout;

use super::client::{Clients, Outgoing};
use super::condition::Condition;
use super::content::{Content, Format};
use super::content_type::ContentType;
use super::error::Error;
use super::event::{Event, Reporter};
use super::io_thread::off_thread;
use super::notice::Notice;
use super::redirect::Hop;
use super::request::{Body, Request, Sink};
use super::response::Response;
use super::{decompress, pipe, upload};
use crate::base_url::BoundHeaders;

/// A larger body is decoded on another thread, so that it holds up no other reply.
const INLINE_BYTES: usize = 256 << 10;
/// The body of a reply that is not a success only explains it, and is dropped when larger or slower than this.
const MAX_ERROR_BYTES: u64 = 8 << 20;
const ERROR_PATIENCE: Duration = Duration::from_secs(10);

pub struct Attempt {
    pub request: Arc<Request>,
    pub credentials: Option<Arc<BoundHeaders>>,
    /// Of the expired entry to revalidate, as [`Condition::remember_etag`] wrote it.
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
            Sink::Stream => Box::pin(pipe::stream(self)).await,
            Sink::Fetch(fetch) => Box::pin(fetch.attempt(self)).await,
            Sink::File(download) => Box::pin(download.attempt(self)).await,
        }
    }

    async fn read(&self, format: Format) -> Result<Event, Error> {
        let began = Instant::now();
        let condition = self.etag.as_deref().and_then(Condition::none_match);
        let mut response = self.send(condition.as_ref()).await?;
        if response.status == StatusCode::NOT_MODIFIED && response.answers_condition {
            return Ok(Event::NotModified { head: response.into_update(&self.request) });
        }
        if !response.status.is_success() {
            return self.read_failure(response, began.elapsed()).await;
        }
        let body = response.whole_body(&self.request, u64::MAX, || ()).await?;
        self.reply(response, body, format, None).await
    }

    /// The status is the news; a body that stalls, breaks off or is too large does not replace it.
    /// `spent` is how much of the timeout has gone.
    pub(super) async fn read_failure(&self, mut response: Response, spent: Duration) -> Result<Event, Error> {
        self.reporter.report(Event::Failing);
        let patience = ERROR_PATIENCE.min(self.request.timeout.saturating_sub(spent));
        let body = timeout(patience, response.whole_body(&self.request, MAX_ERROR_BYTES, || ()))
            .await
            .ok()
            .and_then(Result::ok);
        let bytes = body.as_ref().filter(|_| matches!(self.request.sink, Sink::Fetch(_))).cloned();
        self.reply(response, body.unwrap_or_default(), Format::ByContentType, bytes).await
    }

    /// Gives the final reply, with its body decoded.
    pub(super) async fn send(&self, condition: Option<&Condition>) -> Result<Response, Error> {
        self.decode(self.follow_redirects(condition).await?)
    }

    pub(super) fn decode(&self, mut response: Response) -> Result<Response, Error> {
        if self.request.host_fetch.is_none() {
            response.chunks = decompress::decompress(&response.headers, response.chunks)?;
        }
        Ok(response)
    }

    pub(super) async fn follow_redirects(&self, mut condition: Option<&Condition>) -> Result<Response, Error> {
        let mut hop = Hop::first(&self.request, self.credentials.as_deref());
        loop {
            let asked = condition.filter(|condition| condition.is_for(&hop.url));
            let mut response = self.send_hop(&hop, asked).await.map_err(|error| Error {
                never_left: error.never_left && hop.redirects == 0,
                // A write that was redirected to a GET has been carried out, and must not be made again.
                was_refused: error.was_refused && hop.method == self.request.method,
                ..error
            })?;
            if hop.follow(self.request.redirect, response.status, &response.headers)? {
                continue;
            }
            if let Some(asked) = asked {
                response.answers_condition =
                    response.is_url_known && response.redirected_to.as_ref().is_none_or(|url| asked.is_for(url));
                // A service's `fetch` took the condition along to another resource, whose answer to it is of no use.
                if !response.answers_condition && Condition::has_shaped(&response) {
                    condition = None;
                    continue;
                }
            }
            response.answers_credentials =
                hop.redirects == 0 && response.redirected_to.is_none() && hop.carries_credentials();
            response.redirected_to = response.redirected_to.or((hop.redirects > 0).then(|| hop.url.into_owned()));
            Notice::of(&self.request, &response).into_iter().for_each(|it| self.reporter.report(Event::Notice(it)));
            return Ok(response);
        }
    }

    async fn send_hop(&self, hop: &Hop<'_>, condition: Option<&Condition>) -> Result<Response, Error> {
        let headers = || {
            let mut headers = hop.headers();
            match &self.request.sink {
                Sink::File(_) => {
                    // Only a body that is not encoded can be resumed.
                    headers.entry(header::ACCEPT_ENCODING).or_insert(decompress::IDENTITY);
                }
                Sink::Fetch(fetch) => fetch.adjust_headers(&mut headers),
                Sink::Memory(_) | Sink::Stream => {}
            }
            if let Some(condition) = condition {
                headers.extend(condition.headers.clone());
            }
            headers
        };
        if let Some(host_fetch) = &self.request.host_fetch {
            return Box::pin(host_fetch.send(&self.request, &self.reporter, hop, headers())).await;
        }
        self.clients.send(&self.request, &self.reporter, &hop.url, || self.outgoing(hop, headers())).await
    }

    fn outgoing(&self, hop: &Hop, mut headers: HeaderMap) -> Outgoing {
        // A range of compressed bytes could not be decoded.
        let codings = if headers.contains_key(header::RANGE) { decompress::IDENTITY } else { decompress::ACCEPTED };
        headers.entry(header::ACCEPT_ENCODING).or_insert(codings);
        let length = match &hop.body {
            Body::None => matches!(hop.method, Method::POST | Method::PUT | Method::PATCH).then_some(0),
            body => body.length(),
        };
        let (body, stop_upload) = upload::outgoing_body(&hop.body, &self.request, &self.reporter);
        headers.extend(length.map(|length| (header::CONTENT_LENGTH, HeaderValue::from(length))));

        let mut request = reqwest::Request::new(hop.method.clone(), hop.url.clone().into_owned());
        *request.headers_mut() = headers;
        *request.body_mut() = body;
        Outgoing { request, stop_upload }
    }

    pub(super) async fn reply(
        &self,
        response: Response,
        body: Vec<u8>,
        format: Format,
        bytes: Option<Vec<u8>>,
    ) -> Result<Event, Error> {
        let (head, size) = (response.head(&self.request), body.len());
        let (content_type, max_bytes) = (ContentType::of(&response.headers), self.request.max_bytes());
        let read = move || Content::read(body, format, content_type, max_bytes);
        let content = match if size > INLINE_BYTES && !self.reporter.is_local { off_thread(read).await } else { read() }
        {
            // An error status must not be replaced by a fault of the body that explains it.
            Err(_) if !response.status.is_success() => Content::Empty,
            content => content?,
        };
        Ok(Event::Reply { head, content, size, bytes })
    }
}
