//! One service's lease: when to renew it, what to ask for, and what to make of the answer.

use serde::Serialize;

use super::bell::Bell;
use super::fleet::{Fleet, LAPSE, Notice, Problem};
use super::holding::{Holding, Load};
use super::link::{GAP, Link, PATIENCE};
use super::message::{Amounts, Grant, MILLION, Request};
use super::pauses::{PauseNews, Pauses};
use super::portion::{Occasion, Refusal};
use crate::engine::admission::blocker::Blocked;
use crate::engine::time::{Span, Time};

/// How often a process that could start a call asks, and so how soon it hears of a pause.
const RENEWAL: Span = Span::millis(100);
/// How often one that waits out a pause asks whether it still holds.
const IN_PAUSE: Span = Span::millis(200);
/// How often one that only has calls running says so.
const HEARTBEAT: Span = Span::millis(1_000);
/// How long after its last start a process keeps its share for the next.
const LINGER: Span = Span::millis(500);
/// A share is used for this long at most after it was asked for, which is well before Redis lets it lapse.
const TERM: Span = Span(LAPSE.0 / 2);

#[derive(Clone, Copy, Debug, Serialize)]
pub struct LeaseStats {
    pub processes: u64,
    pub outage: bool,
}

pub struct Lease {
    holding: Holding,
    link: Link,
    fleet: Fleet,
    pauses: Pauses,
    /// When Redis said that asking again may bring more.
    retry_at: Time,
    /// Whether Redis may be keeping anything for this process.
    is_booked: bool,
    told_running: u64,
    /// Whether each change in the number of running calls may call for a request.
    is_watching: bool,
    has_left: bool,
    starts: u64,
    /// When it was first short of a quota, since its last start.
    short_since: Option<Time>,
    bell: Bell,
}

impl Lease {
    pub(super) fn new(bell: Bell) -> Self {
        Self {
            holding: Holding::new(bell.clone()),
            link: Link::default(),
            fleet: Fleet::new(),
            pauses: Pauses::default(),
            retry_at: Time::ZERO,
            is_booked: false,
            told_running: 0,
            is_watching: true,
            has_left: false,
            starts: 0,
            short_since: None,
            bell,
        }
    }

    /// `running` is `None` for a start that needs no slot.
    pub fn blocked(&self, now: Time, running: Option<usize>, reserve: usize, yields: bool) -> Option<Blocked> {
        self.holding.blocked(now, running, reserve, yields)
    }

    pub fn spend(&mut self, now: Time, running: usize) {
        self.holding.spend(now, running);
        self.short_since = None;
        self.starts += 1;
    }

    pub fn note_running(&self) {
        if self.is_watching {
            self.bell.ring();
        }
    }

    pub fn stats(&self) -> LeaseStats {
        LeaseStats { processes: self.fleet.processes, outage: self.link.is_out() }
    }

    pub(super) fn bell(&self) -> &Bell {
        &self.bell
    }

    pub(super) fn link(&mut self) -> &mut Link {
        &mut self.link
    }

    pub(super) fn pauses(&mut self) -> &mut Pauses {
        self.bell.ring();
        &mut self.pauses
    }

    /// A script that makes one call may exit without a word, and what it held would then have to lapse.
    fn may_be_one_off(&self) -> bool {
        self.starts == 1 && !self.link.is_out()
    }

    /// Whether it has a use for a share.
    fn is_active(&self, now: Time, load: Load) -> bool {
        let lingers = self.holding.last_start().is_some_and(|at| now < at + LINGER)
            && (load.running > 0 || !(self.fleet.is_crowded || self.may_be_one_off()));
        now >= load.paused_until && (load.queued > 0 || self.holding.was_refused() || lingers)
    }

    /// When to send a request. `is_unsettled` and `has_outgrown` are said of its quotas.
    pub(super) fn due(&mut self, now: Time, load: Load, is_unsettled: bool, has_outgrown: bool) -> Time {
        let (is_active, share) = (self.is_active(now, load), self.holding.share());
        self.is_watching = !is_active || self.fleet.is_crowded || self.told_running > share.slots || self.starts <= 1;
        let has_news = match self.link.is_out() {
            true => self.pauses.is_untold() && self.pauses.is_on(now),
            false => self.pauses.is_untold() || is_unsettled,
        };
        let is_waiting = load.queued > 0 || self.holding.was_refused();
        if !(is_active || is_waiting || has_news || self.is_booked || load.running > 0 || self.link.is_waiting()) {
            return Time::NEVER;
        }
        let holds_slots = share.slots > 0 || self.told_running > 0;
        if self.may_be_one_off() && holds_slots && !is_active && load.running == 0 && !self.link.is_waiting() {
            return now;
        }
        let has_freed_slots = load.running.max(share.slots) < self.told_running;
        let is_urgent = self.pauses.is_untold()
            || has_freed_slots
            || load.running > self.told_running.max(share.slots)
            || if is_active { has_outgrown || self.holding.has_outgrown() } else { self.holding.has_claim() };
        let interval = match () {
            _ if is_urgent => GAP,
            _ if is_active && share.burst == 0 => self.retry_at - self.link.sent_at(),
            _ if is_active => RENEWAL.min(self.retry_at - self.link.sent_at()),
            _ if is_waiting => IN_PAUSE.min(load.paused_until - self.link.sent_at()),
            _ if is_unsettled => RENEWAL,
            _ => HEARTBEAT,
        };
        self.link.due(now, interval)
    }

