//! The time that the engine is given: monotonic, and going on while the machine sleeps.

use super::mailbox::Mailbox;
use super::protocol::Slot;
use crate::engine::{Span, Time};

pub enum Clock {
    System {
        began: boot_time::Instant,
    },
    /// Follows the readings that lib/ posts, taking a step back as no time.
    Host {
        reading: Option<i64>,
        now: Time,
    },
}

impl Clock {
    pub fn new(is_hosts: bool) -> Self {
        if is_hosts {
            Self::Host { reading: None, now: Time::ZERO }
        } else {
            Self::System { began: boot_time::Instant::now() }
        }
    }

    pub fn read(&mut self, mailbox: &Mailbox) -> Time {
        match self {
            Self::System { began } => Time(began.elapsed().as_micros() as u64),
            Self::Host { reading, now } => {
                let millis = mailbox.get(Slot::Clock);
                if millis.is_finite() {
                    let micros = (millis * 1_000.0).round() as i64;
                    let step = micros.saturating_sub(reading.replace(micros).unwrap_or(micros));
                    *now = *now + Span(step.try_into().unwrap_or(0));
                }
                *now
            }
        }
    }
}
