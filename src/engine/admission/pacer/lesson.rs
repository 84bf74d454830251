//! What is kept once a server has throttled: the runs of starts between throttles, and the schedule of the next.

use super::LULL;
use super::chance::{LIKELY_SHARE, Respite, Tally, Trial, Watch};
use super::guess::{Guess, Run};
use super::history::{Burst, History, Mark, seconds};
use super::plan::Plan;
use crate::engine::time::{Span, Time};

const SECOND_THROTTLE_WITHIN: Span = Span::millis(60_000);
/// While refusals cost no pause and look like chance, pacing is put off for this long.
const BENEFIT_OF_DOUBT: Span = Span::millis(30_000);
const FORGET_AFTER: Span = Span::millis(300_000);
/// A start that is no later than this keeps its place in the schedule. Timers on Windows tick every 16 ms.
const TIMER_SLACK: Span = Span::millis(20);
/// Even with no pause, starts stop for this long and a round trip, so that the rest of the refusals can come in.
const SETTLE: Span = Span::millis(100);

#[derive(Debug)]
pub struct Lesson {
    history: History,
    first_burst: Burst,
    /// Only an attempt that started after this can cause a change.
    changed_at: Time,
    /// The first start since then.
    run_began: Option<Mark>,
    last_change: Option<Change>,
    /// `None` until pacing begins.
    plan: Option<Plan>,
    /// Since the last change, or all so far before pacing begins.
    run: Tally,
    watch: Watch,
    trial: Option<Trial>,
    schedule: Schedule,
    forget_at: Time,
}

/// How a run ended. It is kept to be judged again as the refusals of the attempts still in flight come in.
#[derive(Clone, Copy, Debug)]
struct Change {
    throttled_before_at: Time,
    run_began: Mark,
    pause: Span,
    round_trip: Span,
    plan_before: Option<Plan>,
}

#[derive(Debug, Default)]
struct Schedule {
    next_start: Time,
    lateness: Span,
    /// Starts in a row that were each later than the one before.
    slipping: u32,
}

impl Lesson {
    pub fn new(now: Time, started_at: Time, began_at: Time, last: Mark) -> Self {
        let began = Mark { at: began_at, accepted: 0.0 };
        let mut history = History::new(began, last);
        history.note_refusal(started_at);
        Self {
            first_burst: history.since(began),
            history,
            changed_at: now,
            run_began: None,
            last_change: None,
            plan: None,
            run: Tally { starts: last.accepted, refusals: 1.0 },
            watch: Watch::new(now, LIKELY_SHARE),
            trial: None,
            schedule: Schedule::default(),
            forget_at: now + SECOND_THROTTLE_WITHIN,
        }
    }

    pub fn forget_at(&self) -> Time {
        self.forget_at
    }

    pub fn next_start(&self) -> Time {
        self.schedule.next_start
    }

    pub fn rate(&self) -> Option<f64> {
        self.plan.map(|plan| if plan.is_measuring() { plan.guess.rate } else { plan.rate })
    }

    /// Gives a respite when pacing has turned out to be of no use.
    pub fn note_start(&mut self, now: Time) -> Option<Respite> {
        // By now the refusals of the run before have all come in.
        let respite =
            self.last_change.filter(|_| self.run_began.is_none()).and_then(|change| self.end_run(now, change));
        let mark = self.history.note_start(now, self.plan.map_or(self.first_burst, |plan| plan.guess.burst));
        self.run_began.get_or_insert(mark);
        self.run.starts += 1.0;
        if let Some(plan) = &mut self.plan {
            (0..self.schedule.note_start(now)).for_each(|_| plan.note_paced_start());
            self.schedule.next_start = self.schedule.next_start + Span::from_millis(1_000.0 / plan.rate);
        } else {
            self.watch.note_start();
        }
        respite
    }

    fn end_run(&mut self, now: Time, change: Change) -> Option<Respite> {
        let run = std::mem::take(&mut self.run);
        if let (Some(trial), Some(plan)) = (&mut self.trial, change.plan_before) {
            return trial.judge(now, run, plan.is_probing());
        }
        self.trial = Some(Trial::new(now, run));
        None
    }

    pub fn note_throttle(&mut self, now: Time, started_at: Time, pause: Span, is_busy: bool) {
        let is_news = started_at > self.changed_at;
        self.history.note_refusal(started_at);
        self.run.refusals += 1.0;
        if self.plan.is_none() {
            self.watch.note_refusal(now, started_at);
            if !is_news {
                self.first_burst.size -= 1.0;
                self.run_began.iter_mut().for_each(|began| began.accepted -= 1.0);
                return;
            }
            if pause < SETTLE && !self.watch.sees_bunch() && now - self.changed_at < BENEFIT_OF_DOUBT {
                return;
            }
        }
        if let Some(run_began) = self.run_began.take_if(|_| is_news && is_busy) {
            let throttled_before_at = std::mem::replace(&mut self.changed_at, now);
            let round_trip = now - started_at;
            self.last_change =
                Some(Change { throttled_before_at, run_began, pause, round_trip, plan_before: self.plan });
            self.schedule = Schedule { next_start: now + (SETTLE + round_trip).min(LULL), ..Schedule::default() };
        }
        let Some(change) = self.last_change else { return };
        self.forget_at = now + FORGET_AFTER;
        if self.run_began.is_none() {
            let plan = self.plan.insert(self.judge(change));
            if plan.is_measuring() {
                self.schedule.next_start = self.changed_at + LULL;
            }
        }
    }

    fn judge(&self, change: Change) -> Plan {
        let run = Run {
            history: &self.history,
            began: change.run_began,
            accepted: self.history.since(change.run_began),
            was_rested: change.run_began.at - change.throttled_before_at >= LULL,
            cycle_seconds: seconds(self.changed_at - change.throttled_before_at),
            pause_seconds: seconds(change.pause),
            round_trip_seconds: seconds(change.round_trip),
        };
        match change.plan_before {
            Some(plan) => plan.after(&run),
            None => Plan::new(Guess::first(self.first_burst, &run)),
        }
    }
}

impl Schedule {
    /// Returns how many starts are now known to have waited for their turn. A late timer is made up for at the next
    /// start, but a host that asks for less than the rate falls further behind each time, and saves up no burst.
    fn note_start(&mut self, now: Time) -> u32 {
        let lateness = now - self.next_start;
        if lateness > TIMER_SLACK {
            *self = Self { next_start: now, ..Self::default() };
            return 0;
        }
        self.slipping += 1;
        if lateness > std::mem::replace(&mut self.lateness, lateness) { 0 } else { std::mem::take(&mut self.slipping) }
    }
}
