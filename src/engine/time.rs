//! Time in whole microseconds, so that every comparison is exact.

use std::ops::{Add, Sub};

/// A length of time. Sums saturate at [`Span::FOREVER`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub u64);

impl Span {
    pub const ZERO: Self = Self(0);
    pub const FOREVER: Self = Self(u64::MAX);

    pub const fn millis(millis: u64) -> Self {
        Self(millis * 1_000)
    }

    /// Negative and `NaN` give zero; infinity gives [`Span::FOREVER`].
    pub fn from_millis(millis: f64) -> Self {
        Self((millis * 1_000.0 + 0.5) as u64)
    }

    pub fn as_millis(self) -> f64 {
        if self == Self::FOREVER { f64::INFINITY } else { self.0 as f64 / 1_000.0 }
    }
}

impl Add for Span {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

/// A moment, counted from when the engine was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub u64);

impl Time {
    pub const ZERO: Self = Self(0);
    pub const NEVER: Self = Self(u64::MAX);
}

impl Add<Span> for Time {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub for Time {
    type Output = Span;

    /// Zero when `earlier` is in fact later.
    fn sub(self, earlier: Self) -> Span {
        if self == Self::NEVER { Span::FOREVER } else { Span(self.0.saturating_sub(earlier.0)) }
    }
}
