//! Which calls each learned count holds.
//!
//! A server has many limits, and a reply shows only those of its own path and user. So a count is kept for one party,
//! and holds only the paths that have shown it. Then a tight limit on signing in never holds a timeline.
//!
//! Queued calls stand in line by the budgets of their counts. So a count that the server no longer shows keeps its
//! budget for the one that follows it, and a limit that changes on every reply moves no call to another line.

use std::collections::BTreeMap;

use hashlink::LruCache;
use smallvec::SmallVec;

use super::budget::{Budget, Budgets};
use super::count::{Allowance, Count};
use super::lines::Lines;
use crate::engine::table::{BudgetId, ScopeId, ServiceId};
use crate::engine::time::{Span, Time};

const MOST_PARTIES: usize = 10_000;
const MOST_PATHS: usize = 10_000;
const MOST_COUNTS_IN_A_PARTY: usize = 32;

/// Digests of what an HTTP call sends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Address {
    /// Of what decides its `Authorization` and `x-api-key`.
    pub credentials: u32,
    pub path: u32,
}

/// Whom a server counts together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Party {
    pub scope: ScopeId,
    pub service: ServiceId,
    pub route: Option<BudgetId>,
    pub credentials: u32,
}

/// One reply, and the attempt that it answers.
pub struct Lesson<'a> {
    pub party: Party,
    pub path: u32,
    pub started_at: Time,
    pub allowances: &'a [Allowance],
    /// Whether the service has ever answered with no counts at all.
    pub has_plain_replies: bool,
    pub patience: Span,
}

struct Known {
    budget: BudgetId,
    /// `None` once two different paths have shown it.
    only_path: Option<u32>,
    is_in_every_reply: bool,
    is_retired: bool,
}

type Counts = SmallVec<[BudgetId; 2]>;

pub struct Learning {
    parties: BTreeMap<ScopeId, BTreeMap<Party, Vec<Known>>>,
    /// From the least recently told.
    recent: LruCache<Party, ()>,
    paths: LruCache<(Party, u32), Counts>,
}

impl Default for Learning {
    fn default() -> Self {
        Self { parties: BTreeMap::new(), recent: LruCache::new_unbounded(), paths: LruCache::new(MOST_PATHS) }
    }
}

impl Learning {
    pub fn is_empty(&self) -> bool {
        self.parties.is_empty()
    }

    fn known(&self, party: &Party) -> &[Known] {
        self.parties.get(&party.scope).and_then(|parties| parties.get(party)).map_or(&[], Vec::as_slice)
    }

    pub fn all(&self) -> impl Iterator<Item = (ServiceId, BudgetId)> {
        let parties = self.parties.values().flatten();
        parties.flat_map(|(party, known)| known.iter().filter(|it| !it.is_retired).map(|it| (party.service, it.budget)))
    }

    /// The counts that a call may be spending, each with whether that is only a guess.
    pub fn counts_of(&self, party: Party, path: u32) -> impl Iterator<Item = (BudgetId, bool)> {
        let known = self.known(&party);
        let shown = (party.route.is_none() && !known.is_empty()).then(|| self.paths.peek(&(party, path)));
        known.iter().filter_map(move |Known { budget, is_in_every_reply, .. }| match shown {
            None => Some((*budget, false)),
            Some(None) => Some((*budget, true)),
            Some(Some(shown)) if shown.contains(budget) => Some((*budget, false)),
            // The path was met before its party was forgotten, or else it does not show this count.
            Some(Some(_)) => is_in_every_reply.then_some((*budget, true)),
        })
    }