    /// Whether a coordinator that has closed should say so: at once, and again when its last operation has ended.
    pub(super) fn must_leave(&mut self, now: Time, load: Load, is_unsettled: bool) -> bool {
        self.is_watching = true;
        if std::mem::replace(&mut self.has_left, true) {
            return self.told_running > 0 && load.running == 0;
        }
        is_unsettled || self.is_booked || self.pauses.is_untold() || self.fleet.was_renewed_within(now, LAPSE)
    }

    /// Whether its shares may have gone to others.
    pub(super) fn has_lapsed(&self, now: Time) -> bool {
        !self.link.is_out() && !self.fleet.was_renewed_within(now, TERM)
    }

    /// Whether it had stopped probing, so that its equal share is good only if Redis is still away.
    fn has_stale_fallback(&self, at: Time) -> bool {
        self.link.is_out() && !self.holding.is_usable(at)
    }

    /// Gives a request without its quotas, and what they need to know.
    pub(super) fn request(
        &mut self,
        now: Time,
        number: u64,
        load: Load,
        refusal: Option<Refusal>,
        is_closing: bool,
    ) -> (Request, Occasion) {
        let is_active = !is_closing && self.is_active(now, load);
        if self.has_lapsed(now) {
            self.holding.resize(now, Amounts::NONE, 0);
            self.holding.take_spilled(now);
        } else if !is_active && !self.link.is_out() {
            self.holding.resize(now, Amounts::NONE, 0);
        }
        // A process that asks in time goes on meanwhile. One that was stalled has old news, and waits.
        if self.holding.is_usable(now) && !self.link.is_waiting() {
            self.holding.use_until(now + PATIENCE + if self.link.is_out() { RENEWAL } else { Span::ZERO });
        }
        (self.is_booked, self.told_running) = (is_active || load.running > 0, load.running);
        let (resume, pause) = self.pauses.request(now);
        let request = Request {
            number,
            expires: self.link.send(now, number),
            epoch: self.fleet.epoch,
            processes: self.fleet.processes,
            careful: self.link.is_out() || self.fleet.is_careful(now),
            closing: is_closing,
            held: if is_active && !self.has_stale_fallback(now) { self.holding.share() } else { Amounts::NONE },
            want: self.holding.want(now, is_active.then_some(load)),
            running: load.running,
            tokens: self.holding.take_spilled(now),
            owed: self.holding.owed(load.running),
            reserve: self.holding.reserve(now, load),
            quotas: Default::default(),
            pause,
            resume,
        };
        self.short_since = self.short_since.or(refusal.and(Some(now))).filter(|_| is_active);
        let (waited, is_alone) = (now - self.short_since.unwrap_or(now), self.fleet.is_alone);
        (request, Occasion { number, queued: load.queued, is_active, is_alone, is_closing, refusal, waited })
    }

    pub(super) fn is_forgotten_by(&self, grant: &Grant) -> bool {
        self.fleet.is_forgotten_by(grant)
    }

    pub(super) fn accept(&mut self, now: Time, grant: &Grant, paused_until: Time) -> (Vec<Notice>, PauseNews) {
        let (sent_at, is_forgotten) = (self.link.sent_at(), self.is_forgotten_by(grant));
        if self.has_stale_fallback(sent_at) {
            self.holding.resize(now, Amounts::NONE, 0);
            self.holding.take_spilled(now);
        }
        self.link.note_reply(now, grant.now);
        self.link.succeed();
        self.retry_at = now + Span::millis(grant.retry.into()).min(HEARTBEAT);
        self.holding.accept(now, grant);
        self.holding.use_until((now.max(sent_at + RENEWAL) + RENEWAL).min(sent_at + TERM));
        self.holding.forget_refusals();
        let pause = self.pauses.accept(now, grant, now - sent_at, paused_until);
        if is_forgotten {
            self.pauses.tell_again(now);
        }
        (self.fleet.accept(now, sent_at, grant), pause)
    }

    /// Falls back on an equal share of `own` limits, or of the lower ones that it has heard of.
    pub(super) fn fail(
        &mut self,
        now: Time,
        own: Amounts,
        problem: Problem,
        message: Option<String>,
    ) -> Option<Notice> {
        let (limits, processes) = (own.lower(self.fleet.limits), self.fleet.processes);
        let is_empty_handed = self.holding.share().burst == 0;
        let tokens = if is_empty_handed { limits.burst * MILLION / processes } else { 0 };
        self.holding.resize(now, limits.divided_among(processes), tokens);
        self.holding.take_spilled(now);
        self.holding.forget_refusals();
        self.link.fail(now);
        // One that lets its next probe go by asks first, since Redis may be back, and the share with others.
        self.holding.use_until(self.link.due(now, GAP).max(now) + RENEWAL);
        self.fleet.note_outage(problem, message)
    }
}
