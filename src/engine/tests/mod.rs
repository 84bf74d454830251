//! Exact tests of the engine's promises, a file to each topic.

mod accounts;
mod caching;
mod config;
mod failures;
mod host;
mod lanes;
mod names;
mod nesting;
mod observations;
mod overflow;
mod sharing;
mod submissions;

use self::host::*;
use self::submissions::*;
use super::Priority::{Ahead, Background, Visible};
use super::config::{Config, Limits, LimitsPatch};
use super::*;
