//! Turns the engine's requests into commands for Redis, and what the host's client gives back into answers.

use std::sync::LazyLock;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use napi_derive::napi;

use super::coordinator::drive;
use crate::engine::{Answer, Ask, Command};

const SCRIPT: &str = include_str!("lease.lua");
static SCRIPT_NAME: LazyLock<String> = LazyLock::new(|| sha1(SCRIPT));
/// The script's keys. The digit is the version of what they hold.
const KEYS: [&str; 4] = ["1:records", "1:lapses", "1:slot-line", "1:token-line"];

fn sha1(text: &str) -> String {
    digest(&SHA1_FOR_LEGACY_USE_ONLY, text.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

#[napi(object, object_to_js = false)]
pub struct ShareOptions {
    pub prefix: String,
    /// What tells this coordinator from all others.
    pub id: String,
}

impl ShareOptions {
    /// As JSON: the request's number, and the command.
    pub(super) fn command(&self, Ask { service, terms, request, needs_script }: &Ask) -> serde_json::Result<String> {
        // A service that was not declared is named after its origin, which must not reach Redis.
        let is_plain = service.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        let name = if is_plain { service.to_string() } else { sha1(service) };
        let script = if *needs_script { ["EVAL", SCRIPT] } else { ["EVALSHA", &SCRIPT_NAME] };
        let mut command = Vec::from(script.map(String::from));
        command.push(KEYS.len().to_string());
        // The braces put all four in one slot of a Cluster.
        command.extend(KEYS.map(|key| format!("{}{{{name}}}:{key}", self.prefix)));
        command.extend([self.id.clone(), serde_json::to_string(terms)?, serde_json::to_string(request)?]);
        serde_json::to_string(&(request.number, command))
    }
}

/// `text` is the reply, or else the error's message.
#[napi(catch_unwind)]
pub fn answer_share(handle: u32, number: f64, text: String, has_failed: bool) -> Option<()> {
    let answer = match has_failed {
        false => serde_json::from_str(&text).map_or(Answer::Nonsense, Answer::Reply),
        true if text.contains("NOSCRIPT") => Answer::UnknownScript,
        true => Answer::Failed(text),
    };
    drive(handle, |coordinator, now| coordinator.engine.command(now, Command::Answer(number as u64, answer)))
}
