//! Brings the I/O thread's reports to lib/, a batch at a time, and takes lib/'s answers back.

use std::time::Duration;

use bytes::Bytes;
use napi::bindgen_prelude::{ArrayBuffer, BufferSlice, Either3, Uint8ArraySlice};
use napi::{Env, JsString, Result};
use napi_derive::napi;

use super::coordinator::{Coordinator, drive, with};
use super::protocol::{ContentKind, EventKind, FailureKind, Slot};
use crate::engine::{FlightId, Span, Time};
use crate::http::{self, Answer, Content, ErrorKind, Event, Head, HostHead, Question, Sink, Text};

/// Opens a batch with all that has been reported. The slots that it frees are given out when `tick` closes it.
#[napi(catch_unwind)]
pub fn collect(handle: u32) {
    with(handle, |coordinator| {
        coordinator.collected_at = Some(coordinator.clock.read(&coordinator.host.mailbox));
        coordinator.exchanges.collect();
    });
}

/// Posts actions only with `EventKind::Handled`.
#[napi(catch_unwind)]
pub fn next_event(handle: u32) -> EventKind {
    with(handle, |coordinator| {
        let Some((flight, event)) = coordinator.exchanges.next_report() else { return EventKind::None };
        let now = coordinator.clock.read(&coordinator.host.mailbox);
        coordinator.parcels.bodies.clear();
        coordinator.post_event(now, flight, event).unwrap_or_else(|| {
            coordinator.follow_up(now);
            EventKind::Handled
        })
    })
}

#[napi(catch_unwind)]
pub fn tick(handle: u32) {
    drive(handle, |coordinator, now| {
        coordinator.engine.tick(now, coordinator.collected_at.take().unwrap_or(now));
    });
}

#[napi(catch_unwind)]
pub fn take_head(env: &Env, handle: u32) -> Result<JsString<'_>> {
    env.create_string_latin1(with(handle, |coordinator| std::mem::take(&mut coordinator.parcels.head)))
}

/// Always a copy: Electron forbids buffers whose memory is not V8's.
#[napi(catch_unwind)]
pub fn take_body(env: &Env, handle: u32) -> Result<Either3<JsString<'_>, BufferSlice<'_>, ()>> {
    Ok(match with(handle, |coordinator| coordinator.parcels.bodies.pop_front()) {
        None | Some(Content::Empty) => Either3::C(()),
        Some(Content::Bytes(bytes)) => Either3::B(BufferSlice::copy_from(env, bytes)?),
        Some(Content::Text(text) | Content::Json(text) | Content::MarkedJson(text)) => Either3::A(match text {
            Text::Ascii(bytes) => env.create_string_latin1(bytes)?,
            Text::Utf16(units) => env.create_string_utf16(units)?,
        }),
    })
}

#[napi(catch_unwind)]
pub fn big_integer_marker() -> &'static str {
    http::big_integer_marker()
}

/// Makes the body all that has gathered for a stream. When that is nothing, the reader is waiting.
#[napi(catch_unwind)]
pub fn read(handle: u32, flight: u32) {
    drive(handle, |coordinator, now| {
        let has_read = coordinator.post_unread(FlightId(flight));
        coordinator.set_reader_waiting(now, FlightId(flight), !has_read);
    });
}

#[napi(catch_unwind)]
pub fn answer_head(
    handle: u32,
    flight: u32,
    status: u16,
    status_text: String,
    url: String,
    is_redirected: bool,
    headers: Vec<String>,
) {
    answer(handle, flight, Answer::Head(HostHead { status, status_text, url, is_redirected, headers }));
}

#[napi(catch_unwind)]
pub fn answer_node_roots(handle: u32, flight: u32, pem: String) {
    answer(handle, flight, Answer::NodeRoots(pem));
}

/// No chunk is the end.
#[napi(catch_unwind)]
pub fn answer_chunk(handle: u32, flight: u32, chunk: Option<Uint8ArraySlice>) {
    answer(handle, flight, chunk.map_or(Answer::End, |chunk| Answer::Chunk(Bytes::copy_from_slice(&chunk))));
}

/// The body broke off, which leaves the reply's status standing.
#[napi(catch_unwind)]
pub fn answer_broken(handle: u32, flight: u32) {
    answer(handle, flight, Answer::Broken);
}

/// Frees a buffer now. V8 lets tens of megabytes of them pile up before it collects any.
#[napi(catch_unwind)]
pub fn free(buffer: ArrayBuffer) {
    // One that cannot be detached is left to the collector.
    drop(buffer.detach());
}

fn answer(handle: u32, flight: u32, answer: Answer) {
    if let Some(answerer) = with(handle, |coordinator| coordinator.exchanges.live(FlightId(flight))?.answerer.take()) {
        drop(answerer.send(answer));
    }
}

pub(super) fn span_of(duration: Duration) -> Span {
    Span(duration.as_micros().try_into().unwrap_or(u64::MAX))
}

