use super::*;
use crate::engine::config::ConfigError;

fn row(limits: Limits) -> (usize, f64, f64, usize) {
    (limits.concurrency, limits.starts_per_second, limits.burst(), limits.max_queued)
}

#[test]
fn the_defaults_are_the_documented_ones() {
    let config = Config::default();
    let lanes = config.lanes.iter().map(|l| (&*l.name, l.rank, row(l.limits), l.yields, l.mutations, l.promotes_to));
    assert_eq!(
        Vec::from_iter(lanes),
        [
            ("auth", 0.0, (1, 4.0, 4.0, 16), false, false, None),
            ("write", 1.0, (4, 5.0, 8.0, 128), false, true, None),
            ("interactive-read", 2.0, (4, 6.0, 10.0, 128), false, false, None),
            ("background-read", 3.0, (2, 2.0, 4.0, 256), true, false, Some(READ)),
            ("image", 4.0, (4, 8.0, 12.0, 256), true, false, None),
        ]
    );
    assert_eq!((row(config.default_service.limits), config.default_service.reserve), ((6, 8.0, 12.0, 512), 1));
    assert_eq!((config.cache.max_entries, config.cache.max_bytes), (10_000, 67_108_864));
    assert_eq!(config.max_pause.as_millis(), 60_000.0);
}

#[test]
fn an_added_lane_has_only_the_limits_that_it_names() {
    let mut config = Config::default();
    assert_eq!(config.lane_mut("image").rank, 4.0);
    let lane = config.lane_mut("added");
    assert_eq!((lane.rank, row(lane.limits)), (5.0, (usize::MAX, f64::INFINITY, f64::INFINITY, 1_024)));
    for (starts_per_second, burst) in [(7.0, 7.0), (0.5, 1.0)] {
        lane.limits.patch(LimitsPatch { starts_per_second: Some(starts_per_second), ..LimitsPatch::default() });
        assert_eq!(lane.limits.burst(), burst);
    }
    assert_eq!((config.find_lane("added"), config.find_lane("other")), (Some(LaneId(5)), None));
}

#[test]
fn promotions_may_not_loop_or_involve_mutations() {
    let error = |lane, to| {
        let mut config = Config::default();
        config.lane_mut(lane).promotes_to = Some(to);
        Engine::new(&config, 0).err()
    };
    assert!(matches!(error("interactive-read", PREFETCH), Some(ConfigError::PromotionCycle(_))));
    assert!(matches!(error("image", WRITE), Some(ConfigError::PromotedMutations(_))));
    assert!(matches!(error("write", READ), Some(ConfigError::PromotedMutations(_))));
    assert!(error("image", PREFETCH).is_none());
}

#[test]
fn milliseconds_round_to_the_nearest_microsecond() {
    let spans = [1.5, 0.0004, 0.0006, -1.0, f64::NAN, f64::INFINITY].map(Span::from_millis);
    assert_eq!(spans, [Span(1_500), Span(0), Span(1), Span::ZERO, Span::ZERO, Span::FOREVER]);
    assert_eq!((Time::NEVER - Time(5)).as_millis(), f64::INFINITY);
}

#[test]
fn raising_a_limit_starts_queued_calls_at_once() {
    let mut host = Host::new().lane(READ, slots(1)).service(slots(2));
    let calls = [(); 3].map(|()| host.call(request(READ)));
    let host = host.lane(READ, slots(3));
    assert_eq!(host.starts, calls[..2]);
    assert_eq!(host.service(slots(3)).starts, calls);
}

#[test]
fn shrinking_a_queue_loses_no_call() {
    let mut host = Host::new();
    host.pause(10);
    let calls = [(); 3].map(|()| host.call(request(READ)));
    let mut host = host.lane(READ, room(1));
    host.advance(10);
    assert_eq!(host.starts, calls);
}

#[test]
fn either_an_infinite_rate_or_an_infinite_burst_lifts_the_limit() {
    for patch in [rate(f64::INFINITY, 1.0), rate(1.0, f64::INFINITY)] {
        let mut host = Host::new().lane(READ, rate(1.0, 1.0)).lane(READ, patch);
        let calls = [(); 3].map(|()| host.call(request(READ)));
        assert_eq!(host.starts, calls);
    }
}

#[test]
fn a_rate_lowers_an_inherited_burst_and_no_other() {
    let burst_after = |mut limits: Limits, rates: &[f64]| {
        rates
            .iter()
            .for_each(|rate| limits.patch(LimitsPatch { starts_per_second: Some(*rate), ..Default::default() }));
        limits.burst()
    };
    let mut config = Config::default();
    let bursts =
        [&[][..], &[0.5], &[5.0], &[50.0], &[1.0, 50.0]].map(|rates| burst_after(config.new_service().limits, rates));
    assert_eq!(bursts, [12.0, 1.0, 5.0, 12.0, 12.0]);
    config.default_service.limits.patch(rate(8.0, 30.0));
    assert_eq!(
        [config.default_service.clone(), config.new_service()].map(|it| burst_after(it.limits, &[2.0])),
        [30.0, 2.0]
    );
    assert_eq!(burst_after(Config::for_drop_in().new_service().limits, &[2.0]), 12.0);
}
