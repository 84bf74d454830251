//! What makes two requests the same question.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::value::RawValue;
use url::Position;

use super::content::Format;
use super::content_type::ContentType;
use super::request::{Body, Request};

/// They differ on every call, and never change the answer.
const TRACING_HEADERS: [&str; 6] =
    ["traceparent", "tracestate", "baggage", "sentry-trace", "x-request-id", "x-correlation-id"];
/// A longer one is kept as its digest.
const MAX_PLAIN_BYTES: usize = 256;
/// Each level reads its text once more. Below this depth, the order of fields counts.
const MAX_SORTED_DEPTH: usize = 16;

/// Equal for equal requests, whatever the order of their query's names, JSON fields and headers. `None` for a body
/// that only the host can read.
pub fn fingerprint(request: &Request) -> Option<Vec<u8>> {
    let mut print = Vec::with_capacity(MAX_PLAIN_BYTES);
    // No method, URL or header can hold a line break, so the parts cannot run into each other.
    let mut line = |parts: &[&[u8]]| {
        parts.iter().for_each(|part| print.extend_from_slice(part));
        print.push(b'\n');
    };
    line(&[&[b'0' + request.redirect as u8], request.method.as_str().as_bytes()]);
    line(&[request.url[..Position::AfterPath].as_bytes()]);
    // The sorts are stable, since the order of one name's values does count.
    let mut query = Vec::from_iter(request.url.query().into_iter().flat_map(|query| query.split('&')));
    query.sort_by_key(|pair| pair.split('=').next());
    query.iter().for_each(|pair| line(&[b"&", pair.as_bytes()]));
    let mut headers =
        Vec::from_iter(request.headers.iter().filter(|(name, _)| !TRACING_HEADERS.contains(&name.as_str())));
    headers.sort_by_key(|(name, _)| name.as_str());
    headers.iter().for_each(|(name, value)| line(&[b":", name.as_str().as_bytes(), b":", value.as_bytes()]));

    match &request.body {
        Body::None => {}
        Body::Upload { .. } => return None,
        Body::Bytes(bytes) => {
            let is_json = ContentType::of(&request.headers).format == Format::Json;
            match is_json.then(|| serde_json::from_slice(bytes).ok()).flatten() {
                Some(json) => {
                    print.push(b'j');
                    write_sorted(json, 0, &mut print);
                }
                None => [b"b", &bytes[..]].iter().for_each(|part| print.extend_from_slice(part)),
            }
        }
    }
    Some(if print.len() > MAX_PLAIN_BYTES { [b"#", digest(&SHA256, &print).as_ref()].concat() } else { print })
}

/// Numbers and strings stay as they were written, so none is rounded into another.
fn write_sorted(json: &RawValue, depth: usize, print: &mut Vec<u8>) {
    let text = json.get();
    let holds_objects = depth < MAX_SORTED_DEPTH && text.starts_with(['{', '[']) && text.contains('{');
    if holds_objects && let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text) {
        print.push(b'{');
        for (name, value) in fields {
            print.extend_from_slice(format!("{name:?}:").as_bytes());
            write_sorted(value, depth + 1, print);
        }
        print.push(b'}');
    } else if holds_objects && let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
        print.push(b'[');
        items.into_iter().for_each(|item| write_sorted(item, depth + 1, print));
        print.push(b']');
    } else {
        print.extend_from_slice(text.as_bytes());
    }
    print.push(b',');
}
