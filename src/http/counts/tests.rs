use http::HeaderName;
use proptest::prelude::*;

use super::*;
use crate::damage::{Damage, seeded};
use crate::http::retry_after::LONGEST_WAIT;

fn headers(text: &str) -> HeaderMap {
    let lines = text.lines().filter_map(|line| line.trim_start().split_once(':'));
    lines.map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.as_bytes().try_into().unwrap())).collect()
}

/// The server's clock shows Unix time 1,800,000,000, and this machine's is years behind.
fn read(text: &str) -> Vec<Count> {
    read_counts(&headers(&format!("Date: Fri, 15 Jan 2027 08:00:00 GMT\n{text}")), SystemTime::UNIX_EPOCH)
}

fn count(name: &str, limit: u32, remaining: u32, reset_in_seconds: f64) -> Count {
    let reset_in = Some(Duration::from_secs_f64(reset_in_seconds));
    Count { reset_in, ..Count::new(name, Some(limit.into()), remaining.into()).unwrap() }
}

fn per(seconds: u64, count: Count) -> Count {
    Count { window: Some(Duration::from_secs(seconds)), ..count }
}

fn rounded(count: Count) -> Count {
    Count { is_rounded: true, ..count }
}

fn refilling(count: Count) -> Count {
    Count { refills: true, ..count }
}

// The four styles of express-rate-limit 8, as it writes them.
const LEGACY: &str = "X-RateLimit-Limit: 80\nX-RateLimit-Remaining: 79\nX-RateLimit-Reset: 1800000003";
const DRAFT_6: &str = "RateLimit-Policy: 80;w=2\nRateLimit-Limit: 80\nRateLimit-Remaining: 79\nRateLimit-Reset: 2";
const DRAFT_7: &str = "RateLimit-Policy: 80;w=2\nRateLimit: limit=80, remaining=79, reset=2";
const DRAFT_8: &str = r#"RateLimit: "80-in-2sec"; r=79; t=2
    RateLimit-Policy: "80-in-2sec"; q=80; w=2; pk=:MTJjYTE3YjQ5YWYy:"#;

#[test]
fn a_reply_with_no_counts_allocates_no_list() {
    assert_eq!(read("Content-Type: text/plain\nRetry-After: 1\nRateLimit-Policy: 80;w=2").capacity(), 0);
}

#[test]
fn each_draft_is_read_and_wins_over_the_legacy_headers_beside_it() {
    assert_eq!(read(LEGACY), [rounded(count("requests", 80, 79, 3.0))]);
    for (draft, name) in [(DRAFT_6, "requests"), (DRAFT_7, "requests"), (DRAFT_8, "80-in-2sec")] {
        for text in [draft.to_owned(), format!("{LEGACY}\n{draft}"), format!("{draft}\n{LEGACY}")] {
            assert_eq!(read(&text), [per(2, count(name, 80, 79, 2.0))], "{text}");
        }
    }
}

#[test]
fn different_counts_in_two_dialects_are_both_given() {
    assert_eq!(read(&format!("{DRAFT_7}\n{}", LEGACY.replace("79", "12"))).len(), 2);
    assert_eq!(read(&format!("{DRAFT_7}\n{}", LEGACY.replace("0003", "3600"))).len(), 2);
}

#[test]
fn policies_may_be_listed_on_several_lines_and_a_broken_line_spoils_no_other() {
    let counts = read(
        r#"RateLimit: "day";r=900;t=7200, minute;r=50
        RateLimit: "broken;r=1
        RateLimit: "unstated";r=3;t=1.5
        RateLimit-Policy: minute;q=100;w=60
        RateLimit-Policy: "day";q=1000;w=86400;qu="requests""#,
    );
    let minute = Count { reset_in: None, ..per(60, count("minute", 100, 50, 0.0)) };
    let unstated = Count { limit: None, ..count("unstated", 3, 3, 1.5) };
    assert_eq!(counts, [per(86_400, count("day", 1_000, 900, 7_200.0)), minute, unstated]);
}

#[test]
fn a_unit_that_cannot_be_charged_is_left_out() {
    let counts = read(
        r#"RateLimit: "a";r=1;t=1, "b";r=1;t=1, "c";r=1;t=1
        RateLimit-Policy: "a";q=9;qu="content-bytes", "b";q=9;qu="concurrent-requests", "c";q=9;qu="tokens""#,
    );
    assert_eq!(counts, [count("tokens", 9, 1, 1.0)]);
}

#[test]
fn gitlab_github_mastodon_discord_and_x_are_read() {
    for (prefix, rest, name, reset_in, is_rounded) in [
        ("RateLimit", "Reset: 1800000060\nName: throttle_authenticated_api", "throttle_authenticated_api", 60.0, true),
        ("x-ratelimit", "reset: 1800003600\nused: 1\nresource: search", "search", 3_600.0, true),
        ("X-RateLimit", "Reset: 2027-01-15T08:05:00.250000Z", "requests", 300.25, false),
        ("X-RateLimit", "Reset: 1800000002.123\nReset-After: 1.5\nBucket: aBc123", "aBc123", 1.5, false),
        ("x-rate-limit", "reset: 1800000900", "requests", 900.0, true),
    ] {
        let lines = ["Limit: 5", "Remaining:  4 "].into_iter().chain(rest.lines());
        let text = lines.map(|line| format!("{prefix}-{line}")).collect::<Vec<_>>().join("\n");
        assert_eq!(read(&text), [Count { is_rounded, ..count(name, 5, 4, reset_in) }], "{text}");
    }
}

