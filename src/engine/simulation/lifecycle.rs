//! Checks each action against the life of its call, flight or value: each ends once, and for a reason.

use super::model::{Model, Phase};
use super::schedule::Waiter;
use crate::engine::report::{Conclusion, Event, Observation};
use crate::engine::{Action, CallId, DiskOrder, FlightId, Priority, Reason, Source, Span, Start, Time, Work};

const STOP_PATIENCE: Span = Span::millis(30_000);

impl Model {
    pub fn apply(&mut self, action: &Action, is_dispatching: bool) {
        match *action {
            Action::Start(ref start) => self.started(start, is_dispatching),
            Action::Stop { flight: id, reason } => {
                self.check_reason(reason);
                let (now, flight) = (self.now, self.flight(id));
                assert!(flight.phase == Phase::Running && flight.is_busy, "stopped {flight:?}");
                assert!(reason != Reason::RefreshOverdue || flight.work != Work::Refresh || flight.due <= now);
                flight.is_busy = flight.work.is_function();
                flight.idle_until = if flight.is_busy { now + STOP_PATIENCE } else { Time::NEVER };
                self.account.overdue_at = (reason == Reason::RefreshOverdue).then_some(now).or(self.account.overdue_at);
                self.dismiss_inner_calls(id);
            }
            Action::TimedOut { flight } => {
                let (now, flight) = (self.now, self.flight(flight));
                assert!(flight.phase == Phase::Running && flight.due <= now, "timed out {flight:?}");
                flight.due = Time::NEVER;
            }
            Action::Refresh { flight, account } => {
                assert_eq!(self.account.login, Some(account));
                assert!(self.account.can_refresh && self.account.refresh.replace(flight).is_none(), "a second refresh");
                let refresh = Some(flight);
                let flight = self.add_flight(flight, self.owner(self.account.scope), Work::Refresh);
                (flight.refresh, flight.pin) = (refresh, Some(Priority::Visible));
            }
            Action::Load { load, member } => {
                let member = self.flight(member);
                assert_eq!(member.phase, Phase::Gathering);
                (member.phase, member.due, member.attempts, member.sends) = (Phase::Loading(load), Time::NEVER, 1, 1);
                let (owner, refresh) = (member.owner, member.refresh);
                if !self.flights.contains_key(&load) {
                    self.add_flight(load, owner, Work::Load).refresh = refresh;
                }
                assert_eq!((self.flights[&load].phase, self.flights[&load].owner), (Phase::New, owner));
            }
            Action::Resolve { call: id, value, source } => {
                let call = self.calls.get(&id).expect("a call settled twice");
                let flight = &self.flights[&call.flight];
                assert!(self.is_current(flight.owner) && !call.must_leave, "resolved {call:?} of {flight:?}");
                if source == Source::Stale {
                    self.check_kept(value, flight.identity, call.stale_limit);
                    if flight.phase != Phase::Settled && flight.work != Work::Member {
                        assert!(self.is_held_up(&flight.demand), "stale with no pause");
                        let id = call.flight;
                        self.flight(id).pin.get_or_insert(Priority::Background);
                    }
                } else {
                    assert!(self.values.contains_key(&value) && flight.result == Some(value), "another's result");
                }
                self.call_settled(id);
            }
            Action::Reject { call: id, reason, sent } => {
                self.check_reason(reason);
                let call = self.calls.get(&id).expect("a call settled twice");
                let flight = &self.flights[&call.flight];
                assert_eq!(sent, flight.sends > 0);
                let is_deserved = match reason {
                    Reason::ServiceDown => self.is_cut_off(&flight.demand) && flight.phase != Phase::Running,
                    Reason::Error(_) => flight.phase == Phase::Settled || flight.phase == Phase::Loaded,
                    Reason::RefreshOverdue => self.account.overdue_at == Some(self.now),
                    Reason::QueueFull(_) => flight.phase == Phase::Settled && flight.attempts == 0,
                    Reason::StaleAccount | Reason::Closed => !self.is_current(flight.owner),
                    Reason::Cycle | Reason::AlreadyAborted | Reason::KeyedMutation(_) | Reason::TooDear(_) => false,
                    // Only the drop-in has these.
                    Reason::Unobserved | Reason::PastDeadline => false,
                };
                assert!(is_deserved || call.must_leave, "rejected {call:?} of {flight:?} as {reason:?}");
                self.call_settled(id);
            }
            Action::Release { flight } => self.released(flight),
            Action::Forget { value } => assert!(self.values.remove(&value).is_some(), "a value was forgotten twice"),
            Action::Observe { flight: Some(flight), ref observation } => self.observed(flight, observation),
            Action::Observe { flight: None, .. } => {}
            Action::Disk(ref order) => assert!(matches!(**order, DiskOrder::Erase(_)), "an order with no disk"),
            Action::Ask(_) => panic!("a request to Redis with no `share`"),
            Action::TellQueue { .. } => panic!("only the drop-in is told of its queue"),
        }
        self.forget_empty_lines();
    }

