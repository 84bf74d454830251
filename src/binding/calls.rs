//! New calls, read from the mailbox. Each export leaves in `Slot::Service` the place of the call's service among
//! those declared.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, header};
use napi::Result;
use napi::bindgen_prelude::{Either, Uint8ArraySlice};
use napi_derive::napi;

use super::actions::number;
use super::coordinator::{Coordinator, drive, input};
use super::wire::layout::{Flag, Form, OutcomeKind, Slot};
use super::wire::mailbox::Mailbox;
use crate::engine::{
    Address, Batch, Command, Engine, Generation, Id, LaneId, Method, Outcome, Priority, ScopeChoice, Sharing,
};
use crate::engine::{Source, Span, Submission, Success, Time, ValueId, Work};
use crate::http::{BadRequest, Body, CacheMode, Download, Fetch, Format, Notices, Redirect, Request, Sink, Target};
use crate::http::{Identity, fingerprint, parse_headers, parse_method};

/// In the order of [`Form`].
const WORK: [Work; 7] =
    [Work::Operation, Work::Member, Work::Request, Work::Download, Work::Stream, Work::Fetch, Work::Watch];

/// A `run`, a watch, or one member of a batch.
#[napi(catch_unwind)]
pub fn submit(handle: u32) -> Option<OutcomeKind> {
    input(handle, |coordinator, now| {
        let Coordinator { bridge, engine, .. } = coordinator;
        let outcome = engine.submit(now, read_submission(&bridge.mailbox, engine));
        if !matches!(outcome, Outcome::Answered { source: Source::Cache, .. }) {
            let place = bridge.mailbox.service().and_then(|name| engine.admission().services().declared_as(name));
            bridge.mailbox.set_optional(Slot::Service, place.map(|place| place as u32));
        }
        coordinator.post_outcome(now, outcome)
    })
}

/// Stores a value for the member in the mailbox.
#[napi(catch_unwind)]
pub fn prime(handle: u32, value: u32, bytes: f64) -> Option<()> {
    drive(handle, |Coordinator { bridge, engine, .. }, now| {
        let success = Success { value: ValueId(value), bytes: bytes as usize, etag: None };
        engine.command(now, Command::Prime(read_submission(&bridge.mailbox, engine), success));
    })
}

/// For the account in the mailbox.
#[napi(catch_unwind)]
pub fn join_refresh(handle: u32) -> Option<OutcomeKind> {
    input(handle, |coordinator, now| {
        let mailbox = &coordinator.bridge.mailbox;
        let account = Generation(mailbox.get(Slot::Generation) as u32);
        let encloser = mailbox.index(Slot::Encloser).and_then(|index| coordinator.flight(index));
        mailbox.set_optional(Slot::Service, None::<u32>);
        let outcome = coordinator.engine.join_refresh(now, account, encloser);
        coordinator.post_outcome(now, outcome)
    })
}

