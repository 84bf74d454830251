//! Converts between JavaScript and the engine, and carries the engine's actions to the I/O thread.
//!
//! A call across N-API costs more with each argument, and a class method or an `External` several times what a
//! plain function does. So a coordinator is known by a number, and the arguments and results of frequent calls
//! pass through the [`mailbox`]. Nothing here calls into JavaScript, so no call can arrive inside another.

pub mod account;
pub mod actions;
mod clock;
pub mod control;
mod coordinator;
pub mod events;
mod exchanges;
pub mod flights;
pub mod host;
mod mailbox;
pub mod options;
pub mod protocol;
pub mod submit;

use napi::Status;

use crate::http::BadRequest;

/// lib/ turns this status into a `TypeError`, and any other into `ERR_INTERNAL`.
impl From<BadRequest> for napi::Error {
    fn from(bad: BadRequest) -> Self {
        Self::new(Status::InvalidArg, bad.0)
    }
}
