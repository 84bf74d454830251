//! The two inputs that only the drop-in gives.

use napi_derive::napi;

use super::calls::{read_scope, read_submission};
use super::coordinator::{Coordinator, drive, input};
use super::wire::layout::{Flag, OutcomeKind};
use crate::engine::{Command, DropInTerms, ScopeChoice, Span, ValueId};

/// Its timeout is the deadline of the whole flight.
#[napi(catch_unwind)]
pub fn submit_drop_in(handle: u32) -> Option<OutcomeKind> {
    input(handle, |coordinator, now| {
        let Coordinator { bridge, engine, .. } = coordinator;
        let mut submission = read_submission(&bridge.mailbox, engine);
        let terms = DropInTerms {
            is_route_only: bridge.mailbox.has(Flag::RouteOnly),
            cancels_unobserved: bridge.mailbox.has(Flag::CancelsUnobserved),
            tells_queue: bridge.mailbox.has(Flag::TellsQueue),
            deadline: submission.timeout.take().unwrap_or(Span::FOREVER),
        };
        let outcome = engine.submit_drop_in(now, submission, terms);
        coordinator.post_outcome(now, outcome)
    })
}

/// With no scope in the mailbox, all of them.
#[napi(catch_unwind)]
pub fn interrupt(handle: u32, error: u32) -> Option<()> {
    drive(handle, |Coordinator { bridge, engine, .. }, now| {
        let scope = Some(read_scope(&bridge.mailbox)).filter(|scope| !matches!(scope, ScopeChoice::Inherited));
        engine.command(now, Command::Interrupt { scope, error: ValueId(error) });
    })
}