/// The arguments are flat because an object costs several times as much to read.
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
) -> Result<Option<OutcomeKind>> {
    input(handle, |coordinator, now| {
        let Coordinator { bridge, engine, services, exchanges, .. } = coordinator;
        let mailbox = &bridge.mailbox;
        let mut submission = read_submission(mailbox, engine);
        let named = submission.service.map(|name| engine.admission().services().declared_as(name));
        let Target { url, place, service } = services.locate(named, &url, query.as_deref())?;
        mailbox.set_optional(Slot::Service, place.map(|place| place as u32));

        let body = read_body(mailbox, body);
        let mut headers = parse_headers("headers", &headers.unwrap_or_default())?;
        if let Some(content_type) = content_type.and_then(|text| HeaderValue::try_from(text).ok()) {
            headers.entry(header::CONTENT_TYPE).or_insert(content_type);
        }
        let format = format_at(mailbox.get(Slot::Format) as i32).unwrap_or(service.format);
        let mut request = Request {
            method: read_method(method.as_deref(), &body)?,
            url,
            headers,
            service_headers: service.headers.clone(),
            body,
            redirect: read_redirect(mailbox),
            sink: sink_for(mailbox, submission.work, format, to.as_deref()),
            max_bytes: (mailbox.get(Slot::MaxBytes) as u64).into(),
            timeout: Duration::MAX,
            shows_progress: mailbox.has(Flag::Progress),
            shows_upload_progress: mailbox.has(Flag::UploadProgress),
            notices: if service.has_learn_hook { Notices::ForHost } else { Notices::Telling },
            host_fetch: service.host_fetch.clone(),
            awaited_pool: Default::default(),
        };

        submission.service.get_or_insert(service.name_for(&request.url).as_bytes());
        submission.address = Address { credentials: request.spender(), path: request.path_digest() };
        submission.method = method_of(&request);
        let variant = submission.sharing.and_then(|_| variant_of(mailbox, &request, format, to.as_deref()));
        submission.sharing.iter_mut().for_each(|sharing| sharing.variant = variant.as_deref());
        let outcome = engine.submit(now, submission);
        let kept = match outcome {
            Outcome::Leading { flight, .. } | Outcome::Joined { flight, .. } if mailbox.has(Flag::Resumes) => {
                let (scope, key) = (engine.scope_of(flight), mailbox.key().filter(|_| mailbox.has(Flag::MatchKey)));
                Some((flight.index(), Identity::of(&scope, key, &request.url), scope))
            }
            _ => None,
        };
        match outcome {
            Outcome::Leading { flight, .. } | Outcome::Answered { renewal: Some(flight), .. } => {
                let policy = &engine.flights()[flight].policy;
                // A quota counts a start from when its reply begins.
                let has_quotas = !engine.admission().services()[engine.flights()[flight].service].quotas.is_empty();
                if has_quotas && request.notices == Notices::Telling {
                    request.notices = Notices::All;
                }
                request.timeout = Duration::from_micros(policy.timeout.0);
                if let Sink::Fetch(fetch) = &mut request.sink {
                    fetch.judges_failures = policy.retries > 0 || policy.is_classified;
                }
                exchanges.add(flight.index(), request);
            }
            Outcome::Joined { flight, .. } => {
                exchanges.request(flight.index()).inspect(|shared| shared.allow_bytes(request.max_bytes()));
            }
            _ => {}
        }
        if let Some((flight, identity, scope)) = kept {
            exchanges.keep_partial_file(flight, scope, identity);
        }
        Ok(coordinator.post_outcome(now, outcome))
    })
    .transpose()
}

pub(super) fn read_scope(mailbox: &Mailbox) -> ScopeChoice<'_> {
    match (mailbox.scope(), mailbox.index(Slot::Generation)) {
        (Some(name), _) => ScopeChoice::Named(name),
        (None, Some(generation)) => ScopeChoice::Account(Generation(generation)),
        (None, None) => ScopeChoice::Inherited,
    }
}

#[inline]
pub(super) fn read_submission<'a>(mailbox: &'a Mailbox, engine: &Engine) -> Submission<'a> {
    let form = mailbox.get(Slot::Form) as u8;
    let flight_in = |slot| mailbox.index(slot).and_then(|index| engine.flights().table().at(index));
    Submission {
        work: WORK[form as usize],
        lane: mailbox.index(Slot::Lane).map(LaneId),
        service: mailbox.service(),
        route: mailbox.route(),
        costs: mailbox.costs(),
        address: Address::default(),
        scope: read_scope(mailbox),
        outer: flight_in(Slot::Outer),
        encloser: flight_in(Slot::Encloser),
        priority: mailbox.index(Slot::Priority).map(|index| Priority::ALL[index as usize]),
        retries: mailbox.index(Slot::Retry),
        timeout: mailbox.optional(Slot::Timeout).map(Span::from_millis),
        is_classified: mailbox.has(Flag::Classified),
        takes_credentials: !mailbox.has(Flag::NoCredentials),
        method: Method::Other,
        is_aborted: mailbox.has(Flag::Aborted),
        sharing: mailbox.key().map(|key| Sharing {
            key,
            form,
            variant: Some(&[]),
            ttl: mailbox.span(Slot::Ttl),
            stale_while_revalidate: mailbox.span(Slot::StaleWhileRevalidate),
            stale_if_error: mailbox.span(Slot::StaleIfError),
            cooldown: mailbox.span(Slot::Cooldown),
            is_fresh: mailbox.has(Flag::Fresh),
            persists: mailbox.has(Flag::Persists),
        }),
        invalidates: mailbox.invalidates(),
        batch: (form == Form::Member as u8).then(|| Batch {
            id: mailbox.get(Slot::BatchId) as u64,
            max_size: mailbox.get(Slot::BatchSize) as usize,
            window: mailbox.span(Slot::BatchWindow),
        }),
    }
}

/// All that must be equal beside the key. `None` when that cannot be told.
fn variant_of(mailbox: &Mailbox, request: &Request, format: Format, to: Option<&str>) -> Option<Vec<u8>> {
    let mut variant = if mailbox.has(Flag::MatchKey) { Vec::new() } else { fingerprint(request)? };
    // Read from the end, so that neither the path nor the request can be taken for part of the other.
    let to = to.unwrap_or_default();
    variant.extend_from_slice(to.as_bytes());
    variant.extend_from_slice(&(to.len() as u32).to_le_bytes());
    let big_integers = mailbox.get(Slot::BigIntegers) as i8 as u8;
    variant.extend_from_slice(&[format as u8, big_integers, mailbox.has(Flag::NoCredentials).into()]);
    Some(variant)
}

