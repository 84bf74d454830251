//! New calls, read from the mailbox. Each export leaves in `Slot::Service` the place of the call's service among
//! those declared.

use napi_derive::napi;

use super::actions::number;
use super::coordinator::{Coordinator, drive, input};
use super::wire::layout::{Flag, Form, OutcomeKind, Slot};
use super::wire::mailbox::Mailbox;
use crate::engine::{Address, Batch, Command, Engine, Generation, LaneId, Method, Outcome, Priority, ScopeChoice};
use crate::engine::{Sharing, Source, Span, Submission, Success, Time, ValueId, Work};
use crate::http::Format;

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

pub(super) fn read_scope(mailbox: &Mailbox) -> ScopeChoice<'_> {
    match (mailbox.scope(), mailbox.index(Slot::Generation)) {
        (Some(name), _) => ScopeChoice::Named(name),
        (None, Some(generation)) => ScopeChoice::Account(Generation(generation)),
        (None, None) => ScopeChoice::Inherited,
    }
}

#[inline]
pub(super) fn read_work(mailbox: &Mailbox) -> Work {
    WORK[mailbox.get(Slot::Form) as u8 as usize]
}

#[inline]
pub(super) fn read_submission<'a>(mailbox: &'a Mailbox, engine: &Engine) -> Submission<'a> {
    let form = mailbox.get(Slot::Form) as u8;
    let flight_in = |slot| mailbox.index(slot).and_then(|index| engine.flights().table().at(index));
    Submission {
        work: read_work(mailbox),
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

/// By its place among the values of the option `as`.
pub(super) fn format_at(place: i32) -> Option<Format> {
    [Format::Json, Format::Text, Format::Bytes].get(usize::try_from(place).ok()?).copied()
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
