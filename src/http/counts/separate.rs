//! The dialects that give each number a header of its own, such as `X-RateLimit-Remaining`.

use std::time::SystemTime;

use http::HeaderMap;

use super::{Count, REQUESTS, structured};
use crate::http::retry_after::{is_whole_unix_seconds, parse_number, parse_wait, server_time, text_of};

const STANDARD: &str = "ratelimit-remaining";

pub struct Dialect<'a> {
    /// The other headers have this name, with another word in place of `remaining`.
    remaining_header: &'a str,
    unit: &'static str,
    refills: bool,
}

impl<'a> Dialect<'a> {
    /// The dialect that gives what remains in `header`.
    pub fn of(header: &'a str) -> Option<Self> {
        let (unit, refills) = match header {
            STANDARD | "x-ratelimit-remaining" | "x-rate-limit-remaining" => (REQUESTS, false),
            "x-ratelimit-remaining-requests" | "anthropic-ratelimit-requests-remaining" => (REQUESTS, true),
            "x-ratelimit-remaining-tokens" | "anthropic-ratelimit-tokens-remaining" => ("tokens", true),
            "anthropic-ratelimit-input-tokens-remaining" => ("input-tokens", true),
            "anthropic-ratelimit-output-tokens-remaining" => ("output-tokens", true),
            _ => return None,
        };
        Some(Self { remaining_header: header, unit, refills })
    }

    pub fn is_standard(&self) -> bool {
        self.remaining_header == STANDARD
    }

    pub fn read(&self, headers: &HeaderMap, now: SystemTime) -> Option<Count> {
        let (before, after) = self.remaining_header.split_once("remaining")?;
        let text = |word| text_of(headers, [before, word, after].concat());
        // Early drafts list policies after the number: `100, 100;w=60`.
        let number = |word| parse_number(text(word)?.split([',', ';']).next()?.trim());
        let wait = |word| parse_wait(text(word)?, || server_time(headers, now));

        let name = ["name", "resource", "bucket"].into_iter().find_map(text).unwrap_or(self.unit);
        let count = Count::new(name, number("limit"), number("remaining")?)?;
        Some(Count {
            reset_in: wait("reset-after").or_else(|| wait("reset")),
            window: count.limit.filter(|_| self.is_standard()).and_then(|limit| structured::window_of(headers, limit)),
            refills: self.refills,
            is_rounded: text("reset-after").is_none() && text("reset").is_some_and(is_whole_unix_seconds),
            ..count
        })
    }
}