/// By its place among the values of the option `as`.
pub(super) fn format_at(place: i32) -> Option<Format> {
    [Format::Json, Format::Text, Format::Bytes].get(usize::try_from(place).ok()?).copied()
}

fn read_body(mailbox: &Mailbox, body: Option<Either<String, Uint8ArraySlice>>) -> Body {
    match (body, mailbox.optional(Slot::UploadLength)) {
        (Some(Either::A(text)), _) => Body::Bytes(text.into()),
        (Some(Either::B(bytes)), _) => Body::Bytes(Bytes::copy_from_slice(&bytes)),
        (None, Some(length)) => Body::Upload { length: length.is_finite().then_some(length as u64) },
        (None, None) => Body::None,
    }
}

fn read_method(given: Option<&str>, body: &Body) -> std::result::Result<http::Method, BadRequest> {
    let has_body = !matches!(body, Body::None);
    match given.map_or(Ok(if has_body { http::Method::POST } else { http::Method::GET }), parse_method)? {
        method @ (http::Method::GET | http::Method::HEAD) if has_body => {
            Err(BadRequest(format!("a {method} cannot have json or a body")))
        }
        method => Ok(method),
    }
}

fn method_of(request: &Request) -> Method {
    match request.method {
        http::Method::PUT | http::Method::PATCH | http::Method::DELETE => Method::Mutating,
        _ if matches!(request.sink, Sink::Memory(_) | Sink::Fetch(_)) && request.is_plain_get() => Method::Revalidating,
        _ => Method::Other,
    }
}

fn read_redirect(mailbox: &Mailbox) -> Redirect {
    match (mailbox.has(Flag::RedirectError), mailbox.has(Flag::RedirectManual)) {
        (true, _) => Redirect::Error,
        (_, true) => Redirect::Manual,
        _ => Redirect::Follow,
    }
}

fn read_cache_mode(mailbox: &Mailbox) -> CacheMode {
    let modes = [
        (Flag::CacheBypass, CacheMode::Bypass),
        (Flag::CacheRevalidate, CacheMode::Revalidate),
        (Flag::CacheAnyAge, CacheMode::AnyAge),
    ];
    modes.into_iter().find(|(flag, _)| mailbox.has(*flag)).map_or(CacheMode::Default, |(_, mode)| mode)
}

fn sink_for(mailbox: &Mailbox, work: Work, format: Format, to: Option<&str>) -> Sink {
    match (work, to) {
        (_, Some(to)) => Sink::File(Download::new(to.into())),
        (Work::Request, _) => Sink::Memory(format),
        (Work::Fetch, _) => Sink::Fetch(Fetch {
            is_keyed: mailbox.key().is_some(),
            judges_failures: false,
            has_default_limit: mailbox.has(Flag::DefaultMaxBytes),
            cache_mode: read_cache_mode(mailbox),
        }),
        _ => Sink::Stream,
    }
}

impl Coordinator {
    #[inline]
    pub(super) fn post_outcome(&mut self, now: Time, outcome: Outcome) -> OutcomeKind {
        let mailbox = &self.bridge.mailbox;
        let kind = match outcome {
            Outcome::Answered { value, source: Source::Cache, .. } => {
                mailbox.set(Slot::Value, value.0);
                // A hit changes no queue and no deadline.
                self.post_actions();
                return OutcomeKind::Cached;
            }
            Outcome::Answered { value, renewal, .. } => {
                mailbox.set(Slot::Value, value.0);
                mailbox.set_optional(Slot::Flight, renewal.map(number));
                OutcomeKind::Stale
            }
            Outcome::Refused(reason) => {
                let (reason, value) = self.post_reason(reason);
                self.bridge.mailbox.set(Slot::Reason, reason);
                self.bridge.mailbox.set(Slot::Value, value);
                OutcomeKind::Refused
            }
            Outcome::Leading { call, flight } | Outcome::Joined { call, flight } => {
                mailbox.set(Slot::Call, number(call));
                mailbox.set(Slot::Flight, number(flight));
                if matches!(outcome, Outcome::Leading { .. }) { OutcomeKind::Leading } else { OutcomeKind::Joined }
            }
        };
        self.follow_up(now);
        kind
    }
}
