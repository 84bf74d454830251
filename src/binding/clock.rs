//! The time that the engine is given: monotonic, and going on while the machine sleeps.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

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

/// A moment that means something to a later run, in microseconds: by the system's date, and by the `clock` option if
/// there is one. An age is the greater of the two, so a `clock` that starts anew in each run cannot make an entry young.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Stamp {
    system: i64,
    clock: i64,
}

impl Stamp {
    /// At least `if_future` when `earlier` is in the future.
    pub fn since(self, earlier: Self, if_future: Span) -> Span {
        let by_clock = u64::try_from(self.clock.saturating_sub(earlier.clock)).unwrap_or(if_future.0);
        Span(by_clock.max(self.system.saturating_sub(earlier.system).try_into().unwrap_or(0)))
    }

    pub fn before(self, age: Span) -> Self {
        Self { system: self.system.saturating_sub_unsigned(age.0), clock: self.clock.saturating_sub_unsigned(age.0) }
    }
}

impl Clock {
    pub fn stamp(&self) -> Stamp {
        let system = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64;
        Stamp { system, clock: if let Self::Given { reading: Some(reading), .. } = self { *reading } else { system } }
    }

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
