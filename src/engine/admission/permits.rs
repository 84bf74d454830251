//! Who holds which slots, and the loans that keep an operation from waiting for a slot that it holds itself.
//!
//! A loan is a budget with one slot. Borrowers queue for it as for any other, so they take turns in the usual order.
//! The slot behind it goes back when both the lender and the borrower have let go.

use std::collections::BTreeSet;
use std::iter::successors;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::budget::{Budget, Budgets, Charge, Owner};
use super::lines::Lines;
use super::needs::{Needs, Slots};
use crate::engine::config::Limits;
use crate::engine::table::{BudgetId, FlightId, PermitId, Table};

/// How many operations in a row may end, and their inner calls still find the loan that those had borrowed. Without
/// a bound, deep nesting would take quadratic time.
const FALLBACKS: usize = 3;

/// The slots of one start. Whoever has it holds them, until it goes to [`super::Admission::release`].
#[must_use]
#[derive(Debug)]
pub struct Permit(PermitId);

#[derive(Clone, Copy)]
struct Slot {
    /// The budget's own, or a loan.
    budget: BudgetId,
    lent_as: Option<BudgetId>,
}

impl Slot {
    /// The real budget, however often the slot has been lent on.
    fn source(self, loans: &HashMap<BudgetId, Loan>) -> BudgetId {
        loans.get(&self.budget).map_or(self.budget, |loan| loan.of)
    }
}

struct Loan {
    /// The budget that it stands in for.
    of: BudgetId,
    /// The slot that is lent: that budget's own, or another loan.
    slot: BudgetId,
    /// The slot that its lender has let go of, and that goes back when the loan does.
    left_behind: Option<BudgetId>,
}

/// The loans that a flight can ask for together, each with the budget that it stands in for. Of several for one
/// budget, it asks for the first that is still on offer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lender(SmallVec<[(BudgetId, BudgetId); 2]>);

impl Lender {
    fn loans_of(&self, budget: BudgetId) -> impl Iterator<Item = BudgetId> {
        self.0.iter().filter(move |(of, _)| *of == budget).map(|(_, loan)| *loan)
    }

    /// These loans, and for other budgets those of an operation further out.
    pub fn or(&self, outer: &Self) -> Self {
        Self(
            self.0
                .iter()
                .chain(outer.0.iter().filter(|(of, _)| self.loans_of(*of).next().is_none()))
                .copied()
                .collect(),
        )
    }
}

#[derive(Default)]
pub struct Permits {
    held: Table<PermitId, (FlightId, SmallVec<[Slot; 2]>)>,
    loans: HashMap<BudgetId, Loan>,
    /// Those that have been asked for a loan, whether or not they had a slot to offer.
    asked: BTreeSet<PermitId>,
}

impl Permits {
    #[inline]
    pub fn take(&mut self, holder: FlightId, needs: &Needs, budgets: &mut Budgets, lines: &mut Lines) -> Permit {
        let mut slots = SmallVec::new();
        for &Charge { budget, .. } in needs.charges.iter().filter(|charge| charge.needs_slot) {
            budgets[budget].count_running(1);
            lines.note_change(budget);
            slots.push(Slot { budget, lent_as: None });
        }
        Permit(self.held.insert((holder, slots)))
    }

    #[inline]
    pub fn release(&mut self, permit: Permit, budgets: &mut Budgets, lines: &mut Lines) {
        if !self.asked.is_empty() {
            self.asked.remove(&permit.0);
        }
        for Slot { budget, lent_as } in self.held.remove(permit.0).1 {
            match lent_as {
                Some(loan) if budgets[loan].running() > 0 => {
                    self.loans.entry(loan).and_modify(|loan| loan.left_behind = Some(budget));
                }
                Some(loan) => {
                    self.end_loan(loan, budgets, lines);
                    self.give_back(budget, budgets, lines);
                }
                None => self.give_back(budget, budgets, lines),
            }
        }
    }

