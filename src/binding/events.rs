//! Brings the events of exchanges to lib/, a batch at a time, and takes lib/'s answers back.

use bytes::Bytes;
use napi::bindgen_prelude::{ArrayBuffer, BufferSlice, Either3, External, Uint8ArraySlice};
use napi::{Env, JsString, Result};
use napi_derive::napi;

use super::coordinator::{Coordinator, drive, input, with};
use super::notices::span_of;
use super::wire::layout::{ContentKind, EventKind, FailureKind, Slot};
use crate::engine::{Report, Time};
use crate::http::{self, Answer, Content, ErrorKind, Event, Head, HostHead, Question, Text};

/// Opens a batch with all that has been reported. The slots that it frees are given out when `tick` closes it.
#[napi(catch_unwind)]
pub fn collect(handle: u32) -> Option<()> {
    input(handle, |coordinator, now| {
        coordinator.collected_at = Some(now);
        coordinator.exchanges.collect();
        coordinator.disk.iter_mut().for_each(|link| link.disk.take_events(&mut link.events));
    })
}

/// Posts actions only with `EventKind::Handled`.
#[napi(catch_unwind)]
pub fn next_event(handle: u32) -> EventKind {
    with(handle, |coordinator| {
        coordinator.outbox.bodies.clear();
        let Some((flight, event)) = coordinator.exchanges.next_event() else {
            let Some(event) = coordinator.disk.as_mut().and_then(|link| link.events.pop_front()) else {
                return EventKind::None;
            };
            let now = coordinator.now();
            return coordinator.post_disk_event(now, event);
        };
        let now = coordinator.now();
        coordinator.post_event(now, flight, event).unwrap_or_else(|| {
            coordinator.follow_up(now);
            EventKind::Handled
        })
    })
}

#[napi(catch_unwind)]
pub fn tick(handle: u32) -> Option<()> {
    drive(handle, |coordinator, now| coordinator.engine.tick(now, coordinator.collected_at.take().unwrap_or(now)))
}

#[napi(catch_unwind)]
pub fn take_head(env: &Env, handle: u32) -> Result<JsString<'_>> {
    env.create_string_latin1(with(handle, |coordinator| std::mem::take(&mut coordinator.outbox.head)))
}

/// Always a copy: Electron forbids buffers whose memory is not V8's.
#[napi(catch_unwind)]
pub fn take_body(env: &Env, handle: u32) -> Result<Either3<JsString<'_>, BufferSlice<'_>, ()>> {
    Ok(match with(handle, |coordinator| coordinator.outbox.bodies.pop_front()) {
        None | Some(Content::Empty) => Either3::C(()),
        Some(Content::Bytes(bytes)) => Either3::B(BufferSlice::copy_from(env, bytes)?),
        Some(Content::Text(text) | Content::Json(text) | Content::MarkedJson(text)) => Either3::A(match text {
            Text::Ascii(bytes) => env.create_string_latin1(bytes)?,
            Text::Utf16(units) => env.create_string_utf16(units)?,
        }),
    })
}

/// In place of `take_body`, for bytes that several callers may come to copy.
#[napi(catch_unwind, ts_return_type = "object")]
pub fn hold_body(handle: u32) -> External<Vec<u8>> {
    let Some(Content::Bytes(mut bytes)) = with(handle, |coordinator| coordinator.outbox.bodies.pop_front()) else {
        return External::new(Vec::new());
    };
    // The cache counts its length.
    bytes.shrink_to(bytes.len() + bytes.len() / 4);
    let size = bytes.capacity();
    External::new_with_size_hint(bytes, size)
}

#[napi(catch_unwind)]
pub fn copy_held<'env>(
    env: &'env Env,
    #[napi(ts_arg_type = "object")] held: &External<Vec<u8>>,
) -> Result<BufferSlice<'env>> {
    BufferSlice::copy_from(env, &held[..])
}

#[napi(catch_unwind)]
pub fn big_integer_marker() -> &'static str {
    http::big_integer_marker()
}

/// Makes the body all that has gathered for a stream. When that is nothing, the reader is waiting.
#[napi(catch_unwind)]
pub fn read(handle: u32, flight: u32) -> Option<()> {
    drive(handle, |coordinator, now| {
        let is_waiting = !coordinator.post_unread(flight as usize);
        coordinator.report(now, flight as usize, Report::Read { is_waiting });
    })
}

/// What a `Response` from a service's `fetch` says of itself.
#[napi(object, object_to_js = false)]
pub struct ResponseHead {
    pub status: u16,
    pub status_text: String,
    pub url: String,
    pub is_redirected: bool,
    /// Names and values in turn.
    pub headers: Vec<String>,
}

#[napi(catch_unwind)]
pub fn answer_head(handle: u32, flight: u32, head: ResponseHead) -> Option<()> {
    let ResponseHead { status, status_text, url, is_redirected, headers } = head;
    answer(handle, flight, Answer::Head(HostHead { status, status_text, url, is_redirected, headers }))
}

#[napi(catch_unwind)]
pub fn answer_redirect_withheld(handle: u32, flight: u32) -> Option<()> {
    answer(handle, flight, Answer::RedirectWithheld)
}

