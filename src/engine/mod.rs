//! Every decision of the coordinator, as a state machine with no clock, socket, thread or lock.
//!
//! Each part owns its state: [`flights`] the work in hand and its callers, [`admission`] the limits and queues,
//! [`cache`] what is known of each key, [`watches`] what each watch has read, [`scopes`] the accounts, [`removals`]
//! what the disk was last told to forget, and [`report`] the statistics. The steps in [`life`] take a call through
//! those parts; [`drop_in`] has what only the drop-in's steps need. This file only routes each [`input`] to its step.

mod action;
mod admission;
mod cache;
pub mod config;
mod drop_in;
mod flights;
mod input;
mod life;
mod queue;
mod removals;
mod report;
mod scopes;
#[cfg(test)]
mod simulation;
mod stored;
mod table;
#[cfg(test)]
mod tests;
mod time;
mod value;
mod watches;

use std::collections::VecDeque;

pub use self::action::{Action, Reason, Source, Start};
use self::admission::Admission;
pub use self::admission::lease::message::{Answer, Ask};
pub use self::admission::{Address, Allowance, Cost, Full, Priority};
use self::cache::Cache;
use self::config::{Config, ConfigError, Rules};
use self::drop_in::DropIn;
pub use self::drop_in::DropInTerms;
pub use self::flights::{Batch, Work};
use self::flights::{Flights, Gatherings};
pub use self::input::{Cause, Command, Failure, Head, Method, Outcome, Report, Sharing, Submission, Success, Verdict};
use self::life::HeldUp;
use self::removals::Removals;
use self::report::{Event, Reports, Stats};
use self::scopes::Scopes;
pub use self::scopes::{Credentials, Generation, ScopeChoice};
pub use self::stored::{DiskOrder, Lifetime, Restored, ScopeName, StoredName};
pub use self::table::{BudgetId, CallId, FlightId, Id, LaneId, ServiceId};
pub use self::time::{Span, Time};
pub use self::value::ValueId;
use self::value::Values;
use self::watches::Watches;

/// The calling contract:
///
/// 1. Give it inputs, each with a `now` that never goes back.
/// 2. Call [`Engine::dispatch`]. Reports start nothing by themselves, so that a host can give a whole batch of them
///    first, and a 429 late in the batch still holds back the next start.
/// 3. Carry out [`Engine::poll_action`] until it gives `None`, before the next input.
/// 4. Call [`Engine::tick`] at [`Engine::next_deadline`], and some time after [`Engine::next_sweep`].
pub struct Engine {
    flights: Flights,
    gatherings: Gatherings,
    admission: Admission,
    cache: Cache,
    scopes: Scopes,
    removals: Removals,
    reports: Reports,
    values: Values,
    watches: Watches,
    drop_in: DropIn,

    /// Calls that must be rejected before the present input is done. A list, since cancelling a flight cancels the
    /// calls inside it, and those can nest deeper than the stack.
    leaving: Vec<(CallId, Reason)>,
    /// Where waiting calls may take old values, once those have left.
    held_up: Vec<HeldUp>,
    actions: VecDeque<Action>,

    rules: Rules,
    has_disk: bool,
    max_pause: Span,
    random: fastrand::Rng,
    is_closed: bool,
}

impl Engine {
    /// `seed` decides all jitter.
    pub fn new(config: &Config, seed: u64) -> Result<Self, ConfigError> {
        Ok(Self {
            flights: Flights::default(),
            gatherings: Gatherings::default(),
            admission: Admission::new(config)?,
            cache: Cache::new(config),
            scopes: Scopes::default(),
            removals: Removals::default(),
            reports: Reports::default(),
            values: Values::default(),
            watches: Watches::default(),
            drop_in: DropIn::default(),
            leaving: Vec::new(),
            held_up: Vec::new(),
            actions: VecDeque::new(),
            rules: config.rules,
            has_disk: config.has_disk,
            max_pause: config.max_pause,
            random: fastrand::Rng::with_seed(seed),
            is_closed: false,
        })
    }

    #[inline]
    fn input<T>(&mut self, now: Time, step: impl FnOnce(&mut Self) -> T) -> T {
        self.drop_in.waits.end_round();
        let output = step(self);
        while !(self.leaving.is_empty() && self.held_up.is_empty()) {
            self.dismiss_leavers(now);
            self.held_up.pop().into_iter().for_each(|held_up| self.relieve_waiters(now, held_up));
        }
        if self.watches.has_due() {
            self.start_due_watches(now);
        }
        output
    }

    #[inline]
    pub fn submit(&mut self, now: Time, submission: Submission) -> Outcome {
        self.input(now, |engine| engine.take_call(now, &submission))
    }

    /// Under [`Rules::DropIn`], all calls come this way.
    pub fn submit_drop_in(&mut self, now: Time, submission: Submission, terms: DropInTerms) -> Outcome {
        self.input(now, |engine| engine.take_drop_in_call(now, submission, terms).unwrap_or_else(Outcome::Refused))
    }

    /// The host asks for a refresh itself. The work is the engine's to hand out, so the call only joins.
    pub fn join_refresh(&mut self, now: Time, account: Generation, encloser: Option<FlightId>) -> Outcome {
        self.input(now, |engine| engine.wait_for_refresh(now, account, encloser).unwrap_or_else(Outcome::Refused))
    }

