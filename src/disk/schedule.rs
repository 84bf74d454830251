//! When the thread next writes to the index. Writing is done in short steps, with reads between them.

use std::time::{Duration, Instant};

pub const COMMIT_STEP: Duration = Duration::from_millis(8);
pub const UPKEEP_STEP: Duration = Duration::from_millis(4);
/// How long changes wait for others to share their transaction.
const GATHER_CHANGES: Duration = Duration::from_millis(10);
/// Losing the order of use costs little, so it waits longer.
const GATHER_USES: Duration = Duration::from_secs(1);
/// After writing for this long, the thread leaves the lock free for a moment, so that other processes get it.
const LONGEST_RUN: Duration = Duration::from_millis(40);
const LOCK_RETRY: Duration = Duration::from_millis(1);
/// A lock that is held for longer counts as a disk that cannot be written.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
/// Lets the first reads of a run go first, and gathers erasures.
const UPKEEP_DELAY: Duration = Duration::from_millis(50);
const UPKEEP_LOCK_RETRY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub enum Urgency {
    Uses,
    Changes,
    Now,
}

#[derive(Default)]
pub struct Schedule {
    commit_at: Option<Instant>,
    no_commit_before: Option<Instant>,
    writing_since: Option<Instant>,
    locked_since: Option<Instant>,
    upkeep_at: Option<Instant>,
}

impl Schedule {
    pub fn next_deadline(&self) -> Option<Instant> {
        self.commit_deadline().into_iter().chain(self.upkeep_at).min()
    }

    pub fn want_commit(&mut self, now: Instant, urgency: Urgency) {
        let at = now
            + match urgency {
                Urgency::Uses => GATHER_USES,
                Urgency::Changes => GATHER_CHANGES,
                Urgency::Now => Duration::ZERO,
            };
        self.commit_at = Some(self.commit_at.map_or(at, |earlier| earlier.min(at)));
    }

    pub fn is_commit_due(&self, now: Instant) -> bool {
        self.commit_deadline().is_some_and(|at| at <= now)
    }

    pub fn commit_ended(&mut self, now: Instant, has_more: bool) {
        self.locked_since = None;
        self.commit_at = has_more.then_some(now);
        if !has_more {
            self.writing_since = None;
        } else if now - *self.writing_since.get_or_insert(now) >= LONGEST_RUN {
            self.writing_since = None;
            self.no_commit_before = Some(now + 2 * LOCK_RETRY);
        }
    }

    /// False once it is time to give up.
    pub fn retry_after_lock(&mut self, now: Instant, has_changes: bool) -> bool {
        self.no_commit_before = Some(now + LOCK_RETRY);
        now - *self.locked_since.get_or_insert(now) < if has_changes { LOCK_PATIENCE } else { 2 * LONGEST_RUN }
    }

    pub fn want_upkeep(&mut self, now: Instant) {
        self.upkeep_at.get_or_insert(now + UPKEEP_DELAY);
    }

    pub fn take_due_upkeep(&mut self, now: Instant) -> bool {
        self.upkeep_at.take_if(|at| *at <= now).is_some()
    }

    /// Upkeep takes about half of the thread's time, and of the lock's.
    pub fn continue_upkeep(&mut self, now: Instant, was_locked: bool) {
        self.upkeep_at = Some(now + if was_locked { UPKEEP_LOCK_RETRY } else { UPKEEP_STEP });
    }

    fn commit_deadline(&self) -> Option<Instant> {
        self.commit_at.map(|at| self.no_commit_before.map_or(at, |earliest| earliest.max(at)))
    }
}