    fn check_reason(&self, reason: Reason) {
        if let Reason::Error(error) = reason {
            assert!(self.values.contains_key(&error), "a forgotten error was named");
        }
    }

    fn started(&mut self, start: &Start, is_dispatching: bool) {
        let (now, id) = (self.now, start.flight);
        self.pay_for_start(id, is_dispatching);

        let flight = &self.flights[&id];
        assert!(matches!(flight.phase, Phase::New | Phase::Queued | Phase::Returning), "started {flight:?}");
        assert!(self.is_current(flight.owner) && flight.backoff_until <= now && !flight.is_busy, "started {flight:?}");
        assert_eq!(start.attempt, flight.attempts + 1);
        let token = start.credentials.as_ref().map(|bound| bound.headers["token"].to_str().unwrap().parse().unwrap());
        let is_entitled =
            flight.work.is_exchange() && flight.policy.takes_credentials && flight.owner.scope == self.account.scope;
        assert_eq!(token, self.account.token.filter(|_| is_entitled), "the wrong credentials");
        let offer = start.revalidates.as_ref().map(|value| value.id);
        if let Some(offer) = offer {
            self.check_kept(offer, flight.identity.filter(|_| flight.policy.may_revalidate), Span::FOREVER);
        }

        let token_at_start = self.account.token.filter(|_| flight.owner.scope == self.account.scope);
        let flight = self.flight(id);
        (flight.token_at_start, flight.idle_until, flight.fails_at) = (token_at_start, Time::NEVER, Time::NEVER);
        (flight.phase, flight.due, flight.is_busy) = (Phase::Running, now + flight.policy.timeout, true);
        (flight.attempts, flight.sends) = (flight.attempts + 1, flight.sends + 1);
        (flight.token, flight.offer) = (token, offer);
        (flight.failing_with, flight.is_told_to_give_up) = (None, false);
    }

    fn observed(&mut self, id: FlightId, observation: &Observation) {
        let lane = self.config.lanes.iter().position(|lane| Some(&lane.name) == observation.lane.as_ref());
        match observation.event {
            Event::Queued { .. } => {
                self.move_to(id, lane);
                self.check_must_queue(id);
                self.flight(id).phase = Phase::Queued;
            }
            Event::Started { attempt: 1, .. } => self.move_to(id, lane),
            Event::Retried { delay } if delay > 0.0 => self.retried(id, Span::from_millis(delay)),
            Event::Retried { .. } if self.flights[&id].was_refused => self.back_off(id),
            Event::Retried { .. } => self.reauthorized(id),
            Event::Settled { outcome } => self.flight_settled(id, outcome),
            _ => {}
        }
    }

    fn check_must_queue(&self, id: FlightId) {
        let flight = &self.flights[&id];
        let could_start = match flight.phase {
            Phase::New => flight.starts_at_once,
            // It is being promoted. At a quota, the place that it leaves may still hold it back for a moment.
            _ if !self.ledger.services[flight.demand.service].quotas.is_empty() => None,
            _ => self.admits_newcomer(&Waiter::newcomer(flight.demand.lane, &flight.needs, flight.priority)),
        };
        assert_ne!(could_start, Some(true), "a flight that could start was queued");
    }

    fn move_to(&mut self, id: FlightId, lane: Option<usize>) {
        let from = std::mem::replace(&mut self.flight(id).demand.lane, lane);
        assert!(from == lane || self.lanes_above(from.unwrap()).any(|above| Some(above) == lane), "a wrong promotion");
    }

    fn retried(&mut self, id: FlightId, delay: Span) {
        let (now, flight) = (self.now, self.flight(id));
        flight.retries_spent += u32::from(!flight.has_gained_ground);
        let is_asked_for = flight.retries_spent <= flight.policy.retries && flight.policy.retries > 0;
        assert!(is_asked_for && !flight.is_committed, "an attempt that was not asked for");
        assert!(!flight.is_told_to_give_up, "a retry although the server wants more than the longest pause");
        assert!(flight.asked_delay.is_none_or(|asked| asked == delay), "a verdict's delay was not kept");
        flight.backoff_until = now + delay;
        if flight.is_busy {
            (flight.phase, flight.fails_at) = (Phase::Overrunning, now + flight.policy.timeout);
            flight.due = flight.fails_at;
        } else {
            self.back_off(id);
        }
    }

