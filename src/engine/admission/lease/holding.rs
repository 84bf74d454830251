//! A process's part of a service's slots and bucket, and what it would like to have.

use std::cell::Cell;

use super::bell::Bell;
use super::clicks::Clicks;
use super::message::{Amounts, Grant, MILLION, Owed, Reserve};
use super::usage::Usage;
use crate::engine::admission::blocker::{Blocked, Blocker};
use crate::engine::admission::bucket::Bucket;
use crate::engine::time::Time;

/// What the service's calls are doing in this process.
#[derive(Clone, Copy)]
pub struct Load {
    pub running: u64,
    pub queued: u64,
    pub reserve: u64,
    pub paused_until: Time,
}

/// One fact about slots, and the same about tokens.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Both {
    slots: bool,
    tokens: bool,
}

pub struct Holding {
    share: Amounts,
    bucket: Bucket,
    /// Nothing starts from then on, since Redis may have news.
    usable_until: Time,
    /// Tokens that no longer fit, and go back with the next request.
    spilled: u64,
    /// Rate that it has let go of, and when. Redis books it until the next request, so its tokens go back too.
    unused: (u64, Time),
    wanted: Amounts,
    /// What a start was short of since the last reply.
    refused: Cell<Both>,
    /// Whether a call has started since the process last had none.
    has_used: Both,
    clicks: Clicks,
    /// The most slots of its share that calls which yield must leave free.
    most_reserved: u64,
    usage: Usage,
    most_running: u64,
    last_start: Option<Time>,
    bell: Bell,
}

impl Holding {
    pub fn new(bell: Bell) -> Self {
        Self {
            share: Amounts::NONE,
            bucket: Bucket::empty(),
            usable_until: Time::ZERO,
            spilled: 0,
            unused: (0, Time::ZERO),
            wanted: Amounts::NONE,
            refused: Cell::default(),
            has_used: Both::default(),
            clicks: Clicks::default(),
            most_reserved: 0,
            usage: Usage::default(),
            most_running: 0,
            last_start: None,
            bell,
        }
    }

    pub fn share(&self) -> Amounts {
        self.share
    }

    pub fn last_start(&self) -> Option<Time> {
        self.last_start
    }

    pub fn is_usable(&self, now: Time) -> bool {
        now < self.usable_until
    }

    pub fn use_until(&mut self, until: Time) {
        self.usable_until = until;
    }

    /// `running` is `None` for a start that needs no slot. One that is starving yields, but has no `reserve` to keep.
    pub fn blocked(&self, now: Time, running: Option<usize>, reserve: usize, yields: bool) -> Option<Blocked> {
        let must_give_way = yields && reserve == 0 && self.clicks.has_drawn_on_reserve(now);
        let blocked =
            self.shortage(now, running, reserve).or(must_give_way.then(|| Blocker::Reserve.until(Time::NEVER)));
        if self.clicks.note(yields, blocked.is_some()) {
            self.bell.ring();
        }
        blocked
    }

    fn shortage(&self, now: Time, running: Option<usize>, reserve: usize) -> Option<Blocked> {
        let has_no_slot = running.is_some() && self.share.slots == 0;
        if !self.is_usable(now) || has_no_slot || self.share.burst == 0 {
            self.refuse(Both { slots: has_no_slot, tokens: self.share.burst == 0 || !self.is_usable(now) });
            return Some(Blocker::Share.until(Time::NEVER));
        }
        let short_of = |reserve: usize, slot: Blocker, token: Blocker| {
            let reserved = self.most_reserved.min(reserve as u64);
            if running.is_some_and(|running| running as u64 + reserved >= self.share.slots) {
                self.refuse(Both { slots: true, tokens: false });
                return Some(slot.until(Time::NEVER));
            }
            let until = self.bucket.wait(now, reserve)?;
            self.refuse(Both { slots: false, tokens: true });
            Some(token.until(until))
        };
        short_of(0, Blocker::ServiceSlot, Blocker::ServiceRate)
            .or_else(|| (reserve > 0).then(|| short_of(reserve, Blocker::Reserve, Blocker::Reserve))?)
    }

