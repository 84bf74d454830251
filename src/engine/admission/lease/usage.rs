//! How fast a process spends, which says how much to ask for.

use crate::engine::time::{Span, Time};

/// Spending that is this old weighs about a third.
const MEMORY: Span = Span::millis(1_000);

#[derive(Default)]
pub struct Usage {
    /// Since the last reading.
    recent: u64,
    read_at: Time,
    per_second: f64,
}

impl Usage {
    pub fn add(&mut self, amount: u64) {
        self.recent = self.recent.saturating_add(amount);
    }

    pub fn recent(&self) -> u64 {
        self.recent
    }

    /// For each second. It follows a rise at once, and a fall slowly.
    pub fn read(&mut self, now: Time) -> f64 {
        let recent = std::mem::take(&mut self.recent) as f64;
        let passed = (now - std::mem::replace(&mut self.read_at, now)).as_millis();
        let memory = MEMORY.as_millis();
        self.per_second = self.per_second * memory / (memory + passed) + recent * 1_000.0 / (memory + passed);
        // One start in a short span is no rate yet.
        self.per_second.max((recent - 1.0) * 1_000.0 / passed.max(super::link::GAP.as_millis()))
    }
}
