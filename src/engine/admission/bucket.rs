//! A token bucket that can be asked without being spent, and says exactly when to come back.

use crate::engine::config::Limits;
use crate::engine::time::{Span, Time};

/// Fine enough that a rate such as a third per second is off by less than a microsecond in a year.
const UNITS_PER_TOKEN: u128 = 10u128.pow(21);
const UNITS_PER_MICROSECOND_AT_ONE_PER_SECOND: f64 = 1e15;
/// A rate or burst this large limits nothing, and anything smaller fits the arithmetic.
const UNLIMITED: f64 = 1e15;

#[derive(Clone, Debug)]
pub struct Bucket {
    /// Units gained each microsecond; `None` for no limit.
    rate: Option<u128>,
    capacity: u128,
    level: u128,
    measured_at: Time,
}

impl Bucket {
    pub fn full(limits: &Limits) -> Self {
        let (rate, burst) = (limits.starts_per_second, limits.burst());
        if rate >= UNLIMITED || burst >= UNLIMITED {
            return Self { rate: None, capacity: u128::MAX, level: u128::MAX, measured_at: Time::ZERO };
        }
        let capacity = (burst * 1e6) as u128 * (UNITS_PER_TOKEN / 1_000_000);
        let rate = (rate * UNITS_PER_MICROSECOND_AT_ONE_PER_SECOND).ceil() as u128;
        Self { rate: Some(rate), capacity, level: capacity, measured_at: Time::ZERO }
    }

    pub fn empty() -> Self {
        Self { rate: Some(0), capacity: 0, level: 0, measured_at: Time::ZERO }
    }

    /// For a part of a larger bucket. Gives what no longer fits. All but `burst` are in millionths of a token.
    pub fn resize(&mut self, now: Time, per_second: u64, burst: u64, added: u64) -> u64 {
        const MILLIONTH: u128 = UNITS_PER_TOKEN / 1_000_000;
        let (level, capacity) = (self.level(now) + u128::from(added) * MILLIONTH, u128::from(burst) * UNITS_PER_TOKEN);
        let rate = Some(u128::from(per_second) * MILLIONTH / 1_000_000);
        *self = Self { rate, capacity, level: level.min(capacity), measured_at: now };
        ((level - self.level) / MILLIONTH) as u64
    }

    /// Keeps the tokens that are there, so raising a limit grants no free burst.
    pub fn reconfigure(&mut self, now: Time, limits: &Limits) {
        let level = self.level(now);
        *self = Self::full(limits);
        self.level = self.level.min(level);
        self.measured_at = now;
    }

    fn level(&self, now: Time) -> u128 {
        let Some(rate) = self.rate else { return self.capacity };
        let gained = rate.saturating_mul((now - self.measured_at).0.into());
        self.level.saturating_add(gained).min(self.capacity)
    }

    pub fn is_full(&self, now: Time) -> bool {
        self.level(now) == self.capacity
    }

    /// `None` when a token can be taken now and leave `reserve` behind, else the moment when it can.
    /// The reserve is never the whole bucket.
    pub fn wait(&self, now: Time, reserve: usize) -> Option<Time> {
        let rate = self.rate?;
        let mut needed = UNITS_PER_TOKEN.saturating_mul(reserve as u128 + 1);
        if needed > self.capacity {
            needed = self.capacity - self.capacity % UNITS_PER_TOKEN;
        }
        let missing = needed.checked_sub(self.level(now)).filter(|missing| *missing > 0)?;
        Some(now + Span(missing.div_ceil(rate.max(1)).try_into().unwrap_or(u64::MAX)))
    }

    pub fn take(&mut self, now: Time) {
        if self.rate.is_some() {
            self.level = self.level(now).saturating_sub(UNITS_PER_TOKEN);
            self.measured_at = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::engine::config::Burst;

    fn limits(starts_per_second: f64, burst: f64) -> Limits {
        Limits { starts_per_second, burst: Burst::Own(burst), ..Limits::NONE }
    }

    fn emptied(starts_per_second: f64, burst: u32) -> Bucket {
        let mut bucket = Bucket::full(&limits(starts_per_second, burst.into()));
        (0..burst).for_each(|_| bucket.take(Time::ZERO));
        bucket
    }

    #[test]
    fn the_next_token_comes_on_the_microsecond() {
        assert_eq!(emptied(2.0, 1).wait(Time::ZERO, 0), Some(Time(500_000)));
        assert_eq!(emptied(3.0, 3).wait(Time::ZERO, 2), Some(Time(1_000_000)));
        assert_eq!(emptied(1.0 / 60.0, 1).wait(Time::ZERO, 0), Some(Time(60_000_000)));
    }

    #[test]
    fn the_reserve_is_never_the_whole_bucket() {
        assert_eq!(Bucket::full(&limits(1.0, 1.0)).wait(Time::ZERO, 1), None);
        assert_eq!(Bucket::full(&limits(1.0, 2.5)).wait(Time::ZERO, usize::MAX), None);
        assert_eq!(Bucket::full(&limits(1.0, 2.5)).wait(Time::ZERO, 2), None);
        assert_eq!(emptied(1.0, 2).wait(Time::ZERO, 5), Some(Time(2_000_000)));
    }

    #[test]
    fn raising_the_burst_adds_no_tokens() {
        let mut bucket = emptied(1.0, 1);
        bucket.reconfigure(Time(500_000), &limits(10.0, 100.0));
        assert_eq!(bucket.wait(Time(500_000), 0), Some(Time(550_000)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_refusal_names_the_first_moment_that_works(rate in 0.001..50_000.0, burst in 1..50u32, reserve in 0..60usize) {
            let bucket = emptied(rate, burst);
            let ready = bucket.wait(Time::ZERO, reserve).unwrap();
            prop_assert_eq!(bucket.wait(Time(ready.0 - 1), reserve), Some(ready));
            prop_assert_eq!(bucket.wait(ready, reserve), None);
        }
    }
}
