//! A second, smaller simulation: operations that each wait for calls of their own, in lanes that they fill.
//!
//! A call is never in an earlier lane than its operation, since a cycle across lanes is not covered. For the same reason
//! each lane has its own route, and an operation that has only a route calls only others like it. Then, whatever is
//! joined, aborted, paused, configured or never ends, all must finish and no limit may be passed.

use std::collections::BTreeMap;

use super::budget::Budget;
use super::draw::Dice;
use crate::engine::config::{Config, Limits, LimitsPatch, QuotaLimit, ServicePatch};
use crate::engine::tests::{failure, run};
use crate::engine::*;

const LANES: [LaneId; 3] = [LaneId(0), LaneId(2), LaneId(4)];
const ROUTES: [&str; 3] = ["first", "second", "third"];
const KEYS: [[&str; 2]; 4] = [["0a", "0b"], ["1a", "1b"], ["2a", "2b"], ["3a", "3b"]];
const MOST_ROUNDS: usize = 20_000;

#[derive(Clone, Copy)]
struct Job {
    work: Work,
    lane: Option<LaneId>,
    has_route: bool,
    /// The first of [`LANES`] and [`ROUTES`] that its calls may use.
    floor: usize,
    depth: usize,
    is_running: bool,
    calls_to_make: u32,
}

struct Scene {
    engine: Engine,
    dice: Dice,
    now: Time,
    jobs: BTreeMap<FlightId, Job>,
    /// Each with the flight that waits for it.
    calls: BTreeMap<CallId, Option<FlightId>>,
    stopped: Vec<FlightId>,
    /// As it was at first. A limit that is set later may be passed by what is running already.
    config: Config,
    service: Budget,
    values: u32,
}

pub fn simulate(seed: u64) {
    let (mut dice, mut config) = (Dice(fastrand::Rng::with_seed(seed)), Config::default());
    for limits in config.lanes.iter_mut().map(|lane| &mut lane.limits).chain([&mut config.default_service.limits]) {
        (limits.concurrency, limits.max_queued) =
            (dice.pick(&[1, 1, 1, 2, 3, usize::MAX]), dice.pick(&[4, usize::MAX]));
    }
    config.total = dice.maybe(2, &[1, 2, 3]).map(|concurrency| Limits { concurrency, ..Limits::NONE });
    config.default_service.default_route.concurrency = dice.pick(&[1, 1, 2, usize::MAX]);
    let quota = dice.maybe(2, &[QuotaLimit { limit: 10, per: Span::millis(300) }]);
    config.default_service.quotas.extend(quota.map(|limit| ("tokens".into(), limit)));
    let (jobs, calls, stopped) = Default::default();
    let service = Budget::new(config.default_service.limits);
    let engine = Engine::new(&config, seed).unwrap();
    let mut scene = Scene { engine, dice, now: Time::ZERO, jobs, calls, stopped, config, service, values: 0 };

    for _ in 0..300 {
        match scene.dice.0.u32(..20) {
            0..3 if scene.calls.len() < 40 => scene.call(None),
            3 => scene.disturb(),
            4 => scene.wait(scene.now + Span::millis(100)),
            5 if scene.dice.one_in(4) => scene.allow_one_slot(),
            _ => _ = scene.work(),
        }
    }
    for _ in 0..MOST_ROUNDS {
        if !scene.work() {
            let next = scene.engine.next_deadline();
            if next == Time::NEVER {
                break;
            }
            scene.wait(next);
        }
    }
    assert!(scene.calls.is_empty() && scene.jobs.is_empty(), "{} calls are stuck", scene.calls.len());
    assert!(scene.engine.flights.is_empty() && scene.engine.admission.is_idle(), "a slot did not come back");
}

impl Scene {
    fn call(&mut self, from: Option<FlightId>) {
        let (depth, floor) = from.map_or((0, 0), |from| (self.jobs[&from].depth + 1, self.jobs[&from].floor));
        let floor = self.dice.pick(&[floor, floor, (floor + 1).min(LANES.len() - 1)]);
        let is_leaf = depth == KEYS.len() - 1 || self.dice.one_in(3);
        let is_route_only = from.is_some_and(|from| self.jobs[&from].lane.is_none() && self.jobs[&from].has_route);
        let work = if is_leaf && !is_route_only { Work::Request } else { Work::Operation };
        let lane = (!is_route_only && (is_leaf || !self.dice.one_in(4))).then_some(LANES[floor]);
        let has_route = is_route_only || self.dice.one_in(2);
        // Keys differ by depth, floor and kind, so that no join closes a circle.
        let form = floor as u8 * 4 + u8::from(is_leaf) * 2 + u8::from(has_route);
        let key = self.dice.pick(&KEYS[depth]).as_bytes();
        let submission = Submission {
            work,
            lane,
            route: has_route.then_some(ROUTES[floor].as_bytes()),
            costs: vec![("tokens".into(), self.dice.pick(&[0, 1, 1, 7]))],
            outer: from.filter(|_| self.dice.one_in(2)),
            encloser: from,
            priority: self.dice.maybe(2, &Priority::ALL),
            retries: self.dice.maybe(3, &[1]),
            timeout: Some(Span::FOREVER),
            sharing: self.dice.one_in(2).then_some(Sharing { key, form, variant: Some(b""), ..Sharing::default() }),
            ..run().at("api")
        };
        let outcome = self.engine.submit(self.now, submission);
        if let Outcome::Leading { flight, .. } = outcome {
            self.jobs.insert(flight, Job { work, lane, has_route, floor, depth, is_running: false, calls_to_make: 0 });
        }
        if let Outcome::Leading { call, .. } | Outcome::Joined { call, .. } = outcome {
            self.calls.insert(call, from);
        }
        self.carry_out();
    }

