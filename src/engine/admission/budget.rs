//! The slots, tokens and queue room that a lane and a service each have.

use super::bucket::Bucket;
use crate::engine::config::{Limits, LimitsPatch};
use crate::engine::time::Time;

pub struct Budget {
    pub limits: Limits,
    pub bucket: Bucket,
    pub running: usize,
    pub queued: usize,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        Self { limits, bucket: Bucket::full(&limits), running: 0, queued: 0 }
    }

    pub fn configure(&mut self, now: Time, patch: LimitsPatch) {
        self.limits.patch(patch);
        self.bucket.reconfigure(now, &self.limits);
    }

    /// Whether a slot can be taken and leave `reserve` behind. The reserve is never all the slots.
    pub fn has_slot(&self, reserve: usize) -> bool {
        self.running < self.limits.concurrency.saturating_sub(reserve).max(1)
    }

    pub fn has_queue_room(&self) -> bool {
        self.queued < self.limits.max_queued
    }
}
