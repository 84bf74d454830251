//! What lib/ reports about calls and attempts.

use napi_derive::napi;

use super::coordinator::drive;
use super::protocol::CauseKind;
use crate::engine::{CallId, Cause, Failure, FlightId, Span, ValueId, Verdict};

#[napi(catch_unwind)]
pub fn succeed(handle: u32, flight: u32, result: u32, bytes: f64) {
    drive(handle, |coordinator, now| {
        let etag = coordinator.exchanges.end_attempt(FlightId(flight)).and_then(|live| live.etag);
        coordinator.engine.succeed(now, FlightId(flight), ValueId(result), bytes as usize, etag);
    });
}

#[napi(object, object_to_js = false)]
pub struct HookVerdict {
    pub pause: Option<f64>,
    pub retryable: Option<bool>,
    pub remember: Option<bool>,
    pub unauthorized: Option<bool>,
}

#[napi(catch_unwind)]
pub fn fail(
    handle: u32,
    flight: u32,
    error: u32,
    bytes: f64,
    cause: CauseKind,
    status: u16,
    verdict: Option<HookVerdict>,
) {
    let cause = match cause {
        CauseKind::Overran => Cause::Overran,
        CauseKind::Transient => Cause::Transient,
        CauseKind::Status => Cause::Status(status),
        CauseKind::Incidental => Cause::Incidental,
        CauseKind::Other => Cause::Other,
    };
    let verdict = verdict.map_or_else(Verdict::default, |HookVerdict { pause, retryable, remember, unauthorized }| {
        Verdict { pause: pause.map(Span::from_millis), retryable, remember, unauthorized }
    });
    drive(handle, |coordinator, now| {
        let live = coordinator.exchanges.end_attempt(FlightId(flight));
        let answers_credentials = live.is_some_and(|live| live.answers_credentials);
        let failure = Failure { error: ValueId(error), bytes: bytes as usize, cause, verdict, answers_credentials };
        coordinator.engine.fail(now, FlightId(flight), failure);
    });
}

/// An operation that was told to stop has ended.
#[napi(catch_unwind)]
pub fn ended(handle: u32, flight: u32) {
    drive(handle, |coordinator, now| coordinator.engine.ended(now, FlightId(flight)));
}

/// All the calls leave before anything starts, so that no start is spent on one that is about to.
#[napi(catch_unwind)]
pub fn abort(handle: u32, calls: &[u32], reason: u32) {
    drive(handle, |coordinator, now| {
        coordinator.engine.abort(now, calls.iter().copied().map(CallId), ValueId(reason));
    });
}

#[napi(catch_unwind)]
pub fn end_turn(handle: u32) {
    drive(handle, |coordinator, now| coordinator.engine.end_turn(now));
}
