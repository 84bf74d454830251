//! The time that the engine is given: monotonic, and going on while the machine sleeps.

use super::wire::layout::Slot;
use super::wire::mailbox::Mailbox;
use crate::engine::{Span, Time};

pub enum Clock {
    System {
        began: boot_time::Instant,
    },
    /// The `clock` option. It follows the readings that lib/ posts, taking a step back as no time.
    Given {
        reading: Option<i64>,
        now: Time,
    },
}

impl Clock {
    pub fn new(is_given: bool) -> Self {
        if is_given {
            Self::Given { reading: None, now: Time::ZERO }
        } else {
            Self::System { began: boot_time::Instant::now() }
        }
    }

    pub fn read(&mut self, mailbox: &Mailbox) -> Time {
        match self {
            Self::System { began } => Time(began.elapsed().as_micros() as u64),
            Self::Given { reading, now } => {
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
