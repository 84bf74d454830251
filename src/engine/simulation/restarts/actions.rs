//! Checks each of the engine's actions, and carries it out.

use super::Scene;
use super::calls::Job;
use super::disk::Stored;
use crate::engine::*;

const DISK_PATIENCE: Span = Span::millis(10_000);

impl Scene {
    pub(super) fn carry_out(&mut self) {
        self.engine.dispatch(self.now);
        self.take_actions();
        for scope in std::mem::take(&mut self.ending) {
            assert!(self.calls.values().all(|call| call.scope != scope), "a call outlived {scope:?}");
            assert!(self.jobs.values().all(|job| job.scope != scope || job.is_stopped), "work outlived {scope:?}");
        }
        // Only starts are charged here. So a look that took a slot or token would show, as would another account's.
        for job in self.jobs.values().filter(|job| job.started.is_none() && job.looks_until <= self.now) {
            let Some(payer) = job.payer else { continue };
            let has_breaker = self.config.services.iter().any(|(name, it)| name == payer.0 && it.breaker.is_some());
            assert!(has_breaker || !self.accounts.could_start(self.now, payer), "{job:?} waits for nothing");
        }
    }

    /// Gives the calls that were resolved.
    pub(super) fn take_actions(&mut self) -> Vec<CallId> {
        let mut resolved = Vec::new();
        while let Some(action) = self.engine.poll_action() {
            match action {
                Action::Start(start) => self.start(&start),
                Action::Stop { flight, .. } => self.stop(flight),
                Action::Refresh { flight, account } => {
                    let scope = self.accounts.scope_of(account).expect("a refresh of an account that has ended");
                    let account = self.accounts.account(scope);
                    assert!(std::mem::take(&mut account.was_refused), "a refresh for another account's 401");
                    assert_eq!(account.refresh.replace(flight), None, "a second refresh");
                    let job = self.new_job(Work::Refresh, scope);
                    self.jobs.insert(flight, job);
                }
                Action::Load { load, member } => self.load(load, member),
                Action::Resolve { call, value, source } => {
                    resolved.push(call);
                    self.settle(call, Ok((value, source)));
                }
                Action::Reject { call, reason, .. } => self.settle(call, Err(reason)),
                Action::Disk(order) => self.order(*order),
                Action::Release { flight } => {
                    let job = self.jobs.remove(&flight).expect("a flight was released twice");
                    self.accounts.signed_in.values_mut().for_each(|it| _ = it.refresh.take_if(|id| *id == flight));
                    self.invalidate_for(job.invalidates);
                }
                Action::Forget { value } => self.history.take_back(value),
                Action::TimedOut { .. } | Action::Observe { .. } | Action::TellQueue { .. } | Action::Ask(_) => {
                    panic!("not asked for")
                }
            }
        }
        resolved
    }

    fn start(&mut self, start: &Start) {
        let (now, moment, job) = (self.now, self.history.next_moment(), self.jobs.get_mut(&start.flight).unwrap());
        assert!(job.looks_until <= now && !job.is_busy, "started {job:?}");
        let token = start.credentials.as_ref().map(|bound| bound.headers["token"].to_str().unwrap().parse().unwrap());
        let account = self.accounts.signed_in.get(job.scope).filter(|_| job.work == Work::Request);
        assert_eq!(token, account.map(|account| account.token), "the wrong credentials for {job:?}");
        start.revalidates.iter().for_each(|offer| self.history.check(offer.id, job.identity, moment));
        if let Some(payer) = job.payer {
            assert!(self.accounts.could_start(now, payer), "{job:?} passed a limit");
            self.accounts.budget(payer).spend_token(now);
            self.accounts.budget(payer).running += 1;
        }
        (job.started, job.is_busy) = (job.started.or(Some(moment)), true);
        job.calls_to_make = if job.work == Work::Operation { self.dice.pick(&[0, 1, 1, 2, 3]) } else { 0 };
    }

    /// A request ends at once, and a function when it likes.
    fn stop(&mut self, id: FlightId) {
        let job = self.jobs.get_mut(&id).unwrap();
        (job.is_stopped, job.is_busy, job.calls_to_make) = (true, job.payer.is_none(), 0);
        job.payer.into_iter().for_each(|payer| self.accounts.budget(payer).running -= 1);
        self.accounts.signed_in.values_mut().for_each(|it| _ = it.refresh.take_if(|refresh| *refresh == id));
    }

    fn load(&mut self, load: FlightId, member: FlightId) {
        let Job { scope, turn, looks_until, .. } = self.jobs[&member];
        assert!(looks_until <= self.now, "a member was loaded before the disk had answered");
        assert_eq!(*self.loads.entry((scope, turn)).or_insert(load), load, "members were loaded apart");
        let job = self.new_job(Work::Load, scope);
        let member = self.jobs.get_mut(&member).unwrap();
        (member.load, member.started) = (Some(load), Some(job.made));
        assert_eq!(self.jobs.entry(load).or_insert(job).scope, scope, "one load for two scopes");
    }

    fn settle(&mut self, id: CallId, result: Result<(ValueId, Source), Reason>) {
        let call = self.calls.remove(&id).expect("a call settled twice");
        match result {
            Ok(_) if self.ending.contains(&call.scope) => panic!("a call got a value as its scope ended"),
            Ok((value, source)) => self.resolve(&call, value, source),
            Err(reason) => self.reject(&call, reason),
        }
        self.invalidate_for(call.invalidates);
        self.jobs.get_mut(&call.flight.unwrap()).unwrap().invalidates.extend(call.invalidates);
    }

    fn order(&mut self, order: DiskOrder) {
        match order {
            DiskOrder::Read { flight, name } => {
                let job = self.jobs.get_mut(&flight).unwrap();
                assert_eq!(&*name.scope, job.scope.as_bytes(), "a look in another scope");
                // To ask again buys no more time.
                job.looks_until = *job.gives_up_at.get_or_insert(self.now + DISK_PATIENCE);
                self.disk.read(flight, &name).into_iter().for_each(|origin| self.history.meet(origin));
            }
            DiskOrder::Write { name, value, lifetime, parts } => {
                self.history.note_stored(value.id);
                self.history.check_listed(value.id, &parts);
                if self.disk.is_faulty && self.dice.one_in(8) {
                    let identity = self.history.origin(value.id).identity;
                    identity.inspect(|identity| self.history.withdraw_promise(identity));
                    return self.disk.remove(&name);
                }
                let (origin, etag) = (self.history.origin_id(value.id), value.etag.clone());
                self.disk.write(Stored { name, origin, etag, written_at: self.now, lifetime, parts });
            }
            DiskOrder::Remove(name) => self.disk.remove(&name),
            DiskOrder::Invalidate { prefix, scope } => self.disk.invalidate(&prefix, scope.as_deref()),
            DiskOrder::Erase(scope) => self.disk.erase(&scope),
            DiskOrder::SetLogin(scope) => self.disk.set_login(scope),
            DiskOrder::ReleaseLogin(scope) => self.disk.release_login(&scope),
        }
    }
}
