//! A process's part of a quota.
//!
//! Redis counts all that a process holds as if it were being spent right now. The process hands its spending over
//! afterwards, with the moments from which it counts, and only then does it begin to age there.

use std::cell::Cell;

use super::bell::Bell;
use super::message::{QuotaGrant, QuotaRequest, Spent, millis};
use super::usage::Usage;
use crate::engine::admission::blocker::{Blocked, Blocker};
use crate::engine::admission::window::{Window, reserve_of};
use crate::engine::config::QuotaLimit;
use crate::engine::time::{Span, Time};

/// A process that is alone keeps the spending of a quota this short, and so can spend again the moment that it has
/// aged. Through Redis, each round would lose a round trip.
const SHORT: Span = Span::millis(2_000);
/// A block should last this many seconds, which is until a renewal that is late.
const BLOCK_LASTS: f64 = 0.3;
/// Blocks begin small, since one that dies with its process counts as spent.
const FIRST_BLOCK: u64 = 8;
/// Spending is handed over in this many lumps at most.
const LUMPS: usize = 32;

/// What the process is about to tell Redis.
#[derive(Clone, Copy)]
pub struct Occasion {
    pub number: u64,
    pub queued: u64,
    pub is_active: bool,
    pub is_alone: bool,
    pub is_closing: bool,
    /// The strongest, of all its quotas.
    pub refusal: Option<Refusal>,
    pub waited: Span,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Refusal {
    may_use_reserve: bool,
    cost: u64,
}

/// How much may be spent while Redis is away.
struct Ration {
    processes: u64,
    equal_share: u64,
    /// For as long as what the others were known to have spent still counts, the most that this one may have spent.
    most_own: u64,
}

pub struct Portion {
    /// The one that all keep to.
    limit: QuotaLimit,
    /// The most that `kept` may hold.
    share: u64,
    /// Spending that has not been handed over.
    kept: Window,
    /// Spending that has been, in requests that have had no answer: a request's number, a moment and an amount.
    handed: Vec<(u64, Time, u64)>,
    /// What Redis had left at `heard_at`.
    free: u64,
    heard_at: Option<Time>,
    ration: Option<Ration>,
    /// When its equal shares will have paid for a call that cost more than one of them.
    in_debt_until: Time,
    refused: Cell<Option<Refusal>>,
    is_claimed: bool,
    /// The share that would have met the last request's need.
    needed: u64,
    usage: Usage,
    /// Of the last call that started or was refused.
    last_cost: u64,
    bell: Bell,
}

impl Portion {
    /// `own` is all that the process has spent.
    pub fn new(limit: QuotaLimit, own: &Window, bell: Bell) -> Self {
        Self {
            limit,
            share: 0,
            kept: own.clone(),
            handed: Vec::new(),
            free: limit.limit,
            heard_at: None,
            ration: None,
            in_debt_until: Time::ZERO,
            refused: Cell::new(None),
            is_claimed: false,
            needed: 0,
            usage: Usage::default(),
            last_cost: 0,
            bell,
        }
    }

    pub fn spend(&mut self, now: Time, counts_from: Time, cost: u64) {
        self.kept.forget_aged(now);
        self.kept.add(counts_from, cost);
        self.usage.add(cost);
        self.last_cost = cost;
        if let Some(ration) = self.ration.as_ref().filter(|ration| cost > ration.equal_share) {
            let QuotaLimit { limit, per } = self.limit;
            let windows = cost.min(limit).saturating_mul(ration.processes).div_ceil(limit.max(1));
            self.in_debt_until = now + Span(per.0.saturating_mul(windows));
        }
    }

    /// A start turns out to count from an earlier moment.
    pub fn redate(&mut self, old: Time, new: Time, cost: u64) {
        if self.kept.remove(old, cost) {
            self.kept.add(new, cost);
        }
    }

    pub fn blocked(&self, now: Time, cost: u64, yields: bool, own: &Window) -> Option<Blocked> {
        // Another process may have a limit that is below the cost.
        let limit = self.limit.limit;
        let cost = cost.min(limit);
        let fits = |window: &Window, most: u64| {
            most.checked_sub(cost).map_or(Some(Time::NEVER), |room| window.falls_to(now, room))
        };
        if let Some(Ration { equal_share, most_own, .. }) = self.ration {
            let until = fits(own, most_own).map(|until| until.min(self.news_ends_at()));
            let until = until.max(Some(self.in_debt_until)).filter(|until| *until > now);
            return self.kept.blocked(now, equal_share, cost, yields).or(until.map(|it| Blocker::Quota.until(it)));
        }
        let left = self.share.saturating_add(self.free);
        let beside_reserve = left.saturating_sub(reserve_of(limit)).max(if left >= limit { cost } else { 0 });
        let by = if fits(&self.kept, left).is_some() { Blocker::Quota } else { Blocker::Share };
        let blocked = (fits(&self.kept, self.share).map(|until| by.until(until)))
            .or_else(|| yields.then(|| fits(&self.kept, beside_reserve))?.map(|until| Blocker::Reserve.until(until)))?;
        let refusal = Some(Refusal { may_use_reserve: !yields, cost });
        if self.refused.get() < refusal {
            self.refused.set(refusal);
            self.bell.ring();
        }
        Some(blocked)
    }

