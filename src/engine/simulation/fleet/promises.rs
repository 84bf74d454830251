//! Set scenes: how much of a limit is used, who gets it, and what an outage does.

use std::ops::Range;

use super::process::{SERVICE, Shared, Work};
use super::world::{Redis, World};
use crate::engine::{Command, Span};

/// Each way, in microseconds: on one machine, and with a round trip of 50 ms.
const DELAYS: [Range<u64>; 2] = [100..500, 24_000..26_000];
const SLOW: Work = Work { takes: 20..21, ..Work::BUSY };

/// Limits of every kind, each with the starts a second that it allows to `SLOW` work.
fn limits() -> [(Shared, f64); 9] {
    let none = Shared::default();
    [
        (Shared::rate(200.0, 12.0), 200.0),
        (Shared::rate(8.0, 12.0).slots(6), 8.0),
        (Shared::rate(20.0, 1.0), 20.0),
        (none.quota(1_000, 1_000).quota(50, 1_000), 50.0 / 1.02),
        (none.slots(6), 300.0),
        (none.slots(1), 50.0),
        (none.quota(100, 1_000), 100.0 / 1.02),
        (none.quota(10, 200), 10.0 / 0.22),
        (none.quota(300, 5_000), 300.0 / 5.02),
    ]
}

pub fn fleet(count: usize, shared: Shared, work: Work) -> World {
    let mut world = World::new(1);
    world.spawn(count, shared, work);
    world
}

pub fn assert_kept(world: &World, shared: Shared, millis: Range<u64>) {
    let breach = world.upstream.breach(shared, millis);
    assert!(breach.is_none(), "{breach:?} under {shared:?}");
}

pub fn command(world: &mut World, id: usize, command: Command) {
    world.input(id, |engine, now| engine.command(now, command));
}

#[test]
fn one_busy_process_among_idle_ones_gets_nine_tenths() {
    for ((shared, per_second), delay) in limits().into_iter().flat_map(|it| DELAYS.map(|delay| (it, delay))) {
        let mut world = fleet(3, shared, Work::ONE_CALL);
        world.network.delay = delay.clone();
        world.spawn(1, shared, SLOW);
        world.advance(22_000);
        assert_kept(&world, shared, 0..22_000);
        let used = world.upstream.starts_of(3, 2_000..22_000) as f64 / 20.0 / per_second;
        assert!(used >= 0.9, "{used} of {shared:?} with {delay:?}");
    }
}

#[test]
fn busy_processes_use_most_of_a_limit_and_none_starves() {
    for ((shared, per_second), delay) in limits().into_iter().flat_map(|it| DELAYS.map(|delay| (it, delay))) {
        let mut world = fleet(4, shared, SLOW);
        world.network.delay = delay.clone();
        world.advance(22_000);
        assert_kept(&world, shared, 0..22_000);
        let starts = [0, 1, 2, 3].map(|id| world.upstream.starts_of(id, 2_000..22_000) as f64);
        let all = starts.iter().sum::<f64>();
        let commands = (0..4).map(|id| world.commands.iter().filter(|it| it.1 == id).count()).max().unwrap() / 22;
        // Taking turns, and a quota that is short, cost round trips.
        let least = if delay == DELAYS[0] { 0.8 } else { 0.55 };
        assert!(all / 20.0 / per_second >= least, "{starts:?} of {shared:?} with {delay:?}");
        assert!(starts.iter().all(|own| *own >= 0.4 * all / 4.0), "{starts:?} of {shared:?} with {delay:?}");
        assert!(commands <= 40, "{commands} commands a second");
    }
}

#[test]
fn what_light_users_leave_goes_to_the_busy_one() {
    let shared = Shared::rate(200.0, 20.0);
    let mut world = fleet(3, shared, Work { callers: 1, rests: 100..300, ..Work::BUSY });
    world.spawn(1, shared, Work::BUSY);
    world.advance(12_000);
    assert_kept(&world, shared, 0..12_000);
    assert!(world.upstream.between(2_000..12_000).len() >= 1_800, "{}", world.upstream.between(2_000..12_000).len());
    assert!((0..3).all(|id| world.upstream.starts_of(id, 2_000..12_000) >= 40));
}

#[test]
fn cheap_calls_elsewhere_do_not_starve_a_dear_one() {
    let shared = Shared::default().quota(1_000, 1_000).quota(100, 1_000);
    let mut world = fleet(3, shared, Work { rests: 0..600, ..Work::BUSY });
    world.advance(3_000);
    world.spawn(1, shared, Work { costs: 90..91, ..Work::ONE_CALL });
    world.advance(1_500);
    assert_eq!(world.upstream.starts_of(3, 0..4_500), 1);
    assert_kept(&world, shared, 0..4_500);
}