    /// Its credentials were turned down.
    fn reauthorized(&mut self, id: FlightId) {
        self.hold_slot(id, false);
        let are_replaced = self.flights[&id].token_at_start != self.account.token && self.account.refresh.is_none();
        let (scope, flight) = (self.account.scope, self.flight(id));
        let is_of_account = flight.token.is_some() || (flight.work == Work::Operation && flight.owner.scope == scope);
        assert!(
            is_of_account
                && (are_replaced || flight.refresh.is_none())
                && !flight.has_reauthorized
                && !flight.is_committed,
            "resent {flight:?}"
        );
        (flight.has_reauthorized, flight.phase, flight.due) = (true, Phase::AwaitingRefresh, Time::NEVER);
        if are_replaced {
            self.come_back(id);
        }
    }

    fn flight_settled(&mut self, id: FlightId, outcome: Conclusion) {
        self.see_end(id);
        let flight = &self.flights[&id];
        assert_ne!(flight.phase, Phase::Settled, "a flight settled twice");
        if let Conclusion::Displaced = outcome {
            let is_write = flight.demand.lane.is_some_and(|lane| self.config.lanes[lane].mutations);
            assert!(flight.phase == Phase::Queued && !is_write, "displaced {flight:?}");
        }
        let flight = self.flight(id);
        (flight.phase, flight.due, flight.pin, flight.is_joinable) = (Phase::Settled, Time::NEVER, None, false);

        if !matches!(outcome, Conclusion::Success | Conclusion::Failure) {
            self.dismiss_inner_calls(id);
        }
        for member in self.flights.values_mut().filter(|member| member.phase == Phase::Loading(id)) {
            member.phase = Phase::Loaded;
        }
        if self.account.refresh.take_if(|refresh| *refresh == id).is_some() && matches!(outcome, Conclusion::Success) {
            for waiting in self.flights_where(|flight| flight.phase == Phase::AwaitingRefresh) {
                self.come_back(waiting);
            }
        }
    }

    fn dismiss_inner_calls(&mut self, outer: FlightId) {
        self.calls.values_mut().for_each(|call| call.must_leave |= call.outer == Some(outer));
    }

    fn call_settled(&mut self, id: CallId) {
        let call = self.calls.remove(&id).unwrap();
        call.invalidates.iter().for_each(|prefix| self.invalidate(prefix, None));
        self.flight(call.flight).invalidates.extend(call.invalidates);
    }

    fn released(&mut self, id: FlightId) {
        self.hold_slot(id, false);
        let flight = self.flights.remove(&id).unwrap();
        assert!(
            (!flight.is_busy || flight.idle_until <= self.now)
                && (flight.phase == Phase::Settled || flight.work == Work::Member),
            "released {flight:?}"
        );
        for call in self.calls.values_mut() {
            assert_ne!(call.flight, id, "a call was lost");
            call.outer.take_if(|outer| *outer == id);
        }
        flight.invalidates.iter().for_each(|prefix| self.invalidate(prefix, None));
    }

    /// Between inputs, nothing is left half done.
    pub fn check_at_rest(&self) {
        assert!(self.calls.values().all(|call| !call.must_leave), "a call outlived its abort");
        for flight in self.calls.values().map(|call| &self.flights[&call.flight]) {
            let is_open = self.ledger.services[flight.demand.service].breaker.is_open(self.now);
            let is_queued = flight.demand.lane.is_some() && matches!(flight.phase, Phase::Queued | Phase::Returning);
            assert!(!(is_open && is_queued), "a call waits for {flight:?} at a service that is down");
        }
        for flight in self.flights.values() {
            let is_sound = match flight.phase {
                Phase::New => false,
                Phase::Running | Phase::Overrunning | Phase::Settled => flight.is_busy,
                Phase::Returning => !flight.needs.is_empty(),
                Phase::AwaitingRefresh => self.account.refresh.is_some(),
                _ => true,
            };
            assert!(!flight.holds_slot || self.now < flight.idle_until, "{flight:?} keeps a slot while doing nothing");
            assert!(is_sound, "stranded {flight:?}");
            assert!(flight.phase == Phase::Settled || self.is_current(flight.owner), "{flight:?} outlived its scope");
        }
    }
}