    /// When all that Redis last knew to be spent has aged.
    fn news_ends_at(&self) -> Time {
        self.heard_at.map_or(Time::ZERO, |at| at + self.limit.per)
    }

    pub fn refusal(&self) -> Option<Refusal> {
        self.refused.get()
    }

    /// Whether it is short though it got what it needed, so that asking again should help.
    pub fn has_outgrown(&self) -> bool {
        self.refused.get().is_some() && self.share >= self.needed
    }

    /// Whether Redis has yet to hear the last of it.
    pub fn is_unsettled(&self, now: Time) -> bool {
        self.share > 0 || !self.handed.is_empty() || self.kept.counted(now) > 0
    }

    /// The limit, and what is left of it as far as this process knows.
    pub fn state(&self, now: Time) -> (u64, u64) {
        let free = if now < self.news_ends_at() { self.free } else { self.limit.limit };
        let left = self.ration.as_ref().map_or(self.share.saturating_add(free), |ration| ration.equal_share);
        (self.limit.limit, left.saturating_sub(self.kept.counted(now)))
    }

    pub fn request(&mut self, now: Time, occasion: Occasion) -> QuotaRequest {
        let Occasion { number, queued, is_active, is_alone, is_closing, .. } = occasion;
        let keeps = self.ration.is_some() || (is_active && is_alone && self.limit.per <= SHORT);
        if is_closing || (!keeps && self.handed.is_empty()) {
            self.hand_over(now, number, if is_closing { Time::NEVER } else { now });
        }
        // A command that is sent in an outage may land when nobody listens, so it asks for nothing.
        let is_asking = is_active && self.ration.is_none();
        let refusal = self.refused.get().filter(|_| is_asking);
        let (cost, recent, limit) = (refusal.map_or(0, |it| it.cost), self.usage.recent(), self.limit.limit);
        self.last_cost = refusal.map_or(self.last_cost, |refusal| refusal.cost);
        let block = ((self.usage.read(now) * BLOCK_LASTS) as u64).max(self.last_cost);
        let block = match refusal {
            Some(_) => block.max(recent.saturating_mul(3)).max(cost.saturating_mul(queued.clamp(1, FIRST_BLOCK))),
            None if is_asking => block,
            None => 0,
        };
        // Two could wait for ever if each kept a rest that is too small for its call, or a quota that the other needs.
        let gives_way = (refusal.is_some() && !is_alone) || (occasion.refusal.is_some() && self.is_claimed);
        // Redis waives the reserve only while nobody holds any of the quota.
        let needs_waiver = refusal.is_some_and(|it| !it.may_use_reserve && cost > limit - reserve_of(limit));
        let most_spare = if gives_way || needs_waiver { 0 } else { block };
        let spent = self.kept.counted(now);
        let spare = self.share.saturating_sub(spent).min(most_spare);
        self.share = spent + spare;
        let need = cost.saturating_sub(spare);
        self.needed = self.share + need.max(refusal.is_some().into());
        let spent = self.handed.iter().map(|&(number, moment, amount)| Spent {
            number,
            ago: (now.0 as i64 - moment.0 as i64).div_euclid(1_000),
            amount,
        });
        QuotaRequest {
            held: self.share,
            need,
            want: block.min(limit).saturating_sub(spare).max(need),
            yields: occasion.refusal.is_some_and(|refusal| !refusal.may_use_reserve),
            waited: millis(occasion.waited),
            spent: spent.collect(),
        }
    }

    /// A lump counts from the last of its moments.
    fn hand_over(&mut self, now: Time, number: u64, until: Time) {
        let spending = self.kept.take_until(now, until);
        for lump in spending.chunks(spending.len().div_ceil(LUMPS).max(1)) {
            let amount = lump.iter().map(|(_, amount)| amount).sum();
            self.handed.push((number, lump[lump.len() - 1].0, amount));
            self.share = self.share.saturating_sub(amount);
        }
    }

    pub fn accept(&mut self, now: Time, grant: QuotaGrant) {
        (self.limit, self.share, self.free) = (grant.terms.into(), grant.share, grant.free);
        (self.heard_at, self.is_claimed) = (Some(now), grant.claimed);
        self.kept.set_span(self.limit.per);
        self.handed.clear();
        self.ration = None;
        self.refused.set(None);
    }

    /// Redis has lost its log, so it must be told of all that the process has spent.
    pub fn tell_again(&mut self, own: &Window) {
        self.kept = own.clone();
        self.kept.set_span(self.limit.per);
        self.needed = 0;
    }

    /// What it has not spent may have gone to others.
    pub fn lapse(&mut self) {
        self.share = 0;
    }

    /// `own_limit` is the one that this process was given.
    pub fn ration(&mut self, now: Time, processes: u64, own_limit: QuotaLimit, own: &Window) {
        if self.heard_at.is_none() {
            (self.limit, self.free) = (own_limit, own_limit.limit);
        }
        let spare = self.share.saturating_sub(self.kept.counted(now));
        let most_own = own.counted(now).saturating_add(spare).saturating_add(self.free / processes);
        let most_own = self.ration.as_ref().map_or(most_own, |ration| ration.most_own);
        self.ration = Some(Ration { processes, equal_share: self.limit.limit / processes, most_own });
    }
}
