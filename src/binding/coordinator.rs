//! One coordinator's native state, and the table in which exports find it by number.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use slab::Slab;

use super::bridge::Bridge;
use super::clock::Clock;
use super::disk::Link;
use super::known_reads::KnownReads;
use super::share::ShareOptions;
use crate::engine::{Engine, FlightId, Time};
use crate::http::{Content, Exchanges, Services};

thread_local! {
    // Never dropped: at exit that would come after Node has gone. It frees its memory whenever it empties.
    static COORDINATORS: ManuallyDrop<RefCell<Slab<Box<Coordinator>>>> = const { ManuallyDrop::new(RefCell::new(Slab::new())) };
}

pub struct Coordinator {
    pub bridge: Rc<Bridge>,
    pub engine: Engine,
    pub services: Services,
    pub known_reads: KnownReads,
    pub exchanges: Exchanges,
    pub disk: Option<Link>,
    pub share: Option<ShareOptions>,
    pub outbox: Outbox,
    /// When the batch of events that lib/ is working through was taken. Until it is done, reports start nothing.
    pub collected_at: Option<Time>,
    pub clock: Clock,
    is_pending: bool,
}

/// What does not fit the mailbox, and lib/ fetches with a call of its own.
#[derive(Default)]
pub struct Outbox {
    pub texts: VecDeque<String>,
    pub head: Vec<u8>,
    pub bodies: VecDeque<Content>,
}

/// Held by the JavaScript coordinator, so that the native one goes when that is collected.
pub struct Registration(u32);

impl Registration {
    pub fn handle(&self) -> u32 {
        self.0
    }

    pub fn new(make: impl FnOnce(u32) -> Coordinator) -> Self {
        COORDINATORS.with(|table| {
            let mut table = table.borrow_mut();
            let coordinator = Box::new(make(table.vacant_key() as u32));
            Self(table.insert(coordinator) as u32)
        })
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        COORDINATORS.with(|table| {
            // This runs in a finalizer, where a panic would abort the host.
            let Ok(mut table) = table.try_borrow_mut() else { return };
            if let Some(mut coordinator) = table.try_remove(self.0 as usize) {
                coordinator.abandon();
            }
            if table.is_empty() {
                *table = Slab::new();
            }
        });
    }
}

#[inline]
pub fn with<T>(handle: u32, action: impl FnOnce(&mut Coordinator) -> T) -> T {
    COORDINATORS.with(|table| action(&mut table.borrow_mut()[handle as usize]))
}

/// For all that changes anything. `None` means that nothing was done, as the stack may be too deep.
#[inline]
pub fn input<T>(handle: u32, step: impl FnOnce(&mut Coordinator, Time) -> T) -> Option<T> {
    with(handle, |coordinator| {
        let now = coordinator.bridge.has_stack_room().then(|| coordinator.now())?;
        Some(step(coordinator, now))
    })
}

/// An [`input`], after which it posts all that follows from it.
#[inline]
pub fn drive<T>(handle: u32, step: impl FnOnce(&mut Coordinator, Time) -> T) -> Option<T> {
    input(handle, |coordinator, now| {
        let output = step(coordinator, now);
        coordinator.follow_up(now);
        output
    })
}

pub fn abandon_all(bridge: &Rc<Bridge>) {
    COORDINATORS.with(|table| {
        let Ok(mut table) = table.try_borrow_mut() else { return };
        for (_, coordinator) in table.iter_mut().filter(|(_, coordinator)| Rc::ptr_eq(&coordinator.bridge, bridge)) {
            coordinator.invalidate_for_unfinished();
            coordinator.abandon();
        }
    });
}

impl Coordinator {
    pub fn new(
        bridge: Rc<Bridge>,
        engine: Engine,
        clock: Clock,
        services: Services,
        exchanges: Exchanges,
        disk: Option<Link>,
        share: Option<ShareOptions>,
    ) -> Self {
        Self {
            bridge,
            engine,
            services,
            known_reads: KnownReads::default(),
            exchanges,
            disk,
            share,
            outbox: Outbox::default(),
            collected_at: None,
            clock,
            is_pending: false,
        }
    }

    #[inline]
    pub fn now(&mut self) -> Time {
        self.clock.read(&self.bridge.mailbox)
    }

    /// lib/ knows a flight by its index, and forgets that when the flight is released.
    #[inline]
    pub fn flight(&self, index: u32) -> Option<FlightId> {
        self.engine.flights().table().at(index)
    }

    /// Lets go of sockets, files and Node without asking the engine, which may be in no state to answer.
    pub fn abandon(&mut self) {
        self.exchanges.clear();
        self.note_partial_files();
        self.disk.iter_mut().for_each(|link| link.close(self.clock.stamp()));
        self.set_pending(false);
    }

    pub fn set_pending(&mut self, is_pending: bool) {
        if std::mem::replace(&mut self.is_pending, is_pending) != is_pending {
            self.bridge.count_pending(is_pending);
        }
    }
}
