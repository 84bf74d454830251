//! Processes, a network that delays, loses and repeats, and the model of Redis, all on one clock.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use serde_json::json;

use super::process::{Process, Shared, Work};
use super::script::Script;
use super::upstream::{Started, Upstream};
use crate::engine::{Action, Answer, Ask, Command, Engine, FlightId, Outcome, Report, Span, Success, Time, ValueId};

/// Redis's clock, in microseconds, when the simulation begins.
const REDIS_BEGINS: u64 = 1_800_000_000_000_000;

#[derive(Clone, Debug)]
pub struct Network {
    /// Each way, in microseconds.
    pub delay: Range<u64>,
    /// The chance that a command is lost, or its reply is, or it lands twice, or it comes very late.
    pub faults: f64,
    pub redis: Redis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Redis {
    Up,
    /// Commands land when it is up again.
    Frozen,
    Refusing,
}

enum Event {
    Call,
    Finish(FlightId),
    Wake,
    Land(Box<Ask>),
    Answer(u64, Answer),
}

pub struct World {
    pub now: Time,
    pub random: fastrand::Rng,
    pub network: Network,
    pub processes: Vec<Process>,
    pub upstream: Upstream,
    /// When each command was sent, and by whom.
    pub commands: Vec<(Time, usize)>,
    /// What the model was asked and what it answered, if that is wanted.
    pub transcript: Option<Vec<serde_json::Value>>,
    script: Script,
    events: BTreeMap<(Time, u64), (usize, Event)>,
    serial: u64,
    costs: HashMap<(usize, FlightId), u64>,
    clicks: HashSet<(usize, FlightId)>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            now: Time::ZERO,
            random: fastrand::Rng::with_seed(seed),
            network: Network { delay: 100..500, faults: 0.0, redis: Redis::Up },
            processes: Vec::new(),
            upstream: Upstream::default(),
            commands: Vec::new(),
            transcript: None,
            script: Script::default(),
            events: BTreeMap::new(),
            serial: 0,
            costs: HashMap::new(),
            clicks: HashSet::new(),
        }
    }

    pub fn spawn(&mut self, count: usize, shared: Shared, work: Work) {
        for _ in 0..count {
            self.processes.push(Process::new(self.now, shared, work.clone()));
            self.add_callers(self.processes.len() - 1, work.callers);
        }
    }

    pub fn add_callers(&mut self, id: usize, callers: usize) {
        let delay = Span(self.random.u64(0..20_000));
        (0..callers).for_each(|_| self.schedule(self.now + delay, id, Event::Call));
    }

    /// One call that does not yield, costs nothing, is over at once and has no next.
    pub fn click(&mut self, id: usize) {
        let flight = self.submit(id, 0, false);
        self.clicks.insert((id, flight));
        self.input(id, |_, _| {});
    }

    fn submit(&mut self, id: usize, cost: u64, yields: bool) -> FlightId {
        let process = &mut self.processes[id];
        let outcome = process.engine.submit(process.time(self.now), process.call(cost, yields));
        let Outcome::Leading { flight, .. } = outcome else { panic!("a call failed: {outcome:?}") };
        process.waiting += 1;
        self.costs.insert((id, flight), cost);
        flight
    }

    pub fn kill(&mut self, id: usize) {
        self.processes[id].is_alive = false;
        self.upstream.end_all(self.now, id);
    }

    pub fn close(&mut self, id: usize) {
        (self.processes[id].is_closed, self.processes[id].work.callers) = (true, 0);
        self.input(id, |engine, now| engine.command(now, Command::Close));
    }

    pub fn flush(&mut self) {
        self.script = Script::default();
    }

    pub fn advance(&mut self, millis: u64) {
        let end = self.now + Span::millis(millis);
        while let Some(next) = self.events.first_entry().filter(|next| next.key().0 <= end) {
            let ((at, _), (id, event)) = next.remove_entry();
            self.now = at;
            self.handle(id, event);
        }
        self.now = end;
    }

    fn schedule(&mut self, at: Time, id: usize, event: Event) {
        self.serial += 1;
        // As in Node, timers come before sockets.
        let order = self.serial + if matches!(event, Event::Wake) { 0 } else { u64::MAX / 2 };
        self.events.insert((at, order), (id, event));
    }

    fn after_millis(&mut self, millis: Range<u64>) -> Time {
        self.now + Span(self.random.u64(millis.start * 1_000..=(millis.end - 1) * 1_000))
    }

    fn handle(&mut self, id: usize, event: Event) {
        let process = &mut self.processes[id];
        match event {
            Event::Land(ask) => self.land(id, ask),
            _ if !process.is_alive => {}
            _ if self.now < process.stalled_until => self.schedule(self.processes[id].stalled_until, id, event),
            Event::Call if process.work.callers == 0 => {}
            Event::Call => {
                let cost = self.random.u64(process.work.costs.clone());
                self.submit(id, cost, self.processes[id].work.yields);
                self.input(id, |_, _| {});
            }
            Event::Finish(flight) => {
                process.running -= 1;
                let (rests, success) =
                    (process.work.rests.clone(), Success { value: ValueId(1), bytes: 0, etag: None });
                let report = if process.is_closed { Report::Ended } else { Report::Succeeded(success) };
                self.upstream.end(self.now, id, flight);
                self.input(id, |engine, now| engine.report(now, Some(flight), report));
                if !self.clicks.remove(&(id, flight)) {
                    let at = self.after_millis(rests);
                    self.schedule(at, id, Event::Call);
                }
            }
            Event::Wake if self.now < process.wakes_at => {}
            Event::Wake => {
                process.wakes_at = Time::NEVER;
                self.input(id, |engine, now| engine.tick(now, now));
            }
            Event::Answer(number, answer) => {
                self.input(id, |engine, now| engine.command(now, Command::Answer(number, answer)));
            }
        }
    }

    pub fn input(&mut self, id: usize, input: impl FnOnce(&mut Engine, Time)) {
        let now = self.processes[id].time(self.now);
        input(&mut self.processes[id].engine, now);
        self.processes[id].engine.dispatch(now);
        while let Some(action) = self.processes[id].engine.poll_action() {
            self.carry_out(id, action);
        }
        let process = &mut self.processes[id];
        let deadline = process.engine.next_deadline();
        assert!(deadline > now || process.wakes_at <= self.now + Span::millis(1), "something due was left undone");
        // A timer counts whole milliseconds.
        let wakes_at = self.now + Span((deadline - now).0.div_ceil(1_000).max(1).saturating_mul(1_000));
        if wakes_at < process.wakes_at {
            process.wakes_at = wakes_at;
            self.schedule(wakes_at, id, Event::Wake);
        }
    }

    fn carry_out(&mut self, id: usize, action: Action) {
        let process = &mut self.processes[id];
        match action {
            Action::Start(start) => {
                (process.waiting, process.running) = (process.waiting - 1, process.running + 1);
                let (flight, takes) = (start.flight, process.work.takes.clone());
                let cost = self.costs.remove(&(id, flight)).unwrap();
                self.upstream.start(flight, Started { at: self.now, process: id, cost, ends_at: Time::NEVER });
                let at = self.after_millis(if self.clicks.contains(&(id, flight)) { 1..2 } else { takes });
                self.schedule(at, id, Event::Finish(flight));
            }
            Action::Ask(ask) => self.send(id, ask),
            Action::Reject { reason, .. } => assert_eq!(reason, crate::engine::Reason::Closed),
            Action::Observe { flight: None, observation } => process.events.push(json!(observation)),
            _ => {}
        }
    }

    fn delay(&mut self) -> Span {
        Span(self.random.u64(self.network.delay.clone()))
    }

    /// A process meets one fault at a time, so that Redis is never silent for a whole second.
    fn is_unlucky(&mut self, id: usize) -> bool {
        let process = &mut self.processes[id];
        let is_unlucky = self.random.f64() < self.network.faults && self.now >= process.spared_until;
        if is_unlucky {
            process.spared_until = self.now + Span::millis(1_500);
        }
        is_unlucky
    }

    fn send(&mut self, id: usize, ask: Box<Ask>) {
        self.commands.push((self.now, id));
        let at = self.now + self.delay();
        let (lands, lands_late) = match self.is_unlucky(id).then(|| self.random.u8(0..3)) {
            None => (true, false),
            Some(fault) => (fault == 0, fault < 2),
        };
        if lands_late {
            let most = if self.random.bool() { 20 } else { 8_000 };
            let later = at + Span(self.random.u64(0..most * 1_000));
            self.schedule(later, id, Event::Land(ask.clone()));
        }
        if lands {
            self.schedule(at, id, Event::Land(ask));
        }
    }

    fn land(&mut self, id: usize, ask: Box<Ask>) {
        let answer = match self.network.redis {
            Redis::Frozen => return self.schedule(self.now + Span::millis(50), id, Event::Land(ask)),
            Redis::Refusing => Answer::Failed("refused".into()),
            Redis::Up => self.run_script(id, &ask),
        };
        let at = self.now + self.delay();
        let lateness = if self.is_unlucky(id) { Span(self.random.u64(0..3_000_000)) } else { Span::ZERO };
        if lateness < Span::millis(2_000) {
            self.schedule(at + lateness, id, Event::Answer(ask.request.number, answer));
        }
    }

    fn run_script(&mut self, id: usize, Ask { terms, request, .. }: &Ask) -> Answer {
        let (seconds, micros) = ((REDIS_BEGINS + self.now.0) / 1_000_000, self.now.0 % 1_000_000);
        let now = seconds as f64 * 1_000.0 + micros as f64 / 1_000.0;
        let is_empty = self.script.has_expired(now);
        let reply = self.script.run(now, id, terms, request);
        if let Some(transcript) = &mut self.transcript {
            let (time, lifetime) = ([seconds, micros], self.script.lifetime());
            let line = json!({ "time": time, "isEmpty": is_empty, "id": format!("{id:04}"), "terms": terms, "request": request,
                "reply": reply, "lifetime": lifetime });
            transcript.push(line);
        }
        Answer::Reply(reply.into())
    }
}
