//! Whose turn it is among the lines that are not parked: the best rank's, unless a lane has been passed over too long.

use super::Lines;
use crate::engine::admission::budget::Budgets;
use crate::engine::admission::needs::Needs;
use crate::engine::table::{FlightId, Id, LineId};
use crate::engine::time::Time;

impl Lines {
    #[inline]
    pub fn may_start_any(&self, now: Time) -> bool {
        self.has_changed || !self.unreviewed.is_empty() || self.next_opening() <= now
    }

    /// The flight that should start now, and the line from which.
    #[inline]
    pub fn next(&mut self, now: Time, budgets: &Budgets) -> Option<(FlightId, LineId)> {
        let next = self.may_start_any(now).then(|| self.search(now, budgets))?;
        self.has_changed = next.is_some();
        next
    }

    fn search(&mut self, now: Time, budgets: &Budgets) -> Option<(FlightId, LineId)> {
        self.review(now, budgets);
        if let [only] = self.roots[..] {
            return if self.lines[only].is_parked { None } else { self.head(only) };
        }
        let order = |id: &LineId| {
            let line = &self.lines[*id];
            Some(((line.standing.rank, line.first()?, line.slots), *id))
        };
        let (_, best) = self.roots.iter().filter_map(order).reduce(|best, it| if it.0 < best.0 { it } else { best })?;
        let (flight, id) = self.head(best)?;
        let starving = (self.path(id).flat_map(|line| self.at(line.charge.budget)))
            .filter(|rival| self.lines[*rival].starves_at() <= now)
            .filter(|rival| self.lines[*rival].first().is_some_and(|it| self.path(*rival).all(|line| line.admits(it))))
            .min_by_key(|rival| (self.lines[*rival].passed_over_at, self.lines[*rival].first()));
        starving.map_or(Some((flight, id)), |rival| self.head(rival))
    }

    /// A start with these needs passes over every other lane that waits for the same budgets, unless its own limits
    /// stop that lane. The wider budgets do not count, since this start may just have taken their last slot.
    pub fn pass_over_others(&mut self, now: Time, needs: &Needs, budgets: &Budgets) {
        for charge in &needs.charges[1..] {
            for place in 0..self.gates.get(charge.budget.index()).map_or(0, |gate| gate.lines.len()) {
                let id = self.gates[charge.budget.index()].lines[place];
                if self.lines[id].charge.budget != charge.budget {
                    continue;
                }
                let is_own = self.lines[id].standing.lane == needs.standing.lane;
                let could_start =
                    !is_own && self.path(id).last().is_some_and(|root| root.blocked(now, budgets).is_none());
                let since = &mut self.lines[id].passed_over_at;
                *since = if is_own { None } else { since.or(could_start.then_some(now)) };
            }
        }
    }
}
