//! What a process and the script say to each other. Durations and Redis's moments are whole milliseconds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::config::{Limits, QuotaLimit};
use crate::engine::time::Span;

/// Rates and tokens are counted in millionths, so that every sum in the script is exact.
pub const MILLION: u64 = 1_000_000;
/// The script's JSON keeps 14 digits.
const LARGEST: u64 = 10u64.pow(13);
/// All state must expire.
const LONGEST: Span = Span::millis(366 * 24 * 3_600_000);

pub fn millis(span: Span) -> u64 {
    span.min(LONGEST).0.div_ceil(1_000)
}

/// A service's limits, or a part of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Amounts {
    pub slots: u64,
    /// How many whole tokens the bucket can hold.
    pub burst: u64,
    /// Millionths of a token each second.
    pub rate: u64,
}

impl Amounts {
    pub const NONE: Self = Self { slots: 0, burst: 0, rate: 0 };
    /// These stand for no limit.
    pub const MOST: Self = Self { slots: LARGEST / MILLION, burst: LARGEST / MILLION, rate: LARGEST };

    pub fn of(limits: &Limits) -> Self {
        let rate = (limits.starts_per_second * MILLION as f64).max(1.0) as u64;
        let own = Self { slots: limits.concurrency as u64, burst: limits.burst() as u64, rate }.lower(Self::MOST);
        let has_bucket = limits.starts_per_second.is_finite() && limits.burst().is_finite();
        if has_bucket { own } else { Self { slots: own.slots, ..Self::MOST } }
    }

    pub fn lower(self, other: Self) -> Self {
        Self { slots: self.slots.min(other.slots), burst: self.burst.min(other.burst), rate: self.rate.min(other.rate) }
    }

    /// Never nothing.
    pub fn divided_among(self, processes: u64) -> Self {
        let [slots, burst, rate] = [self.slots, self.burst, self.rate].map(|whole| (whole / processes).max(1));
        Self { slots, burst, rate }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct QuotaTerms {
    pub limit: u64,
    pub per: u64,
}

impl From<QuotaLimit> for QuotaTerms {
    fn from(QuotaLimit { limit, per }: QuotaLimit) -> Self {
        Self { limit: limit.min(LARGEST), per: millis(per).max(1) }
    }
}

impl From<QuotaTerms> for QuotaLimit {
    fn from(QuotaTerms { limit, per }: QuotaTerms) -> Self {
        Self { limit, per: Span(per.saturating_mul(1_000)) }
    }
}

/// The limits as this process was given them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Terms {
    #[serde(flatten)]
    pub limits: Amounts,
    pub quotas: BTreeMap<String, QuotaTerms>,
}

/// Says how things stand, and not what has changed, so that one which lands twice or never does no harm.
#[derive(Clone, Debug, Serialize)]
pub struct Request {
    /// The script ignores one that is not higher than the last.
    pub number: u64,
    /// The script ignores it after this moment of Redis's. With 0, it does not.
    pub expires: u64,
    /// When the state that the process last heard of was made, or 0.
    pub epoch: u64,
    /// How many it last knew of.
    pub processes: u64,
    /// Others may be using shares that Redis does not know of, so this one is to get an equal share at most.
    pub careful: bool,
    pub closing: bool,
    /// The most that the process will use until it has the reply.
    pub held: Amounts,
    pub want: Amounts,
    pub running: u64,
    /// Unspent, from the part of the bucket that it has let go of.
    pub tokens: u64,
    pub owed: Owed,
    pub reserve: Reserve,
    pub quotas: BTreeMap<Box<str>, QuotaRequest>,
    pub pause: u64,
    pub resume: bool,
}

/// How the process stands to the slots and tokens that are kept for clicks.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Reserve {
    /// How many it must leave, since all its calls yield. Otherwise 0.
    pub leaves: u64,
    /// How many of its running calls are taken to yield.
    pub yielding: u64,
    /// Whether a call that does not yield is waiting.
    pub click: bool,
}

/// The seats at which the process has yet to start the call that it came for.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Owed {
    pub slots: bool,
    pub burst: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct QuotaRequest {
    /// What it may spend, and what it has spent and not handed over.
    pub held: u64,
    /// How much more would let a waiting call start. Less is of no use.
    pub need: u64,
    pub want: u64,
    /// Whether the process is short of a quota only for calls that must leave the reserve, and for how long it has been.
    pub yields: bool,
    pub waited: u64,
    pub spent: Vec<Spent>,
}

/// Handed over with every request until one is answered.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Spent {
    /// Of the first request that had it.
    pub number: u64,
    /// Negative if it counts from a moment that is still to come.
    pub ago: i64,
    pub amount: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reply {
    Granted(Grant),
    /// The request came late, or for the second time.
    Ignored {
        now: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub number: u64,
    pub now: u64,
    pub epoch: u64,
    /// When asking again may bring more.
    pub retry: u32,
    pub processes: u32,
    /// How many others want a share.
    pub rivals: u32,
    /// Whether any wait for a seat.
    pub crowded: bool,
    /// Whether the processes were given different limits.
    pub disputed: bool,
    /// The lowest of them.
    pub limits: Amounts,
    pub share: Amounts,
    /// For the part of the bucket that is new to the process.
    pub tokens: u64,
    pub quotas: BTreeMap<Box<str>, QuotaGrant>,
    pub pause: u64,
    /// How often a pause has been ended early.
    pub resumes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QuotaGrant {
    #[serde(flatten)]
    pub terms: QuotaTerms,
    pub share: u64,
    /// What is neither spent nor held.
    pub free: u64,
    /// Whether a process that is ahead of this one is waiting for it.
    pub claimed: bool,
}

/// One command for Redis.
#[derive(Clone, Debug)]
pub struct Ask {
    pub service: Box<str>,
    pub terms: Terms,
    pub request: Request,
    /// The server does not know the script, so its text must go too.
    pub needs_script: bool,
}

/// What became of one.
#[derive(Clone, Debug)]
pub enum Answer {
    Reply(Box<Reply>),
    UnknownScript,
    /// With the client's message.
    Failed(String),
    Nonsense,
}
