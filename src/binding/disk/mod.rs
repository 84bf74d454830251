//! Stands between the engine, the disk and lib/, which has the values.

mod link;
mod record;

use napi::bindgen_prelude::{Either, Uint8ArraySlice};
use napi_derive::napi;

use self::link::Filling;
pub use self::link::Link;
use self::record::{Found, Kind};
use super::coordinator::{Coordinator, drive, with};
use super::wire::layout::{ContentKind, EventKind, Slot};
use crate::disk::{Event, Problem};
use crate::engine::{Command, DiskOrder, Id, Report, Restored, ScopeChoice, Success, Time, ValueId};
use crate::http::FileNote;

/// The answer to `ActionKind::Store`. It has no kind if the value cannot be stored.
#[napi(catch_unwind)]
pub fn store(
    handle: u32,
    kind: Option<ContentKind>,
    status: u16,
    size: f64,
    head: String,
    body: Option<Either<String, Uint8ArraySlice>>,
) {
    let kind = kind.map(|kind| match kind {
        ContentKind::Empty => Kind::Empty,
        ContentKind::Bytes => Kind::Bytes,
        ContentKind::Text => Kind::Text,
        ContentKind::Json | ContentKind::MarkedJson => Kind::Json,
    });
    let body = body.map_or_else(Vec::new, |body| match body {
        Either::A(text) => text.into_bytes(),
        Either::B(bytes) => bytes.to_vec(),
    });
    let filling = kind.map(|kind| Filling { kind, status, size: size as u64, head, body });
    with(handle, |Coordinator { disk, clock, .. }| disk.as_mut().map(|link| link.fill(clock.stamp(), filling)));
}

/// The answer to `EventKind::Restored`. It has no value if the body could not be read.
#[napi(catch_unwind)]
pub fn restore(handle: u32, flight: u32, value: Option<u32>, bytes: f64) -> Option<()> {
    drive(handle, |coordinator, now| {
        let restoring = coordinator.disk.as_mut().and_then(|link| link.restoring.take());
        let restored = restoring.zip(value).map(|((meta, parts), value)| Restored {
            lifetime: meta.lifetime(coordinator.clock.stamp()),
            success: Success {
                value: ValueId(value),
                bytes: bytes as usize,
                etag: meta.etag.map(|it| it.into_bytes().into()),
            },
            parts: parts.into_iter().map(|part| (part.scope.into(), part.key.into())).collect(),
        });
        if restored.is_none() {
            coordinator.tell_of(now, Problem::Damaged);
        }
        coordinator.report(now, flight as usize, Report::Restored(restored));
    })
}

/// Says whether an `EventKind::Flushed` will follow.
#[napi(catch_unwind)]
pub fn flush(handle: u32) -> Option<bool> {
    drive(handle, |coordinator, _| {
        coordinator.disk.as_mut().map(|link| (link.flushes += 1, link.disk.flush())).is_some()
    })
}

impl Coordinator {
    /// Gives the value whose body lib/ must now hand over.
    pub(super) fn order_disk(&mut self, mut order: DiskOrder) -> Option<ValueId> {
        if let DiskOrder::Read { name, .. } | DiskOrder::Write { name, .. } | DiskOrder::Remove(name) = &mut order {
            let place = name.service.as_ref().and_then(|name| self.engine.admission().services().declared_as(name));
            name.rest.extend(self.services.settings_digest(place));
        }
        if let DiskOrder::Erase(scope) = &order {
            self.exchanges.erase_partial_files(scope);
            // A file that the disk heard of after the erasure would count as one of the scope's next life.
            self.note_partial_files();
        }
        let wanted = if let DiskOrder::Write { value, .. } = &order { Some(value.id) } else { None };
        self.disk.as_mut()?.take(order);
        wanted
    }

    /// At exit. A write that is under way may still happen, and the next run must not get what it has outdated.
    pub(super) fn invalidate_for_unfinished(&mut self) {
        let Some(link) = &mut self.disk else { return };
        for prefix in self.engine.owed_invalidations() {
            link.take(DiskOrder::Invalidate { prefix: prefix.clone(), scope: None });
        }
    }

    /// Tells the disk of the files that downloads keep, so that a later run can remove them with their scope.
    #[inline]
    pub(super) fn note_partial_files(&mut self) {
        for FileNote { scope, path, exists } in self.exchanges.take_file_notes() {
            match &mut self.disk {
                Some(link) if exists => link.disk.remember_file(&scope, &path),
                Some(link) => link.disk.forget_file(&scope, &path),
                None => {}
            }
        }
    }

    /// Before a login or a logout, which erase the last login of an earlier run. This run may have read that account's
    /// entries by its id, and must not keep them or store more.
    pub(super) fn end_earlier_login(&mut self, now: Time, next: Option<&[u8]>) {
        let in_use = self.engine.scopes().plain_names().filter(|name| Some(&**name) != next);
        if let Some(name) = self.disk.as_ref().and_then(|link| link.disk.find_noted_login(in_use)) {
            self.engine.command(now, Command::EndScope(ScopeChoice::Named(&name)));
        }
    }

    /// `EventKind::Handled` when lib/ has nothing to do about it.
    pub(super) fn post_disk_event(&mut self, now: Time, event: Event<Found>) -> EventKind {
        match event {
            Event::Problem(problem) => self.tell_of(now, problem),
            Event::Flushed => {
                self.disk.iter_mut().for_each(|link| link.flushes -= 1);
                return EventKind::Flushed;
            }
            Event::Read { ticket, found } => {
                let flight = self.flight((ticket >> 32) as u32).filter(|id| id.to_bytes() == ticket.to_le_bytes());
                match flight.filter(|id| self.engine.flights()[*id].is_looking()).zip(found) {
                    Some((flight, found)) => return self.post_found(flight.index(), found),
                    None => self.engine.report(now, flight, Report::Restored(None)),
                }
            }
        }
        self.follow_up(now);
        EventKind::Handled
    }

    fn post_found(&mut self, flight: usize, Found { mut meta, content, parts }: Found) -> EventKind {
        self.bridge.mailbox.set(Slot::Flight, flight as u32);
        self.bridge.mailbox.set(Slot::Status, meta.status);
        self.post_content(content, meta.size as f64);
        self.outbox.texts.push_back(std::mem::take(&mut meta.head));
        self.disk.as_mut().map(|link| link.restoring.replace((meta, parts)));
        EventKind::Restored
    }

    fn tell_of(&mut self, now: Time, problem: Problem) {
        let name = serde_json::to_value(problem).ok().and_then(|name| name.as_str().map(String::from));
        self.engine.command(now, Command::TellOfDisk(name.unwrap_or_default()));
    }
}