#[test]
fn openai_and_anthropic_count_tokens_too_and_refill() {
    let openai = "x-ratelimit-limit-requests: 60\nx-ratelimit-remaining-requests: 59\nx-ratelimit-reset-requests: 125ms
        x-ratelimit-limit-tokens: 9000\nx-ratelimit-remaining-tokens: 80\nx-ratelimit-reset-tokens: 6m0s";
    assert_eq!(read(openai), [count("requests", 60, 59, 0.125), count("tokens", 9_000, 80, 360.0)].map(refilling));

    let units = ["tokens", "requests", "input-tokens", "output-tokens"];
    let lines =
        |unit| ["limit: 9", "remaining: 8", "reset: 2027-01-15T08:00:07Z"].map(|line| format!("{unit}-{line}\n"));
    let anthropic = units.map(lines).as_flattened().join("anthropic-ratelimit-");
    assert_eq!(read(&format!("anthropic-ratelimit-{anthropic}")), units.map(|unit| refilling(count(unit, 9, 8, 7.0))));
}

#[test]
fn a_limit_may_be_followed_by_its_policies() {
    assert_eq!(read(&LEGACY.replace("Limit: 80", "Limit: 80, 80;w=2")), read(LEGACY));
}

#[test]
fn an_absurd_remainder_drops_the_count_and_an_absurd_limit_or_reset_only_itself() {
    for junk in ["-1", "", "many", "NaN", "1e3", "9223372036854775807"] {
        let whole = count("requests", 80, 79, 3.0);
        assert_eq!(read(&LEGACY.replace("79", junk)), [], "{junk}");
        assert_eq!(read(&DRAFT_7.replace("79", junk)), [], "{junk}");
        assert_eq!(read(&LEGACY.replace(" 80", junk)), [rounded(Count { limit: None, ..whole.clone() })], "{junk}");
        assert_eq!(read(&LEGACY.replace("1800000003", junk)), [Count { reset_in: None, ..whole }], "{junk}");
    }
}

#[test]
fn counts_and_names_are_bounded() {
    let items: Vec<_> = (0..30).map(|index| format!("\"{index}{}\";r=1", "n".repeat(100))).collect();
    let counts = read(&format!("RateLimit: {}\n{LEGACY}", items.join(", ")));
    assert_eq!(counts.iter().map(|count| count.name.len()).collect::<Vec<_>>(), [64; 16]);
}

#[test]
fn a_throttle_is_global_only_when_it_says_so() {
    for text in ["X-RateLimit-Global: true", "X-RateLimit-Global: True", "X-RateLimit-Scope: global"] {
        assert!(is_global(&headers(text)), "{text}");
    }
    for text in ["", "X-RateLimit-Global: false", "X-RateLimit-Scope: user", "X-RateLimit-Scope: shared"] {
        assert!(!is_global(&headers(text)), "{text}");
    }
}

proptest! {
    #![proptest_config(seeded(2_000))]

    #[test]
    fn no_damage_gives_an_absurd_count(
        damage in prop::collection::vec((0..15usize, 0..50usize, 0..4usize, "[ -~é]{0,4}|-?[0-9.]{1,24}"), 1..8),
    ) {
        let whole = [LEGACY, DRAFT_6, DRAFT_7, DRAFT_8].join("\n");
        let mut lines: Vec<_> = whole.lines().map(|line| line.split_once(':').unwrap()).map(|(name, value)| (name, value.to_owned())).collect();
        for (line, at, cut, junk) in damage {
            let line = line % lines.len();
            let value = &mut lines[line].1;
            let at = value.floor_char_boundary(at % (value.len() + 1));
            value.replace_range(at..value.floor_char_boundary(at + cut), &junk);
        }
        let text: Vec<_> = lines.iter().map(|(name, value)| format!("{name}:{value}")).collect();
        for count in read(&text.join("\n")) {
            prop_assert!((1..=MAX_NAME_BYTES).contains(&count.name.len()));
            prop_assert!((0.0..=count.limit.unwrap_or(MAX_AMOUNT)).contains(&count.remaining));
            prop_assert!(count.limit.is_none_or(|limit| limit > 0.0 && limit < MAX_AMOUNT));
            prop_assert!(count.reset_in.max(count.window).is_none_or(|span| span <= LONGEST_WAIT));
        }
    }

    #[test]
    fn every_dialect_reads_back_what_was_written(limit in 1..u32::MAX, used: u32, reset in 0..1_000_000u32) {
        let remaining = limit - used % limit;
        for text in [
            format!("X-RateLimit-Limit: {limit}\nX-RateLimit-Remaining: {remaining}\nX-RateLimit-Reset: {reset}"),
            format!("RateLimit-Limit: {limit}\nRateLimit-Remaining: {remaining}\nRateLimit-Reset: {reset}"),
            format!("RateLimit: limit={limit}, remaining={remaining}, reset={reset}"),
            format!("RateLimit: requests;r={remaining};t={reset}\nRateLimit-Policy: requests;q={limit}"),
        ] {
            prop_assert_eq!(read(&text), [count(REQUESTS, limit, remaining, reset.into())]);
        }
    }

    #[test]
    fn damage_to_one_dialect_never_hides_the_count_of_another(
        whole in prop::sample::select(vec![LEGACY, DRAFT_6, DRAFT_7, DRAFT_8]),
        damage in Damage::any(),
    ) {
        let mut headers = headers("X-RateLimit-Remaining-Tokens: 4321");
        for (name, value) in damage.to_text(whole).lines().filter_map(|line| line.split_once(':')) {
            headers.extend(name.trim().parse::<HeaderName>().ok().zip(value.parse().ok()));
        }
        let counts = read_counts(&headers, SystemTime::UNIX_EPOCH);
        prop_assert!(counts.iter().any(|count| (&*count.name, count.remaining) == ("tokens", 4_321.0)));
        prop_assert!(counts.iter().all(|count| count.remaining <= count.limit.unwrap_or(MAX_AMOUNT)));
    }
}
