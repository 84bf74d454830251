//! What all the coordinators of one loaded copy of lib/ share: the mailbox, the doorbell and the I/O thread.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use napi::bindgen_prelude::{External, Float64ArraySlice, Function, Int32ArraySlice, Uint8ArraySlice};
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Result, Status, sys};
use napi_derive::napi;

use super::coordinator;
use super::mailbox::Mailbox;
use crate::http::{self, Attempt, ErrorKind, IoThread, Running};

type Doorbell = ThreadsafeFunction<u32, (), u32, Status, false, true>;

pub struct Host {
    env: Env,
    pub(super) mailbox: Mailbox,
    /// Gone once the environment is being torn down.
    doorbell: RefCell<Option<Arc<Doorbell>>>,
    pub(super) io: RefCell<Option<IoThread>>,
    pending_coordinators: Cell<usize>,
}

#[napi(catch_unwind, ts_return_type = "Host")]
pub fn connect(
    env: Env,
    numbers: Float64ArraySlice,
    actions: Int32ArraySlice,
    bytes: Uint8ArraySlice,
    doorbell: Function<u32, ()>,
) -> Result<External<Rc<Host>>> {
    let doorbell = doorbell.build_threadsafe_function().callee_handled::<false>().weak::<true>().build()?;
    let host = Rc::new(Host {
        env,
        mailbox: Mailbox::new(numbers, actions, bytes)
            .ok_or_else(|| napi::Error::from_reason("the mailbox is too small"))?,
        doorbell: RefCell::new(Some(Arc::new(doorbell))),
        io: RefCell::default(),
        pending_coordinators: Cell::default(),
    });
    // Hooks run in reverse, so this one stops all ringing before Node's own closes the doorbell.
    env.add_env_cleanup_hook(host.clone(), |host| {
        coordinator::abandon_all(&host);
        if let Some(io) = host.io.take() {
            io.stop();
        }
        host.doorbell.take();
    })?;
    Ok(External::new(host))
}

#[napi(catch_unwind)]
pub fn replace_bytes(#[napi(ts_arg_type = "Host")] host: &External<Rc<Host>>, bytes: Uint8ArraySlice) {
    host.mailbox.replace_bytes(bytes);
}

/// For `process.exit`, which runs no cleanup hook: removes the temporary files of all downloads.
#[napi(catch_unwind)]
pub fn abandon_all(#[napi(ts_arg_type = "Host")] host: &External<Rc<Host>>) {
    coordinator::abandon_all(host);
}

impl Host {
    /// A function that any thread can call to have lib/ collect that coordinator's reports.
    pub(super) fn ringer(&self, handle: u32) -> impl Fn() + Send + Sync + 'static {
        let doorbell = self.doorbell.borrow().as_ref().map(Arc::downgrade).unwrap_or_default();
        move || {
            if let Some(doorbell) = doorbell.upgrade() {
                doorbell.call(handle, ThreadsafeFunctionCallMode::NonBlocking);
            }
        }
    }

    pub(super) fn run(&self, attempt: Attempt) -> std::result::Result<Running, http::Error> {
        let cannot_start = |error| {
            http::Error::new(ErrorKind::Internal, format!("the I/O thread cannot start: {error}")).before_sending()
        };
        match &mut *self.io.borrow_mut() {
            Some(io) => io.run(attempt),
            none => none.insert(IoThread::start().map_err(cannot_start)?).run(attempt),
        }
    }

    /// Counts a coordinator in or out of those with a pending call. While there is one, Node stays alive.
    pub(super) fn count_pending(&self, is_pending: bool) {
        let before = self.pending_coordinators.get();
        self.pending_coordinators.set(if is_pending { before + 1 } else { before - 1 });
        let Some(doorbell) = &*self.doorbell.borrow() else { return };
        // SAFETY: a `Host` is not `Send`, so this is the thread of `env`; and the cleanup hook, which runs before
        // either the environment or the doorbell is freed, has not run yet, or there would be no doorbell.
        unsafe {
            if self.pending_coordinators.get() > 0 {
                sys::napi_ref_threadsafe_function(self.env.raw(), doorbell.raw());
            } else {
                sys::napi_unref_threadsafe_function(self.env.raw(), doorbell.raw());
            }
        }
    }
}