    /// Takes one running job a step further, if any is not waiting.
    fn work(&mut self) -> bool {
        let can_go_on = |(id, job): &(&FlightId, &Job)| {
            job.is_running && (job.calls_to_make > 0 || self.calls.values().all(|from| *from != Some(**id)))
        };
        let ready = Vec::from_iter(self.jobs.iter().filter(can_go_on).map(|(id, _)| *id));
        let Some(id) = self.dice.maybe(1, &ready) else { return false };
        let job = self.jobs.get_mut(&id).unwrap();
        if job.calls_to_make > 0 {
            job.calls_to_make -= 1;
            self.call(Some(id));
            return true;
        }
        (job.is_running, self.values) = (false, self.values + 1);
        let value = ValueId(self.values);
        let report = match self.dice.one_in(5) {
            true => Report::Failed(Failure { error: value, ..failure(Cause::Network) }),
            false => Report::Succeeded(Success { value, bytes: 0, etag: None }),
        };
        self.engine.report(self.now, Some(id), report);
        self.carry_out();
        true
    }

    fn disturb(&mut self) {
        if self.dice.one_in(4) {
            self.engine.command(self.now, Command::Pause { service: None, duration: Span::millis(50) });
        } else if let Some(id) = self.dice.maybe(3, &self.stopped) {
            self.engine.report(self.now, Some(id), Report::Ended);
        } else if let Some(call) = self.dice.maybe(1, &Vec::from_iter(self.calls.keys().copied())) {
            self.values += 1;
            self.engine.abort(self.now, &[call], ValueId(self.values));
        }
        self.carry_out();
    }

    /// The limit may be new, so that running operations had no such slot to lend.
    fn allow_one_slot(&mut self) {
        let patch = LimitsPatch { concurrency: Some(1), ..LimitsPatch::default() };
        let command = match self.dice.0.u32(..4) {
            0 => Command::ConfigureLane(self.dice.pick(&LANES), patch),
            1 => Command::ConfigureTotal(patch),
            2 => Command::ConfigureService(b"api", ServicePatch { limits: patch, ..Default::default() }),
            _ => Command::ConfigureService(b"api", ServicePatch { default_route: Some(patch), ..Default::default() }),
        };
        self.engine.command(self.now, command);
        self.carry_out();
    }

    fn wait(&mut self, until: Time) {
        self.now = until;
        self.engine.tick(until, until);
        self.carry_out();
    }

    fn carry_out(&mut self) {
        self.engine.dispatch(self.now);
        while let Some(action) = self.engine.poll_action() {
            match action {
                Action::Start(Start { flight, .. }) => {
                    let job = self.jobs.get_mut(&flight).unwrap();
                    let most_calls = if job.work == Work::Operation && job.depth < KEYS.len() - 1 { 3 } else { 0 };
                    (job.is_running, job.calls_to_make) = (true, self.dice.0.u32(..=most_calls));
                    if job.lane.is_some() {
                        assert!(self.service.admits(self.now, false, 0), "a start had no token");
                        self.service.spend_token(self.now);
                    }
                }
                Action::Stop { flight, .. } => {
                    self.jobs.get_mut(&flight).unwrap().is_running = false;
                    self.stopped.push(flight);
                }
                Action::Resolve { call, .. } | Action::Reject { call, .. } => drop(self.calls.remove(&call).unwrap()),
                Action::Release { flight } => drop(self.jobs.remove(&flight).unwrap()),
                _ => {}
            }
        }
        let requests = || self.jobs.values().filter(|job| job.is_running && job.work == Work::Request);
        assert!(requests().count() <= self.service.limits.concurrency, "a service's slot serves two requests");
        let total = self.config.total.unwrap_or(Limits::NONE);
        assert!(requests().count() <= total.concurrency, "a slot of the total serves two requests");
        for (floor, lane) in LANES.into_iter().enumerate() {
            let on_route = requests().filter(|job| job.has_route && job.floor == floor).count();
            let route = self.config.default_service.default_route;
            assert!(on_route <= route.concurrency, "a route's slot serves two requests");
            let in_lane = requests().filter(|job| job.lane == Some(lane)).count();
            assert!(in_lane <= self.config.lanes[lane.index()].limits.concurrency, "a lane's slot serves two requests");
        }
    }
}
