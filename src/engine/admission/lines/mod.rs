//! Every queued flight, arranged so that finding the next to start scans nothing.
//!
//! One queue for each lane would let a paused service hold up the rest, and looking through all services would make
//! each start cost as much as there are origins. So the lines of a lane form a tree, with a level for each budget
//! that a start needs. A line whose budget would refuse it is parked: its parent does not list it until that budget
//! changes. A budget has only a few lines, about one for each lane, so a change to it is cheap.

mod turns;

use std::collections::BTreeSet;
use std::ops::Index;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::blocker::{Blocker, Totals};
use super::budget::{Budgets, Charge, Owner};
use super::lane::Standing;
use super::line::{Line, Weighing};
use super::needs::{Needs, Slots};
use super::ticket::Ticket;
use crate::engine::table::{BudgetId, FlightId, Id, LineId, Table};
use crate::engine::time::Time;

/// Past this many lines at one loan, its borrowers wait for it before their other budgets.
const CROWDED: usize = 64;

/// What is at one end of a line: its own flight, and its branch.
type Ends = (Option<(Ticket, FlightId)>, Option<(Ticket, LineId)>);

/// The lines that wait for one budget.
#[derive(Default)]
struct Gate {
    lines: SmallVec<[LineId; 2]>,
    /// When time alone may next open it.
    opens_at: Option<Time>,
    needs_review: bool,
}

#[derive(Default)]
pub struct Lines {
    lines: Table<LineId, Line>,
    roots: Vec<LineId>,
    /// By the index of the budget.
    gates: Vec<Gate>,
    openings: BTreeSet<(Time, usize)>,
    /// One start changes a budget several times, and its gate is reviewed once.
    unreviewed: Vec<usize>,
    /// The charges of queued flights that cost other than 1.
    costs: HashMap<FlightId, SmallVec<[Charge; 1]>>,
    /// Whether a line may have come to have a flight that can start, since a search last found none.
    has_changed: bool,
}

impl Index<LineId> for Lines {
    type Output = Line;

    fn index(&self, id: LineId) -> &Line {
        &self.lines[id]
    }
}

impl Lines {
    pub fn is_empty(&self) -> bool {
        self.roots.is_empty()
    }

    /// A gate may still have the lines of a forgotten budget that had the same index.
    pub fn at(&self, budget: BudgetId) -> impl Iterator<Item = LineId> {
        let lines = self.gates.get(budget.index()).into_iter().flat_map(|gate| gate.lines.iter().copied());
        lines.filter(move |id| self.lines[*id].charge.budget == budget)
    }

    /// The line, and each that it feeds into.
    pub fn path(&self, id: LineId) -> impl Iterator<Item = &Line> {
        std::iter::successors(Some(&self.lines[id]), |line| Some(&self.lines[line.parent?]))
    }

    #[inline]
    fn charge(&self, line: &Line, flight: FlightId) -> Charge {
        if line.weighing.is_none() {
            return line.charge;
        }
        let costs = self.costs.get(&flight);
        let own = costs.into_iter().flatten().find(|charge| charge.budget == line.charge.budget);
        Charge { cost: own.map_or(1, |charge| charge.cost), ..line.charge }
    }

    pub fn needs(&self, id: LineId, flight: FlightId) -> Needs {
        let mut charges = SmallVec::new();
        self.path(id).for_each(|line| charges.push(self.charge(line, flight)));
        charges.reverse();
        Needs { standing: self.lines[id].standing, slots: self.lines[id].slots, charges }
    }

    /// The line in which flights with these needs wait for the budget at that depth.
    pub fn find(&self, needs: &Needs, depth: usize) -> Option<LineId> {
        (0..=depth).try_fold(None, |parent, depth| self.branch(needs, depth, parent).map(Some))?
    }

    fn branch(&self, needs: &Needs, depth: usize, parent: Option<LineId>) -> Option<LineId> {
        let charge = needs.charges[depth];
        self.gates.get(charge.budget.index())?.lines.iter().copied().find(|id| {
            let line = &self.lines[*id];
            line.parent == parent && line.slots == needs.slots && line.charge.is_like(charge)
        })
    }

