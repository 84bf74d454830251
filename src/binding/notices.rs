//! Tells the engine what the head of a reply says of the server's limits.

use std::time::Duration;

use napi_derive::napi;

use super::coordinator::{Coordinator, drive};
use super::wire::layout::{EventKind, Slot};
use crate::engine::{Allowance, Head, Report, Span, Time};
use crate::http::{Count, Notice, wait_of};

/// What a service's `learn` function has read.
#[napi(object, object_to_js = false)]
pub struct HookAllowance {
    pub name: String,
    pub remaining: f64,
    pub reset_in: f64,
    pub limit: Option<f64>,
    pub refills: Option<bool>,
}

/// The answer to `EventKind::CountsWanted`. What is absurd is left out, as it is from headers.
#[napi(catch_unwind)]
pub fn answer_counts(handle: u32, flight: u32, allowances: Vec<HookAllowance>) -> Option<()> {
    let counts = allowances.into_iter().filter_map(|HookAllowance { name, remaining, reset_in, limit, refills }| {
        let (reset_in, refills) = (wait_of(reset_in / 1_000.0), refills == Some(true));
        Some(Count { reset_in, refills, ..Count::new(&name, limit, remaining)? })
    });
    drive(handle, |coordinator, now| {
        if let Some(notice) = coordinator.exchanges.swap_notice(flight as usize, None) {
            coordinator.post_notice(now, flight as usize, Notice { counts: counts.collect(), ..notice });
        }
    })
}

pub(super) fn span_of(duration: Duration) -> Span {
    Span(duration.as_micros().try_into().unwrap_or(u64::MAX))
}

fn allowance_of(Count { name, limit, remaining, reset_in, window, refills, is_rounded }: Count) -> Allowance {
    let (limit, remaining) = (limit.map(|limit| limit.ceil() as u64), remaining as u64);
    Allowance {
        name,
        limit,
        remaining,
        reset_in: reset_in.map(span_of),
        window: window.map(span_of),
        refills,
        is_rounded,
    }
}

impl Coordinator {
    /// `None` when lib/ has nothing to do about it.
    pub(super) fn post_notice(&mut self, now: Time, flight: usize, mut notice: Notice) -> Option<EventKind> {
        if let Some(lines) = notice.lines.take() {
            self.bridge.mailbox.set(Slot::Status, notice.status);
            self.outbox.head = lines;
            self.exchanges.swap_notice(flight, Some(notice));
            return Some(EventKind::CountsWanted);
        }
        let Notice { status, retry_after, is_global, counts, .. } = notice;
        let allowances = counts.into_iter().map(allowance_of).collect();
        self.report(
            now,
            flight,
            Report::Head(Head { status, retry_after: retry_after.map(span_of), is_global, allowances }),
        );
        None
    }
}
