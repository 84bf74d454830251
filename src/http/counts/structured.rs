//! The IETF's `RateLimit` and `RateLimit-Policy`, which are structured fields (RFC 9651).

use std::time::{Duration, SystemTime};

use http::HeaderMap;
use sfv::{BareItem, Dictionary, Item, List, ListEntry, Parser};

use super::{Count, MAX_COUNTS, REQUESTS};
use crate::http::retry_after::{parse_wait, server_time, wait_of};

pub const HEADER: &str = "ratelimit";
const POLICY_HEADER: &str = "ratelimit-policy";
const MAX_LINE_BYTES: usize = 4_096;

pub fn read(headers: &HeaderMap, now: SystemTime) -> Vec<Count> {
    let reset_in = |number: f64| parse_wait(&number.to_string(), || server_time(headers, now));
    let mut policies: Vec<Item> = items(headers, POLICY_HEADER).collect();
    let named = items(headers, HEADER).filter_map(|item| read_named(&item, &mut policies, reset_in));
    let unnamed = lines(headers, HEADER).filter_map(|line| read_unnamed(line, headers, reset_in));
    named.chain(unnamed).collect()
}

/// The span of a policy that is known only by its limit: `100;w=60`.
pub fn window_of(headers: &HeaderMap, limit: f64) -> Option<Duration> {
    window(&items(headers, POLICY_HEADER).find(|policy| number(&policy.bare_item) == Some(limit))?)
}

/// From draft 8: `"a";r=50;t=30`, with the policy `"a";q=100;w=60`.
fn read_named(item: &Item, policies: &mut Vec<Item>, reset_in: impl Fn(f64) -> Option<Duration>) -> Option<Count> {
    let name = text(&item.bare_item)?;
    // Each policy is used once, so two of one name pair up in order.
    let policy = policies.iter().position(|policy| text(&policy.bare_item) == Some(name)).map(|at| policies.remove(at));
    let policy = policy.as_ref();
    let name = match policy.and_then(|policy| policy.params.get("qu")).map_or(Some(REQUESTS), text)? {
        REQUESTS | "request" => name,
        // A count is charged by its name.
        unit @ ("tokens" | "input-tokens" | "output-tokens") => unit,
        _ => return None,
    };
    let count = Count::new(name, policy.and_then(|policy| parameter(policy, "q")), parameter(item, "r")?)?;
    Some(Count { reset_in: parameter(item, "t").and_then(reset_in), window: policy.and_then(window), ..count })
}

/// Draft 7: `limit=100, remaining=50, reset=5`.
fn read_unnamed(line: &[u8], headers: &HeaderMap, reset_in: impl Fn(f64) -> Option<Duration>) -> Option<Count> {
    let members: Dictionary = Parser::new(&line.to_ascii_lowercase()).parse().ok()?;
    let member = |key: &str| match members.get(key)? {
        ListEntry::Item(item) => number(&item.bare_item),
        ListEntry::InnerList(_) => None,
    };
    let count = Count::new(REQUESTS, member("limit"), member("remaining")?)?;
    let window = count.limit.and_then(|limit| window_of(headers, limit));
    Some(Count { reset_in: member("reset").and_then(reset_in), window, ..count })
}

fn lines<'a>(headers: &'a HeaderMap, name: &'static str) -> impl Iterator<Item = &'a [u8]> {
    let lines = headers.get_all(name).into_iter().map(|line| line.as_bytes().trim_ascii());
    lines.filter(|line| line.len() <= MAX_LINE_BYTES).take(MAX_COUNTS)
}

/// Each line is parsed alone, so that a broken one does not spoil the rest.
fn items(headers: &HeaderMap, name: &'static str) -> impl Iterator<Item = Item> {
    let entries = lines(headers, name).filter_map(|line| Parser::new(line).parse::<List>().ok()).flatten();
    entries.filter_map(|entry| if let ListEntry::Item(item) = entry { Some(item) } else { None }).take(MAX_COUNTS)
}

fn window(policy: &Item) -> Option<Duration> {
    wait_of(parameter(policy, "w")?).filter(|window| !window.is_zero())
}

fn parameter(item: &Item, key: &str) -> Option<f64> {
    number(item.params.get(key)?)
}

fn number(value: &BareItem) -> Option<f64> {
    value.as_integer().map(|integer| i64::from(integer) as f64).or_else(|| value.as_decimal().map(f64::from))
}

fn text(value: &BareItem) -> Option<&str> {
    value.as_string().map(|string| string.as_str()).or_else(|| value.as_token().map(|token| token.as_str()))
}
