//! Refuses JSON that would exhaust the host's heap: `[]` is two bytes of text, and dozens once it is parsed.

use super::big_integers::string_length;
use super::error::{Error, ErrorKind};

const ALWAYS_ALLOWED: u64 = 4_000_000;
const BYTES_PER_CONTAINER: u64 = 16;

/// `json` is UTF-8. It is read only if it has more bytes than it may have objects and arrays.
pub fn check(json: &[u8], max_bytes: u64) -> Result<(), Error> {
    let allowed = ALWAYS_ALLOWED.max(max_bytes / BYTES_PER_CONTAINER);
    if json.len() as u64 <= allowed || count_containers(json) <= allowed {
        return Ok(());
    }
    let message = format!("the JSON has more than the {allowed} objects and arrays allowed; raise maxBytes for more");
    Err(Error::new(ErrorKind::BodyTooLarge, message))
}

fn count_containers(mut json: &[u8]) -> u64 {
    let mut count = 0;
    while let Some(at) = memchr::memchr3(b'{', b'[', b'"', json) {
        let is_string = json[at] == b'"';
        count += u64::from(!is_string);
        json = &json[at + if is_string { string_length(&json[at..]) } else { 1 }..];
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_in_strings_do_not_count() {
        for (json, count) in [(r#"[{},[1]]"#, 3), (r#"{"[":"\"{","\\":[]}"#, 2), (r#"["[\"#, 1), ("", 0)] {
            assert_eq!(count_containers(json.as_bytes()), count, "{json}");
        }
    }
}
