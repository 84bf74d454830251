//! The steps of the search for a server's rate, and what moves it from one to the next.

use super::guess::{Guess, LEAST_RATE, Run};
use super::history::Mark;

/// Growth a second. Added at each start, it makes the rate grow by that share of itself each second.
const CLIMB_GROWTH: f64 = 0.5;
/// A probe begins this share above the guess, and its lead grows as a climb's rate does. So it passes a limit that has
/// not changed slowly enough to measure it, and still finds one that has doubled within ten seconds.
const PROBE_LEAD: f64 = 0.01;
/// A probe that fails costs one pause, so probes cost a twentieth of the time at most.
const PAUSES_BEFORE_FIRST_PROBE: f64 = 20.0;
const PAUSES_BETWEEN_PROBES: f64 = 30.0;
const PAUSES_BETWEEN_PROBES_AFTER_CUT: f64 = 6.0;
const PROBES_AT_FORMER_RATE: u8 = 12;
/// A refusal is never free, even with no pause.
const LEAST_PAUSE_SECONDS: f64 = 0.5;
/// A former rate is taken back once the server has accepted this many bursts at it.
const BURSTS_TO_RETURN: f64 = 3.0;
/// A former rate is worth aiming at when it is this many times the present one.
const CUT_RATIO: f64 = 1.2;
/// A burst is measured at this many times the guessed rate.
const MEASURING_SPEEDUP: f64 = 100.0;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    /// Sends a burst, to see how much of it the server takes.
    Measure,
    /// Speeds up from a low rate until the server refuses.
    Climb,
    /// Keeps to the guess, for this many more seconds of starts.
    Hold { seconds: f64 },
    /// Speeds up from the guess, which a refusal goes back to.
    Probe,
    /// Tries the guess from before a cut, and takes it back after this many more seconds of starts.
    Return { to: Guess, seconds: f64 },
}

/// How far the guess can be relied on.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Trust {
    New,
    /// It lasted until a probe.
    Proven,
    /// Its shape has held, but the limit may have changed.
    Shaken,
}

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// Starts a second.
    pub rate: f64,
    pub guess: Guess,
    step: Step,
    trust: Trust,
    /// The guess from before the limit was cut, and how many more probes will aim at it.
    former: Option<(Guess, u8)>,
    pause_seconds: f64,
    /// Where the last run began in which anything was accepted.
    opened: Mark,
}

impl Plan {
    pub fn new(guess: Guess) -> Self {
        Self {
            rate: guess.rate,
            guess,
            step: Step::Climb,
            trust: Trust::New,
            former: None,
            pause_seconds: 0.0,
            opened: Mark::default(),
        }
    }

    pub fn is_measuring(&self) -> bool {
        self.step == Step::Measure
    }

    pub fn is_probing(&self) -> bool {
        matches!(self.step, Step::Probe | Step::Return { .. })
    }

    pub fn note_paced_start(&mut self) {
        match (&mut self.step, self.former) {
            (Step::Measure | Step::Climb, _) => self.rate += CLIMB_GROWTH,
            (Step::Hold { seconds } | Step::Return { seconds, .. }, _) if *seconds > 0.0 => *seconds -= 1.0 / self.rate,
            (Step::Hold { .. }, _) => (self.step, self.trust) = (Step::Probe, Trust::Proven),
            (Step::Probe, Some((to, _))) if self.rate >= to.rate => {
                (self.rate, self.step) = (to.rate, Step::Return { to, seconds: BURSTS_TO_RETURN * to.burst_seconds() })
            }
            (Step::Probe, _) => self.rate += CLIMB_GROWTH * (1.0 + PROBE_LEAD - self.guess.rate / self.rate),
            (&mut Step::Return { to, .. }, _) => *self = self.hold(to, Trust::Proven),
        }
    }