    fn refuse(&self, Both { slots, tokens }: Both) {
        let old = self.refused.get();
        let new = Both { slots: old.slots || slots, tokens: old.tokens || tokens };
        if self.refused.replace(new) != new {
            self.bell.ring();
        }
    }

    pub fn was_refused(&self) -> bool {
        self.refused.get() != Both::default()
    }

    /// Whether it is short of something of which it got all that it asked for, so that asking again should help.
    pub fn has_outgrown(&self) -> bool {
        let (refused, share, wanted) = (self.refused.get(), self.share, self.wanted);
        self.clicks.is_urgent()
            || (refused.slots && share.slots >= wanted.slots)
            || (refused.tokens && share.rate >= wanted.rate && share.burst >= wanted.burst)
    }

    pub fn spend(&mut self, now: Time, running: usize) {
        self.bucket.take(now);
        self.usage.add(1);
        self.most_running = self.most_running.max(running as u64);
        self.has_used = Both { slots: true, tokens: true };
        self.last_start = Some(now);
    }

    /// What it used lately and a little more, or much more of what it was short of. With no load, nothing.
    pub fn want(&mut self, now: Time, load: Option<Load>) -> Amounts {
        let (pace, most_running) = (self.usage.read(now), std::mem::take(&mut self.most_running));
        self.wanted = load.map_or(Amounts::NONE, |Load { running, queued, reserve, .. }| {
            let refused = self.refused.get();
            let slots = match queued {
                _ if refused.slots => (running + queued).max(self.share.slots + 1) + reserve,
                0 => most_running.max(running).max(1),
                _ => most_running.max(running) + 1 + reserve,
            };
            let (mut burst, mut rate) = (2 + (pace / 10.0) as u64, 1 + (pace * 1.25 * MILLION as f64) as u64);
            if refused.tokens {
                burst = (burst + queued + reserve).max(2 * self.share.burst);
                rate = rate.saturating_add(queued.max(1) * 10 * MILLION).max(2 * self.share.rate);
            }
            Amounts { slots, burst, rate }.lower(Amounts::MOST)
        });
        self.wanted
    }

    pub fn reserve(&mut self, now: Time, load: Load) -> Reserve {
        self.clicks.request(now, load, self.last_start)
    }

    pub fn accept(&mut self, now: Time, grant: &Grant) {
        self.resize(now, grant.share, grant.tokens);
        // The reserve is never all the slots there are, but it may be all that this process has.
        let is_kept_in_redis = self.clicks.leaves_reserve() && grant.rivals > 0;
        self.most_reserved = if is_kept_in_redis { 0 } else { grant.limits.slots.saturating_sub(1) };
    }

    /// Whether Redis may be keeping a share or a seat for it.
    pub fn has_claim(&self) -> bool {
        self.share != Amounts::NONE || self.wanted != Amounts::NONE
    }

    /// One that kept its seat for a slot that it is still using would never let a waiting process have that slot.
    pub fn owed(&self, running: u64) -> Owed {
        Owed {
            slots: self.was_refused() && !self.has_used.slots && running == 0,
            burst: self.refused.get().tokens && !self.has_used.tokens,
        }
    }

    pub fn take_spilled(&mut self, now: Time) -> u64 {
        let (rate, since) = std::mem::take(&mut self.unused);
        let gained = rate.saturating_mul((now - since).0) / MILLION;
        std::mem::take(&mut self.spilled).saturating_add(gained).min(Amounts::MOST.burst * MILLION)
    }

    /// `tokens` come with it, in millionths.
    pub fn resize(&mut self, now: Time, share: Amounts, tokens: u64) {
        self.unused = (self.share.rate.saturating_sub(share.rate), now);
        self.share = share.lower(Amounts::MOST);
        self.most_reserved = self.share.slots.saturating_sub(1);
        let spilled = self.bucket.resize(now, self.share.rate, self.share.burst, tokens);
        self.spilled = self.spilled.saturating_add(spilled);
        self.has_used.slots &= share.slots > 0;
        self.has_used.tokens &= share.burst > 0;
    }

    /// The calls that still wait will say so again.
    pub fn forget_refusals(&mut self) {
        self.refused.take();
        self.clicks.forget_refusal();
    }
}
