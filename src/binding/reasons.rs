//! Puts the engine's reasons for a rejection into words.

use super::coordinator::Coordinator;
use super::wire::layout::ReasonKind;
use crate::engine::{BudgetId, Full, Reason, ServiceId};

impl Coordinator {
    /// Gives the reason's kind and its value, and leaves any message that it needs in the outbox.
    pub(super) fn post_reason(&mut self, reason: Reason) -> (u32, u32) {
        let (kind, message) = match reason {
            Reason::Error(value) => return (ReasonKind::Value as u32, value.0),
            Reason::QueueFull(full) => (ReasonKind::QueueFull, Some(self.describe_full(full))),
            Reason::KeyedMutation(lane) => {
                let lane = lane.map(|lane| format!("on the lane '{}'", self.engine.admission().lane(lane).name));
                let place = lane.as_deref().unwrap_or("with PUT, PATCH or DELETE");
                let message = format!("key is not allowed {place}: a mutation is never shared or cached");
                (ReasonKind::KeyedMutation, Some(message))
            }
            Reason::TooDear(quota) => (ReasonKind::TooDear, self.describe_too_dear(quota)),
            Reason::ServiceDown => (ReasonKind::ServiceDown, None),
            Reason::AlreadyAborted => (ReasonKind::AlreadyAborted, None),
            Reason::StaleAccount => (ReasonKind::StaleAccount, None),
            Reason::Closed => (ReasonKind::Closed, None),
            Reason::RefreshOverdue => (ReasonKind::RefreshOverdue, None),
            Reason::Unobserved | Reason::PastDeadline => (ReasonKind::Unobserved, None),
            Reason::Cycle => (ReasonKind::Cycle, None),
        };
        self.outbox.texts.extend(message);
        (kind as u32, 0)
    }

    fn describe_too_dear(&self, quota: BudgetId) -> Option<String> {
        let quota = self.engine.admission().budget(quota).quota()?;
        Some(format!("cost['{}'] must be at most that quota's limit, which is {}", quota.name, quota.limit()))
    }

    /// A route's name may hold an id, and so is left out.
    fn describe_full(&self, full: Full) -> String {
        let admission = self.engine.admission();
        let words_for = |id: ServiceId| {
            let service = &admission.services()[id];
            let name = service.name.as_deref().unwrap_or_default();
            (
                format!("service '{name}'"),
                if service.is_pinned { format!("services['{name}']") } else { "defaultService".into() },
            )
        };
        let with_room = |option: &str, budget| {
            format!("{option}.maxQueued, which is {}", admission.budget(budget).limits().max_queued)
        };
        let (owner, remedy) = match full {
            Full::Lane(lane) => {
                let lane = admission.lane(lane);
                (format!("lane '{}'", lane.name), with_room(&format!("lanes['{}']", lane.name), lane.budget))
            }
            Full::Service(id) => {
                let (service, option) = words_for(id);
                (service, with_room(&option, admission.services()[id].budget))
            }
            Full::Route(id) => {
                let (service, option) = words_for(id);
                (format!("a route of {service}"), format!("maxQueued in the routes or defaultRoute of {option}"))
            }
            Full::Total => ("all lanes together".into(), "total.maxQueued".into()),
            Full::Other => unreachable!("nothing else has a queue"),
        };
        format!("the queue of {owner} is full; ask for less at once, or raise {remedy}")
    }
}
