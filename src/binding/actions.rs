//! Hands out the engine's actions: HTTP work to the exchanges, the rest to lib/ through the mailbox.

use napi_derive::napi;

use super::coordinator::{Coordinator, with};
use super::known_reads::KnownReads;
use super::wire::layout::{ActionKind, Slot, SourceKind};
use crate::engine::{Action, DiskOrder, Id, Source, Start, Time};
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
        self.note_partial_files();
        self.bridge.mailbox.set(Slot::ActionsEnd, posted as u32 * 4);
        self.bridge.mailbox.set(Slot::HasLocalWork, self.exchanges.has_local_work());
        // Like a paused socket, a stream that nobody is reading does not keep Node alive.
        let is_flushing = self.disk.as_ref().is_some_and(|link| link.flushes > 0);
        self.set_pending(is_flushing || self.engine.pending_calls() > self.exchanges.unread_streams());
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
            Action::Disk(order) => {
                // A URL can hold an account's secrets.
                if matches!(*order, DiskOrder::Erase(_)) {
                    self.known_reads = KnownReads::default();
                }
                (ActionKind::Store, [self.order_disk(*order)?.0, 0, 0])
            }
            Action::Ask(ask) => {
                self.outbox.texts.push_back(self.share.as_ref()?.command(&ask).ok()?);
                (ActionKind::SendToRedis, [0; 3])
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
            Action::TellQueue { flight, notice } => {
                self.outbox.texts.push_back(serde_json::to_string(&notice).ok()?);
                (ActionKind::TellQueue, [number(flight), 0, 0])
            }
        })
    }
}

fn source_kind(source: Source) -> SourceKind {
    match source {
        Source::Network => SourceKind::Network,
        Source::Joined => SourceKind::Joined,
        Source::Cache => SourceKind::Cache,
        Source::Disk => SourceKind::Disk,
        Source::Stale => SourceKind::Stale,
    }
}
