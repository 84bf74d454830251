//! New calls, and the values that calls get.

use std::collections::BTreeSet;

use super::accounts::Payer;
use super::history::{Identity, Moment, Origin, OriginId, Reach, Read};
use super::{SERVICES, Scene, Scope};
use crate::engine::tests::run;
use crate::engine::*;

#[derive(Clone, Copy)]
pub struct Call {
    pub flight: Option<FlightId>,
    pub outer: Option<FlightId>,
    pub scope: Scope,
    pub identity: Option<Identity>,
    pub terms: Sharing<'static>,
    pub called: Moment,
    /// It may get no value whose work began before this.
    pub newest: Moment,
    /// What the disk has for it.
    pub owed: Option<OriginId>,
    pub invalidates: Option<&'static str>,
}

/// A flight, as its host knows it.
#[derive(Debug)]
pub struct Job {
    pub work: Work,
    pub scope: Scope,
    pub identity: Option<Identity>,
    pub payer: Option<Payer>,
    pub made: Moment,
    /// Of its first attempt.
    pub started: Option<Moment>,
    /// Its first caller's, if that persists.
    pub stored_ttl: Option<Span>,
    pub is_fresh: bool,
    /// Whether another flight or a `prime` has had its key meanwhile.
    pub has_rival: bool,
    /// While the disk's answer is awaited.
    pub looks_until: Time,
    pub gives_up_at: Option<Time>,
    /// For a member.
    pub turn: u32,
    pub load: Option<FlightId>,
    pub is_busy: bool,
    pub is_stopped: bool,
    pub calls_to_make: u32,
    pub reads: BTreeSet<Read>,
    pub has_exact_reads: bool,
    pub result: Option<OriginId>,
    pub invalidates: Vec<&'static str>,
}

impl Scene {
    pub(super) fn call(&mut self) {
        if self.calls.len() < self.most_calls { self.call_from(None) } else { self.work() }
    }

    fn draw_call(&mut self, work: Work, outer: Option<FlightId>) -> (Submission<'static>, Option<Call>) {
        let dice = &mut self.dice;
        let key = dice.pick(self.keys);
        let terms = Sharing {
            key: key.as_bytes(),
            form: work as u8,
            variant: Some(b""),
            ttl: dice.millis(&[0, 100, 2_000, 600_000, 600_000]),
            stale_while_revalidate: dice.millis(&[0, 0, 0, 60_000]),
            stale_if_error: dice.millis(&[0, 0, 60_000]),
            cooldown: dice.millis(&[0, 0, 0, 300]),
            is_fresh: dice.one_in(7),
            persists: !dice.one_in(5),
        };
        let is_keyed = work == Work::Member || !dice.one_in(8);
        let service = (work == Work::Request).then(|| dice.pick(&SERVICES));
        let invalidates = dice.maybe(if is_keyed { 100 } else { 4 }, self.keys);
        let recent = &self.accounts.generations[self.accounts.generations.len().saturating_sub(3)..];
        let (choice, scope) = match (dice.maybe(4, self.scopes), dice.maybe(6, recent)) {
            (Some(name), _) => (ScopeChoice::Named(name.as_bytes()), Some(name)),
            (_, Some(generation)) => (ScopeChoice::Account(generation), self.accounts.scope_of(generation)),
            _ => (ScopeChoice::Inherited, Some(outer.map_or(self.accounts.current, |id| self.jobs[&id].scope))),
        };
        let submission = Submission {
            work,
            lane: service.map(|_| LaneId(2)),
            service: service.map(str::as_bytes),
            scope: choice,
            outer,
            timeout: Some(Span::FOREVER),
            method: if service.is_some() { Method::Revalidating } else { Method::Other },
            sharing: is_keyed.then_some(terms),
            invalidates: Vec::from_iter(invalidates.map(|prefix| prefix.as_bytes().into())),
            batch: (work == Work::Member).then_some(Batch { id: 0, max_size: usize::MAX, window: Span::ZERO }),
            ..run()
        };
        let call = scope.map(|scope| {
            let identity = is_keyed.then_some(Identity { scope, key, form: terms.form, service });
            let is_owed = |_: &Identity| terms.persists && !terms.is_fresh;
            let owed = identity.filter(is_owed).and_then(|it| self.history.owed(self.now, &it, terms.ttl));
            let (called, newest) = (self.history.next_moment(), self.history.newest(identity));
            Call { flight: None, outer, scope, identity, terms, called, newest, owed, invalidates }
        });
        (submission, call)
    }

