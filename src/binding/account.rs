//! Signing in and out. A scope's name comes through the mailbox, encoded as it is on calls.

use napi::Result;
use napi_derive::napi;

use super::coordinator::{drive, with};
use super::protocol::OutcomeKind;
use crate::engine::{Credentials, Generation};
use crate::http::parse_headers;

#[napi(object, object_to_js = false)]
pub struct LoginCredentials {
    pub services: Vec<String>,
    /// Names and values in turn.
    pub headers: Vec<String>,
    pub can_refresh: bool,
}

/// Gives the new generation. Bad credentials leave the old one signed in.
#[napi(catch_unwind)]
pub fn login(handle: u32, credentials: Option<LoginCredentials>) -> Result<u32> {
    let credentials = credentials.map(|LoginCredentials { services, headers, can_refresh }| -> Result<_> {
        let headers = parse_headers("credentials.headers", &headers)?;
        Ok(Credentials {
            headers: with(handle, |coordinator| coordinator.services.bind(&services, headers))?,
            can_refresh,
        })
    });
    let credentials = credentials.transpose()?;
    Ok(drive(handle, |coordinator, now| {
        coordinator.engine.login(now, coordinator.host.mailbox.scope().unwrap_or_default(), credentials).0
    }))
}

/// With no scope in the mailbox, the current one.
#[napi(catch_unwind)]
pub fn end_scope(handle: u32) {
    drive(handle, |coordinator, now| match coordinator.host.mailbox.scope() {
        Some(name) => coordinator.engine.end_scope(now, name),
        None => coordinator.engine.logout(now),
    });
}

#[napi(catch_unwind)]
pub fn update_credentials(handle: u32, generation: u32, option: String, headers: Vec<String>) -> Result<()> {
    let headers = parse_headers(&option, &headers)?;
    with(handle, |coordinator| coordinator.engine.update_credentials(Generation(generation), headers));
    Ok(())
}

#[napi(catch_unwind)]
pub fn join_refresh(handle: u32, generation: u32) -> OutcomeKind {
    with(handle, |coordinator| {
        let now = coordinator.clock.read(&coordinator.host.mailbox);
        let outcome = coordinator.engine.join_refresh(now, Generation(generation));
        coordinator.post_outcome(now, outcome)
    })
}
