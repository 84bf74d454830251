//! A host that makes calls through a [`Pacer`], to a server that limits it and says nothing.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::Pacer;
use super::history::seconds;
use crate::engine::time::{Span, Time};

#[derive(Clone, Copy, Debug)]
pub enum Limiter {
    /// nginx's `limit_req` with `nodelay`.
    Leaky {
        burst: f64,
    },
    /// Windows of this many seconds, on the server's clock.
    Fixed(f64),
    /// Each window opens with the first request after the last one closed, as in express-rate-limit.
    FixedFromFirst(f64),
    Sliding(f64),
}

#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    pub limiter: Limiter,
    /// Requests a second.
    pub limit: f64,
    /// The share of its first burst that another program has just used.
    pub spent: f64,
    /// From each of these seconds on, the limit is so many times the first.
    pub changes: &'static [(f64, f64)],
    /// Between these seconds, the host leaves this gap after each start.
    pub slow_spell: Option<(f64, f64, Span)>,
    /// The share of requests that are refused at random, whatever the rate.
    pub stray_share: f64,
    pub pause: Span,
    pub round_trip: Span,
    pub calls_at_once: usize,
    /// `false` for a host that only pauses.
    pub is_paced: bool,
    pub calls: usize,
    pub seconds: f64,
    pub seed: u64,
}

#[derive(Default)]
pub struct Outcome {
    pub accepted: usize,
    pub refused_at: Vec<f64>,
    pub seconds: f64,
    pub last_rate: Option<f64>,
}

struct Server {
    limiter: Limiter,
    level: f64,
    since: f64,
    accepted_at: VecDeque<f64>,
}

impl Server {
    fn accepts(&mut self, now: f64, limit: f64) -> bool {
        let capacity = match self.limiter {
            Limiter::Leaky { burst } => {
                (self.level, self.since) = ((self.level - (now - self.since) * limit).max(0.0), now);
                burst + 1.0
            }
            Limiter::Fixed(window) | Limiter::FixedFromFirst(window) => {
                if now - self.since >= window {
                    let is_on_clock = matches!(self.limiter, Limiter::Fixed(_));
                    (self.level, self.since) = (0.0, if is_on_clock { now - (now - self.since) % window } else { now });
                }
                limit * window
            }
            Limiter::Sliding(window) => {
                while self.accepted_at.pop_front_if(|at| now - *at >= window).is_some() {}
                self.level = self.accepted_at.len() as f64;
                limit * window
            }
        };
        let has_room = self.level + 1.0 <= capacity;
        if has_room {
            self.level += 1.0;
            if matches!(self.limiter, Limiter::Sliding(_)) {
                self.accepted_at.push_back(now);
            }
        }
        has_room
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Arrival { started_at: Time },
    Reply { started_at: Time, is_accepted: bool },
    Timer,
}

impl Scenario {
    /// Draws a server of this kind and a host, and when the limit is halved and restored.
    pub fn drawn(self, random: &mut fastrand::Rng) -> Self {
        let window = [1.0, 1.0, 2.0, 3.0, 5.0, 10.0, 12.0, 20.0, 30.0, 60.0][random.usize(..10)];
        let mut between = |least: f64, most: f64| (least * (most / least).powf(random.f64())).round();
        let limiter = match self.limiter {
            Limiter::Leaky { .. } => Limiter::Leaky { burst: between(2.0, 500.0) },
            Limiter::Fixed(_) => Limiter::Fixed(window),
            Limiter::FixedFromFirst(_) => Limiter::FixedFromFirst(window),
            Limiter::Sliding(_) => Limiter::Sliding(window),
        };
        Self {
            limiter,
            limit: between(3.0, 200.0),
            changes: vec![(between(120.0, 280.0), 0.5), (between(330.0, 480.0), 1.0)].leak(),
            round_trip: Span::from_millis(between(1.0, 150.0)),
            calls_at_once: between(10.0, 50.0) as usize,
            seed: random.u64(..),
            ..self
        }
    }

    fn limit_at(&self, second: f64) -> f64 {
        (self.limit * self.changes.iter().rfind(|(from, _)| second >= *from).map_or(1.0, |(_, factor)| *factor)).ceil()
    }

    /// The share that was used of what the limit allowed, and the host could have sent.
    pub fn share_used(&self) -> f64 {
        let fastest = self.calls_at_once as f64 / seconds(self.round_trip);
        let allowed: f64 = (0..self.seconds as u32).map(|second| self.limit_at(second.into()).min(fastest)).sum();
        self.run().accepted as f64 / allowed
    }

    pub fn run(&self) -> Outcome {
        let mut random = fastrand::Rng::with_seed(self.seed);
        let since = -60.0 - 60.0 * random.f64();
        let mut server = Server { limiter: self.limiter, level: 0.0, since, accepted_at: VecDeque::new() };
        let burst = match self.limiter {
            Limiter::Leaky { burst } => burst,
            Limiter::Fixed(window) | Limiter::FixedFromFirst(window) | Limiter::Sliding(window) => self.limit * window,
        };
        (0..(self.spent * burst) as usize).for_each(|_| _ = server.accepts(0.0, self.limit));
        let (mut pacer, mut outcome) = (Pacer::default(), Outcome::default());
        let (mut in_flight, mut held_until, mut timer_for) = (0, Time::ZERO, Time::ZERO);
        let mut events = BinaryHeap::from([Reverse((Time::ZERO, Event::Timer))]);
        let one_way =
            |random: &mut fastrand::Rng| Span(random.u64(self.round_trip.0 * 4 / 10..=self.round_trip.0 * 6 / 10));

        while let Some(Reverse((now, event))) = events.pop() {
            outcome.seconds = seconds(now - Time::ZERO);
            outcome.last_rate = pacer.rate(now);
            if outcome.seconds >= self.seconds {
                break;
            }
            match event {
                Event::Arrival { started_at } => {
                    let is_stray = self.stray_share > 0.0 && random.f64() < self.stray_share;
                    let is_accepted = !is_stray && server.accepts(outcome.seconds, self.limit_at(outcome.seconds));
                    events.push(Reverse((now + one_way(&mut random), Event::Reply { started_at, is_accepted })));
                    continue;
                }
                Event::Reply { is_accepted: true, .. } => {
                    in_flight -= 1;
                    outcome.accepted += 1;
                    if outcome.accepted == self.calls {
                        break;
                    }
                }
                Event::Reply { started_at, .. } => {
                    in_flight -= 1;
                    outcome.refused_at.push(outcome.seconds);
                    held_until = now + self.pause;
                    pacer.note_throttle(now, started_at, self.pause);
                }
                Event::Timer => {}
            }
            while in_flight < self.calls_at_once.min(self.calls - outcome.accepted) {
                let ready = pacer.wait(now).filter(|_| self.is_paced).unwrap_or(now).max(held_until);
                if ready > now {
                    if std::mem::replace(&mut timer_for, ready) != ready {
                        events.push(Reverse((ready + Span(random.u64(..=1_000)), Event::Timer)));
                    }
                    break;
                }
                pacer.note_start(now);
                if let Some((_, _, gap)) =
                    self.slow_spell.filter(|(from, to, _)| (*from..*to).contains(&outcome.seconds))
                {
                    held_until = now + gap;
                }
                in_flight += 1;
                events.push(Reverse((now + one_way(&mut random), Event::Arrival { started_at: now })));
            }
        }
        outcome
    }
}
