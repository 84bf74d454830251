//! When the server accepted how much, in bounded memory.

use std::collections::VecDeque;

use crate::engine::time::{Span, Time};

const MAX_MARKS: usize = 256;
/// Marks are this close, so the history covers at least two bursts whatever their size.
const MARKS_PER_BURST: f64 = 64.0;

/// Starts that were accepted, and how long they took.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Burst {
    pub size: f64,
    pub seconds: f64,
}

impl Burst {
    /// Whether it was quick enough to measure a window of this many seconds.
    pub fn fits_in(self, window: f64) -> bool {
        self.seconds < 0.8 * window
    }
}

/// A start, and how many were accepted before it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    pub at: Time,
    pub accepted: f64,
}

#[derive(Debug)]
pub struct History {
    marks: VecDeque<Mark>,
    /// The last start, and how many are accepted so far.
    latest: Mark,
    /// When the server was first seen to be full: the earliest start among the last refusals.
    full_at: Time,
}

impl History {
    /// Begins with the starts from `first` to `last`.
    pub fn new(first: Mark, last: Mark) -> Self {
        Self { marks: [first].into(), latest: last, full_at: last.at }
    }

    pub fn note_start(&mut self, now: Time, burst: Burst) -> Mark {
        let mark = Mark { at: now, accepted: self.latest.accepted };
        let spacing = (burst.size / MARKS_PER_BURST).floor().max(1.0);
        if self.marks.back().is_none_or(|last| mark.accepted - last.accepted >= spacing) {
            if self.marks.len() == MAX_MARKS {
                self.marks.pop_front();
            }
            self.marks.push_back(mark);
        }
        (self.latest, self.full_at) = (Mark { at: now, accepted: mark.accepted + 1.0 }, now);
        mark
    }

    pub fn note_refusal(&mut self, started_at: Time) {
        self.latest.accepted -= 1.0;
        self.full_at = self.full_at.min(started_at);
        // It is the last starts that are refused.
        while self.marks.pop_back_if(|mark| mark.accepted >= self.latest.accepted).is_some() {}
    }

    /// From that start to the middle of the last refusals, since some starts among those were accepted.
    pub fn since(&self, mark: Mark) -> Burst {
        self.between(mark, self.full_at + Span((self.latest.at - self.full_at).0 / 2))
    }

    /// The least rate at which a bucket that holds `burst` must drain, to have accepted all that it did since `from`.
    pub fn drain_rate(&self, burst: Burst, from: Mark) -> f64 {
        let marks = self.marks.iter().filter(|mark| mark.at > from.at).chain([&from]);
        let spans = marks.map(|mark| self.between(*mark, self.latest.at));
        let long_spans = spans.filter(|span| span.seconds > 2.0 * burst.seconds + 0.1);
        // A span ends with a refused start, so its last accepted one came most of an interval sooner.
        let seconds = |span: Burst| span.seconds * (1.0 - 0.8 / span.size.max(2.0));
        long_spans.map(|span| (span.size - burst.size) / (seconds(span) - burst.seconds)).fold(0.0, f64::max)
    }

    /// How long ago the last `count` that were accepted began.
    pub fn seconds_for(&self, count: f64) -> f64 {
        self.spans().take_while(|span| span.size <= count).last().map_or(0.0, |span| span.seconds)
    }

    /// Over the shortest span that covers the last second; infinite when there is none.
    pub fn rate_in_last_second(&self) -> f64 {
        self.spans().find(|span| span.seconds >= 1.0).map_or(f64::INFINITY, |span| span.size / span.seconds)
    }

    pub fn accepted_within(&self, seconds: f64) -> f64 {
        self.spans().take_while(|span| span.seconds <= seconds).last().map_or(0.0, |span| span.size)
    }

    /// Each ends when the server was full. The shortest is first.
    fn spans(&self) -> impl Iterator<Item = Burst> {
        self.marks.iter().rev().map(|mark| self.between(*mark, self.full_at))
    }

    fn between(&self, mark: Mark, end: Time) -> Burst {
        Burst { size: (self.latest.accepted - mark.accepted).max(0.0), seconds: seconds(end - mark.at) }
    }
}

pub fn seconds(span: Span) -> f64 {
    span.0 as f64 / 1e6
}
