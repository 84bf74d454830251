//! What all the coordinators of one loaded copy of lib/ share: the mailbox, the doorbell and the I/O thread.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use napi::bindgen_prelude::{External, Float64Array, Function, Int32Array, Uint8Array};
use napi::{Env, Result};
use napi_derive::napi;

use super::coordinator;
use super::wire::doorbell::Doorbell;
use super::wire::mailbox::Mailbox;
use crate::http::{Exchanges, Io, Network};

/// How much deeper than a checked call the next may be without a check of its own.
const STACK_STEP: usize = 16 << 10;

pub struct Bridge {
    pub(super) mailbox: Mailbox,
    /// Gone once the environment is being torn down.
    doorbell: RefCell<Option<Doorbell>>,
    io: Rc<Io>,
    pending_coordinators: Cell<usize>,
    /// The lowest address on the stack from which lib/ is known to have room to finish an input.
    stack_limit: Cell<usize>,
}

#[napi(catch_unwind, ts_return_type = "Bridge")]
pub fn connect(
    env: Env,
    numbers: Float64Array,
    actions: Int32Array,
    bytes: Uint8Array,
    doorbell: Function<u32, ()>,
) -> Result<External<Rc<Bridge>>> {
    let bridge = Rc::new(Bridge {
        mailbox: Mailbox::new(numbers, actions, bytes)
            .ok_or_else(|| napi::Error::from_reason("the mailbox is too small"))?,
        doorbell: RefCell::new(Some(Doorbell::new(env, doorbell)?)),
        io: Rc::default(),
        pending_coordinators: Cell::default(),
        stack_limit: Cell::new(usize::MAX),
    });
    // Hooks run in reverse, so this one stops all ringing before Node's own closes the doorbell.
    env.add_env_cleanup_hook(bridge.clone(), |bridge| {
        coordinator::abandon_all(&bridge);
        bridge.io.stop();
        bridge.doorbell.take();
    })?;
    Ok(External::new(bridge))
}

#[napi(catch_unwind)]
pub fn replace_bytes(#[napi(ts_arg_type = "Bridge")] bridge: &External<Rc<Bridge>>, bytes: Uint8Array) {
    bridge.mailbox.replace_bytes(bytes);
}

/// lib/ has found that there is plenty of stack left here.
#[napi(catch_unwind)]
pub fn note_stack_room(#[napi(ts_arg_type = "Bridge")] bridge: &External<Rc<Bridge>>) {
    bridge.stack_limit.set(stack_position().saturating_sub(STACK_STEP));
}

/// For `process.exit`, which runs no cleanup hook: removes the temporary files of downloads, and flushes each disk.
#[napi(catch_unwind)]
pub fn abandon_all(#[napi(ts_arg_type = "Bridge")] bridge: &External<Rc<Bridge>>) {
    coordinator::abandon_all(bridge);
}

/// JavaScript runs on this same stack, which grows downwards on every supported platform.
#[inline(always)]
fn stack_position() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(&marker).addr()
}

impl Bridge {
    /// A stack overflow while lib/ takes in the engine's actions would leave the two in disagreement for good. Checking
    /// for room is slow, so lib/ does it only for an input that comes from deeper than any before.
    #[inline]
    pub(super) fn has_stack_room(&self) -> bool {
        stack_position() >= self.stack_limit.get()
    }

    pub(super) fn ringer(&self, handle: u32) -> impl Fn() + Send + Sync + use<> {
        let ring = self.doorbell.borrow().as_ref().map(|doorbell| doorbell.ringer(handle));
        move || ring.iter().for_each(|ring| ring())
    }

    pub(super) fn exchanges(&self, handle: u32, network: Network) -> Exchanges {
        Exchanges::new(self.io.clone(), network, self.ringer(handle))
    }

    /// Counts a coordinator in or out of those with a pending call. While there is one, Node stays alive.
    pub(super) fn count_pending(&self, is_pending: bool) {
        self.pending_coordinators.update(|count| if is_pending { count + 1 } else { count - 1 });
        self.doorbell
            .borrow()
            .iter()
            .for_each(|doorbell| doorbell.keep_node_alive(self.pending_coordinators.get() > 0));
    }
}