    pub(super) fn call_from(&mut self, outer: Option<FlightId>) {
        let work = self.dice.pick(&self.works);
        let (mut submission, call) = self.draw_call(work, outer);
        let Some(mut call) = call else {
            submission.invalidates.clear();
            return assert_eq!(self.engine.submit(self.now, submission), Outcome::Refused(Reason::StaleAccount));
        };
        let service = SERVICES.into_iter().find(|name| submission.service == Some(name.as_bytes()));
        let outcome = self.engine.submit(self.now, submission);
        if let Outcome::Leading { flight, .. } | Outcome::Answered { renewal: Some(flight), .. } = outcome {
            let has_rival = self.note_rival(call.identity);
            let payer = service.map(|service| self.accounts.payer(service, call.scope));
            let (stored_ttl, job) = (call.terms.persists.then_some(call.terms.ttl), self.new_job(work, call.scope));
            let (identity, is_fresh) = (call.identity, call.terms.is_fresh);
            self.jobs.insert(flight, Job { identity, payer, stored_ttl, is_fresh, has_rival, ..job });
        }
        match outcome {
            Outcome::Answered { value, source, .. } => self.resolve(&call, value, source),
            Outcome::Refused(reason) => self.reject(&call, reason),
            Outcome::Leading { call: id, flight } | Outcome::Joined { call: id, flight } => {
                assert_eq!((self.jobs[&flight].scope, self.jobs[&flight].identity), (call.scope, call.identity));
                call.owed.take_if(|_| matches!(outcome, Outcome::Joined { .. }));
                self.calls.insert(id, Call { flight: Some(flight), ..call });
            }
        }
        self.take_actions();
        match outcome {
            Outcome::Answered { .. } | Outcome::Refused(_) => self.invalidate_for(call.invalidates),
            Outcome::Leading { flight, .. } if call.owed.is_some() => {
                assert!(self.now < self.jobs[&flight].looks_until, "the disk has it, and was not asked");
            }
            _ => {}
        }
        self.carry_out();
    }

    pub(super) fn prime(&mut self) {
        let (submission, Some(call)) = self.draw_call(Work::Member, None) else { return };
        self.note_rival(call.identity);
        let origin = self.history.add(Origin {
            identity: call.identity,
            started: call.called,
            made_at: self.now,
            reads: call.identity.iter().map(|it| (it.scope, it.key, call.called)).collect(),
            has_exact_reads: true,
        });
        if call.terms.persists {
            self.history.promise(origin, call.terms.ttl);
        }
        let value = self.history.hand_over(Some(origin));
        self.command(Command::Prime(submission, Success { value, bytes: 10, etag: None }));
        self.carry_out();
    }

    /// Says whether any flight has that key.
    fn note_rival(&mut self, identity: Option<Identity>) -> bool {
        let rivals = self.jobs.values_mut().filter(|job| identity.is_some() && job.identity == identity);
        rivals.map(|job| job.has_rival = true).count() > 0
    }

    pub(super) fn new_job(&mut self, work: Work, scope: Scope) -> Job {
        Job {
            work,
            scope,
            identity: None,
            payer: None,
            made: self.history.next_moment(),
            started: None,
            stored_ttl: None,
            is_fresh: false,
            has_rival: false,
            looks_until: Time::ZERO,
            gives_up_at: None,
            turn: self.turn,
            load: None,
            is_busy: false,
            is_stopped: false,
            calls_to_make: 0,
            reads: BTreeSet::new(),
            has_exact_reads: true,
            result: None,
            invalidates: Vec::new(),
        }
    }

    pub(super) fn resolve(&mut self, call: &Call, value: ValueId, source: Source) {
        self.history.check(value, call.identity, call.called);
        let (origin, terms) = (self.history.origin(value), call.terms);
        assert!(call.newest <= origin.started, "{origin:?} came back after a newer value was stored");
        let age = self.now - origin.made_at;
        let is_on_its_terms = match source {
            Source::Network | Source::Joined => {
                call.flight.and_then(|id| self.jobs[&id].result) == Some(self.history.origin_id(value))
            }
            Source::Cache | Source::Disk => !terms.is_fresh && age < terms.ttl,
            Source::Stale => {
                let revalidating = if terms.is_fresh { Span::ZERO } else { terms.stale_while_revalidate };
                let grace = revalidating.max(terms.stale_if_error);
                grace > Span::ZERO && age < terms.ttl + grace
            }
        };
        assert!(is_on_its_terms, "{origin:?} was served as {source:?} at the age of {age:?}");
        if let Some(outer) = call.outer.and_then(|id| self.jobs.get_mut(&id)) {
            outer.reads.extend(&origin.reads);
            outer.has_exact_reads &= origin.has_exact_reads && source != Source::Stale;
        }
    }

    pub(super) fn reject(&mut self, call: &Call, reason: Reason) {
        let config = |name| self.config.services.iter().find(|it| Some(&*it.0) == name).map(|it| &it.1);
        let may_be_down = call.identity.is_none_or(|it| config(it.service).is_some_and(|it| it.breaker.is_some()));
        let is_part_of_stopped = call.outer.is_some_and(|id| self.jobs.get(&id).is_none_or(|job| job.is_stopped));
        let is_deserved = match reason {
            Reason::StaleAccount | Reason::Closed => self.ending.contains(&call.scope),
            Reason::ServiceDown => may_be_down && (call.flight.is_some() || call.owed.is_none()),
            Reason::QueueFull(_) => call.flight.is_some() || call.owed.is_none(),
            Reason::Cycle => call.outer.is_some(),
            Reason::Error(_) => call.flight.is_some() || (call.identity.is_some() && !call.terms.is_fresh),
            Reason::RefreshOverdue => call.flight.is_some(),
            _ => false,
        };
        assert!(is_deserved || is_part_of_stopped, "a call in {:?} was rejected as {reason:?}", call.scope);
        call.outer.and_then(|id| self.jobs.get_mut(&id)).into_iter().for_each(|outer| outer.has_exact_reads = false);
    }

    pub(super) fn invalidate_for(&mut self, prefixes: impl IntoIterator<Item = &'static str>) {
        prefixes.into_iter().for_each(|prefix| self.history.forget(prefix, None, Reach::Unflushed));
    }
}
