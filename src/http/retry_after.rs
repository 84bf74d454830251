//! Reads `Retry-After` (RFC 9110, section 10.2.3).

use std::time::{Duration, SystemTime};

/// A date is measured against the reply's own `Date` when it has one, since this machine's clock may be wrong.
pub fn retry_after(value: &str, reply_date: Option<&str>, now: SystemTime) -> Option<Duration> {
    let value = value.trim();
    if value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return Some(Duration::try_from_secs_f64(value.parse().ok()?).unwrap_or(Duration::MAX));
    }
    let now = reply_date.and_then(parse_date).unwrap_or(now);
    Some(parse_date(value)?.duration_since(now).unwrap_or_default())
}

/// The three HTTP forms, also as servers misspell them: in another letter case, or with another name for GMT.
pub fn parse_date(text: &str) -> Option<SystemTime> {
    let mut follows_letter = false;
    let title_case = text.trim().chars().map(|char| {
        let is_inside_word = std::mem::replace(&mut follows_letter, char.is_ascii_alphabetic());
        if is_inside_word { char.to_ascii_lowercase() } else { char.to_ascii_uppercase() }
    });
    let text: String = title_case.collect();
    let in_gmt = [" Gmt", " Utc", " +0000"].iter().find_map(|zone| Some(format!("{} GMT", text.strip_suffix(zone)?)));
    httpdate::parse_http_date(&in_gmt.unwrap_or(text)).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const DATE: &str = "Sun, 06 Nov 1994 08:49:30 GMT";

    fn read(value: &str) -> Option<Duration> {
        retry_after(value, Some(DATE), SystemTime::UNIX_EPOCH)
    }

    #[test]
    fn seconds_may_be_zero_fractional_or_vast() {
        assert_eq!(read("0"), Some(Duration::ZERO));
        assert_eq!(read(" 1.5 "), Some(Duration::from_millis(1_500)));
        assert_eq!(read(&"9".repeat(30)), Some(Duration::MAX));
        for junk in ["", "-1", "soon", ".", "1.2.3", "1e3", "inf", "NaN"] {
            assert_eq!(read(junk), None, "{junk}");
        }
    }

    #[test]
    fn a_date_in_any_form_is_measured_against_the_reply() {
        for date in [
            "Sun, 06 Nov 1994 08:49:37 GMT",
            "Sunday, 06-Nov-94 08:49:37 GMT",
            "Sun Nov  6 08:49:37 1994",
            "SUN, 06 NOV 1994 08:49:37 utc",
            "Sun, 06 Nov 1994 08:49:37 +0000",
        ] {
            assert_eq!(read(date), Some(Duration::from_secs(7)), "{date}");
        }
        assert_eq!(read("Sat, 05 Nov 1994 08:49:37 GMT"), Some(Duration::ZERO));
        assert_eq!(read("Sun, 06 Nov 1994 08:49:37 +0100"), None);
    }

    #[test]
    fn without_a_readable_date_the_local_clock_serves() {
        let now = parse_date(DATE).unwrap() - Duration::from_secs(3);
        assert_eq!(retry_after(DATE, Some("junk"), now), Some(Duration::from_secs(3)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_damaged_value_is_unreadable_or_still_has_a_digit(at in 0..DATE.len(), cut in 0..30usize, junk in "\\PC{0,4}") {
            let value = format!("{}{junk}{}", &DATE[..at], &DATE[(at + cut).min(DATE.len())..]);
            prop_assert!(read(&value).is_none() || value.contains(|char: char| char.is_ascii_digit()));
        }

        #[test]
        fn any_date_reads_back(seconds in 0..4_000_000_000u64) {
            let wait = Duration::from_secs(seconds);
            prop_assert_eq!(read(&httpdate::fmt_http_date(parse_date(DATE).unwrap() + wait)), Some(wait));
        }
    }
}
