//! The model's account of one quota: a list of starts, added up afresh each time.

use crate::engine::config::QuotaLimit;
use crate::engine::{FlightId, Span, Time};

struct Spending {
    /// Until its reply begins.
    flight: Option<FlightId>,
    counts_from: Time,
    cost: u64,
}

pub struct Quota {
    pub limit: QuotaLimit,
    spent: Vec<Spending>,
}

impl Quota {
    pub fn new(limit: QuotaLimit) -> Self {
        Self { limit, spent: Vec::new() }
    }

    pub fn spent(&self, now: Time) -> u64 {
        self.spent.iter().filter(|it| now < it.counts_from + self.limit.per).map(|it| it.cost).sum()
    }

    /// An untouched quota pays for anything, since its limit may have been lowered under a waiting call.
    pub fn pays(&self, now: Time, cost: u64, yields: bool) -> bool {
        let (spent, reserve) = (self.spent(now), if yields { self.limit.limit / 10 } else { 0 });
        spent == 0 || spent + cost + reserve <= self.limit.limit
    }

    pub fn spend(&mut self, now: Time, flight: FlightId, cost: u64) {
        self.spent.retain(|it| now < it.counts_from + self.limit.per);
        self.spent.push(Spending { flight: Some(flight), counts_from: now + Span::millis(1_000), cost });
    }

    /// `replied_at` is `None` for an attempt that ends with no reply.
    pub fn settle(&mut self, flight: FlightId, replied_at: Option<Time>) {
        for spending in self.spent.iter_mut().filter(|it| it.flight == Some(flight)) {
            (spending.flight, spending.counts_from) =
                (None, spending.counts_from.min(replied_at.unwrap_or(Time::NEVER)));
        }
    }
}
