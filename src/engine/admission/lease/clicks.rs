//! Whether a process's calls yield, which says who keeps the reserve of slots and tokens.
//!
//! A part of one slot has no room for a reserve. So processes whose calls all yield leave one in Redis between them,
//! and a process in which a click waits may draw on it.

use std::cell::Cell;

use super::holding::Load;
use super::message::Reserve;
use crate::engine::time::{Span, Time};

/// When clicks have been starting for this long, the running calls no longer count as yielding.
const TAKEOVER: Span = Span::millis(1_000);

#[derive(Default)]
pub struct Clicks {
    /// Since the last request: `Some(true)` if all calls that were weighed yield.
    all_yield: Cell<Option<bool>>,
    is_refused: Cell<bool>,
    told: Reserve,
    /// The last request for yielding calls alone.
    yielded_at: Time,
}

impl Clicks {
    /// Says whether Redis should hear of it at once.
    pub fn note(&self, yields: bool, is_refused: bool) -> bool {
        self.all_yield.set(Some(yields && self.all_yield.get() != Some(false)));
        !yields && is_refused && !self.is_refused.replace(true) && self.is_urgent()
    }

    pub fn is_urgent(&self) -> bool {
        self.is_refused.get() && !self.told.click && self.told.leaves + self.told.yielding > 0
    }

    /// Whether the share was asked for a click that came among yielding calls. A starving lane must not take it.
    pub fn has_drawn_on_reserve(&self, now: Time) -> bool {
        self.told.click && now < self.yielded_at + TAKEOVER
    }

    pub fn leaves_reserve(&self) -> bool {
        self.told.leaves > 0
    }

    pub fn request(&mut self, now: Time, load: Load, last_start: Option<Time>) -> Reserve {
        let click = self.is_refused.get();
        let yields = self.all_yield.take().unwrap_or(self.leaves_reserve()) && !click;
        let yielding = match () {
            _ if yields || self.leaves_reserve() => load.running,
            _ if last_start > Some(self.yielded_at + TAKEOVER) => 0,
            _ => self.told.yielding.min(load.running),
        };
        self.yielded_at = if yields || self.leaves_reserve() { now } else { self.yielded_at };
        self.told = Reserve { leaves: if yields { load.reserve } else { 0 }, yielding, click };
        self.told
    }

    pub fn forget_refusal(&mut self) {
        self.is_refused.take();
    }
}
