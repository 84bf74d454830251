//! What each running attempt has spent of quotas and learned counts, until its reply settles the account.

use smallvec::SmallVec;

use super::Admission;
use super::budget::Charge;
use super::count::Allowance;
use super::learning::Lesson;
use super::needs::{Demand, Needs};
use crate::engine::table::{FlightId, ScopeId, ServiceId};
use crate::engine::time::{Span, Time};

/// Each charge with the moment from which a quota counts it.
pub type Spending = SmallVec<[(Charge, Time); 2]>;

impl Admission {
    #[inline]
    pub fn spend(&mut self, now: Time, flight: FlightId, needs: &Needs) {
        for &charge in &needs.charges {
            let budget = &mut self.budgets[charge.budget];
            let counts_from = budget.spend(now, flight, charge.cost);
            if budget.is_weighted() {
                self.spending.entry(flight).or_default().push((charge, counts_from));
            }
            self.lines.note_change(charge.budget);
        }
        if !self.lines.is_empty() {
            self.lines.pass_over_others(now, needs, &self.budgets);
        }
    }

    /// Whether a success with no counts can change no count, quota or breaker, as in a host that has none.
    #[inline]
    pub fn has_nothing_to_settle(&self, service: ServiceId) -> bool {
        self.learning.is_empty() && self.spending.is_empty() && self.services[service].config.breaker.is_none()
    }

    #[inline]
    pub fn note_plain_reply(&mut self, service: ServiceId) {
        self.services.note_plain_reply(service);
    }

    /// Takes in the counts of a reply, which may be none. Says whether a count now holds calls that it did not, so that
    /// running attempts should be charged for it.
    pub fn learn(
        &mut self,
        now: Time,
        flight: FlightId,
        demand: &Demand,
        started_at: Time,
        allowances: &[Allowance],
        patience: Span,
    ) -> bool {
        let Some((party, path)) = demand.party().filter(|_| self.services[demand.service].config.learns) else {
            return false;
        };
        if allowances.is_empty() {
            self.services.note_plain_reply(demand.service);
        }
        let has_plain_replies = self.services[demand.service].has_plain_replies;
        let lesson = Lesson { party, path, started_at, allowances, has_plain_replies, patience };
        let (shown, has_spread) =
            self.learning.learn(now, &lesson, |name| demand.cost_of(name), &mut self.budgets, &mut self.lines);
        // A route or service that is forgotten comes back under another id, which would not find its counts.
        if let Some(longest) = allowances.iter().map(|allowance| allowance.reset_in.unwrap_or(patience)).max() {
            let owner = demand.route.unwrap_or(self.services[demand.service].budget);
            self.budgets[owner].keep_until(now + longest.min(patience));
        }
        // The server has counted the attempt in these, so it must not be taken off a second time.
        for (charge, _) in
            self.spending.get_mut(&flight).into_iter().flatten().filter(|it| shown.contains(&it.0.budget))
        {
            charge.is_guess = true;
        }
        has_spread
    }

    /// For an attempt that was under way before a count that it may be spending was known.
    pub fn charge_late(&mut self, flight: FlightId, demand: &Demand, started_at: Time) {
        let Some((party, path)) = demand.party() else { return };
        for (budget, is_guess) in self.learning.counts_of(party, path) {
            let spending = self.spending.entry(flight).or_default();
            let is_charged = spending.iter().any(|(charge, _)| charge.budget == budget);
            if let Some(count) = self.budgets[budget].count_mut().filter(|_| !is_charged) {
                let cost = demand.cost_of(count.name());
                count.note_start(started_at, cost);
                spending.push((Charge { budget, cost, needs_slot: false, is_guess }, started_at));
                self.lines.note_change(budget);
            }
        }
    }

    /// The attempt's reply has begun, or else it has ended with none.
    #[inline]
    pub fn settle_spending(&mut self, now: Time, flight: FlightId, has_reply: bool) {
        let Some(spending) = (!self.spending.is_empty()).then(|| self.spending.remove(&flight)).flatten() else {
            return;
        };
        for (Charge { budget: id, cost, is_guess, .. }, counts_from) in spending {
            let Some(budget) = self.budgets.get_mut(id) else { continue };
            budget.count_mut().into_iter().for_each(|count| count.note_end(cost, !is_guess));
            budget.quota_mut().filter(|_| has_reply).into_iter().for_each(|it| it.note_reply(now, counts_from, cost));
            self.lines.note_change(id);
        }
    }

    /// What servers said of other credentials no longer holds.
    pub fn forget_counts(&mut self, scope: ScopeId) {
        self.learning.forget_scope(scope, &mut self.budgets, &mut self.lines);
    }
}