#[test]
fn lanes_that_yield_leave_a_tenth_of_a_quota_to_clicks_anywhere() {
    let shared = Shared::default().quota(100, 60_000);
    let mut world = fleet(3, shared, Work { yields: true, ..Work::BUSY });
    world.advance(3_000);
    assert_eq!(world.upstream.between(0..3_000).len(), 90);
    world.spawn(1, shared, Work::BUSY);
    world.advance(1_000);
    assert_eq!(world.upstream.between(3_000..4_000).len(), 10);
}

#[test]
fn a_pause_reaches_the_busy_within_250_ms_and_the_idle_before_they_start() {
    for (delay, wait) in DELAYS.into_iter().flat_map(|delay| (0..10).map(move |step| (delay.clone(), step * 13))) {
        let shared = Shared::rate(400.0, 20.0);
        let mut world = fleet(3, shared, Work::BUSY);
        world.network.delay = delay;
        world.spawn(1, shared, Work::ONE_CALL);
        let at = 2_000 + wait;
        world.advance(at);
        command(&mut world, 0, Command::Pause { service: Some(SERVICE), duration: Span::millis(3_000) });
        world.advance(1_000);
        world.add_callers(3, 1);
        world.advance(2_500);
        assert_eq!(world.upstream.between(at + 250..at + 3_000).len(), 0);
        assert!((0..4).all(|id| world.upstream.starts_of(id, at + 3_000..at + 3_500) > 0));
        assert!(world.processes.iter().all(|it| it.events.iter().filter(|it| it["type"] == "pause").count() == 1));
    }
}

#[test]
fn a_resume_anywhere_ends_the_pause_everywhere() {
    let mut world = fleet(3, Shared::rate(100.0, 10.0), Work::BUSY);
    world.advance(1_000);
    command(&mut world, 0, Command::Pause { service: Some(SERVICE), duration: Span::FOREVER });
    world.advance(2_000);
    command(&mut world, 1, Command::Resume { service: Some(SERVICE) });
    world.advance(1_000);
    assert_eq!(world.upstream.between(1_250..3_000).len(), 0);
    assert!((0..3).all(|id| world.upstream.starts_of(id, 3_000..4_000) > 0));
}

#[test]
fn the_slots_of_the_dead_come_back_and_those_of_the_slow_do_not() {
    let (shared, endless) = (Shared::default().slots(2), Work { takes: 600_000..600_001, ..Work::BUSY });
    let mut world = fleet(1, shared, endless);
    world.advance(1_000);
    world.spawn(1, shared, SLOW);
    world.advance(29_000);
    assert_eq!(world.upstream.starts_of(1, 0..30_000), 0);
    world.kill(0);
    world.advance(7_000);
    assert!(world.upstream.starts_of(1, 36_000..37_000) >= 90);
}

#[test]
fn in_an_outage_each_keeps_to_an_equal_share_and_then_rejoins() {
    let kinds = [(Shared::rate(200.0, 12.0), 200), (Shared::default().slots(8), 400), (limits()[6].0, 100)];
    for ((shared, per_second), redis) in kinds.into_iter().flat_map(|it| [(it, Redis::Frozen), (it, Redis::Refusing)]) {
        let mut world = fleet(3, shared, Work { rests: 1_000..2_000, ..Work::ONE_CALL });
        world.spawn(1, shared, SLOW);
        world.advance(3_000);
        world.network.redis = redis;
        (0..3).for_each(|id| (world.processes[id].work = SLOW, world.add_callers(id, 30)).1);
        world.advance(12_000);
        assert_kept(&world, shared, 5_000..15_000);
        for id in 0..4 {
            let starts = world.upstream.starts_of(id, 5_000..15_000);
            assert!(starts.abs_diff(per_second * 10 / 4) <= per_second / 4, "{starts} of {shared:?}");
        }
        world.network.redis = Redis::Up;
        (0..3).for_each(|id| world.processes[id].work.callers = 0);
        world.advance(15_000);
        assert_kept(&world, shared, 17_000..30_000);
        assert!(world.upstream.starts_of(3, 25_000..30_000) >= per_second * 5 * 9 / 10);
        assert!(world.processes.iter().all(|process| process.notices() == ["outage", "rejoined"]));
    }
}

#[test]
fn a_process_that_never_reached_redis_has_the_whole_limit_within_a_second() {
    let mut world = World::new(1);
    world.network.redis = Redis::Frozen;
    world.spawn(1, Shared::rate(100.0, 10.0).quota(1_000, 60_000), Work::BUSY);
    world.advance(4_000);
    assert!(world.upstream.between(0..1_000).len() >= 10);
    assert!(world.upstream.between(1_000..4_000).len() >= 299);
}

