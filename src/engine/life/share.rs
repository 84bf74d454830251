//! Talking to Redis about the services that other processes share.

use crate::engine::admission::lease::News;
use crate::engine::report::Event;
use crate::engine::{Action, Answer, Engine, Time};

impl Engine {
    #[cold]
    pub(super) fn send_asks(&mut self, now: Time) {
        while let Some(ask) = self.admission.next_ask(now, self.is_closed) {
            self.actions.push_back(Action::Ask(Box::new(ask)));
        }
        // A request may have given back what the queued were last weighed against.
        self.dispatch(now);
    }

    #[inline]
    pub(in crate::engine) fn wake_leases(&mut self, now: Time) {
        if self.admission.next_lease_due() <= now {
            for news in self.admission.wake_leases(now) {
                self.input(now, |engine| engine.hear(now, news));
            }
        }
    }

    pub(in crate::engine) fn take_answer(&mut self, now: Time, number: u64, answer: Answer) {
        if !self.is_closed {
            self.admission.take_answer(now, number, answer).into_iter().for_each(|news| self.hear(now, news));
        }
    }

    fn hear(&mut self, now: Time, News { service, processes, notices, pause, has_new_quota }: News) {
        notices.into_iter().for_each(|notice| self.announce(None, service, Event::Share { notice, processes }));
        if pause.is_lifted {
            self.announce(None, service, Event::Resume);
        }
        pause.lasts.into_iter().for_each(|duration| self.pause_one(now, service, None, duration));
        if has_new_quota {
            self.reconfigure(now, |_| true);
        }
    }
}
