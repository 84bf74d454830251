//! An attempt for `asFetch`, whose reply is streamed unless something has to be done with all of it.

use std::time::Duration;

use http::{HeaderMap, HeaderValue, StatusCode, header};

use super::condition::Condition;
use super::content::Format;
use super::content_type::mime_of;
use super::error::Error;
use super::event::Event;
use super::exchange::Attempt;
use super::pipe;

pub struct Fetch {
    /// The reply is for several callers or for the cache.
    pub is_keyed: bool,
    /// A retry or a hook may follow a failure, so its caller cannot have it at the headers.
    pub judges_failures: bool,
    /// Whether its limit of bytes is only the default for a reply that is read whole.
    pub has_default_limit: bool,
    pub cache_mode: CacheMode,
}

/// What the `cache` option of `fetch` asks of the caches on the way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CacheMode {
    Default,
    Revalidate,
    Bypass,
    AnyAge,
}

impl Fetch {
    /// As Node's `fetch` does. It is done late, so that `cache` does not set a request apart from its entry.
    pub(super) fn adjust_headers(&self, headers: &mut HeaderMap) {
        const NO_CACHE: HeaderValue = HeaderValue::from_static("no-cache");
        let conditions = [
            header::IF_MATCH,
            header::IF_NONE_MATCH,
            header::IF_MODIFIED_SINCE,
            header::IF_UNMODIFIED_SINCE,
            header::IF_RANGE,
        ];
        headers.remove(header::HOST);
        match self.cache_mode {
            CacheMode::AnyAge => {}
            CacheMode::Revalidate => {
                headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("max-age=0"));
            }
            CacheMode::Default if !conditions.iter().any(|name| headers.contains_key(name)) => {}
            CacheMode::Default | CacheMode::Bypass => {
                headers.entry(header::PRAGMA).or_insert(NO_CACHE);
                headers.entry(header::CACHE_CONTROL).or_insert(NO_CACHE);
            }
        }
    }

    pub(super) async fn attempt(&self, attempt: &Attempt) -> Result<Event, Error> {
        let Attempt { request, reporter, etag, .. } = attempt;
        let condition = etag.as_deref().and_then(Condition::none_match);
        let mut response = attempt.send(condition.as_ref()).await?;
        if response.status == StatusCode::NOT_MODIFIED && response.answers_condition {
            return Ok(Event::NotModified { head: response.into_update(request) });
        }
        if !response.status.is_success() {
            let may_refresh = response.status == StatusCode::UNAUTHORIZED && response.answers_credentials;
            if self.is_keyed || self.judges_failures || may_refresh {
                return attempt.read_failure(response, Duration::ZERO).await;
            }
        } else if self.is_keyed && !is_event_stream(&response.headers) {
            reporter.report(Event::Moved);
            let body = response.whole_body(request, u64::MAX, || reporter.report(Event::Moved)).await?;
            return attempt.reply(response, body, Format::Bytes, None).await;
        }
        if self.has_default_limit {
            request.allow_bytes(u64::MAX);
        }
        pipe::pour(attempt, response).await
    }
}

fn is_event_stream(headers: &HeaderMap) -> bool {
    mime_of(headers).is_some_and(|mime| mime.matches("text", "event-stream"))
}
