//! What lib/ reports about calls and attempts.

use napi_derive::napi;

use super::coordinator::{Coordinator, drive};
use super::wire::layout::CauseKind;
use crate::engine::{CallId, Cause, Failure, Report, Span, Success, ValueId, Verdict};
use crate::http::AttemptEnd;

fn report(handle: u32, flight: u32, make: impl FnOnce(&mut Coordinator) -> Report) -> Option<()> {
    drive(handle, |coordinator, now| {
        let report = make(coordinator);
        coordinator.engine.report(now, coordinator.flight(flight), report);
    })
}

#[napi(catch_unwind)]
pub fn succeed(handle: u32, flight: u32, value: u32, bytes: f64) -> Option<()> {
    drive(handle, |coordinator, now| {
        let AttemptEnd { status, etag, .. } = coordinator.exchanges.end_attempt(flight as usize);
        let (flight, success) =
            (coordinator.flight(flight), Success { value: ValueId(value), bytes: bytes as usize, etag });
        if status == 304 {
            coordinator.engine.report(now, flight, Report::NotModified);
        }
        coordinator.engine.report(now, flight, Report::Succeeded(success));
    })
}

/// For several operations: a flight, a value and its bytes in turn, up to `end`. Nothing starts until all are in.
#[napi(catch_unwind)]
pub fn succeed_all(handle: u32, numbers: &[f64], end: u32) -> Option<()> {
    drive(handle, |coordinator, now| {
        for &[flight, value, bytes] in numbers[..end as usize].as_chunks().0 {
            let success = Success { value: ValueId(value as u32), bytes: bytes as usize, etag: None };
            coordinator.engine.report(now, coordinator.flight(flight as u32), Report::Succeeded(success));
        }
    })
}

/// The reply is good for these callers, whatever the others make of it.
#[napi(catch_unwind)]
pub fn answer_early(handle: u32, flight: u32, calls: &[u32], value: u32) -> Option<()> {
    report(handle, flight, |coordinator| Report::Answered { calls: coordinator.calls(calls), value: ValueId(value) })
}

#[napi(object, object_to_js = false)]
pub struct HookVerdict {
    pub pause: Option<f64>,
    pub retryable: Option<bool>,
    pub remember: Option<bool>,
    pub unauthorized: Option<bool>,
    pub delay: Option<f64>,
    pub pauses_route: Option<bool>,
}

#[napi(object, object_to_js = false)]
pub struct FailureFacts {
    pub cause: CauseKind,
    pub bytes: f64,
    pub status: Option<u16>,
    pub retry_after: Option<f64>,
    pub is_judged: Option<bool>,
    pub verdict: Option<HookVerdict>,
}

#[napi(catch_unwind)]
pub fn fail(handle: u32, flight: u32, error: u32, facts: FailureFacts) -> Option<()> {
    report(handle, flight, |Coordinator { exchanges, .. }| {
        let has_gained_ground = exchanges.has_gained_ground(flight as usize);
        let end = exchanges.end_attempt(flight as usize);
        let verdict = facts.verdict.as_ref().map(
            |&HookVerdict { pause, retryable, remember, unauthorized, delay, pauses_route }| Verdict {
                pause: pause.map(Span::from_millis),
                retryable,
                remember,
                unauthorized,
                delay: delay.map(Span::from_millis),
                pauses_route,
            },
        );
        Report::Failed(Failure {
            error: ValueId(error),
            bytes: facts.bytes as usize,
            cause: cause_of(&facts, &end),
            verdict: verdict.unwrap_or_default(),
            never_left: end.never_left,
            was_refused: end.was_refused,
            answers_credentials: end.answers_credentials,
            is_judged: facts.is_judged == Some(true),
            has_gained_ground,
        })
    })
}

fn cause_of(facts: &FailureFacts, end: &AttemptEnd) -> Cause {
    match facts.cause {
        CauseKind::Overran => Cause::Overran,
        CauseKind::Reply => Cause::Status { status: end.status, retry_after: None },
        CauseKind::Status => {
            Cause::Status { status: facts.status.unwrap_or(0), retry_after: facts.retry_after.map(Span::from_millis) }
        }
        CauseKind::Network => Cause::Network,
        CauseKind::Timeout => Cause::Timeout,
        CauseKind::QueueFull => Cause::QueueFull,
        CauseKind::ServiceDown => Cause::ServiceDown,
        CauseKind::Ended => Cause::Ended,
        CauseKind::Aborted => Cause::Aborted,
        CauseKind::BodyTooLarge => Cause::BodyTooLarge,
        CauseKind::Other => Cause::Other,
    }
}

/// An operation that was told to stop has ended.
#[napi(catch_unwind)]
pub fn ended(handle: u32, flight: u32) -> Option<()> {
    report(handle, flight, |_| Report::Ended)
}

/// All the calls leave before anything starts, so that no start is spent on one that is about to.
#[napi(catch_unwind)]
pub fn abort(handle: u32, calls: &[u32], reason: u32) -> Option<()> {
    drive(handle, |coordinator, now| coordinator.engine.abort(now, &coordinator.calls(calls), ValueId(reason)))
}

impl Coordinator {
    fn calls(&self, indexes: &[u32]) -> Vec<CallId> {
        indexes.iter().filter_map(|index| self.engine.flights().calls().at(*index)).collect()
    }
}
