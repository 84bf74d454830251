//! Hands out the engine's actions: HTTP work to the I/O thread, the rest to lib/ through the mailbox.

use napi_derive::napi;

use super::coordinator::{Coordinator, Parcels, with};
use super::protocol::{ActionKind, ReasonKind, Slot, SourceKind};
use crate::engine::{Action, Engine, Reason, Source, Time};

/// For when the actions filled the mailbox, so that there may be more.
#[napi(catch_unwind)]
pub fn more_actions(handle: u32) {
    with(handle, Coordinator::post_actions);
}

#[napi(catch_unwind)]
pub fn take_text(handle: u32) -> String {
    with(handle, |coordinator| coordinator.parcels.texts.pop_front().unwrap_or_default())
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
            self.host.mailbox.set(slot, (time - Time::ZERO).as_millis());
        }
    }

    pub(super) fn post_actions(&mut self) {
        let mut posted = 0;
        while posted < self.host.mailbox.actions().len()
            && let Some(action) = self.engine.poll_action()
        {
            if let Some((kind, [first, second, third])) = self.carry_out(action) {
                self.host.mailbox.actions()[posted].set([kind as i32, first as i32, second as i32, third as i32]);
                posted += 1;
            }
        }
        self.host.mailbox.set(Slot::ActionsEnd, posted as u32 * 4);
        self.set_pending(self.engine.call_count() > self.exchanges.unattended_streams());
    }

    /// Gives what is left for lib/ to do.
    fn carry_out(&mut self, action: Action) -> Option<(ActionKind, [u32; 3])> {
        Some(match action {
            Action::Start(start) if self.exchanges.has(start.flight) => {
                self.exchanges.start(start);
                return None;
            }
            Action::Start(start) => (ActionKind::Start, [start.flight.0, start.attempt, 0]),
            Action::Stop { flight, reason } => {
                self.exchanges.end_attempt(flight);
                let (reason, value) = post_reason(&self.engine, &mut self.parcels, reason);
                (ActionKind::Stop, [flight.0, reason, value])
            }
            Action::TimedOut { flight } => {
                self.exchanges.note_timeout(flight);
                (ActionKind::TimedOut, [flight.0, 0, 0])
            }
            Action::Refresh { flight } => (ActionKind::Refresh, [flight.0, 0, 0]),
            Action::Load { load, member } => (ActionKind::Load, [load.0, member.0, 0]),
            Action::Resolve { call, value, source } => {
                (ActionKind::Resolve, [call.0, source_kind(source) as u32, value.0])
            }
            Action::Reject { call, reason, sent } => {
                let (reason, value) = post_reason(&self.engine, &mut self.parcels, reason);
                (if sent { ActionKind::RejectSent } else { ActionKind::RejectUnsent }, [call.0, reason, value])
            }
            Action::Release { flight } => {
                self.exchanges.remove(flight);
                (ActionKind::Release, [flight.0, 0, 0])
            }
            Action::Forget { value } => (ActionKind::Forget, [value.0, 0, 0]),
            Action::Observe { flight, observation } => {
                self.parcels.texts.push_back(serde_json::to_string(&observation).ok()?);
                (ActionKind::Observe, [flight.map_or(u32::MAX, |flight| flight.0), 0, 0])
            }
        })
    }
}

/// Gives the reason's kind and its value, and leaves any text that it needs among the parcels.
pub(super) fn post_reason(engine: &Engine, parcels: &mut Parcels, reason: Reason) -> (u32, u32) {
    let kind = match reason {
        Reason::Error(value) => return (ReasonKind::Value as u32, value.0),
        Reason::QueueFull(full) => {
            let (kind, name) = engine.describe(full);
            parcels.texts.push_back(format!("{kind} '{name}'"));
            ReasonKind::QueueFull
        }
        Reason::StaleAccount => ReasonKind::StaleAccount,
        Reason::Closed => ReasonKind::Closed,
        Reason::RefreshOverdue => ReasonKind::RefreshOverdue,
        Reason::Cycle => ReasonKind::Cycle,
    };
    (kind as u32, 0)
}

fn source_kind(source: Source) -> SourceKind {
    match source {
        Source::Network => SourceKind::Network,
        Source::Joined => SourceKind::Joined,
        Source::Cache => SourceKind::Cache,
        Source::Stale => SourceKind::Stale,
    }
}
