//! When a download may go on from where it broke off (RFC 9110, sections 13.1.5 and 14.4).

use std::time::Duration;

use http::header::{self, HeaderName};
use http::{HeaderMap, HeaderValue, StatusCode};
use url::Url;

use super::condition::{Condition, Resource, digest_of_resource};
use super::download::Digest;
use super::response::Response;
use super::retry_after::parse_date;

/// Names one exact sequence of bytes.
#[derive(Clone)]
pub struct Validator {
    pub resource: Digest,
    pub name: HeaderName,
    pub value: HeaderValue,
    pub length: Option<u64>,
}

impl Validator {
    /// `None` when ranges of this reply could not be trusted to fit together.
    pub fn of(url: &Url, response: &Response, length: Option<u64>) -> Option<Self> {
        let date_of = |name| response.text_of(name).and_then(parse_date);
        let (name, is_strong) = match response.headers.get(header::ETAG) {
            Some(etag) => (header::ETAG, !etag.as_bytes().to_ascii_uppercase().starts_with(b"W/")),
            // A file can change twice within the second that its date names.
            None => (
                header::LAST_MODIFIED,
                date_of(header::LAST_MODIFIED)? + Duration::from_secs(1) <= date_of(header::DATE)?,
            ),
        };
        let value = response.headers.get(&name)?.clone();
        let has_no_ranges =
            response.text_of(header::ACCEPT_RANGES).is_some_and(|unit| unit.eq_ignore_ascii_case("none"));
        (is_strong && response.is_url_known && !response.is_encoded() && !has_no_ranges).then(|| Self {
            resource: digest_of_resource(url),
            name,
            value,
            length,
        })
    }

    pub fn ask_from(&self, offset: u64) -> Option<Condition> {
        let range = HeaderValue::try_from(format!("bytes={offset}-")).ok()?;
        let headers = HeaderMap::from_iter([(header::RANGE, range), (header::IF_RANGE, self.value.clone())]);
        Some(Condition { resource: Resource::Digest(self.resource), headers })
    }

    /// Servers that ignore `If-Range` exist, so the reply has to show that it is of the same bytes.
    fn matches(&self, response: &Response, length: u64) -> bool {
        // A 206 must repeat the ETag, and may leave out the date.
        let is_same = response.headers.get(&self.name).map_or(self.name != header::ETAG, |value| *value == self.value);
        is_same && self.length.is_none_or(|known| known == length)
    }
}

/// Which bytes of the file a reply's body holds.
pub enum Extent {
    /// All of them, and how many that must be if something besides `Content-Length` says.
    Whole { length: Option<u64> },
    /// Those that were asked for, up to this length of the file.
    Rest { length: u64 },
}

impl Extent {
    /// `asked` is the validator and the offset that the reply answers. `None` when the body is neither the whole
    /// file nor its rest. The status is not trusted, since some servers send a range under 200.
    pub fn of(response: &Response, asked: Option<(&Validator, u64)>) -> Option<Self> {
        if response.status == StatusCode::RANGE_NOT_SATISFIABLE {
            return None;
        }
        let is_plain = !response.is_encoded();
        match (response.text_of(header::CONTENT_RANGE).and_then(parse_content_range), asked) {
            (Some((_, last, length)), _) if last + 1 != length => None,
            (Some((0, _, length)), _) => Some(Self::Whole { length: is_plain.then_some(length) }),
            (Some((first, _, length)), Some((validator, offset))) => {
                (first == offset && is_plain && validator.matches(response, length)).then_some(Self::Rest { length })
            }
            (Some(_), None) => None,
            (None, _) if response.status == StatusCode::PARTIAL_CONTENT => None,
            // A malformed range is let pass only if it names a length that the whole body can be held to.
            (None, _) if response.headers.contains_key(header::CONTENT_RANGE) => {
                let length = response.text_of(header::CONTENT_RANGE)?.rsplit_once('/')?.1.trim().parse().ok()?;
                Some(Self::Whole { length: is_plain.then_some(length) })
            }
            (None, None) => Some(Self::Whole { length: None }),
            // A server can send only the rest and not say so. Its length then gives it away.
            (None, Some((validator, offset))) => {
                let known = validator.length.filter(|_| is_plain);
                let is_same_file = response.headers.get(&validator.name) == Some(&validator.value);
                let is_as_long_as_the_rest =
                    known.is_some_and(|known| known.checked_sub(offset) == response.stated_length());
                (!is_as_long_as_the_rest).then_some(Self::Whole { length: known.filter(|_| is_same_file) })
            }
        }
    }
}

fn parse_content_range(text: &str) -> Option<(u64, u64, u64)> {
    let (unit, rest) = text.trim().split_once([' ', '='])?;
    let ((first, last), length) =
        rest.split_once('/').and_then(|(range, length)| Some((range.split_once('-')?, length)))?;
    let [first, last, length] = [first, last, length].map(|number| number.trim().parse::<u64>().ok());
    let (first, last, length) = (first?, last?, length?);
    (unit.eq_ignore_ascii_case("bytes") && first <= last && last < length).then_some((first, last, length))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::damage::{Damage, seeded};

    #[test]
    fn a_content_range_must_be_whole_and_in_order() {
        for spelling in ["bytes 5-9/10", "Bytes 5-9/10", " bytes=5 - 9 / 10"] {
            assert_eq!(parse_content_range(spelling), Some((5, 9, 10)), "{spelling}");
        }
        for junk in ["", "bytes */10", "bytes 5-9/*", "bytes 9-5/10", "bytes 5-10/10", "items 5-9/10", "bytes -1-9/10"]
        {
            assert_eq!(parse_content_range(junk), None, "{junk}");
        }
    }

    proptest! {
        #![proptest_config(seeded(4_000))]

        #[test]
        fn whatever_is_read_is_a_range_inside_its_file(text in "(bytes|\\PC{0,2})[ =][0-9]{0,21}[-*][0-9]{0,21}/[0-9*]{0,21}") {
            if let Some((first, last, length)) = parse_content_range(&text) {
                prop_assert!(first <= last && last < length);
                prop_assert_eq!(parse_content_range(&format!("bytes {first}-{last}/{length}")), Some((first, last, length)));
            }
        }

        #[test]
        fn a_damaged_range_is_taken_for_the_rest_only_if_it_names_the_rest(
            offset in 1..100u64,
            rest in 1..100u64,
            damage in Damage::any(),
        ) {
            let (length, tag) = (offset + rest, HeaderValue::from_static("\"1\""));
            let whole = format!("bytes {offset}-{}/{length}", length - 1);
            let text = damage.to_text(&whole);
            let Ok(range) = text.parse() else { return Ok(()) };
            let headers = HeaderMap::from_iter([(header::CONTENT_RANGE, range), (header::ETAG, tag.clone())]);
            let chunks = Box::pin(futures_util::stream::empty());
            let response = Response::new(StatusCode::PARTIAL_CONTENT, Default::default(), headers, chunks);
            let validator = Validator { resource: [0; 32], name: header::ETAG, value: tag, length: Some(length) };
            let numbers: Vec<u64> = text.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok()).collect();
            match Extent::of(&response, Some((&validator, offset))) {
                Some(Extent::Rest { length: found }) => prop_assert!(found == length && numbers == [offset, length - 1, length]),
                Some(Extent::Whole { length }) => prop_assert_eq!(numbers, [0, length.unwrap() - 1, length.unwrap()]),
                None => prop_assert_ne!(text, whole),
            }
        }
    }
}
