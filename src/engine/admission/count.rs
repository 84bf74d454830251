//! What a server has said remains of one of its limits, less what has been started since.
//!
//! Once the reset has come, nobody knows how much there is: a sliding window gives back only one. So one call goes to
//! ask, and its reply says how many may follow.

use super::blocker::{Blocked, Blocker};
use super::budget::Charge;
use super::quota::reserve_of;
use crate::engine::time::{Span, Time};

const SECOND: Span = Span::millis(1_000);
/// How long a count holds a call when it is not sure of its ground: for a path that has not shown it, when it names no
/// reset, and while the call that asks has no reply.
const UNSURE_PATIENCE: Span = Span::millis(5_000);
/// In a window shorter than this, a reset that was rounded up to a whole second wastes too much.
const SHORT_WINDOW: Span = Span::millis(10_000);
/// A window with room for this many starts can spare one for a scout before it is known to be used up.
const ROOMY_STARTS: u64 = 50;
/// When this many of the last 32 new paths have shown a count, a sync is walking through paths that spend it.
const PATHS_OF_A_WALK: u32 = 8;
/// A cost may be any number, since nobody knew the limit when the call was made. Sums of these cannot overflow.
const DEAREST: u64 = 1 << 40;

/// What one reply says of one limit.
#[derive(Clone, Debug)]
pub struct Allowance {
    pub name: Box<str>,
    pub limit: Option<u64>,
    pub remaining: u64,
    pub reset_in: Option<Span>,
    /// The span that the limit is for.
    pub window: Option<Span>,
    /// Whether it fills steadily, and the reset is when it is full again.
    pub refills: bool,
    /// Whether the reset was given as an instant in whole seconds.
    pub is_rounded: bool,
}

pub struct Count {
    told: Allowance,
    told_at: Time,
    /// When the last reply came, even one that told nothing new.
    heard_at: Time,
    resets_at: Time,
    in_flight: u64,
    last_start: Time,
    /// The longest that it holds a call.
    patience: Span,
    /// Whether it holds paths that have not shown it: for all lanes, or in a walk for those that yield.
    pub is_general: bool,
    /// Whether two different paths and every reply have shown it.
    is_everywhere: bool,
    /// A bit for each new path, set if it showed this count. The lowest is the latest.
    new_paths: u32,
    /// When a rounded reset probably really comes. The last unit is kept until then, and asks. If the guess is wrong,
    /// that unit is still accepted, so the server never has to refuse.
    scouts_at: Option<Time>,
    may_scout: bool,
    /// Whether the window before was used up. `None` in the first.
    was_used_up: Option<bool>,
}

impl Count {
    pub fn new(now: Time, told: Allowance, patience: Span) -> Self {
        let resets_at = now + told.resets_in();
        Self {
            told,
            told_at: now,
            heard_at: now,
            resets_at,
            in_flight: 0,
            last_start: now,
            patience,
            is_general: false,
            is_everywhere: false,
            new_paths: 0,
            scouts_at: None,
            may_scout: true,
            was_used_up: None,
        }
    }

    /// Takes the place of `old`, and with it the attempts that are charged to that.
    pub fn replace(self, old: &mut Self) {
        *old = Self { in_flight: old.in_flight, new_paths: old.new_paths, ..self };
    }

    /// It holds no call from now on.
    pub fn retire(&mut self) {
        self.patience = Span::ZERO;
    }

    /// `on_new_path` says whether the reply showed it, if that was the first from its path.
    pub fn note_reach(&mut self, is_everywhere: bool, on_new_path: Option<bool>) {
        self.new_paths = on_new_path.map_or(self.new_paths, |is_shown| self.new_paths << 1 | u32::from(is_shown));
        (self.is_everywhere, self.is_general) = (is_everywhere, is_everywhere || self.is_walked());
    }

    fn is_walked(&self) -> bool {
        self.new_paths.count_ones() >= PATHS_OF_A_WALK
    }

    pub fn name(&self) -> &str {
        &self.told.name
    }

    pub fn limit(&self) -> Option<u64> {
        self.told.limit
    }

    pub fn is_of(&self, allowance: &Allowance) -> bool {
        self.told.name == allowance.name && self.told.limit == allowance.limit
    }

    pub fn has_reset(&self, now: Time) -> bool {
        self.resets_at <= now
    }

    /// For choosing which count to forget: the least is the one that has been of no use for longest.
    pub fn worth(&self, now: Time) -> (bool, Time) {
        (!self.has_reset(now), self.told_at)
    }

    /// Whether an attempt started so long after the last word that its reply overrules it.
    pub fn is_outdated_by(&self, started_at: Time) -> bool {
        started_at > self.told_at && started_at >= self.told_at + self.patience.min(UNSURE_PATIENCE)
    }

    /// What the server certainly has at that moment, with nothing in flight taken off.
    fn level(&self, at: Time) -> u64 {
        let Allowance { limit, remaining, window, refills, .. } = self.told;
        let limit = limit.unwrap_or(remaining).max(remaining);
        match window {
            _ if refills && at < self.resets_at => {
                let gained = u128::from(limit - remaining) * u128::from((at - self.told_at).0);
                remaining + (gained / u128::from((self.resets_at - self.told_at).0)) as u64
            }
            _ if refills => limit,
            Some(window) if self.resets_at + window <= at => limit,
            _ => remaining,
        }
    }

    /// When the level reaches that, or else the reset.
    fn reaches(&self, level: u64) -> Time {
        let Allowance { limit, remaining, refills, .. } = self.told;
        let Some(limit) = limit.filter(|limit| refills && level <= *limit && remaining < level) else {
            return self.resets_at;
        };
        let span = u128::from(level - remaining) * u128::from((self.resets_at - self.told_at).0);
        self.told_at + Span(span.div_ceil(u128::from(limit - remaining)) as u64)
    }

