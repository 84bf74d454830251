//! What a refusal says about the server's limit.

use super::history::{Burst, History, Mark};

pub const LEAST_RATE: f64 = 1.0;
/// The share of the limit that is used. The rest absorbs jitter on the way to the server.
const HEADROOM: f64 = 0.985;
/// Bursts a second. Under a half, so that one climb tells a window of one second from one of two.
const CLIMB_FROM: f64 = 0.45;
/// A server is taken to keep a window when that explains this many times the rate that a bucket does.
const WINDOW_ADVANTAGE: f64 = 1.08;
/// A burst that grows or shrinks by less than this factor is the same burst, measured with error.
const BURST_ERROR: f64 = 1.25;
/// Two counts of one window agree to within this factor.
const COUNT_ERROR: f64 = 1.1;
/// Jitter can stretch a window by this many seconds, as this side sees it.
const WINDOW_ERROR_SECONDS: f64 = 0.1;
/// In seconds. People choose round numbers.
const LIKELY_WINDOWS: [f64; 11] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 10.0, 12.0, 15.0, 20.0, 30.0];
/// A longer window needs no pacing to be used in full, since a pause is short beside it.
const LONGEST_WINDOW_SECONDS: f64 = 60.0;

/// The starts from one throttle to the next.
pub struct Run<'a> {
    pub history: &'a History,
    pub began: Mark,
    pub accepted: Burst,
    pub was_rested: bool,
    /// Since the throttle before, so with its pause.
    pub cycle_seconds: f64,
    pub pause_seconds: f64,
    /// Of the first refusal.
    pub round_trip_seconds: f64,
}

