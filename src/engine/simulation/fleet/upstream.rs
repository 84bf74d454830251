//! What the server sees of all processes together, and whether that passes a limit.

use std::collections::HashMap;
use std::ops::Range;

use super::process::Shared;
use crate::engine::{FlightId, Span, Time};

#[derive(Clone, Copy, Debug)]
pub struct Started {
    pub at: Time,
    pub process: usize,
    pub cost: u64,
    pub ends_at: Time,
}

#[derive(Default)]
pub struct Upstream {
    starts: Vec<Started>,
    running: HashMap<(usize, FlightId), usize>,
}

impl Upstream {
    pub fn start(&mut self, flight: FlightId, started: Started) {
        self.running.insert((started.process, flight), self.starts.len());
        self.starts.push(started);
    }

    pub fn end(&mut self, now: Time, process: usize, flight: FlightId) {
        self.starts[self.running.remove(&(process, flight)).unwrap()].ends_at = now;
    }

    pub fn end_all(&mut self, now: Time, process: usize) {
        for (_, index) in self.running.extract_if(|key, _| key.0 == process) {
            self.starts[index].ends_at = now;
        }
    }

    pub fn between(&self, millis: Range<u64>) -> &[Started] {
        let place = |millis: u64| self.starts.partition_point(|start| start.at.0 / 1_000 < millis);
        &self.starts[place(millis.start)..place(millis.end)]
    }

    pub fn starts_of(&self, process: usize, millis: Range<u64>) -> usize {
        self.between(millis).iter().filter(|start| start.process == process).count()
    }

    /// The first limit that the starts of that time pass, and when.
    pub fn breach(&self, Shared { limits, quotas }: Shared, millis: Range<u64>) -> Option<(&str, Started)> {
        let (rate, burst) = (limits.starts_per_second.unwrap_or(1e12), limits.burst.unwrap_or(1e12));
        let (mut tokens, mut last) = (burst, Time::ZERO);
        let (mut running, mut counted) = (Vec::new(), [Vec::new(), Vec::new()]);
        for &start in self.between(millis) {
            tokens = (tokens + (start.at - last).as_millis() * rate / 1_000.0).min(burst) - 1.0;
            last = start.at;
            running.retain(|ends_at| *ends_at > start.at);
            running.push(start.ends_at);
            // The server may count a request as late as its reply, or a second after its start.
            let counts_from = start.ends_at.min(start.at + Span::millis(1_000));
            let mut quotas = quotas.iter().zip(&mut counted).zip([start.cost, 1]);
            let passes_quota = quotas.any(|((quota, counted), cost)| {
                counted.retain(|(until, _)| *until > start.at);
                counted.extend(quota.map(|quota| (counts_from + quota.per, cost)));
                quota.is_some_and(|quota| counted.iter().map(|it| it.1).sum::<u64>() > quota.limit)
            });
            let checks = [
                // Redis's moments are floating-point numbers, and exact to a microsecond only.
                ("rate", tokens < -rate / 1e6 - 1e-6),
                ("concurrency", limits.concurrency.is_some_and(|most| running.len() > most)),
                ("quota", passes_quota),
            ];
            if let Some((limit, _)) = checks.into_iter().find(|(_, is_passed)| *is_passed) {
                return Some((limit, start));
            }
        }
        None
    }
}
