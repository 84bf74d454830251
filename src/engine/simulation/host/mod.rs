//! Gives each input to both the engine and the model, and each action to the model.

mod controls;
mod work;

use std::hash::{DefaultHasher, Hash, Hasher};

use super::draw::Dice;
use super::model::{Account, Flight, Model, Phase};
use crate::engine::flights::State;
use crate::engine::{Action, Command, Engine, FlightId, Generation, Report, ScopeChoice, Time, ValueId};

type Input = fn(&mut Host);

/// Inputs with their weights.
const COMMON: [(Input, usize); 5] =
    [(Host::submit, 40), (Host::succeed, 10), (Host::end_late, 4), (Host::wait, 12), (Host::end_turn, 2)];
const FAULTS: [(Input, usize); 10] = [
    (Host::fail, 10),
    (Host::abort, 4),
    (Host::progress, 2),
    (Host::invalidate, 1),
    (Host::pause, 1),
    (Host::resume, 1),
    (Host::configure, 1),
    (Host::change_account, 1),
    (Host::renew_credentials, 1),
    (Host::sleep, 1),
];

const MOST_ROUNDS_TO_DRAIN: usize = 2_000;

pub struct Host {
    engine: Engine,
    model: Model,
    dice: Dice,
    inputs: Vec<Input>,
    logins: Vec<Generation>,
    timed_out: Vec<FlightId>,
    /// Numbers values and tokens, so that none is used twice.
    serial: u32,
    digest: DefaultHasher,
}

impl Host {
    pub fn new(seed: u64) -> Self {
        let mut dice = Dice(fastrand::Rng::with_seed(seed));
        let (config, inputs) = (dice.config(), dice.mix(&COMMON, &FAULTS));
        let mut engine = Engine::new(&config, seed).unwrap();
        engine.command(Time::ZERO, Command::Listen(true));
        let (logins, timed_out, digest) = Default::default();
        let mut host = Self { engine, model: Model::new(config), dice, inputs, logins, timed_out, serial: 0, digest };
        host.change_account();
        host
    }

    pub fn digest(&self) -> u64 {
        self.digest.finish()
    }

    pub fn step(&mut self) {
        self.dice.pick(&self.inputs)(self);
        // A host may report several completions before it lets anything start.
        if !self.dice.one_in(4) {
            self.dispatch();
        }
        if self.dice.one_in(16) {
            self.model.check_stats(&self.engine.stats(self.model.now));
            self.carry_out();
        }
    }

    /// The faults stop, or the engine is closed. Either way nothing may be left, and every slot comes back even if
    /// no stopped operation ever ends.
    pub fn drain(&mut self) {
        if self.dice.one_in(8) {
            self.command(Command::Close);
            (self.model.is_closed, self.model.account) = (true, Account::default());
            self.carry_out();
        }
        self.resume_services(None);
        let do_operations_end = self.dice.one_in(2);
        for _ in 0..MOST_ROUNDS_TO_DRAIN {
            self.end_turn();
            self.dispatch();
            if self.model.flights.values().any(|flight| flight.phase == Phase::Running) {
                self.succeed();
            } else if do_operations_end && self.model.flights.values().any(|flight| flight.is_busy) {
                self.end_late();
            } else if let next = self.engine.next_deadline().min(self.engine.next_sweep())
                && next != Time::NEVER
            {
                self.move_clock(next);
            } else {
                break;
            }
        }
        assert!(self.model.calls.is_empty(), "stuck: {:?}", self.model.flights);
        assert!(self.model.flights.values().all(|flight| !flight.holds_slot), "a slot did not come back");
        // What is left waits only to invalidate.
        while let Some(flight) = self.model.flights.values().next() {
            assert!(flight.is_busy && !flight.invalidates.is_empty(), "stuck: {flight:?}");
            self.end_late();
        }

        let Engine { flights, gatherings, admission, cache, scopes, reports, .. } = &self.engine;
        assert!(flights.is_empty() && gatherings.is_empty() && admission.is_idle());
        assert!(cache.is_empty() && scopes.is_idle() && reports.is_idle());
        self.model.check_stats(&self.engine.stats(self.model.now));

        // The account holds the error of its last failed refresh.
        self.command(Command::EndScope(ScopeChoice::Inherited));
        self.carry_out();
        assert!(self.model.values.is_empty(), "never forgotten: {:?}", self.model.values);
    }

    fn command(&mut self, command: Command) {
        self.engine.command(self.model.now, command);
    }

    fn report(&mut self, id: FlightId, report: Report) {
        self.engine.report(self.model.now, Some(id), report);
    }

    fn carry_out(&mut self) {
        self.take_actions(false);
        self.model.spread_priorities();
        self.model.check_at_rest();
    }

    fn dispatch(&mut self) {
        self.engine.dispatch(self.model.now);
        self.take_actions(true);
        if self.model.has_learning {
            self.see_who_rests();
        }
        self.model.check_nothing_is_overdue(self.engine.next_deadline());
    }

    /// A flight whose pause ends before its backoff gets its slots back with no action to show for it. Where the model
    /// cannot tell whose turn it is, it has to look.
    fn see_who_rests(&mut self) {
        for id in self.model.flights_where(|flight| flight.phase == Phase::Returning) {
            if matches!(self.engine.flights[id].state, State::BackingOff) {
                self.model.hold_slot(id, true);
                self.model.back_off(id);
            }
        }
    }

    /// The model knows the keys that a composite read itself. It may also be shut to joins for those of its inner
    /// composites or of an earlier run of its key, and for that the model has to look.
    fn see_which_composites_are_shut(&mut self) {
        let is_composite = |flight: &Flight| flight.identity.is_some_and(|it| self.model.composites.contains(&it));
        for id in self.model.flights_where(|flight| flight.is_joinable && flight.attempts > 0 && is_composite(flight)) {
            let open = self.engine.flights[id].record().and_then(|record| self.engine.cache.joinable(record));
            self.model.flight(id).is_joinable = open == Some(id);
        }
    }

    fn take_actions(&mut self, is_dispatching: bool) {
        self.model.forget_empty_lines();
        while let Some(action) = self.engine.poll_action() {
            self.model.apply(&action, is_dispatching);
            match action {
                Action::Start(start) => (self.model.now.0, start.flight).hash(&mut self.digest),
                Action::Resolve { call, value, .. } => (call, value).hash(&mut self.digest),
                Action::Forget { value } => value.hash(&mut self.digest),
                Action::TimedOut { flight } => self.timed_out.push(flight),
                Action::Release { flight } => self.timed_out.retain(|id| *id != flight),
                _ => {}
            }
        }
    }

    fn pick_flight(&mut self, matches: impl Fn(&Flight) -> bool) -> Option<FlightId> {
        self.dice.maybe(1, &self.model.flights_where(matches))
    }

    fn new_value(&mut self, from: Option<FlightId>) -> ValueId {
        self.serial += 1;
        self.model.add_value(ValueId(self.serial), from);
        ValueId(self.serial)
    }
}
