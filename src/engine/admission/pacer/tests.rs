use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::simulation::Limiter::{Fixed, FixedFromFirst, Leaky, Sliding};
use super::simulation::{Limiter, Scenario};
use super::*;

const PAUSE: Span = Span::millis(5_000);
const NGINX: Scenario = Scenario {
    limiter: Leaky { burst: 20.0 },
    limit: 40.0,
    changes: &[],
    slow_spell: None,
    spent: 0.0,
    stray_share: 0.0,
    calls_at_once: 25,
    is_paced: true,
    pause: PAUSE,
    round_trip: Span::millis(1),
    calls: usize::MAX,
    seconds: 600.0,
    seed: 0,
};

fn at(millis: u64) -> Time {
    Time::ZERO + Span::millis(millis)
}

/// Starts some calls at once, and refuses the last of them a millisecond later.
fn wave(pacer: &mut Pacer, millis: u64, starts: usize, refusals: usize) {
    (0..starts).for_each(|_| pacer.note_start(at(millis)));
    (0..refusals).for_each(|_| pacer.note_throttle(at(millis + 1), at(millis), PAUSE));
}

fn near_and_far(scenario: Scenario, seeds: u64) -> impl Iterator<Item = Scenario> {
    (0..seeds).flat_map(move |seed| {
        [1, 50].map(|millis| Scenario { round_trip: Span::millis(millis), seed: scenario.seed + seed, ..scenario })
    })
}

fn assert_uses_most_of_a_changing_limit(limiter: Limiter, limit: f64) {
    let changes = &[(200.0, 0.5), (400.0, 1.0)];
    for scenario in near_and_far(Scenario { limiter, limit, changes, ..NGINX }, 1) {
        let share = scenario.share_used();
        assert!(share >= 0.85, "{share} of {scenario:?}");
    }
}

#[test]
fn a_service_that_is_never_throttled_stays_small_and_never_waits() {
    let mut pacer = Pacer::default();
    assert!(pacer.is_idle(Time::ZERO));
    wave(&mut pacer, 0, 1_000, 0);
    assert!(size_of::<Pacer>() <= 64 && pacer.memory.is_none());
    assert_eq!((pacer.wait(at(0)), pacer.rate(at(0))), (None, None));
    assert!(pacer.is_idle(at(9_999)));
}

#[test]
fn twenty_refusals_in_flight_are_one_throttle_and_one_alone_only_pauses() {
    let mut pacer = Pacer::default();
    wave(&mut pacer, 0, 25, 20);
    assert_eq!((pacer.wait(at(1)), pacer.rate(at(1))), (None, None));
}

#[test]
fn pacing_begins_with_a_second_throttle_within_a_minute() {
    for (millis, is_paced) in [(59_999, true), (60_000, false)] {
        let mut pacer = Pacer::default();
        wave(&mut pacer, 0, 25, 4);
        wave(&mut pacer, millis, 25, 4);
        assert_eq!(pacer.rate(at(millis + 1)).is_some(), is_paced);
    }
}

#[test]
fn a_throttle_after_fewer_than_five_recent_starts_teaches_nothing() {
    for (starts, is_paced) in [(4, false), (5, true)] {
        let mut pacer = Pacer::default();
        wave(&mut pacer, 0, starts, 1);
        wave(&mut pacer, 11_000, starts, 1);
        assert_eq!(pacer.rate(at(11_001)).is_some(), is_paced);
    }
}

#[test]
fn pacing_ends_five_minutes_after_the_last_throttle() {
    let mut pacer = Pacer::default();
    wave(&mut pacer, 0, 25, 4);
    wave(&mut pacer, 5_999, 25, 4);
    assert!(pacer.rate(at(305_999)).is_some() && !pacer.is_idle(at(305_999)));
    assert!(pacer.rate(at(306_000)).is_none() && pacer.is_idle(at(306_000)));
}

#[test]
fn with_no_pause_800_calls_take_23_seconds_and_few_refusals() {
    for scenario in near_and_far(Scenario { pause: Span::ZERO, calls: 800, ..NGINX }, 10) {
        let outcome = scenario.run();
        let late_refusals = outcome.refused_at.iter().filter(|second| **second > 1.0).count();
        assert!(outcome.seconds <= 23.0 && late_refusals <= 10, "{} s, {late_refusals}: {scenario:?}", outcome.seconds);
    }
}

#[test]
fn with_a_pause_800_calls_take_43_seconds() {
    for scenario in near_and_far(Scenario { calls: 800, ..NGINX }, 10) {
        assert!(scenario.run().seconds <= 43.0, "{scenario:?}");
    }
}

#[test]
fn most_of_a_bucket_is_used_as_its_limit_halves_and_doubles() {
    for (limit, burst) in [(5.0, 10.0), (24.0, 3.0), (40.0, 20.0), (40.0, 400.0), (500.0, 1_000.0)] {
        assert_uses_most_of_a_changing_limit(Leaky { burst }, limit);
    }
}

#[test]
fn most_of_a_window_is_used_as_its_limit_halves_and_doubles() {
    for limiter in [Fixed, FixedFromFirst, Sliding] {
        for seconds in [1.0, 2.0, 10.0, 60.0] {
            assert_uses_most_of_a_changing_limit(limiter(seconds), 7.0);
            assert_uses_most_of_a_changing_limit(limiter(seconds), 40.0);
        }
    }
}