    pub fn blocked(&self, now: Time, charge: Charge, yields: bool) -> Option<Blocked> {
        let is_in_walk = charge.is_guess && yields && self.is_walked();
        let is_unsure = (charge.is_guess && !is_in_walk) || self.has_reset(now);
        let asks_at = self.told_at.max(self.last_start)
            + if is_unsure { self.patience.min(UNSURE_PATIENCE) } else { self.patience };
        // If the last new path spent none of this count, the next may not either.
        let may_ask_now = self.in_flight == 0 && (self.has_reset(now) || (is_in_walk && self.new_paths & 1 == 0));
        let is_held = !charge.is_guess || self.is_everywhere || is_in_walk;
        if charge.cost == 0 || !is_held || asks_at <= now || may_ask_now {
            return None;
        }
        let (level, limit) = (self.level(now), self.told.limit.unwrap_or(u64::MAX));
        let scout = self.scouts_at.filter(|at| now < *at);
        let needed = charge.cost.min(limit).saturating_add(self.in_flight);
        let is_untouched = level >= limit && self.in_flight == 0;
        let reserve = self.told.limit.filter(|_| yields && !is_untouched).map_or(0, reserve_of);
        let (by, needed, until) = match scout {
            _ if level < needed => (Blocker::Learned, needed, Time::NEVER),
            _ if level < needed.saturating_add(reserve) => {
                (Blocker::Reserve, needed.saturating_add(reserve), Time::NEVER)
            }
            Some(scout) if level == needed => (Blocker::Learned, needed, scout),
            _ => return None,
        };
        // A call that is held only because it yields must keep back no call that does not.
        let by = if charge.is_guess && !self.is_everywhere { Blocker::Reserve } else { by };
        let full_at = self.resets_at + self.told.window.unwrap_or(Span::FOREVER);
        let changes = [until, asks_at, self.reaches(needed), self.resets_at, full_at];
        Some(by.until(changes.into_iter().filter(|at| *at > now).min().unwrap_or(Time::NEVER)))
    }

    pub fn note_start(&mut self, started_at: Time, cost: u64) {
        self.in_flight = self.in_flight.saturating_add(cost.min(DEAREST));
        self.last_start = self.last_start.max(started_at);
    }

    /// `is_spent` when the server may have counted the attempt, and has not said so.
    pub fn note_end(&mut self, cost: u64, is_spent: bool) {
        self.in_flight = self.in_flight.saturating_sub(cost.min(DEAREST));
        self.told.remaining = self.told.remaining.saturating_sub(if is_spent { cost } else { 0 });
    }

    /// Plans a scout, if the attempt of that reply has opened the window and so shows how long it is.
    pub fn note_opening(&mut self, now: Time, started_at: Time, cost: u64, told: &Allowance) {
        let Some(limit) = told.limit.filter(|limit| told.remaining.checked_add(cost) == Some(*limit)) else { return };
        let length = match told.reset_in {
            // It was measured against `Date`, which is rounded too, the other way.
            Some(Span(micros)) if micros.is_multiple_of(SECOND.0) => Span(micros.saturating_sub(SECOND.0)),
            _ => Span((self.resets_at - started_at).0 / SECOND.0 * SECOND.0),
        };
        let starts = limit / cost.max(1);
        // A scout costs the window one start, and gains it up to a second.
        let pays = self.was_used_up.unwrap_or(starts >= ROOMY_STARTS) && starts > length.0 / SECOND.0;
        if pays && self.may_scout && told.is_rounded && !told.refills && (SECOND..=SHORT_WINDOW).contains(&length) {
            self.scouts_at = self.scouts_at.or(Some(now + length).filter(|at| *at < self.resets_at));
        }
    }

    /// From the reply to an attempt of that cost. Replies can overtake each other, so within a window it only falls,
    /// unless the last word is too old for that.
    pub fn tell(&mut self, now: Time, started_at: Time, cost: u64, told: Allowance) {
        let resets_at = now + told.resets_in();
        let is_newest = started_at >= self.told_at;
        // Resets are often rounded to whole seconds.
        let slack = if is_newest { Span::millis(900) } else { Span::millis(1_500) };
        let is_new_window = started_at >= self.resets_at || resets_at - self.resets_at > slack;
        // An attempt that began before the last reply may have been counted before that one was.
        let has_seen_all = started_at >= std::mem::replace(&mut self.heard_at, now);
        if told.refills || told.reset_in.is_none() {
            if has_seen_all || told.remaining <= self.level(now) {
                (self.told, self.told_at, self.resets_at) = (told, now, resets_at);
            }
        } else if is_new_window {
            (self.was_used_up, self.scouts_at) = (Some(self.told.remaining <= cost), None);
            (self.told_at, self.resets_at) = (now, resets_at);
            self.note_opening(now, started_at, cost, &told);
            self.told = told;
        } else if is_newest || self.resets_at - resets_at <= slack {
            self.may_scout &= self.scouts_at.is_none_or(|at| started_at < at);
            if told.remaining < self.told.remaining || self.is_outdated_by(started_at) {
                self.told.remaining = told.remaining;
            }
            (self.told_at, self.resets_at) = (now, self.resets_at.min(resets_at));
            self.note_opening(now, started_at, cost, &told);
        }
    }

    /// What remains, and when more will.
    pub fn state(&self, now: Time) -> (u64, Span) {
        let level = if self.has_reset(now) { self.limit().unwrap_or(self.level(now)) } else { self.level(now) };
        (level.saturating_sub(self.in_flight), self.resets_at - now)
    }
}

impl Allowance {
    fn resets_in(&self) -> Span {
        self.reset_in.or(self.window).unwrap_or(UNSURE_PATIENCE)
    }
}
