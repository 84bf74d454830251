//! Exact tests of the engine's promises, a file to each topic.

mod accounts;
mod breaker;
mod caching;
mod composites;
mod config;
mod counts;
mod disk;
mod failures;
mod host;
mod lanes;
mod lending;
mod names;
mod nesting;
mod observations;
mod overflow;
mod patience;
mod quotas;
mod replies;
mod routes;
mod sharing;
mod submissions;
mod throttles;
mod total;
mod watches;

pub(super) use self::host::failure;
use self::host::*;
use self::replies::*;
pub(super) use self::submissions::run;
use self::submissions::*;
use super::Priority::{Ahead, Background, Visible};
use super::config::{BreakerConfig, Config, Limits, LimitsPatch, QuotaLimit, Rules, ServiceConfig, ServicePatch};
use super::*;
