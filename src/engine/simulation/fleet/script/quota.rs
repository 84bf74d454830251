//! How the model keeps a quota.

use std::collections::BTreeMap;

use super::seats::Round;
use crate::engine::admission::lease::message::{QuotaGrant, QuotaRequest, QuotaTerms};

const MOMENTS: u64 = 128;
const CLAIM: f64 = 2_000.0;

struct Claim {
    id: usize,
    since: f64,
    need: u64,
    yields: bool,
    ends_at: f64,
}

/// What one command has to do with one quota.
pub struct Turn<'a> {
    pub terms: Option<QuotaTerms>,
    pub mine: Option<&'a QuotaRequest>,
    /// The number of the process's last request.
    pub after: u64,
    /// What the others hold.
    pub others: u64,
    pub rivals: u32,
}

#[derive(Default)]
pub struct Log {
    per: u64,
    spent: BTreeMap<u64, u64>,
    claim: Option<Claim>,
}

impl Log {
    pub fn spend(&mut self, moment: f64, amount: u64) {
        let grain = self.per.div_ceil(MOMENTS);
        *self.spent.entry((moment / grain as f64).ceil() as u64 * grain).or_default() += amount;
    }

    pub fn used(&self) -> u64 {
        self.spent.values().sum()
    }

    pub fn lifetime(&self) -> f64 {
        (self.per + self.per.div_ceil(MOMENTS)) as f64
    }

    /// Gives what the process now holds.
    pub fn settle(&mut self, round: &mut Round, turn: Turn) -> (u64, Option<QuotaGrant>) {
        self.per = turn.terms.map_or(self.per, |terms| terms.per);
        for spent in turn.mine.into_iter().flat_map(|mine| &mine.spent).filter(|spent| spent.number > turn.after) {
            self.spend(round.now - spent.ago as f64, spent.amount);
        }
        self.spent.retain(|moment, _| (moment + self.per) as f64 > round.now);
        let held = turn.mine.map_or(0, |mine| mine.held);
        let Some(terms) = turn.terms else { return (held, None) };
        let free = terms.limit.saturating_sub(self.used() + turn.others + held);
        let (more, claimed) =
            turn.mine.map_or((0, false), |mine| self.grant(round, terms.limit, free, mine, turn.rivals));
        (held + more, Some(QuotaGrant { terms, share: terms.limit.min(held + more), free: free - more, claimed }))
    }

    fn grant(&mut self, round: &mut Round, limit: u64, free: u64, mine: &QuotaRequest, rivals: u32) -> (u64, bool) {
        self.claim.take_if(|claim| claim.id == round.id || claim.ends_at <= round.now);
        let (need, since) = (mine.need.min(limit), round.now - mine.waited as f64);
        let is_ahead = self.claim.as_ref().is_none_or(|claim| (mine.yields, since) < (claim.yields, claim.since));
        let claimed = self.claim.as_ref().filter(|_| !is_ahead).map_or(0, |claim| claim.need);
        let left = claimed + if mine.yields && free < limit { limit / 10 } else { 0 };
        if free >= left + need {
            return (mine.want.min(need.max((free - left) / u64::from(rivals + 1))), !is_ahead);
        }
        if need > 0 && is_ahead {
            self.claim = Some(Claim { id: round.id, since, need, yields: mine.yields, ends_at: round.now + CLAIM });
        }
        let mut free = free;
        let enough = self.spent.iter().find(|(_, amount)| {
            free += **amount;
            free >= left + need
        });
        if let Some((moment, _)) = enough.filter(|_| need > 0) {
            round.retry = round.retry.min(((moment + self.per) as f64 - round.now).ceil() as u64);
        }
        (0, !is_ahead)
    }
}