#[test]
fn what_was_spent_and_paused_is_told_again_when_redis_forgets() {
    let shared = Shared::default().quota(400, 3_600_000);
    let mut world = fleet(4, shared, Work { callers: 1, rests: 30..60, ..Work::BUSY });
    world.advance(2_000);
    command(&mut world, 0, Command::Pause { service: Some(SERVICE), duration: Span::millis(3_000) });
    world.advance(500);
    world.flush();
    world.advance(500);
    world.spawn(1, shared, Work::BUSY);
    world.advance(20_000);
    assert_eq!(world.upstream.between(2_250..5_000).len(), 0);
    assert_eq!(world.upstream.between(0..23_000).len(), 400);
    assert_eq!(world.processes[0].events.iter().filter(|event| event["problem"] == "forgot").count(), 1);
}

#[test]
fn commands_that_land_after_an_outage_take_nothing() {
    let shared = Shared::rate(100.0, 10.0).slots(2).quota(1_000, 3_600_000);
    let mut world = fleet(1, shared, Work::BUSY);
    world.advance(1_000);
    world.network.redis = Redis::Frozen;
    world.advance(4_000);
    world.processes[0].work.callers = 0;
    world.advance(1_000);
    world.network.redis = Redis::Up;
    world.advance(3_000);
    world.spawn(1, shared, Work::BUSY);
    world.advance(1_100);
    assert!(world.upstream.starts_of(1, 9_000..10_100) >= 100);
}

#[test]
fn processes_that_disagree_keep_to_the_lower_limit_for_as_long_as_it_is_there() {
    for low in [Shared::rate(50.0, 5.0), Shared::rate(200.0, 20.0).quota(50, 1_000)] {
        let mut world = fleet(1, low, Work::BUSY);
        world.advance(100);
        world.spawn(1, Shared::rate(200.0, 20.0), Work::BUSY);
        world.advance(5_000);
        assert_kept(&world, low, 0..5_100);
        assert!(world.processes.iter().all(|process| process.notices() == ["disagreement"]));
        world.close(0);
        world.advance(2_000);
        assert!(world.upstream.starts_of(1, 6_100..7_100) >= 195);
    }
}

#[test]
fn configure_changes_the_limit_for_all() {
    let mut world = fleet(2, Shared::rate(200.0, 10.0), Work::BUSY);
    let mut configure = |id, per_second| {
        let patch = Shared::rate(per_second, 10.0).patch();
        command(&mut world, id, Command::ConfigureService(SERVICE, patch));
        world.advance(2_000);
        world.upstream.between(world.now.0 / 1_000 - 1_000..u64::MAX).len()
    };
    for (id, given, in_force) in [(0, 40.0, 40), (0, 400.0, 200), (1, 400.0, 400)] {
        assert!(configure(id, given).abs_diff(in_force) <= 4);
    }
}

#[test]
fn a_thousand_processes_keep_to_the_limit_and_each_gets_its_turn() {
    let (shared, work) = (Shared::rate(200.0, 20.0).slots(20), Work { callers: 2, ..Work::BUSY });
    println!("processes  starts/s  commands/s  for each");
    let loads = [1, 10, 100, 1_000].map(|count| {
        let mut world = fleet(count, shared, work.clone());
        world.network.faults = 0.005;
        world.advance(20_000);
        assert_kept(&world, shared, 0..20_000);
        let mut has_started = vec![false; count];
        world.upstream.between(0..20_000).iter().for_each(|start| has_started[start.process] = true);
        let (starts, commands) = (world.upstream.between(0..20_000).len() / 20, world.commands.len() / 20);
        println!("{count:9} {starts:9} {commands:11} {:9.1}", commands as f64 / count as f64);
        assert!(has_started.iter().all(|it| *it) && starts >= 160);
        commands
    });
    assert!(loads[3] <= 4_000 && loads[3] < 3 * loads[2], "{loads:?}");
}

#[test]
fn processes_that_cannot_share_do_pass_each_kind_of_limit() {
    let none = Shared::default();
    for (shared, kind) in
        [(Shared::rate(50.0, 5.0), "rate"), (none.slots(2), "concurrency"), (none.quota(9, 99), "quota")]
    {
        let mut world = fleet(2, shared, SLOW);
        world.network.redis = Redis::Refusing;
        world.advance(500);
        assert_eq!(world.upstream.breach(shared, 0..500).map(|(limit, _)| limit), Some(kind));
    }
}