#[test]
#[ignore = "takes two minutes; prints the table in docs/performance.md"]
fn survey_of_silent_servers() {
    let windows = |limiter: fn(f64) -> Limiter| [1.0, 2.0, 10.0, 60.0].map(limiter);
    for (name, limiters) in [
        ("a leaky bucket", [3.0, 10.0, 20.0, 400.0].map(|burst| Leaky { burst })),
        ("fixed windows on the clock", windows(Fixed)),
        ("fixed windows from the first call", windows(FixedFromFirst)),
        ("a sliding window", windows(Sliding)),
    ] {
        let changes = &[(200.0, 0.5), (400.0, 1.0)];
        let servers = limiters.into_iter().flat_map(|limiter| {
            [5.0, 10.0, 24.0, 40.0, 100.0].map(|limit| Scenario { limiter, limit, changes, ..NGINX })
        });
        print_shares(name, servers.flat_map(|it| near_and_far(it, 10)));
        let mut random = fastrand::Rng::with_seed(9_203);
        print_shares(
            "  drawn at random",
            (0..400).map(|_| Scenario { limiter: limiters[0], ..NGINX }.drawn(&mut random)),
        );
    }
}

fn print_shares(name: &str, scenarios: impl Iterator<Item = Scenario>) {
    let shares = Vec::from_iter(scenarios.map(|it| 100.0 * it.share_used()));
    let mean = shares.iter().sum::<f64>() / shares.len() as f64;
    let least = shares.iter().copied().fold(f64::INFINITY, f64::min);
    let under = shares.iter().filter(|share| **share < 85.0).count();
    println!("| {name} | {mean:.1}% | {least:.1}% | {under} of {} |", shares.len());
    assert!(mean >= 85.0, "{name}");
}

#[test]
fn a_server_that_refuses_at_random_is_called_nearly_as_fast_as_with_no_pacing() {
    for (pause, seconds) in [(Span::ZERO, 120.0), (PAUSE, 1_800.0)] {
        for stray_share in [0.001, 0.01, 0.05] {
            let random = Scenario { limit: 1e9, limiter: Fixed(1.0), stray_share, pause, seconds, ..NGINX };
            let accepted = |is_paced| -> usize {
                let run = |seed| Scenario { is_paced, seed, round_trip: Span::millis(50), ..random }.run();
                (0..3).map(|seed| run(seed).accepted).sum()
            };
            let share = accepted(true) as f64 / accepted(false) as f64;
            assert!(share >= 0.85, "{share} of {random:?}");
        }
    }
}

#[test]
fn a_real_limit_that_follows_random_refusals_is_learned() {
    let changes = &[(0.0, 1e6), (200.0, 1.0)];
    let scenario = Scenario { changes, stray_share: 0.001, round_trip: Span::millis(50), ..NGINX };
    let [before, after] = [199.0, 260.0].map(|seconds| Scenario { seconds, ..scenario }.run().last_rate);
    assert!(before.is_none() && after.is_some(), "{before:?}, then {after:?}");
}

#[test]
fn a_window_that_another_program_has_just_used_is_still_found() {
    for (limiter, spent) in [(FixedFromFirst(30.0), 0.9), (Sliding(30.0), 0.5), (Sliding(2.0), 0.5)] {
        let share = Scenario { limiter, spent, ..NGINX }.share_used();
        assert!(share >= 0.85, "{share} of {limiter:?}");
    }
}

#[test]
fn a_lifted_limit_is_recovered_unaided() {
    for limiter in [NGINX.limiter, Sliding(2.0)] {
        let lifted = Scenario { limiter, changes: &[(30.0, 1e6)], round_trip: Span::millis(50), ..NGINX };
        let accepted_by = |seconds| Scenario { seconds, ..lifted }.run().accepted;
        assert!(accepted_by(160.0) - accepted_by(150.0) > 4_900, "{limiter:?}");
    }
}

#[test]
fn a_host_that_is_idle_or_slow_teaches_nothing() {
    for (limit, gap_millis) in [(40.0, 200_000), (40.0, 500), (40.0, 30), (400.0, 4)] {
        let slow = Scenario { limit, slow_spell: Some((40.0, 240.0, Span::millis(gap_millis))), ..NGINX };
        let [before, after] = [39.0, 260.0].map(|seconds| Scenario { seconds, ..slow }.run());
        assert!(before.last_rate.is_some_and(|rate| rate > 0.9 * limit && rate < limit));
        assert_eq!((before.last_rate, before.refused_at), (after.last_rate, after.refused_at), "{gap_millis}");
    }
}

#[test]
fn one_stray_refusal_to_a_slow_host_barely_lowers_the_rate() {
    let changes = &[(45.0, 0.0), (45.1, 1.0)];
    let slow_spell = Some((20.0, 90.0, Span::millis(100)));
    let outcome = Scenario { limiter: Sliding(1.0), changes, slow_spell, seconds: 80.0, ..NGINX }.run();
    assert!(outcome.refused_at.last() > Some(&45.0) && outcome.last_rate > Some(36.0), "{:?}", outcome.last_rate);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn whatever_is_refused_a_wait_is_exact_and_at_most_a_second(
        steps in prop::collection::vec((0..27u32, 1..40usize, 0..6usize, 0..3usize), 1..80),
    ) {
        let (mut pacer, mut now) = (Pacer::default(), Time::ZERO);
        for (gap_bits, starts, refusals, pause) in steps {
            now = now + Span((1 << gap_bits) - 1);
            for _ in 0..starts {
                if let Some(ready) = pacer.wait(now) {
                    prop_assert!(ready > now && ready - now <= Span::millis(1_000));
                    prop_assert_eq!((pacer.wait(Time(ready.0 - 1)), pacer.wait(ready)), (Some(ready), None));
                    now = ready;
                }
                pacer.note_start(now);
            }
            for _ in 0..refusals {
                pacer.note_throttle(now, now, [Span::ZERO, PAUSE, Span::FOREVER][pause]);
            }
            prop_assert!(pacer.rate(now).is_none_or(|rate| rate.is_finite() && rate >= 1.0));
        }
    }
}
