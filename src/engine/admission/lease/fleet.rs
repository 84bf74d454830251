//! What a process knows of the others, and whether it can trust Redis to know of them all.

use serde::Serialize;

use super::link::LAST_PROBE;
use super::message::{Amounts, Grant};
use crate::engine::time::{Span, Time};

/// After an outage, the others come back one by one. By then all have.
const CARE: Span = Span(LAST_PROBE.0 + Span::millis(500).0);
/// Redis keeps its state for at least this long after a request.
pub const LAPSE: Span = Span::millis(5_000);

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum Notice {
    Outage {
        problem: Problem,
        #[serde(skip_serializing_if = "Option::is_none")]
        message: Option<String>,
    },
    Rejoined,
    Disagreement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Problem {
    Silent,
    Failed,
    BadReply,
    Forgot,
}

pub struct Fleet {
    /// 0 until Redis has answered.
    pub epoch: u64,
    pub processes: u64,
    pub limits: Amounts,
    pub is_alone: bool,
    pub is_crowded: bool,
    is_disputed: bool,
    /// When the last request that was granted was sent.
    renewed_at: Option<Time>,
    careful_until: Time,
    has_told_of_outage: bool,
}

impl Fleet {
    pub fn new() -> Self {
        Self {
            epoch: 0,
            processes: 1,
            limits: Amounts::MOST,
            is_alone: true,
            is_crowded: false,
            is_disputed: false,
            renewed_at: None,
            careful_until: Time::ZERO,
            has_told_of_outage: false,
        }
    }

    pub fn is_careful(&self, now: Time) -> bool {
        now < self.careful_until
    }

    pub fn was_renewed_within(&self, now: Time, span: Span) -> bool {
        self.renewed_at.is_some_and(|at| now < at + span)
    }

    pub fn is_forgotten_by(&self, grant: &Grant) -> bool {
        self.epoch != 0 && self.epoch != grant.epoch
    }

    /// Each outage is told of once.
    pub fn note_outage(&mut self, problem: Problem, message: Option<String>) -> Option<Notice> {
        (!std::mem::replace(&mut self.has_told_of_outage, true)).then_some(Notice::Outage { problem, message })
    }

    pub fn accept(&mut self, now: Time, sent_at: Time, grant: &Grant) -> Vec<Notice> {
        let mut notices = Vec::new();
        // The state of a service that nobody used has simply expired.
        if self.is_forgotten_by(grant) && self.was_renewed_within(now, LAPSE) {
            notices.extend(self.note_outage(Problem::Forgot, None));
        }
        if std::mem::take(&mut self.has_told_of_outage) {
            self.careful_until = now + CARE;
            notices.push(Notice::Rejoined);
        }
        notices.extend((grant.disputed && !self.is_disputed).then_some(Notice::Disagreement));
        let (least_processes, most) =
            if self.is_careful(now) { (self.processes, self.limits) } else { (1, Amounts::MOST) };
        (self.processes, self.limits) = (least_processes.max(grant.processes.into()), most.lower(grant.limits));
        (self.epoch, self.renewed_at) = (grant.epoch, Some(sent_at));
        (self.is_alone, self.is_crowded, self.is_disputed) = (grant.rivals == 0, grant.crowded, grant.disputed);
        notices
    }
}