/// No chunk is the end.
#[napi(catch_unwind)]
pub fn answer_chunk(handle: u32, flight: u32, chunk: Option<Uint8ArraySlice>) -> Option<()> {
    answer(handle, flight, chunk.map_or(Answer::End, |chunk| Answer::Chunk(Bytes::copy_from_slice(&chunk))))
}

/// The body broke off, which leaves the reply's status standing.
#[napi(catch_unwind)]
pub fn answer_broken(handle: u32, flight: u32) -> Option<()> {
    answer(handle, flight, Answer::Broken)
}

#[napi(catch_unwind)]
pub fn answer_node_roots(handle: u32, flight: u32, pem: String) -> Option<()> {
    answer(handle, flight, Answer::NodeRoots(pem))
}

/// Frees a buffer now. V8 lets tens of megabytes of them pile up before it collects any.
#[napi(catch_unwind)]
pub fn free(buffer: ArrayBuffer) {
    // One that cannot be detached is left to the collector.
    drop(buffer.detach());
}

fn answer(handle: u32, flight: u32, answer: Answer) -> Option<()> {
    drive(handle, |coordinator, _| coordinator.exchanges.answer(flight as usize, answer))
}

impl Coordinator {
    pub(super) fn report(&mut self, now: Time, flight: usize, report: Report) {
        self.engine.report(now, self.flight(flight as u32), report);
    }

    /// `None` when lib/ has nothing to do about it.
    fn post_event(&mut self, now: Time, flight: usize, event: Event) -> Option<EventKind> {
        self.bridge.mailbox.set(Slot::Flight, flight as u32);
        Some(match event {
            Event::Notice(notice) => self.post_notice(now, flight, notice)?,
            Event::Failing => {
                self.report(now, flight, Report::Failing);
                return None;
            }
            Event::Reply { head, content, size, bytes } => {
                self.post_head(head);
                self.post_content(content, size as f64);
                self.outbox.bodies.extend(bytes.map(Content::Bytes));
                EventKind::Reply
            }
            Event::NotModified { head } => {
                self.post_head(head);
                self.bridge.mailbox.set(Slot::Value, self.exchanges.revalidated(flight)?);
                EventKind::NotModified
            }
            Event::Opened { head, .. } => {
                self.report(now, flight, Report::Opened { status: head.status });
                self.post_head(head);
                EventKind::Opened
            }
            Event::Readable => EventKind::Readable,
            Event::Progress { received, total } => {
                self.post_count(now, flight, received, total);
                EventKind::Progress
            }
            Event::Sent { sent, total } => {
                self.post_count(now, flight, sent, total);
                EventKind::Sent
            }
            Event::Moved => {
                self.note_progress(now, flight);
                return None;
            }
            Event::Saving => {
                self.report(now, flight, Report::Saving);
                return None;
            }
            Event::Transferred { size } => {
                self.bridge.mailbox.set(Slot::Size, size as f64);
                self.post_unread(flight);
                EventKind::Transferred
            }
            Event::Asked(question) => self.post_question(question),
            Event::Failed(error) => self.post_failure(flight, error),
        })
    }

    fn note_progress(&mut self, now: Time, flight: usize) {
        if self.exchanges.is_transferring(flight) {
            self.report(now, flight, Report::Progressed);
        }
    }

    fn post_count(&mut self, now: Time, flight: usize, bytes: u64, total: Option<u64>) {
        self.note_progress(now, flight);
        self.bridge.mailbox.set(Slot::Size, bytes as f64);
        self.bridge.mailbox.set_optional(Slot::Total, total.map(|total| total as f64));
    }

    pub(super) fn post_content(&mut self, content: Content, size: f64) {
        self.bridge.mailbox.set(Slot::Size, size);
        self.bridge.mailbox.set(Slot::Content, content_kind(&content) as u32);
        self.outbox.bodies.push_back(content);
    }

    fn post_head(&mut self, head: Head) {
        self.bridge.mailbox.set(Slot::Status, head.status);
        self.bridge.mailbox.set_optional(Slot::RetryAfter, head.retry_after.map(|wait| span_of(wait).as_millis()));
        self.outbox.head = head.lines;
    }

    /// Says whether there was anything.
    fn post_unread(&mut self, flight: usize) -> bool {
        self.outbox.bodies.extend(self.exchanges.read(flight).map(Content::Bytes));
        !self.outbox.bodies.is_empty()
    }

    fn post_question(&mut self, question: Question) -> EventKind {
        match question {
            Question::Fetch { lines, body } => {
                self.outbox.head = lines;
                self.outbox.bodies.extend(body.map(|bytes| Content::Bytes(bytes.into())));
                EventKind::Fetch
            }
            Question::ReplyChunk => EventKind::ReplyChunkWanted,
            Question::UploadChunk { upload } => {
                self.bridge.mailbox.set(Slot::Upload, upload as f64);
                EventKind::UploadChunkWanted
            }
            Question::NodeRoots => EventKind::NodeRootsWanted,
        }
    }

    fn post_failure(&mut self, flight: usize, error: http::Error) -> EventKind {
        self.post_unread(flight);
        let sends = self.flight(flight as u32).map_or(0, |id| self.engine.flights()[id].sends);
        self.bridge.mailbox.set(Slot::Sent, sends > u32::from(error.never_left));
        self.bridge.mailbox.set(Slot::Failure, failure_kind(error.kind) as u32);
        self.outbox.texts.extend([error.message, error.system_code.unwrap_or_default().into()]);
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