    /// The plan that follows when `run` ends in a throttle.
    pub fn after(mut self, run: &Run) -> Self {
        self.pause_seconds = run.pause_seconds;
        self.opened = if run.is_empty() { self.opened } else { run.began };
        let guess = self.guess;
        // A few may get through a window that is still nearly full.
        let is_nearly_empty = run.is_empty() || (run.was_rested && guess.bursts_in(run) < 0.4);
        match self.step {
            // The server had not recovered from the throttle before.
            Step::Measure if run.is_empty() => self,
            Step::Climb if is_nearly_empty => self,
            Step::Hold { .. } if run.is_empty() => self.still_refused(run),
            Step::Hold { .. } if is_nearly_empty && self.trust == Trust::New && guess.outlasts_pause(run) => {
                self.still_refused(run)
            }

            Step::Measure => match guess.remeasured(run) {
                Some(guess) => self.hold(guess, Trust::New),
                None => Self { former: self.former, ..Self::new(Guess::below(run.accepted)) },
            },
            // With no rest the server was still full. If it refused at once, the climb began too high.
            Step::Climb if !run.was_rested && guess.bursts_in(run) < 1.0 => match run.accepted.seconds > 1.0 {
                true => self.hold(guess.drained(run), Trust::New),
                false => Self { rate: LEAST_RATE.max(self.rate / 2.0), ..self },
            },
            Step::Climb => self.hold(guess.after_climb(run), Trust::New),
            Step::Hold { .. } => self.step_down(run),
            Step::Probe | Step::Return { .. } => {
                self.former = self.former.and_then(|(to, probes)| Some((to, probes.checked_sub(1)?)));
                match guess.raised(run) {
                    // A fixed window lets a probe overshoot.
                    Some(higher) if higher.window.is_some() => self.hold(higher, Trust::Shaken),
                    higher => self.hold(higher.unwrap_or(guess), Trust::Proven),
                }
            }
        }
    }

    /// A window that has held is kept, since a lower limit also keeps it shut for a while.
    fn still_refused(self, run: &Run) -> Self {
        let is_in_doubt = self.trust == Trust::New || self.guess.is_disproved_by_wait(run);
        let longer = self.guess.still_refused(run, run.history.since(self.opened)).filter(|_| is_in_doubt);
        longer.map_or(self, |guess| self.hold(guess, Trust::New))
    }

    /// The guess was refused.
    fn step_down(mut self, run: &Run) -> Self {
        let (guess, may_be_chance) = (self.guess, self.may_be_chance(run));
        if may_be_chance || self.trust == Trust::Proven || (guess.outlasts_pause(run) && guess.bursts_in(run) < 0.9) {
            self.former.get_or_insert((guess, PROBES_AT_FORMER_RATE));
        }
        if let Some(lower) = may_be_chance.then(|| guess.trimmed(run)).or_else(|| guess.shrunk(run)) {
            return self.hold(lower, Trust::Shaken);
        }
        match guess.lowered(run, self.trust != Trust::New) {
            Some(lower) => self.hold(lower, Trust::New),
            None => Self { step: Step::Measure, rate: MEASURING_SPEEDUP * guess.rate, ..self },
        }
    }

    /// Whether the guess had held too well, or been used too lightly, for one refusal to overturn it.
    fn may_be_chance(&self, run: &Run) -> bool {
        let bursts = self.guess.bursts_in(run);
        let has_held = (self.trust == Trust::Proven && bursts > 1.0) || (bursts > 4.0 && run.accepted.seconds > 15.0);
        has_held || (self.trust != Trust::Shaken && run.ended_slower_than(self.rate / 2.0))
    }

    fn hold(self, guess: Guess, trust: Trust) -> Self {
        let was_cut = self.former.is_some_and(|(former, _)| former.rate > CUT_RATIO * guess.rate);
        let former = self.former.filter(|_| was_cut || trust != Trust::Proven);
        let pauses = match trust {
            _ if was_cut => PAUSES_BETWEEN_PROBES_AFTER_CUT,
            Trust::Proven => PAUSES_BETWEEN_PROBES,
            Trust::New | Trust::Shaken => PAUSES_BEFORE_FIRST_PROBE,
        };
        let step = Step::Hold { seconds: pauses * self.pause_seconds.max(LEAST_PAUSE_SECONDS) };
        Self { rate: guess.rate, guess, step, trust, former, ..self }
    }
}
