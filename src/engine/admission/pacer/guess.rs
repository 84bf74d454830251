//! What a refusal says about the server's limit.

use super::history::{Burst, History, Mark};

pub const LEAST_RATE: f64 = 1.0;
/// The share of the limit that is used. The rest absorbs jitter on the way to the server.
const HEADROOM: f64 = 0.985;
/// Bursts a second. Under a half, so that one climb tells a window of one second from one of two.
const CLIMB_FROM: f64 = 0.45;
/// A server is taken to keep a window when that explains this many times the rate that a bucket does.
const WINDOW_ADVANTAGE: f64 = 1.15;
/// A burst that grows or shrinks by less than this factor is the same burst, measured with error.
const BURST_ERROR: f64 = 1.25;
/// Jitter can stretch a window by this many seconds, as this side sees it.
const WINDOW_ERROR_SECONDS: f64 = 0.08;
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
}

impl Run<'_> {
    pub fn is_empty(&self) -> bool {
        self.accepted.size < 1.0
    }

    pub fn ended_slower_than(&self, rate: f64) -> bool {
        self.accepted.seconds > 1.0 && self.history.rate_in_last_second() < rate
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

    fn window(burst: Burst, seconds: f64) -> Self {
        Self { window: Some(seconds), ..Self::bucket(burst, burst.size / seconds) }
    }

    /// How long a server takes to show that a rate is too high.
    pub fn burst_seconds(&self) -> f64 {
        (self.burst.size / self.rate).max(1.0)
    }

    pub fn after_climb(self, run: &Run) -> Self {
        let burst = Burst { size: self.burst.size.min(run.accepted.size), ..self.burst };
        let seconds = run.history.seconds_for(burst.size).min(run.accepted.seconds);
        let window = Self::window(burst, round_window(seconds));
        let bucket = Self::bucket(burst, run.drain_rate(burst));
        if window.rate > WINDOW_ADVANTAGE * bucket.rate { window } else { bucket }
    }

    /// A server that changes its limit keeps its window. `None` when the window is in doubt, and a climb must find it.
    pub fn remeasured(self, run: &Run) -> Option<Self> {
        let has_changed = !(1.0 / BURST_ERROR..BURST_ERROR).contains(&(run.accepted.size / self.burst.size));
        let window = self.window.filter(|window| self.burst.fits_in(*window) && run.accepted.fits_in(*window))?;
        has_changed.then(|| Self::window(run.accepted, window))
    }

    /// A whole pause did not open the window, so it is longer than was thought.
    pub fn still_refused(self, run: &Run) -> Self {
        let seconds = round_window(run.history.seconds_for(self.burst.size));
        if self.window.is_some_and(|window| seconds > window) { Self::window(self.burst, seconds) } else { self }
    }

    /// `None` when the burst has grown and must be measured again.
    pub fn after_probe(self, run: &Run) -> Option<Self> {
        let Some(window) = self.window else { return Some(self.raised_to_drain(run)) };
        let size = run.history.accepted_within(window);
        if size <= BURST_ERROR * self.burst.size + 1.0 {
            return Some(self);
        }
        // The probe ended a little above the limit.
        self.outlasts_pause(run).then(|| Self::window(Burst { size: 0.95 * size, ..self.burst }, window))
    }

    pub fn raised_to_drain(self, run: &Run) -> Self {
        self.at(self.rate.max(Self::bucket(self.burst, run.drain_rate(self.burst)).rate))
    }

    /// A guess that held for long is nearly right, unless the limit has changed.
    pub fn trimmed(self, run: &Run) -> Self {
        let drain_rate = Self::bucket(self.burst, run.drain_rate(self.burst)).rate;
        self.at(drain_rate.clamp(0.95 * self.rate, 0.98 * self.rate))
    }

    /// The guess is too high. `None` when the burst has shrunk and must be measured again.
    pub fn lowered(self, run: &Run, has_held: bool) -> Option<Self> {
        let bursts = run.accepted.size / self.burst.size;
        let bucket = Self::bucket(self.burst, run.drain_rate(self.burst));
        let lower = match self.window {
            // Not even a fixed window, filled on both sides of its edge, accepts more than two bursts.
            _ if bursts > 2.0 => bucket,
            None if bursts > BURST_ERROR => bucket,
            Some(window) if self.outlasts_pause(run) && (bursts < 0.97 || has_held) => {
                let size = run.history.accepted_within(window).max(run.accepted.size).min(self.burst.size);
                Self::window(Burst { size, ..self.burst }, window)
            }
            // With no rest, less than a burst is no sign that the burst has shrunk.
            _ if !run.was_rested && bursts < 0.9 => bucket.at(bucket.rate.max(0.7 * self.rate)),
            _ if has_held || bursts < 0.9 => return None,
            // The host could hardly outrun this server, so the burst overstates its window only a little.
            Some(window) if !self.burst.fits_in(window) => self.at(0.95 * self.rate),
            // One burst was accepted and no more, so the window is longer.
            window => {
                let seconds = run.history.seconds_for(self.burst.size).min(run.accepted.seconds);
                Self::window(self.burst, round_window(seconds.max(window.unwrap_or(0.0) + 1.0)))
            }
        };
        Some(lower.at(lower.rate.clamp(self.rate / 3.0, 0.97 * self.rate)))
    }

    /// Such a window is still partly full after a pause, so a burst would not measure it.
    fn outlasts_pause(&self, run: &Run) -> bool {
        self.window.is_some_and(|window| window > run.pause_seconds.max(1.0))
    }

    fn at(self, rate: f64) -> Self {
        Self { rate: rate.max(LEAST_RATE), ..self }
    }
}

/// The shortest likely window that covers `seconds`: people choose whole seconds, and above five, round numbers.
fn round_window(seconds: f64) -> f64 {
    let whole = (seconds - WINDOW_ERROR_SECONDS).ceil().max(1.0);
    if whole > 5.0 { ((whole / 5.0).ceil() * 5.0).min(LONGEST_WINDOW_SECONDS) } else { whole }
}
