//! The inputs that move flights along: the ends of attempts, the disk's answers, and time.

use super::Scene;
use super::calls::{Call, Job};
use super::history::Origin;
use crate::engine::tests::failure;
use crate::engine::*;

const THROTTLE: Span = Span::millis(400);

impl Scene {
    /// Now and then an operation ends without waiting for its calls.
    pub(super) fn work(&mut self) {
        let is_hasty = self.dice.one_in(16);
        let Some(id) = self.pick_job(|job, has_calls| job.calls_to_make > 0 || !has_calls || is_hasty) else { return };
        match &mut self.jobs.get_mut(&id).unwrap().calls_to_make {
            0 => self.succeed(id),
            calls_to_make => {
                *calls_to_make -= 1;
                self.call_from(Some(id));
            }
        }
    }

    /// Says whether the engine still wants to hear how it went.
    fn end_attempt(&mut self, id: FlightId) -> bool {
        let job = self.jobs.get_mut(&id).unwrap();
        (job.is_busy, job.calls_to_make) = (false, 0);
        job.payer.into_iter().for_each(|payer| self.accounts.budget(payer).running -= 1);
        let is_stopped = job.is_stopped;
        if is_stopped {
            self.report(id, Report::Ended);
        }
        !is_stopped
    }

    pub(super) fn succeed(&mut self, id: FlightId) {
        if !self.end_attempt(id) {
            return;
        }
        let Job { work, scope, .. } = self.jobs[&id];
        if work == Work::Refresh {
            let (token, headers) = self.new_token();
            let account = self.accounts.account(scope);
            (account.token, account.refresh) = (token, None);
            self.engine.command(self.now, Command::UpdateCredentials(account.generation, headers));
        }
        self.report_success(id);
        self.settle_members(id);
    }

    fn report_success(&mut self, id: FlightId) {
        let (has_calls, job) = (self.has_calls(id), self.jobs.get_mut(&id).unwrap());
        let (identity, started) = (job.identity, job.started.unwrap());
        let reads = job.reads.iter().copied().chain(identity.map(|it| (it.scope, it.key, started))).collect();
        let has_exact_reads = job.has_exact_reads && !has_calls;
        let origin = self.history.add(Origin { identity, started, made_at: self.now, reads, has_exact_reads });
        job.result = Some(origin);
        let is_sure_to_be_kept = has_exact_reads && !job.has_rival && self.history.is_quiet_since(job.made);
        job.stored_ttl.filter(|_| is_sure_to_be_kept).into_iter().for_each(|ttl| self.history.promise(origin, ttl));
        let etag = (job.work == Work::Request && self.dice.one_in(3)).then(|| b"tag"[..].into());
        let value = self.history.hand_over(Some(origin));
        if is_sure_to_be_kept && job.is_fresh && identity.is_some() {
            self.history.note_stored(value);
        }
        self.report(id, Report::Succeeded(Success { value, bytes: 10, etag }));
    }

    pub(super) fn fail(&mut self) {
        let Some(id) = self.pick_job(|_, _| true).filter(|id| self.end_attempt(*id)) else { return };
        let Job { payer, scope, .. } = self.jobs[&id];
        let Some((payer, status)) = payer.zip(self.dice.maybe(1, &[401, 401, 429, 502])) else {
            self.report_failure(id, Cause::Network);
            return self.settle_members(id);
        };
        if status == 429 {
            self.accounts.budget(payer).pause(self.now, THROTTLE);
        }
        self.accounts.signed_in.entry(scope).and_modify(|account| account.was_refused |= status == 401);
        let head = Head { status, retry_after: Some(THROTTLE), is_global: false, allowances: Vec::new() };
        self.engine.report(self.now, Some(id), Report::Head(head));
        self.report_failure(id, Cause::Status { status, retry_after: None });
    }

    fn report_failure(&mut self, id: FlightId, cause: Cause) {
        let error = self.history.hand_over(None);
        self.report(id, Report::Failed(Failure { error, ..failure(cause) }));
    }

    fn settle_members(&mut self, load: FlightId) {
        while let Some((&id, _)) = self.jobs.iter().find(|(_, job)| job.load == Some(load)) {
            if self.dice.one_in(6) { self.report_failure(id, Cause::Network) } else { self.report_success(id) }
        }
    }

    pub(super) fn answer_read(&mut self) {
        let Some((id, found)) = self.disk.next_answer() else { return };
        let is_missed = self.disk.is_faulty && self.dice.one_in(8);
        let restored = found.filter(|_| !is_missed).map(|stored| Restored {
            success: Success { value: self.history.hand_over(Some(stored.origin)), bytes: 10, etag: stored.etag },
            lifetime: Lifetime { age: stored.lifetime.age + (self.now - stored.written_at), ..stored.lifetime },
            parts: stored.parts,
        });
        let is_in_time =
            self.jobs.get_mut(&id).is_some_and(|job| self.now < std::mem::replace(&mut job.looks_until, Time::ZERO));
        let is_still_owed = |call: &Call| {
            let owed = call.identity.and_then(|identity| self.history.owed(self.now, &identity, call.terms.ttl));
            call.flight == Some(id) && owed.is_some() && owed == call.owed && self.history.is_quiet_since(call.called)
        };
        let owed = self.calls.iter().find(|(_, call)| is_in_time && !is_missed && is_still_owed(call));
        let owed = owed.map(|(id, _)| *id);
        self.engine.report(self.now, Some(id), Report::Restored(restored));
        let resolved = self.take_actions();
        assert!(owed.is_none_or(|call| resolved.contains(&call)), "a call did not get what the disk had for it");
        self.carry_out();
    }

    pub(super) fn abort(&mut self) {
        let Some(call) = self.dice.maybe(1, &Vec::from_iter(self.calls.keys().copied())) else { return };
        self.engine.abort(self.now, &[call], self.history.hand_over(None));
        self.carry_out();
    }

    pub(super) fn end_turn(&mut self) {
        self.turn += 1;
        self.command(Command::EndTurn);
        self.move_clock(self.now);
    }

    pub(super) fn wait(&mut self) {
        let until = self.now + self.dice.millis(&[1, 30, 100, 500]);
        self.move_clock(until);
    }

    /// Long enough for the engine to give up on the disk, or for entries to expire.
    pub(super) fn sleep(&mut self) {
        let until = self.now + self.dice.millis(&[2_000, 2_000, 9_999, 10_000, 100_000]);
        self.move_clock(until);
    }

    pub(super) fn move_clock(&mut self, to: Time) {
        self.now = self.now.max(to);
        self.engine.tick(self.now, self.now);
        self.carry_out();
        let is_gathered = |job: &&Job| job.work == Work::Member && job.turn < self.turn && job.load.is_none();
        for member in self.jobs.values().filter(is_gathered) {
            let mut fellows = self.jobs.values().filter(is_gathered);
            let waits =
                fellows.any(|it| (it.scope, it.turn) == (member.scope, member.turn) && self.now < it.looks_until);
            assert!(waits, "{member:?} was not loaded");
        }
    }
}
