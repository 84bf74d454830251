//! Reads how long a server says to wait: `Retry-After` (RFC 9110, section 10.2.3), and the times in headers like it.

use std::time::{Duration, SystemTime};

use http::header::{self, AsHeaderName, HeaderMap};

/// No quota lasts longer than a year, so a longer wait is a mistake.
pub const LONGEST_WAIT: Duration = Duration::from_secs(366 * 24 * 3_600);
/// As a wait this would be 31 years, and as a Unix time it is in 2001.
const LEAST_UNIX_SECONDS: f64 = 1e9;
const LEAST_UNIX_MILLIS: f64 = 1e12;

/// `retry-after-ms`, else `Retry-After`.
pub fn requested_wait(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let millis = text_of(headers, "retry-after-ms").and_then(parse_number);
    millis
        .and_then(|millis| wait_of(millis / 1_000.0))
        .or_else(|| parse_wait(text_of(headers, header::RETRY_AFTER)?, || server_time(headers, now)))
}

pub fn text_of(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

/// The time on the server's clock. `Date` is cut to whole seconds, which makes a wait up to a second too long, so this
/// machine's clock serves while it shows that same second.
pub fn server_time(headers: &HeaderMap, now: SystemTime) -> SystemTime {
    let is_same_second = |date: &SystemTime| now.duration_since(*date).is_ok_and(|ahead| ahead.as_secs() == 0);
    text_of(headers, header::DATE).and_then(parse_date).filter(|date| !is_same_second(date)).unwrap_or(now)
}

/// A header's name does not give its unit, so this goes by shape and size: seconds, Unix seconds or milliseconds,
/// `6m0s`, ISO 8601 or an HTTP date. A moment that has passed gives zero.
pub fn parse_wait(text: &str, server_time: impl FnOnce() -> SystemTime) -> Option<Duration> {
    let wait = match parse_number(text) {
        Some(seconds) if seconds < LEAST_UNIX_SECONDS => return wait_of(seconds),
        Some(number) => {
            let seconds = if number < LEAST_UNIX_MILLIS { number } else { number / 1_000.0 };
            let moment = Duration::try_from_secs_f64(seconds).ok()?;
            let now = server_time().duration_since(SystemTime::UNIX_EPOCH).ok()?;
            // A number that names a moment long past was not meant as a moment.
            (moment.abs_diff(now) <= LONGEST_WAIT).then(|| moment.saturating_sub(now))
        }
        None => parse_units(text).or_else(|| {
            let moment = parse_iso_8601(text).or_else(|| parse_date(text))?;
            Some(moment.duration_since(server_time()).unwrap_or_default())
        }),
    };
    wait.filter(|wait| *wait <= LONGEST_WAIT)
}

/// Digits and a point, with no sign, exponent or `inf`.
pub fn parse_number(text: &str) -> Option<f64> {
    text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.').then(|| text.parse().ok())?
}

pub fn wait_of(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok().filter(|wait| *wait <= LONGEST_WAIT)
}

/// `12ms` or `6m0s`. The bound on length keeps the parser's sums far from overflow.
fn parse_units(text: &str) -> Option<Duration> {
    // To the parser, a capital M is a month.
    (text.len() <= 20).then(|| humantime::parse_duration(&text.to_ascii_lowercase()).ok())?
}

fn parse_iso_8601(text: &str) -> Option<SystemTime> {
    let text = text.to_ascii_uppercase();
    // The parser knows only UTC, so an offset is taken off first. It follows the seconds.
    let Some(sign_at) = text.rfind(['+', '-']).filter(|at| *at >= "2000-01-01T00:00:00".len()) else {
        return humantime::parse_rfc3339_weak(&text).ok();
    };
    let (local, offset) = text.split_at(sign_at);
    let digits = Some(offset[1..].replace(':', "")).filter(|digits| digits.len() == 4)?;
    let digits = digits.parse::<u64>().ok().filter(|digits| digits / 100 < 24 && digits % 100 < 60)?;
    let shift = Duration::from_secs(digits / 100 * 3_600 + digits % 100 * 60);
    let local = humantime::parse_rfc3339_weak(local).ok()?;
    if offset.starts_with('+') { local.checked_sub(shift) } else { local.checked_add(shift) }
}

pub fn is_whole_unix_seconds(text: &str) -> bool {
    parse_number(text).is_some_and(|it| it.fract() == 0.0 && (LEAST_UNIX_SECONDS..LEAST_UNIX_MILLIS).contains(&it))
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

    use super::*;
    use crate::damage::{Damage, seeded};

    const DATE: &str = "Sun, 06 Nov 1994 08:49:30 GMT";

    fn read(value: &str) -> Option<Duration> {
        parse_wait(value.trim(), || parse_date(DATE).unwrap())
    }

    #[test]
    fn seconds_may_be_zero_or_fractional() {
        assert_eq!(read("0"), Some(Duration::ZERO));
        assert_eq!(read(" 1.5 "), Some(Duration::from_millis(1_500)));
        for junk in ["", "-1", "soon", ".", "1.2.3", "1e3", "inf", "NaN", &"9".repeat(30)] {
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
        let headers = HeaderMap::from_iter([
            (header::RETRY_AFTER, DATE.parse().unwrap()),
            (header::DATE, "junk".parse().unwrap()),
        ]);
        assert_eq!(requested_wait(&headers, now), Some(Duration::from_secs(3)));
    }

    /// Unix time 1,800,000,000.
    const TODAY: &str = "Fri, 15 Jan 2027 08:00:00 GMT";

    fn wait_in_millis(lines: &[(&'static str, &str)], clock_ahead_millis: i64) -> Option<u128> {
        let lines = lines.iter().chain(&[("date", TODAY)]);
        let headers = lines.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let now = SystemTime::UNIX_EPOCH + Duration::from_millis((1_800_000_000_000 + clock_ahead_millis) as u64);
        requested_wait(&headers, now).map(|wait| (wait.as_micros() + 500) / 1_000)
    }

    #[test]
    fn milliseconds_win_unless_they_are_unreadable() {
        assert_eq!(wait_in_millis(&[("retry-after-ms", "250"), ("retry-after", "1")], 0), Some(250));
        assert_eq!(wait_in_millis(&[("retry-after-ms", "-1"), ("retry-after", "1")], 0), Some(1_000));
        assert_eq!(wait_in_millis(&[], 0), None);
    }

    #[test]
    fn a_wait_is_told_by_its_shape_and_size() {
        for value in [
            " 90.0 ",
            "1m30s",
            "1M29.5S500ms",
            "1800000090",
            "1800000090000",
            "2027-01-15T08:01:30Z",
            "2027-01-15t08:01:30.000000z",
            "2027-01-15T13:31:30+05:30",
            "2027-01-15T00:01:30.0-0800",
            "Fri, 15 Jan 2027 08:01:30 GMT",
        ] {
            assert_eq!(wait_in_millis(&[("retry-after", value)], 0), Some(90_000), "{value}");
        }
        assert_eq!(wait_in_millis(&[("retry-after", "1799999999")], 0), Some(0));
    }

    #[test]
    fn an_absurd_wait_is_ignored() {
        let vast = ["999999999", "1000000000", "99999999999", "18446744073709551615s1000ms", "9999-01-01T00:00:00Z"];
        for junk in vast.into_iter().chain(["", "-1", "-1s", "1e3", "NaN", "2027-01-15T08:01:30+99:00"]) {
            assert_eq!(wait_in_millis(&[("retry-after", junk)], 0), None, "{junk}");
        }
    }

    #[test]
    fn the_local_clock_serves_only_while_it_agrees_with_the_reply() {
        let wait = |clock_ahead_millis| wait_in_millis(&[("retry-after", "1800000002")], clock_ahead_millis);
        assert_eq!(wait(700), Some(1_300));
        assert_eq!([wait(-1), wait(1_000), wait(3_600_000)], [Some(2_000); 3]);
    }

    proptest! {
        #![proptest_config(seeded(4_000))]

        #[test]
        fn a_damaged_value_is_unreadable_or_still_has_a_digit(at in 0..DATE.len(), cut in 0..30usize, junk in "\\PC{0,4}") {
            let value = format!("{}{junk}{}", &DATE[..at], &DATE[(at + cut).min(DATE.len())..]);
            prop_assert!(read(&value).is_none() || value.contains(|char: char| char.is_ascii_digit()));
        }

        #[test]
        fn no_text_gives_an_absurd_wait(
            text in "\\PC{0,30}|[0-9.]{1,30}|([0-9.]{1,18}(h|m|s|ms|ns|y)){1,3}|20[0-9]{2}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:00:[0-6]0[-+.:Z0-9é]{0,12}",
        ) {
            prop_assert!(parse_wait(&text, || parse_date(TODAY).unwrap()).is_none_or(|wait| wait <= LONGEST_WAIT));
        }

        #[test]
        fn any_date_within_the_longest_wait_reads_back(seconds in 0..=LONGEST_WAIT.as_secs()) {
            let wait = Duration::from_secs(seconds);
            prop_assert_eq!(read(&httpdate::fmt_http_date(parse_date(DATE).unwrap() + wait)), Some(wait));
        }

        #[test]
        fn no_damage_to_any_form_gives_an_absurd_wait(
            form in prop::sample::select(vec![
                "90.5", "1h1m29.5s", "1800000090000", "2027-01-15T08:01:30.25Z", "2027-01-15 13:31:30+05:30", TODAY,
                "Friday, 15-Jan-27 08:01:30 UTC", "Fri Jan 15 08:01:30 2027",
            ]),
            (to_form, to_date) in (Damage::any(), Damage::any()),
        ) {
            let now = || parse_date(&to_date.to_text(TODAY)).unwrap_or(SystemTime::UNIX_EPOCH);
            prop_assert!(parse_wait(&to_form.to_text(form), now).is_none_or(|wait| wait <= LONGEST_WAIT));
        }

        #[test]
        fn every_form_of_one_wait_reads_the_same(seconds in 0..=LONGEST_WAIT.as_secs(), zone in -1_439..1_440i64) {
            let unix = 1_800_000_000 + seconds;
            let local = SystemTime::UNIX_EPOCH + Duration::from_secs(unix.strict_add_signed(zone * 60));
            let offset = format!("{}{:02}:{:02}", if zone < 0 { '-' } else { '+' }, zone.abs() / 60, zone.abs() % 60);
            for form in [
                seconds.to_string(),
                unix.to_string(),
                format!("{unix}000"),
                format!("{}h{}m{}s", seconds / 3_600, seconds / 60 % 60, seconds % 60),
                humantime::format_rfc3339(local).to_string().replace('Z', &offset),
            ] {
                prop_assert_eq!(wait_in_millis(&[("retry-after", &form)], 0), Some(u128::from(seconds) * 1_000), "{}", form);
            }
        }
    }
}
