//! Hands out the engine's actions: HTTP work to the exchanges, the rest to lib/ through the mailbox.

use napi_derive::napi;

use super::coordinator::{Coordinator, with};
use super::wire::layout::{ActionKind, ReasonKind, Slot, SourceKind};
use crate::engine::{Action, Full, Id, Reason, Source, Start, Time};
use crate::http::Launch;

/// For when the actions filled the mailbox, so that there may be more.
#[napi(catch_unwind)]
pub fn more_actions(handle: u32) {
    with(handle, Coordinator::post_actions);
}

#[napi(catch_unwind)]
pub fn take_text(handle: u32) -> String {
    with(handle, |coordinator| coordinator.outbox.texts.pop_front().unwrap_or_default())
}

/// How lib/ knows a call or a flight.
pub(super) fn number(id: impl Id) -> u32 {
    id.index() as u32
}

impl Coordinator {
    pub(super) fn follow_up(&mut self, now: Time) {
        if self.collected_at.is_none() {
            self.engine.dispatch(now);
        }
        self.post_actions();
        for (slot, time) in
            [(Slot::Now, now), (Slot::Deadline, self.engine.next_deadline()), (Slot::Sweep, self.engine.next_sweep())]
        {
            self.bridge.mailbox.set(slot, (time - Time::ZERO).as_millis());
        }
    }

    pub(super) fn post_actions(&mut self) {
        let mut posted = 0;
        while posted < self.bridge.mailbox.actions().len()
            && let Some(action) = self.engine.poll_action()
        {
            if let Some((kind, [first, second, third])) = self.carry_out(action) {
                self.bridge.mailbox.actions()[posted].set([kind as i32, first as i32, second as i32, third as i32]);
                posted += 1;
            }
        }
        self.bridge.mailbox.set(Slot::ActionsEnd, posted as u32 * 4);
        self.bridge.mailbox.set(Slot::HasLocalWork, self.exchanges.has_local_work());
        // Like a paused socket, a stream that nobody is reading does not keep Node alive.
        self.set_pending(self.engine.flights().calls().len() > self.exchanges.unread_streams());
    }

    /// Gives what is left for lib/ to do.
    fn carry_out(&mut self, action: Action) -> Option<(ActionKind, [u32; 3])> {
        Some(match action {
            Action::Start(Start { flight, credentials, revalidates, .. })
                if self.exchanges.request(flight.index()).is_some() =>
            {
                let revalidates = revalidates.and_then(|value| Some((value.id.0, value.etag.clone()?)));
                self.exchanges.start(flight.index(), Launch { credentials, revalidates });
                return None;
            }
            Action::Start(start) => (ActionKind::Start, [number(start.flight), start.attempt, 0]),
            Action::Stop { flight, reason } => {
                self.exchanges.end_attempt(flight.index());
                let (reason, value) = self.post_reason(reason);
                (ActionKind::Stop, [number(flight), reason, value])
            }
            Action::TimedOut { flight } => {
                self.exchanges.note_timeout(flight.index());
                (ActionKind::TimedOut, [number(flight), 0, 0])
            }
            Action::Refresh { flight, account } => (ActionKind::Refresh, [number(flight), account.0, 0]),
            Action::Load { load, member } => (ActionKind::Load, [number(load), number(member), 0]),
            Action::Resolve { call, value, source } => {
                (ActionKind::Resolve, [number(call), source_kind(source) as u32, value.0])
            }
            Action::Reject { call, reason, sent } => {
                let (reason, value) = self.post_reason(reason);
                (if sent { ActionKind::RejectSent } else { ActionKind::RejectUnsent }, [number(call), reason, value])
            }
            Action::Release { flight } => {
                self.exchanges.remove(flight.index());
                (ActionKind::Release, [number(flight), 0, 0])
            }
            Action::Forget { value } => (ActionKind::Forget, [value.0, 0, 0]),
            Action::Observe { flight, observation } => {
                self.outbox.texts.push_back(serde_json::to_string(&observation).ok()?);
                (ActionKind::Observe, [flight.map_or(u32::MAX, number), 0, 0])
            }
        })
    }

    /// Gives the reason's kind and its value, and leaves any message that it needs in the outbox.
    pub(super) fn post_reason(&mut self, reason: Reason) -> (u32, u32) {
        let (kind, message) = match reason {
            Reason::Error(value) => return (ReasonKind::Value as u32, value.0),
            Reason::QueueFull(full) => (ReasonKind::QueueFull, Some(self.describe_full(full))),
            Reason::KeyedMutation(lane) => {
                let lane = lane.map(|lane| format!("on the lane '{}'", self.engine.admission().lane(lane).name));
                let place = lane.as_deref().unwrap_or("with PUT, PATCH or DELETE");
                (
                    ReasonKind::KeyedMutation,
                    Some(format!("key is not allowed {place}: a mutation is never shared or cached")),
                )
            }
            Reason::AlreadyAborted => (ReasonKind::AlreadyAborted, None),
            Reason::StaleAccount => (ReasonKind::StaleAccount, None),
            Reason::Closed => (ReasonKind::Closed, None),
            Reason::RefreshOverdue => (ReasonKind::RefreshOverdue, None),
            Reason::Cycle => (ReasonKind::Cycle, None),
        };
        self.outbox.texts.extend(message);
        (kind as u32, 0)
    }

    fn describe_full(&self, full: Full) -> String {
        let admission = self.engine.admission();
        let (kind, name, budget, is_named_in_options) = match full {
            Full::Lane(lane) => ("lane", &*admission.lane(lane).name, admission.lane(lane).budget, true),
            Full::Service(id) => {
                let service = &admission.services()[id];
                ("service", service.name.as_deref().unwrap_or_default(), service.budget, service.is_pinned)
            }
            Full::Loan => unreachable!("a loan has no queue"),
        };
        let option = if is_named_in_options { format!("{kind}s['{name}']") } else { "defaultService".into() };
        let room = admission.budget(budget).limits().max_queued;
        format!(
            "the queue of {kind} '{name}' is full; ask for less at once, or raise {option}.maxQueued, which is {room}"
        )
    }
}

fn source_kind(source: Source) -> SourceKind {
    match source {
        Source::Network => SourceKind::Network,
        Source::Joined => SourceKind::Joined,
        Source::Cache => SourceKind::Cache,
        Source::Stale => SourceKind::Stale,
    }
}
