//! What happens when a flight must wait and a queue is full: it displaces a lesser one, or is refused.

use smallvec::{SmallVec, smallvec};

use super::budget::{Budgets, Owner};
use super::lines::Lines;
use super::needs::Needs;
use super::ticket::Ticket;
use crate::engine::table::{FlightId, LineId};

/// Whose queue had no room.
pub type Full = Owner;

/// The flights that lose their place, each with the queue that it was lost to.
pub type Displaced = SmallVec<[(FlightId, Full); 2]>;

pub struct Overflow<'a> {
    pub lines: &'a Lines,
    pub budgets: &'a Budgets,
    pub needs: &'a Needs,
    pub ticket: Ticket,
}

impl Overflow<'_> {
    /// Plans how the ticket gets a place in the queues of its first `depth` budgets. Nobody is displaced unless that
    /// makes room in all of them.
    pub fn find_room(&self, depth: usize) -> Result<Displaced, Full> {
        let budget = |depth: usize| &self.budgets[self.needs.charges[depth].budget];
        // Whoever leaves a queue leaves all wider ones too, except that it may be in another lane.
        let Some(narrowest) = (0..depth).rfind(|depth| !budget(*depth).has_queue_room()) else {
            return Ok(Displaced::new());
        };
        let displace = |depth| {
            let (loser, full) = (self.last_yielding(depth).or_else(|| self.less_urgent(depth)), budget(depth).owner());
            loser.map(|loser| (loser, full)).ok_or(full)
        };
        if narrowest == 0 || budget(0).has_queue_room() {
            return Ok(smallvec![displace(narrowest)?]);
        }
        Ok(match self.less_urgent(narrowest) {
            Some(in_all) => smallvec![(in_all, budget(0).owner())],
            None => smallvec![displace(0)?, displace(narrowest)?],
        })
    }

    /// In the ticket's own lane.
    fn less_urgent(&self, depth: usize) -> Option<FlightId> {
        let (last, flight) = self.last_displaceable(self.lines.find(self.needs, depth)?)?;
        (last.urgency() < self.ticket.urgency()).then_some(flight)
    }

    /// For a lane that does not yield, the newest, least urgent flight at that budget in the lanes that do.
    fn last_yielding(&self, depth: usize) -> Option<FlightId> {
        let rivals = self.lines.at(self.needs.charges[depth].budget).filter(|_| !self.needs.standing.yields);
        let yielding = rivals.filter(|id| self.lines[*id].standing.yields && self.lines.takes_room(*id));
        yielding.filter_map(|id| self.last_displaceable(id)).max().map(|(_, flight)| flight)
    }

    fn last_displaceable(&self, id: LineId) -> Option<(Ticket, FlightId)> {
        self.lines.last(id).filter(|(ticket, _)| !self.lines[id].standing.mutations && !ticket.is_returning())
    }
}
