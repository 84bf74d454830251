//! The steps of the search for a server's rate, and what moves it from one to the next.

use super::guess::{Guess, LEAST_RATE, Run};

/// Growth a second. Added at each start, it makes the rate grow by that share of itself each second.
const CLIMB_GROWTH: f64 = 0.5;
/// Growth in the time that a burst takes at the guessed rate, or in [`SLOWEST_PROBE_SECONDS`] if that is less.
const PROBE_GROWTH: f64 = 0.3;
const SLOWEST_PROBE_SECONDS: f64 = 5.0;
/// A probe that fails costs one pause, so probes cost a twentieth of the time.
const PAUSES_BETWEEN_PROBES: f64 = 20.0;
const PAUSES_BETWEEN_PROBES_AFTER_CUT: f64 = 7.0;
const PROBES_AT_FORMER_RATE: u8 = 8;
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
    /// It was refused when it seemed safe. That may be chance, or a lower limit.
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
}

impl Plan {
    pub fn new(guess: Guess) -> Self {
        Self { rate: guess.rate, guess, step: Step::Climb, trust: Trust::New, former: None, pause_seconds: 0.0 }
    }

    pub fn is_measuring(&self) -> bool {
        self.step == Step::Measure
    }

    pub fn note_paced_start(&mut self) {
        match (&mut self.step, self.former) {
            (Step::Measure | Step::Climb, _) => self.rate += CLIMB_GROWTH,
            (Step::Hold { seconds } | Step::Return { seconds, .. }, _) if *seconds > 0.0 => *seconds -= 1.0 / self.rate,
            (Step::Hold { .. }, _) => (self.step, self.trust) = (Step::Probe, Trust::Proven),
            (Step::Probe, None) => self.rate += PROBE_GROWTH / self.guess.burst_seconds().min(SLOWEST_PROBE_SECONDS),
            (Step::Probe, Some((to, _))) if self.rate < to.rate => self.rate = to.rate.min(self.rate + CLIMB_GROWTH),
            (Step::Probe, Some((to, _))) => {
                self.step = Step::Return { to, seconds: BURSTS_TO_RETURN * to.burst_seconds() }
            }
            (&mut Step::Return { to, .. }, _) => *self = self.hold(to, Trust::Proven),
        }
    }

    /// The plan that follows when `run` ends in a throttle.
    pub fn after(mut self, run: &Run) -> Self {
        self.pause_seconds = run.pause_seconds;
        let guess = self.guess;
        match self.step {
            // Nothing was accepted, so the server had not recovered from the throttle before.
            Step::Measure | Step::Climb if run.is_empty() => self,
            Step::Hold { .. } if run.is_empty() && self.trust == Trust::Shaken => self,
            Step::Hold { .. } if run.is_empty() => self.hold(guess.still_refused(run), self.trust),

            Step::Measure => match guess.remeasured(run) {
                Some(guess) => self.hold(guess, Trust::New),
                None => Self { former: self.former, ..Self::new(Guess::below(run.accepted)) },
            },
            // With no rest the server was still full, so the climb began too high.
            Step::Climb if !run.was_rested && run.accepted.size < guess.burst.size => {
                Self { rate: LEAST_RATE.max(self.rate / 2.0), ..self }
            }
            Step::Climb => self.hold(guess.after_climb(run), Trust::New),
            Step::Hold { .. } if self.may_be_chance(run) => {
                self.former.get_or_insert((guess, PROBES_AT_FORMER_RATE));
                self.hold(guess.trimmed(run), Trust::Shaken)
            }
            Step::Hold { .. } => self.hold_or_measure(guess.lowered(run, self.trust != Trust::New), Trust::New),
            Step::Probe | Step::Return { .. } => {
                let Some((former, probes)) = self.former else {
                    return self.hold_or_measure(guess.after_probe(run), Trust::Proven);
                };
                self.former = (probes > 1).then(|| (former, probes - 1));
                // So fast a probe overshoots a window by too much to say that it has grown.
                self.hold(if guess.window.is_some() { guess } else { guess.raised_to_drain(run) }, Trust::Proven)
            }
        }
    }

    /// Whether the guess had held too well, or been used too lightly, for one refusal to overturn it.
    fn may_be_chance(&self, run: &Run) -> bool {
        let bursts = run.accepted.size / self.guess.burst.size;
        let has_held = (self.trust == Trust::Proven && bursts > 1.0) || (bursts > 12.0 && run.accepted.seconds > 5.0);
        has_held || (self.trust != Trust::Shaken && run.ended_slower_than(self.rate / 2.0))
    }

    fn hold_or_measure(self, guess: Option<Guess>, trust: Trust) -> Self {
        match guess {
            Some(guess) => self.hold(guess, trust),
            None => Self { step: Step::Measure, rate: MEASURING_SPEEDUP * self.guess.rate, ..self },
        }
    }

    fn hold(self, guess: Guess, trust: Trust) -> Self {
        let was_cut = self.former.is_some_and(|(former, _)| former.rate > CUT_RATIO * guess.rate);
        let former = self.former.filter(|_| was_cut || trust != Trust::Proven);
        let pauses = if was_cut { PAUSES_BETWEEN_PROBES_AFTER_CUT } else { PAUSES_BETWEEN_PROBES };
        let step = Step::Hold { seconds: pauses * self.pause_seconds.max(LEAST_PAUSE_SECONDS) };
        Self { rate: guess.rate, guess, step, trust, former, ..self }
    }
}
