//! What a host does to a coordinator as a whole. Keys, scopes and the names of services come through the mailbox.

use napi::Result;
use napi_derive::napi;

use super::calls::read_scope;
use super::coordinator::{Coordinator, drive, with};
use super::options::{LimitOptions, ServiceLimitOptions};
use super::wire::mailbox::Mailbox;
use crate::engine::{Command, Credentials, Generation, LaneId, ScopeChoice, Span, ValueId};
use crate::http::parse_headers;

fn command(handle: u32, read: impl FnOnce(&Mailbox) -> Command) -> Option<()> {
    drive(handle, |coordinator, now| coordinator.engine.command(now, read(&coordinator.bridge.mailbox)))
}

#[napi(catch_unwind)]
pub fn invalidate(handle: u32) -> Option<()> {
    command(handle, |mailbox| Command::Invalidate {
        prefix: mailbox.key().unwrap_or_default(),
        scope: Some(read_scope(mailbox)).filter(|scope| !matches!(scope, ScopeChoice::Inherited)),
    })
}

#[napi(catch_unwind)]
pub fn resize(handle: u32, value: u32, bytes: f64) -> Option<()> {
    command(handle, |_| Command::Resize { value: ValueId(value), bytes: bytes as usize })
}

#[napi(catch_unwind)]
pub fn pause(handle: u32, duration: f64) -> Option<()> {
    command(handle, |mailbox| {
        #[cfg(feature = "fault-injection")]
        assert!(mailbox.service() != Some(b"inject-panic"), "injected panic");

        Command::Pause { service: mailbox.service(), duration: Span::from_millis(duration) }
    })
}

#[napi(catch_unwind)]
pub fn resume(handle: u32) -> Option<()> {
    drive(handle, |Coordinator { bridge, engine, exchanges, .. }, now| {
        // A host resumes everything after sleep or a change of network, which old connections do not survive.
        if bridge.mailbox.service().is_none() {
            exchanges.disconnect();
        }
        engine.command(now, Command::Resume { service: bridge.mailbox.service() });
    })
}

#[napi(catch_unwind)]
pub fn set_asleep(handle: u32, is_asleep: bool) -> Option<()> {
    drive(handle, |Coordinator { engine, exchanges, .. }, now| {
        if !is_asleep {
            exchanges.disconnect();
        }
        engine.command(now, if is_asleep { Command::Sleep } else { Command::Wake });
    })
}

/// All at once, so that nothing starts under half of the new limits.
#[napi(catch_unwind)]
pub fn configure(
    handle: u32,
    total: Option<LimitOptions>,
    lanes: Vec<(u32, LimitOptions)>,
    services: Vec<(String, ServiceLimitOptions)>,
) -> Option<()> {
    drive(handle, |Coordinator { engine, .. }, now| {
        total.into_iter().for_each(|limits| engine.command(now, Command::ConfigureTotal(limits.patch())));
        for (lane, limits) in lanes {
            engine.command(now, Command::ConfigureLane(LaneId(lane), limits.patch()));
        }
        for (name, limits) in services {
            engine.command(now, Command::ConfigureService(name.as_bytes(), limits.patch()));
        }
    })
}

#[napi(object, object_to_js = false)]
pub struct LoginCredentials {
    pub services: Vec<String>,
    /// Names and values in turn.
    pub headers: Vec<String>,
    pub can_refresh: bool,
}

/// Gives the new generation. Bad credentials leave the old one signed in.
#[napi(catch_unwind)]
pub fn sign_in(handle: u32, credentials: Option<LoginCredentials>, is_login: bool) -> Result<Option<u32>> {
    let credentials = credentials.map(|LoginCredentials { services: names, headers, can_refresh }| -> Result<_> {
        let headers = parse_headers("credentials.headers", &headers)?;
        let headers = with(handle, |Coordinator { services, engine, .. }| {
            services.bind(&names, |name| engine.admission().services().declared_as(name.as_bytes()), headers)
        })?;
        Ok(Credentials { headers, can_refresh })
    });
    let credentials = credentials.transpose()?;
    Ok(drive(handle, |coordinator, now| {
        let bridge = coordinator.bridge.clone();
        let name = bridge.mailbox.scope().unwrap_or_default();
        if !is_login {
            return coordinator.engine.add_account(now, name, credentials).0;
        }
        coordinator.end_earlier_login(now, Some(name));
        coordinator.engine.login(now, name, credentials).0
    }))
}

/// With no scope in the mailbox, the current one.
#[napi(catch_unwind)]
pub fn end_scope(handle: u32) -> Option<()> {
    drive(handle, |coordinator, now| {
        if matches!(read_scope(&coordinator.bridge.mailbox), ScopeChoice::Inherited) {
            coordinator.end_earlier_login(now, None);
        }
        coordinator.engine.command(now, Command::EndScope(read_scope(&coordinator.bridge.mailbox)));
    })
}

#[napi(catch_unwind)]
pub fn update_credentials(handle: u32, generation: u32, option: String, headers: Vec<String>) -> Result<Option<()>> {
    let headers = parse_headers(&option, &headers)?;
    Ok(command(handle, |_| Command::UpdateCredentials(Generation(generation), headers)))
}

#[napi(catch_unwind)]
pub fn end_turn(handle: u32) -> Option<()> {
    command(handle, |_| Command::EndTurn)
}

#[napi(catch_unwind)]
pub fn listen(handle: u32, is_listening: bool) {
    with(handle, |coordinator| {
        let now = coordinator.now();
        coordinator.engine.command(now, Command::Listen(is_listening));
    });
}

/// As JSON, in which a pause without end is `null`.
#[napi(catch_unwind)]
pub fn stats(handle: u32) -> Result<Option<String>> {
    let json = drive(handle, |coordinator, now| serde_json::to_string(&coordinator.engine.stats(now)));
    json.transpose().map_err(|error| napi::Error::from_reason(error.to_string()))
}

#[napi(catch_unwind)]
pub fn close(handle: u32) -> Option<()> {
    drive(handle, |coordinator, now| {
        coordinator.engine.command(now, Command::Close);
        coordinator.exchanges.disconnect();
    })
}

/// Returns when all that the disk was given is stored.
#[napi(catch_unwind)]
pub fn close_disk(handle: u32) {
    with(handle, |Coordinator { disk, clock, .. }| disk.iter_mut().for_each(|link| link.close(clock.stamp())));
}

/// After a panic.
#[napi(catch_unwind)]
pub fn abandon(handle: u32) {
    with(handle, Coordinator::abandon);
}