    /// Gives `None` if the flight is in that line already.
    pub fn add(&mut self, needs: &Needs, ticket: Ticket, flight: FlightId, budgets: &Budgets) -> Option<LineId> {
        if needs.charges.iter().any(|charge| charge.cost != 1) {
            self.costs.insert(flight, needs.charges.iter().copied().filter(|charge| charge.cost != 1).collect());
        }
        let rearranged =
            (needs.slots == Slots::Borrowed).then(|| self.with_crowded_loans_first(needs, budgets)).flatten();
        let needs = rearranged.as_ref().unwrap_or(needs);
        let id = (0..needs.charges.len()).fold(None, |parent, depth| {
            Some(self.branch(needs, depth, parent).unwrap_or_else(|| self.open(needs, depth, parent, budgets)))
        })?;
        self.lines[id].flights.insert(ticket, flight).then(|| self.count(id, 1))?;
        Some(id)
    }

    /// Loans usually come last. But then an operation that calls a thousand routes has a thousand lines at its loan,
    /// and each start would review them all.
    fn with_crowded_loans_first(&self, needs: &Needs, budgets: &Budgets) -> Option<Needs> {
        let is_loan = |it: &Charge| it.needs_slot && budgets[it.budget].owner() == Owner::Other;
        let is_crowded =
            |loan: &Charge| self.gates.get(loan.budget.index()).is_some_and(|it| it.lines.len() >= CROWDED);
        let loans = || needs.charges.iter().rev().take_while(|charge| is_loan(charge));
        loans().any(is_crowded).then(|| {
            let mut needs = needs.clone();
            needs.charges[1..].rotate_right(loans().count());
            needs
        })
    }

    /// A flight leaves all its lines together.
    pub fn remove(&mut self, id: LineId, ticket: Ticket, flight: FlightId) {
        if self.lines[id].flights.remove(ticket, flight) && !self.costs.is_empty() {
            self.costs.remove(&flight);
        }
        self.count(id, -1);
    }

    pub fn change_ticket(&mut self, id: LineId, flight: FlightId, old: Ticket, new: Ticket) {
        self.lines[id].flights.relist(flight, Some(old), Some(new));
        self.count(id, 0);
    }

    fn open(&mut self, needs: &Needs, depth: usize, parent: Option<LineId>, budgets: &Budgets) -> LineId {
        let charge = needs.charges[depth];
        let is_weighted = budgets.get(charge.budget).is_some_and(|budget| budget.is_weighted());
        let id = self.lines.insert(Line::new(needs.standing, needs.slots, charge, parent, is_weighted));
        if self.gates.len() <= charge.budget.index() {
            self.gates.resize_with(charge.budget.index() + 1, Gate::default);
        }
        self.gates[charge.budget.index()].lines.push(id);
        self.note_change(charge.budget);
        if parent.is_none() {
            self.roots.push(id);
        }
        id
    }

    fn close(&mut self, id: LineId) {
        let line = self.lines.remove(id);
        self.note_change(line.charge.budget);
        self.gates[line.charge.budget.index()].lines.retain(|other| *other != id);
        if line.parent.is_none() {
            self.roots.retain(|other| *other != id);
        }
    }

    /// Counts flights into or out of the line, and brings the lists of all that it feeds into up to date.
    fn count(&mut self, id: LineId, change: isize) {
        self.has_changed = true;
        let mut next = Some(id);
        while let Some(id) = next {
            let line = &mut self.lines[id];
            line.waiting = line.waiting.strict_add_signed(change);
            next = line.parent;
            let is_empty = line.waiting == 0;
            let has_new_front = line.weighing.as_ref().is_some_and(|weighing| weighing.ticket != line.front());
            if let Some(parent) = next {
                let (first, last) = (line.first(), line.last());
                let old_first = std::mem::replace(&mut line.listed_first, first);
                let old_last = std::mem::replace(&mut line.listed_last, last);
                let parent = &mut self.lines[parent];
                parent.firsts.relist(id, old_first, first);
                parent.lasts.relist(id, old_last, last);
            }
            if is_empty {
                self.close(id);
            } else if has_new_front {
                self.note_change(self.lines[id].charge.budget);
            }
        }
    }

    #[inline]
    pub fn note_change(&mut self, budget: BudgetId) {
        if let Some(gate) = self.gates.get_mut(budget.index())
            && !gate.lines.is_empty()
            && !std::mem::replace(&mut gate.needs_review, true)
        {
            self.unreviewed.push(budget.index());
        }
    }

