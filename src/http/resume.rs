//! When a download may go on from where it broke off (RFC 9110, sections 13.1.5 and 14.4).

use std::time::Duration;

use http::header::{self, HeaderName};
use http::{HeaderMap, HeaderValue};
use url::Url;

use super::condition::{Condition, resource_of};
use super::response::Response;
use super::retry_after::parse_date;

/// Names one exact sequence of bytes.
pub struct Validator {
    resource: Vec<u8>,
    name: HeaderName,
    value: HeaderValue,
    length: Option<u64>,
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
        (is_strong && !response.is_encoded()).then(|| Self { resource: resource_of(url).into(), name, value, length })
    }

    pub fn ask_from(&self, offset: u64) -> Option<Condition> {
        let range = HeaderValue::try_from(format!("bytes={offset}-")).ok()?;
        let headers = HeaderMap::from_iter([(header::RANGE, range), (header::IF_RANGE, self.value.clone())]);
        Some(Condition { resource: self.resource.clone(), headers })
    }

    /// Servers that ignore `If-Range` exist, so the reply has to show that it is of the same bytes.
    pub fn matches(&self, response: &Response, length: u64) -> bool {
        // A 206 must repeat the ETag, and may leave out the date.
        let is_same = response.headers.get(&self.name).map_or(self.name != header::ETAG, |value| *value == self.value);
        is_same && self.length.is_none_or(|known| known == length)
    }
}

/// The whole file's length, if this 206 holds exactly the bytes from `offset` to its end.
pub fn rest_from(offset: u64, response: &Response) -> Option<u64> {
    let (first, last, length) = parse_content_range(response.text_of(header::CONTENT_RANGE)?)?;
    (first == offset && last + 1 == length && !response.is_encoded()).then_some(length)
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
    use proptest::test_runner::RngSeed;

    use super::*;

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
        #![proptest_config(ProptestConfig { cases: 4_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_is_read_is_a_range_inside_its_file(text in "(bytes|\\PC{0,2})[ =][0-9]{0,21}[-*][0-9]{0,21}/[0-9*]{0,21}") {
            if let Some((first, last, length)) = parse_content_range(&text) {
                prop_assert!(first <= last && last < length);
                prop_assert_eq!(parse_content_range(&format!("bytes {first}-{last}/{length}")), Some((first, last, length)));
            }
        }
    }
}
