//! Exact tests of the engine's promises, a file to each topic.

mod accounts;
mod caching;
mod config;
mod failures;
mod host;
mod lanes;
mod lending;
mod names;
mod nesting;
mod observations;
mod overflow;
mod patience;
mod sharing;
mod submissions;

pub(super) use self::host::failure;
use self::host::*;
pub(super) use self::submissions::run;
use self::submissions::*;
use super::Priority::{Ahead, Background, Visible};
use super::config::{Config, Limits, LimitsPatch, Rules, ServiceConfig, ServicePatch};
use super::*;