    fn give_back(&mut self, mut budget: BudgetId, budgets: &mut Budgets, lines: &mut Lines) {
        while budgets[budget].owner() == Owner::Other
            && let Some(behind) = self.loans.get(&budget).and_then(|loan| loan.left_behind)
        {
            self.end_loan(std::mem::replace(&mut budget, behind), budgets, lines);
        }
        budgets[budget].count_running(-1);
        lines.note_change(budget);
    }

    fn end_loan(&mut self, loan: BudgetId, budgets: &mut Budgets, lines: &mut Lines) {
        self.loans.remove(&loan);
        budgets.remove(loan);
        lines.note_change(loan);
    }

    pub fn holders(&self) -> impl Iterator<Item = FlightId> {
        self.held.iter().map(|(_, (holder, _))| *holder)
    }

    pub fn lenders(&self) -> impl Iterator<Item = FlightId> {
        self.asked.iter().map(|id| self.held[*id].0)
    }

    /// Gives a slot of a new budget to each permit that has a lane's, its own or borrowed.
    pub fn extend_to(&mut self, budget: BudgetId, budgets: &mut Budgets) {
        for id in self.held.ids() {
            let slots = &mut self.held[id].1;
            if slots.iter().any(|slot| matches!(budgets[slot.source(&self.loans)].owner(), Owner::Lane(_))) {
                slots.push(Slot { budget, lent_as: None });
                budgets[budget].count_running(1);
            }
        }
    }

    /// Offers the permit's slots for as long as it is held, except those that cannot run short.
    pub fn lend(&mut self, permit: &Permit, budgets: &mut Budgets) -> Lender {
        self.asked.insert(permit.0);
        let offer = |slot: &mut Slot| {
            let of = Some(slot.source(&self.loans)).filter(|of| budgets[*of].limits().concurrency < usize::MAX)?;
            let loan = *slot.lent_as.get_or_insert_with(|| {
                let loan = budgets.insert(Budget::new(Owner::Other, Limits { concurrency: 1, ..Limits::NONE }, 0));
                self.loans.insert(loan, Loan { of, slot: slot.budget, left_behind: None });
                loan
            });
            Some((of, loan))
        };
        let own: SmallVec<[_; 4]> = self.held[permit.0].1.iter_mut().filter_map(offer).collect();
        let behind = |loan: &BudgetId| Some(self.loans[loan].slot).filter(|slot| self.loans.contains_key(slot));
        let with_fallbacks = |(of, loan)| successors(Some(loan), behind).take(1 + FALLBACKS).map(move |it| (of, it));
        Lender(own.into_iter().flat_map(with_fallbacks).collect())
    }

    fn is_on_offer(&self, loan: BudgetId) -> bool {
        self.loans.get(&loan).is_some_and(|loan| loan.left_behind.is_none())
    }

    pub fn has_offers(&self, lender: &Lender) -> bool {
        lender.0.iter().any(|(_, loan)| self.is_on_offer(*loan))
    }

    /// The same start on the lender's slots, if it has any that the start could run short of.
    pub fn borrowing(&self, needs: &Needs, lender: &Lender, budgets: &Budgets) -> Option<Needs> {
        // The loans come last, so that borrowers share one line at each real budget however many lenders there are.
        let mut charges = needs.charges.clone();
        for (index, charge) in needs.charges.iter().enumerate() {
            let is_bounded = budgets.get(charge.budget).is_some_and(|it| it.limits().concurrency < usize::MAX);
            let loan = lender.loans_of(charge.budget).find(|loan| is_bounded && self.is_on_offer(*loan));
            charges[index].needs_slot &= loan.is_none();
            charges.extend(loan.map(Charge::for_slot));
        }
        (charges.len() > needs.charges.len()).then_some(Needs { slots: Slots::Borrowed, charges, ..*needs })
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.held.len() == 0 && self.loans.is_empty()
    }
}
