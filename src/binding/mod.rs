//! Converts between JavaScript and the engine, and carries the engine's actions to the HTTP part.
//!
//! A coordinator is known by a number. Nothing here calls into JavaScript, so no call can arrive inside another.

mod clock;
mod coordinator;
mod known_reads;
pub mod wire;

// The exports.
pub mod actions;
pub mod bridge;
pub mod calls;
pub mod commands;
pub mod disk;
pub mod drop_in;
pub mod events;
pub mod held_bytes;
pub mod notices;
pub mod options;
pub mod reasons;
pub mod reports;
pub mod requests;
pub mod share;

use napi::Status;

use crate::http::BadRequest;

/// lib/ turns this status into a `TypeError`, and any other into `ERR_INTERNAL`.
impl From<BadRequest> for napi::Error {
    fn from(bad: BadRequest) -> Self {
        Self::new(Status::InvalidArg, bad.0)
    }
}
