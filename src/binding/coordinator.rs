//! One coordinator's native state, and the table in which exports find it by number.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use slab::Slab;

use super::clock::Clock;
use super::exchanges::Exchanges;
use super::host::Host;
use crate::engine::{Engine, Time};
use crate::http::{Content, Services};

thread_local! {
    // Never dropped: at exit that would come after Node has gone. It frees its memory whenever it empties.
    static COORDINATORS: ManuallyDrop<RefCell<Slab<Box<Coordinator>>>> = const { ManuallyDrop::new(RefCell::new(Slab::new())) };
}

pub struct Coordinator {
    pub host: Rc<Host>,
    pub engine: Engine,
    pub clock: Clock,
    pub services: Services,
    pub exchanges: Exchanges,
    pub parcels: Parcels,
    /// When the batch of reports that lib/ is working through was taken. Until it is done, they start nothing.
    pub collected_at: Option<Time>,
    pub is_pending: bool,
}

/// What does not fit the mailbox, and lib/ fetches with a call of its own.
#[derive(Default)]
pub struct Parcels {
    pub texts: VecDeque<String>,
    pub head: Vec<u8>,
    pub bodies: VecDeque<Content>,
}

/// Held by the JavaScript coordinator, so that the native one goes when that is collected.
pub struct Registration(pub u32);

impl Registration {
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

/// Gives the engine an input, and posts all that follows from it.
#[inline]
pub fn drive<T>(handle: u32, input: impl FnOnce(&mut Coordinator, Time) -> T) -> T {
    with(handle, |coordinator| {
        let now = coordinator.clock.read(&coordinator.host.mailbox);
        let output = input(coordinator, now);
        coordinator.follow_up(now);
        output
    })
}

pub fn abandon_all(host: &Rc<Host>) {
    COORDINATORS.with(|table| {
        let Ok(mut table) = table.try_borrow_mut() else { return };
        for (_, coordinator) in table.iter_mut().filter(|(_, coordinator)| Rc::ptr_eq(&coordinator.host, host)) {
            coordinator.abandon();
        }
    });
}

impl Coordinator {
    /// Lets go of sockets, files and Node without asking the engine, which may be in no state to answer.
    pub fn abandon(&mut self) {
        self.exchanges.clear();
        self.set_pending(false);
    }

    pub fn set_pending(&mut self, is_pending: bool) {
        if std::mem::replace(&mut self.is_pending, is_pending) != is_pending {
            self.host.count_pending(is_pending);
        }
    }
}