impl Run<'_> {
    pub fn is_empty(&self) -> bool {
        self.accepted.size < 1.0
    }

    /// How many seconds closer together two starts may arrive than they left.
    fn jitter(&self) -> f64 {
        (self.round_trip_seconds / 4.0).min(0.05)
    }

    pub fn ended_slower_than(&self, rate: f64) -> bool {
        self.accepted.seconds > 2.0 && self.history.rate_in_last_second() < rate
    }

    /// The server's rate if it is a bucket that holds `burst`, and less than its rate if it keeps a window.
    fn drain_rate(&self, burst: Burst) -> f64 {
        // A bucket was full at both throttles, so it drained all that it accepted between them.
        let between_throttles = if self.cycle_seconds < 1.0 { 0.0 } else { self.accepted.size / self.cycle_seconds };
        self.history.drain_rate(burst, self.began).max(between_throttles)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Guess {
    /// Starts a second, a little under the limit.
    pub rate: f64,
    pub burst: Burst,
    /// The seconds in which the server allows `burst`; `None` for a bucket.
    pub window: Option<f64>,
}

impl Guess {
    /// From the starts before the first throttle, and the run that led to the second.
    pub fn first(earlier: Burst, run: &Run) -> Self {
        let later = run.accepted;
        let burst = if !run.was_rested {
            Burst { size: earlier.size + later.size, seconds: earlier.seconds + later.seconds }
        } else if run.is_empty() || (earlier.size..=1.5 * earlier.size).contains(&later.size) {
            // The larger may have crossed the edge of a window. One that is far smaller met a server already in use.
            earlier
        } else {
            later
        };
        Self::below(Burst { size: burst.size.max(1.0), ..burst })
    }

    /// Where a climb begins.
    pub fn below(burst: Burst) -> Self {
        Self { rate: LEAST_RATE.max(CLIMB_FROM * burst.size / burst.seconds.max(1.0)), burst, window: None }
    }

    fn bucket(burst: Burst, drain_rate: f64) -> Self {
        Self { rate: LEAST_RATE.max(HEADROOM * drain_rate), burst, window: None }
    }

    fn window(burst: Burst, seconds: f64, run: &Run) -> Self {
        let stretched = seconds.max(HEADROOM * (seconds + run.jitter()));
        Self { window: Some(seconds), ..Self::bucket(burst, burst.size / stretched) }
    }

    /// How long a server takes to show that a rate is too high.
    pub fn burst_seconds(&self) -> f64 {
        (self.burst.size / self.rate).max(1.0)
    }

    /// How many bursts the server accepted in the run.
    pub fn bursts_in(&self, run: &Run) -> f64 {
        run.accepted.size / self.burst.size
    }

    /// Whether the server has accepted next to nothing for longer than this window could refuse.
    pub fn is_disproved_by_wait(&self, run: &Run) -> bool {
        self.window.is_none_or(|window| run.history.seconds_for(1.0 + self.burst.size / 32.0) >= window)
    }

    /// Such a window is still partly full after a pause, so a burst would not measure it.
    pub fn outlasts_pause(&self, run: &Run) -> bool {
        self.window.is_some_and(|window| window > run.pause_seconds.max(1.0))
    }

    pub fn after_climb(self, run: &Run) -> Self {
        let burst = Burst { size: self.burst.size.min(run.accepted.size), ..self.burst };
        let seconds = run.history.seconds_for(burst.size).min(run.accepted.seconds);
        let window = Self::window(burst, round_window(seconds), run);
        let bucket = Self::bucket(burst, run.drain_rate(burst));
        if window.rate > WINDOW_ADVANTAGE * bucket.rate { window } else { bucket }
    }

    /// A server that changes its limit keeps its window. `None` when the window is in doubt, and a climb must find it.
    pub fn remeasured(self, run: &Run) -> Option<Self> {
        let has_changed = !(1.0 / BURST_ERROR..BURST_ERROR).contains(&self.bursts_in(run));
        let window = self.window.filter(|window| self.burst.fits_in(*window) && run.accepted.fits_in(*window))?;
        has_changed.then(|| Self::window(run.accepted, window, run))
    }

    /// A whole pause did not open the window, so it may be longer than was thought. `spell` is all since the server
    /// last began to accept. If that is more than the burst, the burst was measured while another program used some.
    pub fn still_refused(self, run: &Run, spell: Burst) -> Option<Self> {
        let is_larger =
            spell.size > COUNT_ERROR * self.burst.size && spell.seconds < COUNT_ERROR * LONGEST_WINDOW_SECONDS;
        let size = if is_larger { spell.size } else { self.burst.size };
        let seconds = round_window(if is_larger { spell.seconds } else { run.history.seconds_for(size) });
        let is_longer = self.window.map_or(run.was_rested, |window| seconds > window);
        is_longer.then(|| Self::window(Burst { size, ..self.burst }, seconds, run))
    }

    /// `None` when the probe found no higher rate.
    pub fn raised(self, run: &Run) -> Option<Self> {
        let Some(window) = self.window else {
            return Some(self.drained(run)).filter(|higher| higher.rate > self.rate);
        };
        // The probe ended a little above the limit.
        let size = 0.95 * run.history.accepted_within(window);
        Some(Self::window(Burst { size, ..self.burst }, window, run)).filter(|it| it.rate > COUNT_ERROR * self.rate)
    }

    /// A guess that held for long is nearly right, unless the limit has changed.
    pub fn trimmed(self, run: &Run) -> Self {
        self.at(self.drained(run).rate.clamp(0.95 * self.rate, 0.98 * self.rate))
    }

    /// The same window with a lower limit, if that explains the run.
    pub fn shrunk(self, run: &Run) -> Option<Self> {
        let (window, bursts) = (self.window?, self.bursts_in(run));
        let is_other_count = self.outlasts_pause(run) && !(0.95..COUNT_ERROR).contains(&bursts);
        (is_other_count || (run.was_rested && bursts < 0.9)).then(|| {
            let size = run.history.accepted_within(window).min(self.burst.size).max(1.0);
            self.step_down_to(Self::window(Burst { size, ..self.burst }, window, run))
        })
    }

    /// The guess is too high. `None` when the burst must be measured again.
    pub fn lowered(self, run: &Run, has_held: bool) -> Option<Self> {
        let (bursts, bucket) = (self.bursts_in(run), self.drained(run));
        Some(self.step_down_to(match self.window {
            // Not even a fixed window, filled on both sides of its edge, accepts more than two bursts.
            _ if bursts > 2.0 => bucket,
            None if bursts > BURST_ERROR => bucket,
            // With no rest, less than a burst is no sign that the burst has shrunk.
            _ if !run.was_rested && bursts < 0.9 => bucket.at(bucket.rate.max(0.7 * self.rate)),
            _ if (has_held && !self.outlasts_pause(run)) || bursts < 0.9 => return None,
            // The host could hardly outrun this server, so the burst says little of its window.
            Some(window) if !self.burst.fits_in(window) => self.at(bucket.rate.max(0.7 * self.rate)),
            // One burst was accepted and no more, so the window is longer.
            window => {
                let seconds = run.history.seconds_for(self.burst.size).min(run.accepted.seconds);
                Self::window(self.burst, round_window(seconds.max(window.unwrap_or(0.0) + 1.0)), run)
            }
        }))
    }

    pub fn drained(self, run: &Run) -> Self {
        Self::bucket(self.burst, run.drain_rate(self.burst))
    }

    /// One refusal is always worth a step, and never more than about a half.
    fn step_down_to(self, lower: Self) -> Self {
        lower.at(lower.rate.clamp(0.45 * self.rate, 0.97 * self.rate))
    }

    fn at(self, rate: f64) -> Self {
        Self { rate: rate.max(LEAST_RATE), ..self }
    }
}

/// The shortest likely window that covers `seconds`.
fn round_window(seconds: f64) -> f64 {
    LIKELY_WINDOWS.into_iter().find(|window| window + WINDOW_ERROR_SECONDS >= seconds).unwrap_or(LONGEST_WINDOW_SECONDS)
}