impl Coordinator {
    /// `None` when lib/ has nothing to do about it.
    fn post_event(&mut self, now: Time, flight: FlightId, event: Event) -> Option<EventKind> {
        self.host.mailbox.set(Slot::Flight, flight.0);
        Some(match event {
            Event::Status { status, retry_after } => {
                self.engine.note_status(now, flight, status, retry_after.map(span_of));
                // The I/O thread bounds the wait for its body, so that a timeout cannot replace the status.
                self.engine.expect_nothing(flight);
                return None;
            }
            Event::Reply { head, content, size, bytes } => {
                self.post_head(flight, head);
                self.host.mailbox.set(Slot::Size, size as f64);
                self.host.mailbox.set(Slot::Content, content_kind(&content) as u32);
                self.parcels.bodies.push_back(content);
                self.parcels.bodies.extend(bytes.map(Content::Bytes));
                EventKind::Reply
            }
            Event::NotModified { head } => {
                self.post_head(flight, head);
                self.engine.renew(now, flight);
                return None;
            }
            Event::Opened { head, pipe } => {
                self.post_head(flight, head);
                self.exchanges.live(flight)?.pipe = Some(pipe);
                self.engine.commit_to_attempt(flight);
                self.set_reader_waiting(now, flight, false);
                EventKind::Opened
            }
            Event::Readable => EventKind::Readable,
            Event::Progress { received, total } => {
                if matches!(self.exchanges.request(flight)?.sink, Sink::File(_)) {
                    self.engine.expect_progress(now, flight);
                }
                self.host.mailbox.set(Slot::Size, received as f64);
                self.host.mailbox.set_optional(Slot::Total, total.map(|total| total as f64));
                EventKind::Progress
            }
            Event::Saving => {
                self.engine.expect_nothing(flight);
                return None;
            }
            Event::Transferred { size } => {
                if let Sink::File(download) = &self.exchanges.request(flight)?.sink
                    && let Err(error) = download.commit()
                {
                    return Some(self.post_failure(flight, error));
                }
                self.host.mailbox.set(Slot::Size, size as f64);
                self.post_unread(flight);
                EventKind::Transferred
            }
            Event::Asked(question, answerer) => {
                let kind = self.post_question(now, flight, question)?;
                self.exchanges.live(flight)?.answerer = Some(answerer);
                kind
            }
            Event::Failed(error) => self.post_failure(flight, error),
        })
    }

    fn post_head(&mut self, flight: FlightId, head: Head) {
        self.host.mailbox.set(Slot::Status, head.status);
        self.host.mailbox.set_optional(Slot::RetryAfter, head.retry_after.map(|wait| span_of(wait).as_millis()));
        self.parcels.head = head.lines;
        if let Some(live) = self.exchanges.live(flight) {
            (live.etag, live.answers_credentials) = (head.etag, head.answers_credentials);
        }
    }

    /// Says whether there was anything.
    fn post_unread(&mut self, flight: FlightId) -> bool {
        let unread = self.exchanges.live(flight).and_then(|live| live.pipe.as_ref()).map(|pipe| pipe.take());
        self.parcels.bodies.extend(unread.filter(|bytes| !bytes.is_empty()).map(Content::Bytes));
        !self.parcels.bodies.is_empty()
    }

    fn set_reader_waiting(&mut self, now: Time, flight: FlightId, is_waiting: bool) {
        let unattended = (!is_waiting).then(|| self.exchanges.unattended.clone());
        let Some(live) = self.exchanges.live(flight) else { return };
        live.unattended = unattended;
        if is_waiting { self.engine.expect_progress(now, flight) } else { self.engine.expect_nothing(flight) }
    }

    /// `None` for a question from an upload that has been started over.
    fn post_question(&mut self, now: Time, flight: FlightId, question: Question) -> Option<EventKind> {
        Some(match question {
            Question::Fetch { lines, body } => {
                self.parcels.head = lines;
                self.parcels.bodies.extend(body.map(|bytes| Content::Bytes(bytes.into())));
                EventKind::Fetch
            }
            Question::NodeRoots => EventKind::NodeRootsWanted,
            Question::ReplyChunk => EventKind::ReplyChunkWanted,
            Question::UploadChunk { upload } => {
                let is_transfer = !matches!(self.exchanges.request(flight)?.sink, Sink::Memory(_));
                let live = self.exchanges.live(flight).filter(|live| upload >= live.upload)?;
                if is_transfer && live.pipe.is_none() {
                    self.engine.expect_progress(now, flight);
                }
                let is_first = std::mem::replace(&mut live.upload, upload) != upload;
                if is_first { EventKind::FirstUploadChunkWanted } else { EventKind::UploadChunkWanted }
            }
        })
    }

    fn post_failure(&mut self, flight: FlightId, error: http::Error) -> EventKind {
        if error.never_left {
            self.engine.never_left(flight);
        }
        self.post_unread(flight);
        self.host.mailbox.set(Slot::Sent, self.engine.was_sent(flight));
        self.host.mailbox.set(Slot::Failure, failure_kind(error.kind) as u32);
        self.parcels.texts.extend([error.message, error.system_code.unwrap_or_default().into()]);
        EventKind::Failed
    }
}

fn content_kind(content: &Content) -> ContentKind {
    match content {
        Content::Empty => ContentKind::Empty,
        Content::Bytes(_) => ContentKind::Bytes,
        Content::Text(_) => ContentKind::Text,
        Content::Json(_) => ContentKind::Json,
        Content::MarkedJson(_) => ContentKind::MarkedJson,
    }
}

fn failure_kind(kind: ErrorKind) -> FailureKind {
    match kind {
        ErrorKind::Network => FailureKind::Network,
        ErrorKind::BodyTooLarge => FailureKind::BodyTooLarge,
        ErrorKind::Decode => FailureKind::Decode,
        ErrorKind::Redirect => FailureKind::Redirect,
        ErrorKind::File => FailureKind::File,
        ErrorKind::Internal => FailureKind::Internal,
    }
}
