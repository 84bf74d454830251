//! Stopping a service or a route: because it asked for that, because it is down, or because the host did.

use crate::engine::admission::{Health, Priority};
use crate::engine::flights::Throttle;
use crate::engine::report::Event;
use crate::engine::table::{BudgetId, LaneId, ServiceId};
use crate::engine::{Cause, Engine, Failure, FlightId, Head, Reason, Source, Span, Time};

/// Whose waiting calls a pause or an open breaker has just begun to hold up.
#[derive(Clone, Copy)]
pub enum HeldUp {
    /// With a route, only that part of it.
    Service(ServiceId, Option<BudgetId>),
    /// Its attempt has failed while its service was held up.
    Flight(FlightId),
}

impl Engine {
    /// Says whether the reply is a throttle.
    pub(super) fn note_throttle(&mut self, id: FlightId, head: &Head) -> bool {
        let mut spent = head.allowances.iter().filter(|allowance| allowance.remaining == 0).peekable();
        let (is_spent, is_outage) = (spent.peek().is_some(), matches!(head.status, 503 | 529));
        let is_throttle =
            head.status == 429 || is_outage || (head.status == 403 && (is_spent || head.retry_after.is_some()));
        if is_throttle {
            let default = self.admission.services()[self.flights[id].service].config.default_pause.min(self.max_pause);
            let pause =
                head.retry_after.or_else(|| spent.filter_map(|allowance| allowance.reset_in).max()).unwrap_or(default);
            // A count that explains the refusal teaches all that there is to learn.
            let throttle =
                Throttle { pause, is_for_route: !is_outage && !head.is_global, teaches: !is_outage && !is_spent };
            self.flights.recovery(id).set_throttle(Some(throttle));
        }
        is_throttle
    }

    /// Begins the pause that the failure calls for. Says `false` if the server wants a longer one than is allowed, so
    /// that another attempt would be in vain.
    pub(super) fn pause_for(&mut self, now: Time, id: FlightId, Failure { cause, verdict, .. }: &Failure) -> bool {
        // An exchange has reported its head already.
        if let Cause::Status { status, retry_after } = *cause
            && !self.flights[id].work.is_exchange()
        {
            self.note_throttle(id, &Head { status, retry_after, is_global: false, allowances: Vec::new() });
        }
        let asked = self.flights[id].throttle();
        if verdict.pause.is_some() || verdict.pauses_route.is_some() {
            let own = verdict.pause.map(|pause| Throttle {
                pause,
                ..asked.unwrap_or(Throttle { pause, is_for_route: false, teaches: true })
            });
            let throttle = own.map_or(asked, |own| Some(own).filter(|own| own.pause > Span::ZERO));
            let throttle =
                throttle.map(|it| Throttle { is_for_route: verdict.pauses_route.unwrap_or(it.is_for_route), ..it });
            self.flights.recovery(id).set_throttle(throttle);
        }
        self.apply_throttle(now, id);
        verdict.pause.is_some() || asked.is_none_or(|asked| asked.pause <= self.max_pause)
    }

    /// Begins the pause that the flight's attempt asked for, if it did.
    #[inline]
    pub(super) fn apply_throttle(&mut self, now: Time, id: FlightId) {
        let Some(Throttle { pause, is_for_route, teaches }) = self.flights.take_throttle(id) else { return };
        let flight = &self.flights[id];
        let (service, route, pause) =
            (flight.service, flight.route.filter(|_| is_for_route), pause.min(self.max_pause));
        if service == self.admission.services().none() || (flight.work.is_exchange() && flight.lane.is_none()) {
            return;
        }
        if teaches {
            self.admission.note_throttle(now, service, route, flight.started_at, pause);
        }
        if route.is_none() {
            self.admission.shared_pauses(service).into_iter().for_each(|pauses| pauses.throttle(now + pause));
        }
        self.pause_one(now, service, route, pause);
    }

    pub(in crate::engine) fn pause(&mut self, now: Time, name: Option<&[u8]>, duration: Span) {
        if let Some(name) = name {
            let service = self.admission.service_named(now, name);
            for of_account in self.admission.hold(service, now + duration) {
                self.extend_pause(now, of_account, None, now + duration);
            }
            // The process may die before it resumes, and the others must not wait for that for ever.
            let for_others = if duration == Span::FOREVER { self.max_pause } else { duration };
            self.admission.shared_pauses(service).into_iter().for_each(|it| it.hold(now + for_others, now + duration));
            return self.pause_one(now, service, None, duration);
        }
        self.announce_all(Event::Pause { duration: duration.as_millis() });
        for service in self.admission.pause_new_services(now + duration) {
            self.extend_pause(now, service, None, now + duration);
        }
    }

    pub(in crate::engine) fn resume(&mut self, now: Time, name: Option<&[u8]>) {
        let service = name.map(|name| self.admission.service_named(now, name));
        self.announce(None, service.unwrap_or(self.admission.services().none()), Event::Resume);
        self.admission.resume(service);
        if let Some(service) = service {
            return self.admission.shared_pauses(service).into_iter().for_each(|pauses| pauses.resume(now));
        }
        // A host does this after sleep or a change of network, which says nothing of what a server asked of the fleet.
        for (service, rest) in self.admission.end_shared_holds(now) {
            self.pause_one(now, service, None, rest);
        }
    }