    /// Parks or frees each line whose budget has changed, or has gained something with time.
    fn review(&mut self, now: Time, budgets: &Budgets) {
        while let Some(index) =
            self.unreviewed.pop().or_else(|| self.openings.first().filter(|(at, _)| *at <= now).map(|(_, gate)| *gate))
        {
            self.gates[index].needs_review = false;
            // A review closes no line, so the list stays as it is.
            let places = 0..self.gates[index].lines.len();
            places.clone().for_each(|place| self.weigh(now, self.gates[index].lines[place], budgets));
            let mut opens_at = Time::NEVER;
            for place in places {
                let id = self.gates[index].lines[place];
                let line = &self.lines[id];
                let held_back = || self.held_back(line.charge, line.standing, line.weighing.as_ref()?.ticket?);
                let blocked = line.blocked(now, budgets).or_else(|| held_back().map(|by| by.until(Time::NEVER)));
                opens_at = opens_at.min(blocked.map_or(Time::NEVER, |blocked| blocked.until));
                let line = &mut self.lines[id];
                line.stopwatch.switch(now, blocked.map(|blocked| blocked.by));
                if std::mem::replace(&mut line.is_parked, blocked.is_some()) != line.is_parked {
                    self.count(id, 0);
                }
            }
            let (gate, opens_at) = (&mut self.gates[index], Some(opens_at).filter(|at| *at != Time::NEVER));
            let old = std::mem::replace(&mut gate.opens_at, opens_at);
            if old != opens_at {
                old.map(|at| self.openings.remove(&(at, index)));
                self.openings.extend(opens_at.map(|at| (at, index)));
            }
        }
    }

    /// Gives a weighted line the cost of its first flight.
    #[inline]
    fn weigh(&mut self, now: Time, id: LineId, budgets: &Budgets) {
        if self.lines[id].weighing.is_some() {
            let front = self.head(id);
            let cost = front.map_or(0, |(flight, _)| self.charge(&self.lines[id], flight).cost);
            let line = &mut self.lines[id];
            line.charge.cost = cost;
            line.weighing =
                Some(Weighing { ticket: line.front(), shortage: line.blocked(now, budgets).map(|it| it.by) });
        }
    }

    /// What a flight of higher standing is waiting for at that budget.
    pub fn held_back(&self, charge: Charge, standing: Standing, ticket: Ticket) -> Option<Blocker> {
        self.at(charge.budget).find_map(|id| self.lines[id].holds_back(charge, standing, ticket))
    }

    /// Every flight that waits for the budget, or with none for anything. A borrower comes more than once.
    pub fn flights_at(&self, budget: Option<BudgetId>) -> Vec<FlightId> {
        let mut unvisited = budget.map_or_else(|| self.roots.clone(), |budget| self.at(budget).collect());
        let mut flights = Vec::new();
        while let Some(line) = unvisited.pop().map(|id| &self.lines[id]) {
            flights.extend(line.flights.items());
            unvisited.extend(line.lasts.items());
        }
        flights
    }

    /// The newest of the least urgent flights in the line.
    pub fn last(&self, id: LineId) -> Option<(Ticket, FlightId)> {
        let ticket = self.lines[id].last()?;
        Some((ticket, self.descend(id, ticket, |line| (line.flights.last(), line.lasts.last()))?.0))
    }

    /// The flight at the front of the line, and the branch that it is in.
    #[inline]
    fn head(&self, id: LineId) -> Option<(FlightId, LineId)> {
        self.descend(id, self.lines[id].front()?, |line| (line.flights.first(), line.firsts.first()))
    }

    /// Follows the branches at one end of a line down to the flight with the ticket that is at that end.
    #[inline]
    fn descend(&self, mut id: LineId, ticket: Ticket, ends: impl Fn(&Line) -> Ends) -> Option<(FlightId, LineId)> {
        loop {
            match ends(&self.lines[id]) {
                (Some((own, flight)), _) if own == ticket => return Some((flight, id)),
                (_, branch) => id = branch?.1,
            }
        }
    }

    /// When time alone may next allow a start. True once [`Lines::next`] has run dry.
    pub fn next_opening(&self) -> Time {
        self.openings.first().map_or(Time::NEVER, |(at, _)| *at)
    }

    /// How long each blocker has held the line back.
    pub fn blocked_totals(&self, now: Time, id: LineId) -> Totals {
        self.path(id).fold(Totals::default(), |totals, line| totals.plus(line.stopwatch.read(now)))
    }

    /// Whether the flights of this line count as queued.
    pub fn takes_room(&self, id: LineId) -> bool {
        self.lines[id].slots == Slots::Free
    }
}

#[cfg(test)]
impl super::Admission {
    /// What a change to one budget may have to review.
    pub fn most_lines_at_a_budget(&self) -> usize {
        self.lines.gates.iter().map(|gate| gate.lines.len()).max().unwrap_or(0)
    }
}
