//! New calls, read from the mailbox.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Method, header};
use napi::Result;
use napi::bindgen_prelude::{Either, Uint8ArraySlice};
use napi_derive::napi;

use super::actions::post_reason;
use super::coordinator::{Coordinator, with};
use super::mailbox::Mailbox;
use super::protocol::{Flag, Form, OutcomeKind, Slot};
use crate::engine::{
    Batch, FlightId, Generation, LaneId, Outcome, Policy, Priority, ScopeChoice, Sharing, Source, Submission, Time,
    Work,
};
use crate::http::{BadRequest, Body, Download, Format, Redirect, Request, Sink, parse_headers, parse_method};
use crate::route::origin;

/// A `run`, or one member of a batch.
#[napi(catch_unwind)]
pub fn submit(handle: u32) -> OutcomeKind {
    with(handle, |coordinator| {
        let mailbox = &coordinator.host.mailbox;
        let now = coordinator.clock.read(mailbox);
        let outcome = coordinator.engine.submit(now, read_submission(mailbox));
        coordinator.post_outcome(now, outcome)
    })
}

/// The arguments are flat because an object costs several times as much to read.
/// Leaves in `Slot::Service` the place of the call's service among those declared.
#[allow(clippy::too_many_arguments)]
#[napi(catch_unwind)]
pub fn submit_http(
    handle: u32,
    url: String,
    query: Option<String>,
    method: Option<String>,
    headers: Option<Vec<String>>,
    body: Option<Either<String, Uint8ArraySlice>>,
    content_type: Option<String>,
    to: Option<String>,
) -> Result<OutcomeKind> {
    with(handle, |coordinator| {
        let mailbox = &coordinator.host.mailbox;
        let mut submission = read_submission(mailbox);
        let (url, service) = coordinator.services.locate(submission.service, &url, query.as_deref())?;
        mailbox.set_optional(Slot::Service, service.map(|service| service.index));

        let body = read_body(mailbox, body);
        let mut headers = parse_headers("headers", &headers.unwrap_or_default())?;
        if let Some(content_type) = content_type.and_then(|text| HeaderValue::try_from(text).ok()) {
            headers.entry(header::CONTENT_TYPE).or_insert(content_type);
        }
        let request = Request {
            method: read_method(method.as_deref(), &body, &submission)?,
            url,
            headers,
            service_headers: service.and_then(|service| service.headers.clone()),
            body,
            redirect: read_redirect(mailbox),
            sink: read_sink(mailbox, to.as_deref()),
            max_bytes: (mailbox.get(Slot::MaxBytes) as u64).into(),
            timeout: Duration::from_micros(submission.policy.timeout.0),
            shows_progress: mailbox.has(Flag::Progress),
            uses_host_fetch: service.is_some_and(|service| service.has_fetch),
            awaited_pool: Default::default(),
        };

        submission.work = Work::Exchange;
        submission.service.get_or_insert(service.map_or_else(|| origin(&request.url), |known| &known.name).as_bytes());
        submission.policy.is_classified |= service.is_some_and(|service| service.has_classify);
        submission.policy.may_revalidate = matches!(request.sink, Sink::Memory(_)) && request.is_plain_get();
        if let (Some(sharing), Some(to)) = (&mut submission.sharing, &to) {
            sharing.destination = to.as_bytes();
        }
        let now = coordinator.clock.read(mailbox);
        let outcome = coordinator.engine.submit(now, submission);
        match outcome {
            Outcome::Leading { flight, .. } | Outcome::Answered { refresh: Some(flight), .. } => {
                coordinator.exchanges.add(flight, request);
            }
            Outcome::Joined { flight, .. } => {
                coordinator.exchanges.request(flight).inspect(|shared| shared.allow_bytes(request.max_bytes()));
            }
            _ => {}
        }
        Ok(coordinator.post_outcome(now, outcome))
    })
}

