//! The one way in which the crate calls JavaScript, and what keeps Node alive while calls are pending.

use std::sync::Arc;

use napi::bindgen_prelude::Function;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Result, Status, sys};

/// It must be dropped before its environment is freed, which a cleanup hook sees to.
pub struct Doorbell {
    env: Env,
    function: Arc<ThreadsafeFunction<u32, (), u32, Status, false, true>>,
}

impl Doorbell {
    pub fn new(env: Env, listener: Function<u32, ()>) -> Result<Self> {
        let function = listener.build_threadsafe_function().callee_handled::<false>().weak::<true>().build()?;
        Ok(Self { env, function: Arc::new(function) })
    }

    /// A function that any thread can call to have the listener called with `handle`.
    pub fn ringer(&self, handle: u32) -> impl Fn() + Send + Sync + use<> {
        let function = Arc::downgrade(&self.function);
        move || _ = function.upgrade().map(|function| function.call(handle, ThreadsafeFunctionCallMode::NonBlocking))
    }

    pub fn keep_node_alive(&self, is_kept: bool) {
        // SAFETY: an `Env` is not `Send`, so this is its thread; and both it and the function outlive `self`.
        unsafe {
            if is_kept {
                sys::napi_ref_threadsafe_function(self.env.raw(), self.function.raw());
            } else {
                sys::napi_unref_threadsafe_function(self.env.raw(), self.function.raw());
            }
        }
    }
}