    pub(in crate::engine) fn sleep(&mut self, now: Time) {
        self.announce_all(Event::Pause { duration: f64::INFINITY });
        for service in self.admission.set_asleep(true) {
            self.send_back(now, self.admission.resting_at(service).collect());
            self.held_up.push(HeldUp::Service(service, None));
        }
    }

    /// Other pauses go on, and are announced again.
    pub(in crate::engine) fn wake(&mut self, now: Time) {
        self.announce_all(Event::Resume);
        for service in self.admission.set_asleep(false) {
            let until = self.admission.budget(self.admission.services()[service].budget).paused_until();
            if now < until {
                self.announce(None, service, Event::Pause { duration: (until - now).as_millis() });
            }
        }
    }

    /// A route's pause is not announced, since the event would stand for its whole service.
    pub(super) fn pause_one(&mut self, now: Time, service: ServiceId, route: Option<BudgetId>, duration: Span) {
        if self.extend_pause(now, service, route, now + duration) && route.is_none() {
            self.announce(None, service, Event::Pause { duration: duration.as_millis() });
        }
    }

    fn extend_pause(&mut self, now: Time, service: ServiceId, route: Option<BudgetId>, until: Time) -> bool {
        let was_paused = self.admission.is_paused(now, service, route);
        let Some(resting) = self.admission.pause(now, service, route, until) else { return false };
        self.send_back(now, resting);
        if !was_paused {
            self.held_up.push(HeldUp::Service(service, route));
        }
        true
    }

    /// Flights between attempts give their slots back, so that what is paused holds up nothing else.
    fn send_back(&mut self, now: Time, resting: Vec<FlightId>) {
        for flight in resting {
            if self.is_paused(now, flight) {
                self.release_slots(flight);
                self.come_back(now, flight);
            }
        }
    }

    /// A flight with a route and no lane answers to that route alone.
    pub(super) fn is_paused(&self, now: Time, id: FlightId) -> bool {
        let flight = &self.flights[id];
        let service = if flight.lane.is_some() { flight.service } else { self.admission.services().none() };
        self.admission.is_paused(now, service, flight.route)
    }

    /// Calls that would take an old value in place of an error take it in place of a pause or an open breaker, and
    /// their flights stay to renew the entries. An open breaker fails the other calls.
    pub(in crate::engine) fn relieve_waiters(&mut self, now: Time, held_up: HeldUp) {
        let calls = match held_up {
            HeldUp::Service(service, route) => self.flights.take_content_with_stale(service, route),
            HeldUp::Flight(id) if self.flights.table().get(id).is_some_and(|flight| !flight.is_running()) => {
                self.flights.waiters_by_arrival(id).into_vec()
            }
            HeldUp::Flight(_) => return,
        };
        for call in calls {
            let Some(value) = self.fallback_for(now, call) else { continue };
            let flight = self.flights.calls()[call].flight;
            self.flights.pin(flight, Priority::Background);
            self.note_entry_taken(now, call);
            self.settle_call(call, Ok((value.id, Source::Stale)));
            self.update_priority(flight);
        }
        let waiting = match held_up {
            HeldUp::Service(service, _) if self.admission.is_open(now, service) => {
                self.admission.queued_at(Some(service)).into_iter().chain(self.admission.resting_at(service)).collect()
            }
            HeldUp::Service(..) => return,
            HeldUp::Flight(id) => vec![id],
        };
        for id in waiting {
            if self.flights.table().get(id).is_some() && self.is_cut_off(now, id) {
                self.leaving.extend(self.flights[id].waiters.iter().map(|call| (*call, Reason::ServiceDown)));
            }
        }
    }

    /// Whether a pause or an open breaker would keep a new start waiting.
    pub(super) fn is_held(&self, now: Time, lane: Option<LaneId>, service: ServiceId, route: Option<BudgetId>) -> bool {
        self.admission.is_paused(now, service, route) || self.is_down(now, lane, service)
    }

    #[inline]
    pub(super) fn is_down(&self, now: Time, lane: Option<LaneId>, service: ServiceId) -> bool {
        lane.is_some() && self.admission.is_down(now, service)
    }

    /// An operation that is the breaker's probe reaches the service through its inner calls, so one of those takes its
    /// place. If they were refused, the breaker could never close. `within` are the flights that the call is made in.
    #[cold]
    pub(super) fn take_over_probe(
        &mut self,
        now: Time,
        service: ServiceId,
        within: impl Iterator<Item = FlightId>,
    ) -> bool {
        let budget = self.admission.budget(self.admission.services()[service].budget);
        let Some(probe) = budget.breaker().and_then(|breaker| breaker.probe()) else { return false };
        let is_inside = self.flights.is_inside(within, probe);
        if is_inside {
            self.admission.note_health(now, service, probe, Health::Unknown, self.max_pause);
        }
        is_inside
    }

    /// Whether an open breaker stands in the flight's way.
    pub(super) fn is_cut_off(&self, now: Time, id: FlightId) -> bool {
        self.flights[id].lane.is_some() && self.admission.is_open(now, self.flights[id].service)
    }
}