#[inline]
fn read_submission(mailbox: &Mailbox) -> Submission<'_> {
    let form = mailbox.get(Slot::Form) as u8;
    let is_member = form == Form::Member as u8;
    Submission {
        work: if is_member { Work::Member } else { Work::Operation },
        lane: mailbox.index(Slot::Lane).map(LaneId),
        service: mailbox.service(),
        scope: match (mailbox.scope(), mailbox.index(Slot::Generation)) {
            (Some(name), _) => ScopeChoice::Named(name),
            (None, Some(generation)) => ScopeChoice::Account(Generation(generation)),
            (None, None) => ScopeChoice::Inherited,
        },
        outer: mailbox.index(Slot::Outer).map(FlightId),
        priority: mailbox.index(Slot::Priority).map(|index| Priority::ALL[index as usize]),
        policy: Policy {
            retries: mailbox.get(Slot::Retry) as u32,
            timeout: mailbox.span(Slot::Timeout),
            is_classified: mailbox.has(Flag::Classified),
            takes_credentials: !mailbox.has(Flag::NoCredentials),
            may_revalidate: false,
        },
        sharing: mailbox.key().map(|key| Sharing {
            key,
            form,
            destination: &[],
            ttl: mailbox.span(Slot::Ttl),
            stale_while_revalidate: mailbox.span(Slot::StaleWhileRevalidate),
            stale_if_error: mailbox.span(Slot::StaleIfError),
            cooldown: mailbox.span(Slot::Cooldown),
            is_fresh: mailbox.has(Flag::Fresh),
        }),
        invalidates: mailbox.invalidates(),
        batch: is_member.then(|| Batch {
            id: mailbox.get(Slot::BatchId) as u64,
            max_size: mailbox.get(Slot::BatchSize) as usize,
            window: mailbox.span(Slot::BatchWindow),
        }),
    }
}

fn read_body(mailbox: &Mailbox, body: Option<Either<String, Uint8ArraySlice>>) -> Body {
    match (body, mailbox.get(Slot::UploadLength)) {
        (Some(Either::A(text)), _) => Body::Bytes(text.into()),
        (Some(Either::B(bytes)), _) => Body::Bytes(Bytes::copy_from_slice(&bytes)),
        (None, length) if length >= 0.0 => Body::Upload { length: length as u64 },
        (None, _) => Body::None,
    }
}

fn read_method(given: Option<&str>, body: &Body, submission: &Submission) -> std::result::Result<Method, BadRequest> {
    let has_body = !matches!(body, Body::None);
    match given.map_or(Ok(if has_body { Method::POST } else { Method::GET }), parse_method)? {
        method @ (Method::GET | Method::HEAD) if has_body => {
            Err(BadRequest(format!("a {method} cannot have json or a body")))
        }
        method @ (Method::PUT | Method::PATCH | Method::DELETE) if submission.sharing.is_some() => {
            Err(BadRequest(format!("key is not allowed with {method}: a mutation is never shared or cached")))
        }
        method => Ok(method),
    }
}

fn read_redirect(mailbox: &Mailbox) -> Redirect {
    match (mailbox.has(Flag::RedirectError), mailbox.has(Flag::RedirectManual)) {
        (true, _) => Redirect::Error,
        (_, true) => Redirect::Manual,
        _ => Redirect::Follow,
    }
}

fn read_sink(mailbox: &Mailbox, to: Option<&str>) -> Sink {
    let is = |form: Form| mailbox.get(Slot::Form) as u8 == form as u8;
    match to {
        Some(to) => Sink::File(Download::new(to.into())),
        None if is(Form::Stream) => Sink::Stream { keeps_failures: false },
        None if is(Form::Fetch) => Sink::Stream { keeps_failures: true },
        None if is(Form::RequestJson) => Sink::Memory(Format::Json),
        None if is(Form::RequestText) => Sink::Memory(Format::Text),
        None if is(Form::RequestBytes) => Sink::Memory(Format::Bytes),
        None => Sink::Memory(Format::ByContentType),
    }
}

impl Coordinator {
    #[inline]
    pub(super) fn post_outcome(&mut self, now: Time, outcome: Outcome) -> OutcomeKind {
        let mailbox = &self.host.mailbox;
        let kind = match outcome {
            Outcome::Answered { value, source: Source::Cache, .. } => {
                mailbox.set(Slot::Value, value.0);
                // A hit changes no queue and no deadline.
                self.post_actions();
                return OutcomeKind::Cached;
            }
            Outcome::Answered { value, refresh, .. } => {
                mailbox.set(Slot::Value, value.0);
                mailbox.set_optional(Slot::Flight, refresh.map(|flight| flight.0));
                OutcomeKind::Stale
            }
            Outcome::Refused(reason) => {
                let (reason, value) = post_reason(&self.engine, &mut self.parcels, reason);
                mailbox.set(Slot::Reason, reason);
                mailbox.set(Slot::Value, value);
                OutcomeKind::Refused
            }
            Outcome::Leading { call, flight } | Outcome::Joined { call, flight } => {
                mailbox.set(Slot::Call, call.0);
                mailbox.set(Slot::Flight, flight.0);
                if matches!(outcome, Outcome::Leading { .. }) { OutcomeKind::Leading } else { OutcomeKind::Joined }
            }
        };
        self.follow_up(now);
        kind
    }
}
