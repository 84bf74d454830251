//! A class of traffic.

use crate::engine::table::{BudgetId, LaneId};

pub struct Lane {
    pub name: String,
    pub standing: Standing,
    /// The lanes that its flights can move up to, nearest first.
    pub promotions: Vec<LaneId>,
    pub budget: BudgetId,
    /// A budget with no limits, for flights that the lane only orders.
    pub stand_in: BudgetId,
}

/// How a lane fares against the others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standing {
    pub lane: LaneId,
    pub rank: f64,
    pub yields: bool,
    pub mutations: bool,
}

impl Standing {
    /// Of flights that have only a route. They rank as an added lane does.
    pub const NO_LANE: Self = Self { lane: LaneId(u32::MAX), rank: 5.0, yields: false, mutations: false };
}
