//! New HTTP calls: the request is built for the exchanges, and described to the engine.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, header};
use napi::Result;
use napi::bindgen_prelude::{Either, Uint8ArraySlice};
use napi_derive::napi;

use super::calls::{format_at, read_submission, read_work};
use super::coordinator::{Coordinator, input};
use super::known_reads::Description;
use super::wire::layout::{Flag, OutcomeKind, Slot};
use super::wire::mailbox::Mailbox;
use crate::engine::{Address, Engine, FlightId, Id, Method, Outcome, Source, Submission, Work};
use crate::http::{BadRequest, Body, CacheMode, Download, Fetch, Format, Notices, Redirect, Request, Sink, Target};
use crate::http::{Identity, Services, fingerprint, parse_headers, parse_method};

/// The parts of a call that do not go through the mailbox.
struct Given {
    url: String,
    query: Option<String>,
    method: Option<String>,
    headers: Option<Vec<String>>,
    body: Body,
    content_type: Option<String>,
    to: Option<String>,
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
        let Coordinator { bridge, engine, services, exchanges, known_reads, .. } = coordinator;
        let mailbox = &bridge.mailbox;
        let given = Given { url, query, method, headers, body: read_body(mailbox, body), content_type, to };
        let mut submission = read_submission(mailbox, engine);
        let is_plain_read = submission.sharing.is_some() && given.is_url_alone();
        let known = is_plain_read.then(|| known_reads.find(mailbox, &given.url, given.query.as_deref())).flatten();
        let built = known.is_none().then(|| given.build(mailbox, services, engine)).transpose()?;

        let description = known.or(built.as_ref().map(|(_, description)| description)).expect("it is one of the two");
        mailbox.set_optional(Slot::Service, description.place.map(|place| place as u32));
        submission.sharing.iter_mut().for_each(|sharing| sharing.variant = description.variant.as_deref());
        let service = submission.service.or(description.service.as_deref());
        let outcome = engine.submit(
            now,
            Submission { service, address: description.address, method: description.method, ..submission },
        );

        let flight = match outcome {
            Outcome::Leading { flight, .. }
            | Outcome::Joined { flight, .. }
            | Outcome::Answered { renewal: Some(flight), .. } => flight,
            Outcome::Answered { source: Source::Cache, .. } if is_plain_read => {
                built.into_iter().for_each(|(_, description)| known_reads.keep(description));
                return Ok(coordinator.post_outcome(now, outcome));
            }
            _ => return Ok(coordinator.post_outcome(now, outcome)),
        };
        let (request, _) = built.map_or_else(|| given.build(mailbox, services, engine), Ok)?;
        let kept = mailbox.has(Flag::Resumes).then(|| {
            let (scope, key) = (engine.scope_of(flight), mailbox.key().filter(|_| mailbox.has(Flag::MatchKey)));
            (Identity::of(&scope, key, &request.url), scope)
        });
        if matches!(outcome, Outcome::Joined { .. }) {
            exchanges.request(flight.index()).inspect(|shared| shared.allow_bytes(request.max_bytes()));
        } else {
            exchanges.add(flight.index(), under_policy(request, engine, flight));
        }
        if let Some((identity, scope)) = kept {
            exchanges.keep_partial_file(flight.index(), scope, identity);
        }
        Ok(coordinator.post_outcome(now, outcome))
    })
    .transpose()
}

impl Given {
    fn is_url_alone(&self) -> bool {
        matches!(self, Self { method: None, headers: None, body: Body::None, content_type: None, to: None, .. })
    }

    fn build(&self, mailbox: &Mailbox, services: &Services, engine: &Engine) -> Result<(Request, Description)> {
        let named = mailbox.service().map(|name| engine.admission().services().declared_as(name));
        let Target { url, place, service } = services.locate(named, &self.url, self.query.as_deref())?;
        let mut headers = parse_headers("headers", self.headers.as_deref().unwrap_or_default())?;
        if let Some(content_type) = self.content_type.as_ref().and_then(|text| HeaderValue::try_from(text).ok()) {
            headers.entry(header::CONTENT_TYPE).or_insert(content_type);
        }
        let (format, to) = (format_at(mailbox.get(Slot::Format) as i32).unwrap_or(service.format), self.to.as_deref());
        let request = Request {
            method: read_method(self.method.as_deref(), &self.body)?,
            url,
            headers,
            service_headers: service.headers.clone(),
            body: self.body.clone(),
            redirect: read_redirect(mailbox),
            sink: sink_for(mailbox, format, to),
            max_bytes: (mailbox.get(Slot::MaxBytes) as u64).into(),
            timeout: Duration::MAX,
            shows_progress: mailbox.has(Flag::Progress),
            shows_upload_progress: mailbox.has(Flag::UploadProgress),
            notices: if service.has_learn_hook { Notices::ForHost } else { Notices::Telling },
            host_fetch: service.host_fetch.clone(),
            awaited_pool: Default::default(),
        };
        let description = Description {
            place,
            service: named.is_none().then(|| service.name_for(&request.url).as_bytes().into()),
            address: Address { credentials: request.spender(), path: request.path_digest() },
            method: method_of(&request),
            variant: mailbox.key().and_then(|_| variant_of(mailbox, &request, format, to)),
        };
        Ok((request, description))
    }
}

/// With what the engine has decided for its flight.
fn under_policy(mut request: Request, engine: &Engine, flight: FlightId) -> Request {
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
    request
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

fn sink_for(mailbox: &Mailbox, format: Format, to: Option<&str>) -> Sink {
    match (read_work(mailbox), to) {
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