    /// A report that comes too late, or for a flight that is gone, changes nothing.
    #[inline]
    pub fn report(&mut self, now: Time, flight: Option<FlightId>, report: Report) {
        self.input(now, |engine| engine.take_report(now, flight, report));
    }

    /// The callers give up, with a reason that the host holds.
    pub fn abort(&mut self, now: Time, calls: &[CallId], reason: ValueId) {
        let reason = self.values.hold(reason, 0, None);
        let reason = Reason::Error(reason.id);
        self.input(now, |engine| match engine.rules {
            Rules::Coordinator => engine.leaving.extend(calls.iter().rev().map(|call| (*call, reason))),
            Rules::DropIn => engine.abort_drop_in_calls(now, calls, reason),
        });
    }

    /// Ends the current generation first, and that of any account of this name.
    pub fn login(&mut self, now: Time, name: &[u8], credentials: Option<Credentials>) -> Generation {
        self.input(now, |engine| engine.sign_in(now, name, credentials, true))
    }

    /// Beside the others. It ends the generation of any account of this name.
    pub fn add_account(&mut self, now: Time, name: &[u8], credentials: Option<Credentials>) -> Generation {
        self.input(now, |engine| engine.sign_in(now, name, credentials, false))
    }

    pub fn command(&mut self, now: Time, command: Command) {
        self.input(now, |engine| match command {
            Command::Invalidate { prefix, scope } => engine.invalidate(prefix, scope),
            Command::Prime(submission, success) => engine.prime(now, &submission, success),
            Command::Resize { value, bytes } => engine.cache.resize(now, value, bytes),
            Command::Pause { service, duration } => engine.pause(now, service, duration),
            Command::Resume { service } => engine.resume(now, service),
            Command::Sleep => engine.sleep(now),
            Command::Wake => engine.wake(now),
            Command::ConfigureLane(lane, patch) => {
                engine.admission.configure_lane(now, lane, patch);
                engine.lend_again();
            }
            Command::ConfigureService(name, patch) => {
                engine.reconfigure(now, |it| it.configure_service(now, name, &patch))
            }
            Command::ConfigureTotal(patch) => engine.reconfigure(now, |it| it.configure_total(now, patch)),
            Command::UpdateCredentials(account, headers) => engine.update_credentials(account, headers),
            Command::EndScope(choice) => engine.end_scope(now, choice),
            Command::Interrupt { scope, error } => {
                let error = engine.values.hold(error, 0, None);
                let scopes = scope.map_or_else(|| engine.scopes.all(), |it| Vec::from_iter(engine.scopes.find(it)));
                scopes.into_iter().for_each(|id| engine.interrupt_scope(now, id, &error, scope.is_some()));
            }
            Command::EndTurn => engine.end_turn(now),
            Command::TellOfDisk(problem) => engine.announce_all(Event::Disk { problem }),
            Command::Answer(number, answer) => engine.take_answer(now, number, answer),
            Command::Listen(is_listening) => engine.reports.set_listening(is_listening),
            Command::Close => engine.close(now),
        });
    }

    /// Acts on all that is due. Every report up to `reported_at` must be in, and only a deadline up to then ends an
    /// attempt: a reply that came in time must not time out while the host was busy with others.
    pub fn tick(&mut self, now: Time, reported_at: Time) {
        while let Some(flight) = self.drop_in.pop_expired(now) {
            self.input(now, |engine| engine.interrupt(now, flight, Reason::PastDeadline));
        }
        while let Some(flight) = self.flights.pop_due(reported_at) {
            self.input(now, |engine| engine.meet_deadline(now, flight));
        }
        self.wake_leases(now);
        self.gatherings.close_due(now).into_iter().for_each(|gathering| self.start_loads(now, gathering));
        self.cache.evict(now);
    }

    /// Values are forgotten last, since earlier actions may still name them.
    #[inline]
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front().or_else(|| self.values.pop_dropped().map(|value| Action::Forget { value }))
    }

    /// When to call [`Engine::tick`] next. True after a [`Engine::dispatch`].
    pub fn next_deadline(&self) -> Time {
        let of_flights = self.flights.next_deadline().min(self.drop_in.next_expiry());
        of_flights.min(self.admission.next_deadline()).min(self.gatherings.next_deadline())
    }

    /// How many calls the host should stay alive for, which watches are not. Only its timer keeps it alive for the drop-in, as for the class.
    pub fn pending_calls(&self) -> usize {
        if self.rules == Rules::DropIn { 0 } else { self.flights.calls().len() - self.watches.len() }
    }

    /// When a tick would free expired entries. No call waits on that, so it may come late.
    pub fn next_sweep(&self) -> Time {
        self.cache.next_sweep()
    }

    pub fn stats(&mut self, now: Time) -> Stats<'_> {
        self.cache.evict(now);
        Stats::new(now, &self.admission, &self.cache, &self.reports)
    }

    /// To read from: what has which index, how many calls wait, and a flight's settings.
    pub fn flights(&self) -> &Flights {
        &self.flights
    }

    pub fn scopes(&self) -> &Scopes {
        &self.scopes
    }

    pub fn scope_of(&self, flight: FlightId) -> ScopeName {
        self.scopes.name(self.flights[flight].scope)
    }

    /// To read from: the names and limits of lanes and services.
    pub fn admission(&self) -> &Admission {
        &self.admission
    }
}
