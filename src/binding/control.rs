//! What a host does to a coordinator as a whole. Keys and names come through the mailbox.

use napi::Result;
use napi_derive::napi;

use super::coordinator::{Coordinator, drive, with};
use super::options::LimitOptions;
use crate::engine::{LaneId, Span};

#[napi(catch_unwind)]
pub fn invalidate(handle: u32) {
    drive(handle, |coordinator, _| {
        let mailbox = &coordinator.host.mailbox;
        coordinator.engine.invalidate(mailbox.key().unwrap_or_default(), mailbox.scope());
    });
}

#[napi(catch_unwind)]
pub fn pause(handle: u32, duration: f64) {
    drive(handle, |coordinator, now| {
        #[cfg(feature = "fault-injection")]
        assert!(coordinator.host.mailbox.service() != Some(b"inject-panic"), "injected panic");

        coordinator.engine.pause(now, coordinator.host.mailbox.service(), Span::from_millis(duration));
    });
}

#[napi(catch_unwind)]
pub fn resume(handle: u32) {
    drive(handle, |coordinator, now| {
        if coordinator.host.mailbox.service().is_none() {
            coordinator.exchanges.disconnect();
        }
        coordinator.engine.resume(now, coordinator.host.mailbox.service());
    });
}

/// All at once, so that nothing starts under half of the new limits.
#[napi(catch_unwind)]
pub fn configure(handle: u32, lanes: Vec<(u32, LimitOptions)>, services: Vec<(String, LimitOptions)>) {
    drive(handle, |coordinator, now| {
        for (lane, limits) in lanes {
            coordinator.engine.configure_lane(now, LaneId(lane), limits.patch());
        }
        for (name, limits) in services {
            coordinator.engine.configure_service(now, name.as_bytes(), limits.patch());
        }
    });
}

#[napi(catch_unwind)]
pub fn set_observed(handle: u32, is_observed: bool) {
    with(handle, |coordinator| coordinator.engine.set_observed(is_observed));
}

/// As JSON, in which a pause without end is `null`.
#[napi(catch_unwind)]
pub fn stats(handle: u32) -> Result<String> {
    drive(handle, |coordinator, now| serde_json::to_string(&coordinator.engine.stats(now)))
        .map_err(|error| napi::Error::from_reason(error.to_string()))
}

#[napi(catch_unwind)]
pub fn close(handle: u32) {
    drive(handle, |coordinator, now| {
        coordinator.engine.close(now);
        coordinator.exchanges.disconnect();
    });
}

/// After a panic.
#[napi(catch_unwind)]
pub fn abandon(handle: u32) {
    with(handle, Coordinator::abandon);
}
