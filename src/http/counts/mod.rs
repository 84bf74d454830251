//! Reads what a reply's headers say is left of the server's quotas.

mod separate;
mod structured;
#[cfg(test)]
mod tests;

use std::time::{Duration, SystemTime};

use http::HeaderMap;

use super::retry_after::text_of;
use separate::Dialect;

const MAX_COUNTS: usize = 16;
const MAX_NAME_BYTES: usize = 64;
/// Servers write "no limit" as the largest number that they have.
const MAX_AMOUNT: f64 = 1e15;
/// Two resets of one count differ by less than this: each is rounded up to a second, and `Date` is rounded down.
const RESET_ROUNDING: Duration = Duration::from_secs(3);
const REQUESTS: &str = "requests";

/// What is left of one policy, which is known by its name and limit.
#[derive(Clone, Debug, PartialEq)]
pub struct Count {
    /// The server's name for the policy, else what is counted, such as `requests` or `tokens`.
    pub name: Box<str>,
    /// Above zero, and at least `remaining`.
    pub limit: Option<f64>,
    pub remaining: f64,
    pub reset_in: Option<Duration>,
    /// The policy's span, where the server states it. Above zero.
    pub window: Option<Duration>,
    /// The count refills steadily, and the reset is when it is full again.
    pub refills: bool,
    /// The reset was given as an instant in whole seconds.
    pub is_rounded: bool,
}

impl Count {
    /// `None` when `remaining` is absurd. An absurd limit is only left out.
    pub fn new(name: &str, limit: Option<f64>, remaining: f64) -> Option<Self> {
        let limit = limit.filter(|limit| *limit > 0.0 && *limit < MAX_AMOUNT);
        let name = if name.is_empty() { REQUESTS } else { &name[..name.floor_char_boundary(MAX_NAME_BYTES)] };
        (0.0..MAX_AMOUNT).contains(&remaining).then(|| Self {
            name: name.into(),
            limit,
            remaining: remaining.min(limit.unwrap_or(remaining)),
            reset_in: None,
            window: None,
            refills: false,
            is_rounded: false,
        })
    }

    /// Whether this says again what `earlier` says, in another dialect.
    fn repeats(&self, earlier: &Self) -> bool {
        let resets = self.reset_in.zip(earlier.reset_in);
        (self.name == earlier.name || (&*self.name == REQUESTS && !earlier.refills))
            && (self.limit, self.remaining) == (earlier.limit, earlier.remaining)
            && resets.is_none_or(|(one, other)| one.abs_diff(other) < RESET_ROUNDING)
    }
}

/// Runs on every reply. One with no counts costs a glance at each header's name, and no allocation.
pub fn read_counts(headers: &HeaderMap, now: SystemTime) -> Vec<Count> {
    let mut counts = Vec::new();
    let mut dialects = Vec::new();
    for name in headers.keys() {
        match name.as_str() {
            structured::HEADER => counts = structured::read(headers, now),
            name => dialects.extend(Dialect::of(name)),
        }
    }
    // The standard's come first, and so win: they state the window, and their resets need no clock.
    dialects.sort_unstable_by_key(|dialect| !dialect.is_standard());
    for count in dialects.iter().filter_map(|dialect| dialect.read(headers, now)) {
        match counts.iter_mut().find(|earlier| count.repeats(earlier)) {
            Some(earlier) => earlier.reset_in = earlier.reset_in.or(count.reset_in),
            None => counts.push(count),
        }
    }
    counts.truncate(MAX_COUNTS);
    counts
}

/// Whether a throttle says that it is for more than one route.
pub fn is_global(headers: &HeaderMap) -> bool {
    let says = |name, word| text_of(headers, name).is_some_and(|text| text.eq_ignore_ascii_case(word));
    says("x-ratelimit-global", "true") || says("x-ratelimit-scope", "global")
}
