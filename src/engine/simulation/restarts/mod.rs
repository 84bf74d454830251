//! A third simulation: several accounts, and a [`disk`] that outlives one engine after another.
//!
//! The host makes [`calls`], does their [`work`] and changes the [`world`] around them, and it checks each of the
//! engine's [`actions`]. The [`history`] knows what each value was made of and what has been forgotten since, and
//! [`accounts`] knows whose credentials and limits are whose. Neither looks inside the engine.

mod accounts;
mod actions;
mod calls;
mod disk;
mod history;
mod work;
mod world;

use std::collections::BTreeMap;

use self::accounts::Accounts;
use self::calls::{Call, Job};
use self::disk::Disk;
use self::history::History;
use super::draw::Dice;
use crate::engine::config::{Bounds, BreakerConfig, Config, Limits, LimitsPatch, ServiceConfig};
use crate::engine::*;

/// Empty for the anonymous one.
type Scope = &'static str;
type Input = fn(&mut Scene);

const SCOPES: [Scope; 3] = ["ann", "bob", "public"];
const KEYS: [&str; 6] = ["a;", "b;", "a;1;", "c;", "d;", "e;"];
const PER_ACCOUNT: &str = "own";
const SERVICES: [&str; 2] = [PER_ACCOUNT, "common"];

const COMMON: [(Input, usize); 5] =
    [(Scene::call, 14), (Scene::work, 50), (Scene::answer_read, 20), (Scene::wait, 5), (Scene::end_turn, 4)];
const CHANGES: [(Input, usize); 9] = [
    (Scene::invalidate, 3),
    (Scene::change_account, 1),
    (Scene::abort, 2),
    (Scene::prime, 1),
    (Scene::fail, 8),
    (Scene::pause, 1),
    (Scene::flush, 1),
    (Scene::restart, 1),
    (Scene::sleep, 1),
];
const MOST_ROUNDS_TO_DRAIN: usize = 20_000;

struct Scene {
    engine: Engine,
    config: Config,
    dice: Dice,
    /// It goes on across restarts, as the date does.
    now: Time,
    disk: Disk,
    history: History,
    accounts: Accounts,
    jobs: BTreeMap<FlightId, Job>,
    calls: BTreeMap<CallId, Call>,
    /// The scopes that the present input ends.
    ending: Vec<Scope>,
    /// Counts the ends of turns.
    turn: u32,
    /// The one load of each scope's members in each turn.
    loads: BTreeMap<(Scope, u32), FlightId>,
    /// Each seed keeps to some keys, scopes and kinds of work, so that its calls meet each other.
    keys: &'static [&'static str],
    scopes: &'static [Scope],
    works: Vec<Work>,
    /// With few at once, more of them end before something is invalidated.
    most_calls: usize,
}

pub fn simulate(seed: u64, steps: u64) {
    let mut dice = Dice(fastrand::Rng::with_seed(seed));
    let (config, inputs) = (draw_config(&mut dice), dice.mix(&COMMON, &CHANGES));
    let mut scene = Scene {
        engine: Engine::new(&config, seed).unwrap(),
        now: Time::ZERO,
        disk: Disk::new(dice.one_in(2)),
        history: History::default(),
        accounts: Accounts::new(&config),
        jobs: BTreeMap::new(),
        calls: BTreeMap::new(),
        ending: Vec::new(),
        turn: 0,
        loads: BTreeMap::new(),
        keys: &KEYS[..dice.pick(&[2, 3, 4, 6])],
        scopes: &SCOPES[..dice.pick(&[1, 2, 3])],
        works: dice.mix(&[(Work::Operation, 2)], &[(Work::Request, 2), (Work::Member, 1)]),
        most_calls: dice.pick(&[2, 5, 24]),
        config,
        dice,
    };
    for _ in 0..steps {
        scene.dice.pick(&inputs)(&mut scene);
        if scene.dice.one_in(8) {
            scene.disk.origins().for_each(|origin| scene.history.check_on_disk(origin));
        }
    }
    scene.drain();
}

fn draw_config(dice: &mut Dice) -> Config {
    let mut config = Config { has_disk: true, ..Config::default() };
    config.lanes.iter_mut().for_each(|lane| lane.limits = Limits::NONE);
    config.cache = Bounds { max_entries: dice.pick(&[0, 1, 4, 100]), max_bytes: 100_000 };
    for name in SERVICES {
        let mut service = ServiceConfig { is_per_account: name == PER_ACCOUNT, ..ServiceConfig::none() };
        service.limits.patch(LimitsPatch {
            concurrency: dice.maybe(1, &[1, 1, 2, usize::MAX]),
            starts_per_second: dice.maybe(2, &[2.0, 50.0]),
            burst: dice.maybe(1, &[1.0, 3.0]),
            max_queued: dice.maybe(4, &[0, 2]),
        });
        service.breaker = dice.maybe(6, &[BreakerConfig { failures: 1, open_for: Span::millis(500) }]);
        config.services.push((name.into(), service));
    }
    config
}

impl Scene {
    /// Nothing more is asked. All must end, even if the disk never answers again, and leave nothing behind.
    fn drain(&mut self) {
        let does_disk_answer = self.dice.one_in(2);
        for _ in 0..MOST_ROUNDS_TO_DRAIN {
            self.end_turn();
            let next = self.engine.next_deadline().min(self.engine.next_sweep());
            if does_disk_answer && self.disk.has_answers() {
                self.answer_read();
            } else if let Some(id) = self.pick_job(|_, has_calls| !has_calls) {
                self.succeed(id);
            } else if next != Time::NEVER {
                self.move_clock(next);
            } else {
                break;
            }
        }
        assert!(self.calls.is_empty() && self.jobs.is_empty(), "stuck: {:?}", self.jobs);
        self.check_is_empty();
        self.close();
    }

    fn check_is_empty(&self) {
        let Engine { flights, gatherings, admission, cache, scopes, .. } = &self.engine;
        assert!(flights.is_empty() && gatherings.is_empty() && admission.is_idle() && scopes.is_idle());
        assert!(cache.is_empty(), "the cache keeps something for ever");
    }

    fn command(&mut self, command: Command) {
        self.engine.command(self.now, command);
    }

    fn report(&mut self, id: FlightId, report: Report) {
        self.engine.report(self.now, Some(id), report);
        self.carry_out();
    }

    /// One that the host is at work on. `matches` is told whether it has calls that have not ended.
    fn pick_job(&mut self, matches: impl Fn(&Job, bool) -> bool) -> Option<FlightId> {
        let fits = |(id, job): &(&FlightId, &Job)| job.is_busy && matches(job, self.has_calls(**id));
        let ids = Vec::from_iter(self.jobs.iter().filter(fits).map(|(id, _)| *id));
        self.dice.maybe(1, &ids)
    }

    fn has_calls(&self, id: FlightId) -> bool {
        self.calls.values().any(|call| call.outer == Some(id))
    }
}