    /// Gives the counts that the reply shows, and whether any of them now holds calls that it did not.
    pub fn learn(
        &mut self,
        now: Time,
        lesson: &Lesson,
        cost_of: impl Fn(&str) -> u64,
        budgets: &mut Budgets,
        lines: &mut Lines,
    ) -> (Counts, bool) {
        let Lesson { party, path, started_at, allowances, .. } = *lesson;
        if allowances.is_empty() && self.known(&party).is_empty() {
            return (Counts::new(), false);
        }
        self.recent.insert(party, ());
        if self.recent.len() > MOST_PARTIES
            && let Some((oldest, ())) = self.recent.remove_lru()
        {
            self.forget_party(oldest, budgets, lines);
        }
        let known = self.parties.entry(party.scope).or_default().entry(party).or_default();
        let is_in_every_reply = known.is_empty() && !lesson.has_plain_replies;
        let is_new_path = party.route.is_none() && !self.paths.contains_key(&(party, path));
        let on_path = party.route.is_none().then(|| self.paths.get(&(party, path)).cloned().unwrap_or_default());
        let holds_path = |known: &Known| on_path.as_ref().is_none_or(|it| it.contains(&known.budget));
        let is_general = |id: &BudgetId| budgets[*id].count().is_some_and(|count| count.is_general);
        let was_general = Counts::from_iter(known.iter().map(|known| known.budget).filter(is_general));

        for known in known.iter_mut().filter(|known| holds_path(known)) {
            let Some(count) = budgets[known.budget].count_mut() else { continue };
            // The call that went to ask has come back with no word of it.
            let has_asked = count.has_reset(now) || count.is_outdated_by(started_at);
            if has_asked && !allowances.iter().any(|allowance| count.is_of(allowance)) {
                known.is_retired = true;
                count.retire();
            }
        }

        let (mut shown, mut has_spread) = (Counts::new(), false);
        for allowance in allowances {
            let cost = cost_of(&allowance.name);
            let mut live = known.iter().filter(|known| !known.is_retired).map(|known| known.budget);
            if let Some(budget) = live.find(|id| budgets[*id].count().is_some_and(|count| count.is_of(allowance))) {
                budgets[budget]
                    .count_mut()
                    .into_iter()
                    .for_each(|it| it.tell(now, started_at, cost, allowance.clone()));
                shown.push(budget);
                continue;
            }
            has_spread = true;
            let mut count = Count::new(now, allowance.clone(), lesson.patience);
            count.note_opening(now, started_at, cost, allowance);
            let spare = spare_count(now, known, &shown, budgets);
            let is_followed = |known: &Known| {
                let is_namesake = budgets[known.budget].count().is_some_and(|old| *old.name() == *allowance.name);
                let is_alone = party.route.is_some() || known.only_path == Some(path);
                (known.is_retired || Some(known.budget) == spare) && holds_path(known) && (is_namesake || is_alone)
            };
            if let Some(known) = known.iter_mut().find(|known| is_followed(known)) {
                (known.is_retired, known.is_in_every_reply) = (false, false);
                budgets[known.budget].count_mut().into_iter().zip([count]).for_each(|(old, new)| new.replace(old));
                shown.push(known.budget);
                continue;
            }
            if let Some(spare) = spare {
                known.retain(|known| known.budget != spare);
                budgets.remove(spare);
                lines.note_change(spare);
            }
            let budget = budgets.insert(Budget::for_count(count));
            known.push(Known { budget, only_path: Some(path), is_in_every_reply, is_retired: false });
            shown.push(budget);
        }

        for known in known {
            let Some(count) = budgets[known.budget].count_mut() else { continue };
            let is_shown = shown.contains(&known.budget);
            known.is_in_every_reply &= is_shown;
            known.only_path.take_if(|only| is_shown && *only != path);
            count.note_reach(known.is_in_every_reply && known.only_path.is_none(), is_new_path.then_some(is_shown));
            lines.note_change(known.budget);
        }
        if let Some(mut on_path) = on_path {
            on_path.retain(|budget| budgets.get(*budget).is_some());
            let new = Counts::from_iter(shown.iter().copied().filter(|budget| !on_path.contains(budget)));
            has_spread |= new.iter().any(|id| !was_general.contains(id));
            on_path.extend(new);
            self.paths.insert((party, path), on_path);
        }
        (shown, has_spread)
    }

    /// For when the scope's credentials have changed.
    pub fn forget_scope(&mut self, scope: ScopeId, budgets: &mut Budgets, lines: &mut Lines) {
        for party in Vec::from_iter(self.parties.get(&scope).into_iter().flat_map(BTreeMap::keys).copied()) {
            self.recent.remove(&party);
            self.forget_party(party, budgets, lines);
        }
    }

    fn forget_party(&mut self, party: Party, budgets: &mut Budgets, lines: &mut Lines) {
        let Some(parties) = self.parties.get_mut(&party.scope) else { return };
        for Known { budget, .. } in parties.remove(&party).into_iter().flatten() {
            budgets.remove(budget);
            lines.note_change(budget);
        }
        if parties.is_empty() {
            self.parties.remove(&party.scope);
        }
    }
}

/// The count to forget when a party has its fill. It is none that this reply has shown.
fn spare_count(now: Time, known: &[Known], shown: &Counts, budgets: &Budgets) -> Option<BudgetId> {
    let others = known.iter().filter(|it| known.len() >= MOST_COUNTS_IN_A_PARTY && !shown.contains(&it.budget));
    Some(others.min_by_key(|it| (!it.is_retired, budgets[it.budget].count().map(|count| count.worth(now))))?.budget)
}
