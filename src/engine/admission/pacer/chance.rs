//! Tells a server's limit from refusals that come by chance, whatever the rate.
//!
//! Under a limit, refusals come in bunches, and slowing down makes them rare. By chance they come one here and one
//! there, and their share stays the same however slowly we go.

use super::history::seconds;
use crate::engine::time::{Span, Time};

/// Until pacing has been tried, up to this share of refusals may be chance.
pub const LIKELY_SHARE: f64 = 0.05;
/// Refusals are bunched when there are this many more than [`SHARE_ERROR`] times their share explains.
const BUNCH: f64 = 6.0;
const SHARE_ERROR: f64 = 3.0;
/// Finding a real limit can take this many throttles.
const SETBACKS_ALLOWED: i32 = 5;
/// Pacing has clearly helped when it makes refusals this many times rarer.
const CLEAR_GAIN: f64 = 8.0;
/// Pacing that did not help is left off for this many times as long as it was tried.
const RESPITE_PER_TRIAL: f64 = 10.0;
const LONGEST_RESPITE: Span = Span::millis(600_000);

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub starts: f64,
    pub refusals: f64,
}

impl Tally {
    fn share(self) -> f64 {
        self.refusals / self.starts.max(1.0)
    }
}

/// Watches starts that are not paced for a bunch of refusals.
#[derive(Debug)]
pub struct Watch {
    /// Of refusals, by chance.
    share: f64,
    /// Since the last throttle.
    starts: f64,
    throttled_at: Time,
    unexplained: f64,
}

impl Watch {
    pub fn new(now: Time, share: f64) -> Self {
        Self { share, starts: 0.0, throttled_at: now, unexplained: 0.0 }
    }

    pub fn note_start(&mut self) {
        self.starts += 1.0;
    }

    pub fn note_refusal(&mut self, now: Time, started_at: Time) {
        if started_at >= self.throttled_at {
            self.unexplained = self.unexplained.max(0.0);
            self.throttled_at = now;
        }
        self.unexplained += 1.0 - SHARE_ERROR * self.share * std::mem::take(&mut self.starts);
    }

    pub fn sees_bunch(&self) -> bool {
        self.unexplained >= BUNCH
    }
}

/// A time with no pacing, since it did not help.
#[derive(Debug)]
pub struct Respite {
    pub until: Time,
    pub watch: Watch,
}

/// The pacing since it began, or since the last sign of a real limit.
#[derive(Debug)]
pub struct Trial {
    began_at: Time,
    unpaced: Tally,
    paced: Tally,
    /// Refusals at a rate that was thought to be safe, or on the way to one.
    setbacks: i32,
}

impl Trial {
    pub fn new(now: Time, unpaced: Tally) -> Self {
        Self { began_at: now, unpaced, paced: Tally::default(), setbacks: 0 }
    }

    /// Takes in a run that ended in a throttle. Gives a respite if pacing has not lowered the share of refusals.
    pub fn judge(&mut self, now: Time, run: Tally, was_probe: bool) -> Option<Respite> {
        let is_still_full = run.starts <= run.refusals;
        if is_still_full || (was_probe && CLEAR_GAIN * run.share() < self.unpaced.share()) {
            *self = Self::new(now, self.unpaced);
            return None;
        }
        self.paced = Tally { starts: self.paced.starts + run.starts, refusals: self.paced.refusals + run.refusals };
        self.setbacks += i32::from(!was_probe);
        // The share without pacing is known only roughly, so each further setback asks for twice the gain.
        let (too_many, share) = (self.setbacks - SETBACKS_ALLOWED, self.paced.share());
        (too_many > 0 && share < SHARE_ERROR * LIKELY_SHARE && share * 2f64.powi(too_many) >= self.unpaced.share())
            .then(|| {
                let length = Span::from_millis(1_000.0 * RESPITE_PER_TRIAL * seconds(now - self.began_at));
                Respite { until: now + length.min(LONGEST_RESPITE), watch: Watch::new(now, share.min(LIKELY_SHARE)) }
            })
    }
}
