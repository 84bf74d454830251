//! Set scenes with shares too small to split, and with processes that rest, sleep or exit.

use super::process::{SERVICE, Shared, Work};
use super::promises::{assert_kept, command, fleet};
use super::world::{Redis, World};
use crate::engine::{Command, Span};

const LONG: Work = Work { takes: 3_000..3_001, ..Work::BUSY };

fn pause(world: &mut World, id: usize, millis: u64) {
    command(world, id, Command::Pause { service: Some(SERVICE), duration: Span::millis(millis) });
}

#[test]
fn a_process_that_went_idle_in_an_outage_asks_before_its_next_start() {
    let none = Shared::default();
    for shared in [none.slots(4), none.quota(20, 60_000), Shared::rate(1.0, 10.0)] {
        let mut world = World::new(1);
        world.network.redis = Redis::Refusing;
        world.spawn(1, shared, Work::ONE_CALL);
        world.advance(1_500);
        world.network.redis = Redis::Up;
        world.spawn(1, shared, LONG);
        world.advance(1_000);
        world.processes[0].work = LONG;
        world.add_callers(0, 30);
        world.advance(2_000);
        assert_kept(&world, shared, 1_500..4_500);
    }
}

#[test]
fn a_pause_that_began_in_an_outage_is_told_by_a_process_that_stays_idle() {
    let mut world = fleet(2, Shared::default(), Work::ONE_CALL);
    world.advance(1_000);
    world.network.redis = Redis::Refusing;
    pause(&mut world, 0, 15_000);
    world.advance(3_000);
    world.network.redis = Redis::Up;
    world.advance(3_000);
    world.add_callers(1, 1);
    world.advance(10_000);
    assert_eq!([7_000..16_000, 16_000..17_000].map(|millis| world.upstream.starts_of(1, millis)), [0, 1]);
}

#[test]
fn in_an_outage_a_call_that_costs_four_equal_shares_runs_in_every_fourth_window() {
    let work = Work { callers: 1, costs: 0..1, ..Work::BUSY };
    let mut world = fleet(4, Shared::default().quota(100, 2_000), work);
    world.advance(1_000);
    world.network.redis = Redis::Refusing;
    world.advance(1_000);
    world.processes.iter_mut().for_each(|process| process.work.costs = 90..91);
    world.advance(36_000);
    assert_eq!([0, 1, 2, 3].map(|id| world.upstream.starts_of(id, 6_000..38_000)), [4; 4]);
}

#[test]
fn a_resume_with_no_service_ends_only_the_shared_pause_that_its_own_host_began() {
    for has_own_pause in [false, true] {
        let mut world = fleet(3, Shared::rate(100.0, 10.0), Work::BUSY);
        world.advance(1_000);
        pause(&mut world, 1, 4_000);
        world.advance(500);
        command(&mut world, 0, Command::Pause { service: has_own_pause.then_some(SERVICE), duration: Span::FOREVER });
        world.advance(500);
        command(&mut world, 0, Command::Resume { service: None });
        world.advance(4_000);
        assert_eq!(world.upstream.between(1_250..5_000).len(), 0);
        assert!((0..3).all(|id| world.upstream.starts_of(id, 5_000..6_000) > 0));
    }
}

#[test]
fn a_pause_that_is_ended_elsewhere_is_over_for_a_machine_that_slept_meanwhile() {
    let mut world = fleet(2, Shared::rate(100.0, 10.0), Work::BUSY);
    world.advance(1_000);
    pause(&mut world, 1, 20_000);
    world.advance(500);
    command(&mut world, 0, Command::Sleep);
    command(&mut world, 1, Command::Resume { service: Some(SERVICE) });
    world.advance(1_500);
    command(&mut world, 0, Command::Wake);
    world.advance(1_000);
    assert!(world.upstream.starts_of(0, 3_000..4_000) > 0);
}

#[test]
fn a_script_that_exits_after_its_one_call_leaves_no_slot_to_lapse() {
    let (shared, mut world) = (Shared::default().slots(1), World::new(1));
    for id in 0..3 {
        world.spawn(1, shared, Work::ONE_CALL);
        while world.upstream.starts_of(id, 0..u64::MAX) == 0 || world.processes[id].running > 0 {
            world.advance(1);
        }
        world.kill(id);
    }
    assert_eq!(world.upstream.between(0..150).len(), 3);
}

#[test]
fn processes_that_take_turns_at_one_token_lose_little_of_the_rate() {
    let shared = Shared::rate(5.0, 1.0);
    let mut world = fleet(4, shared, Work::BUSY);
    world.advance(22_000);
    assert_kept(&world, shared, 0..22_000);
    let starts = world.upstream.between(2_000..22_000).len();
    assert!(starts >= 97, "{starts}");
}

/// Makes one call that does not yield, in a process whose other calls do. Gives how many milliseconds it waited.
fn click(world: &mut World, id: usize) -> u64 {
    let began = world.now;
    world.click(id);
    let has_started = |world: &World| world.upstream.between(began.0 / 1_000..u64::MAX).iter().any(|it| it.cost == 0);
    while !has_started(world) {
        world.advance(1);
    }
    (world.now - began).0 / 1_000
}

#[test]
fn a_click_gets_the_slot_or_token_that_calls_which_yield_leave_across_the_fleet() {
    let kinds = [Shared::rate(8.0, 12.0).slots(6), Shared::rate(1.0, 2.0), Shared::rate(4.0, 4.0)];
    for (shared, count) in kinds.into_iter().flat_map(|it| [1, 2, 3, 4, 6, 10].map(|count| (it, count))) {
        let mut world = World::new(1);
        for _ in 0..count {
            world.spawn(1, shared, Work { yields: true, ..LONG });
            world.advance(200);
        }
        world.advance(2_000);
        for id in (0..count).cycle().take(10) {
            let waited = click(&mut world, id);
            assert!(waited <= 60, "{waited} ms in {id} of {count} under {shared:?} at {:?}", world.now);
            world.advance(3_700);
        }
        assert_kept(&world, shared, 0..u64::MAX);
    }
}

#[test]
fn calls_that_yield_use_all_but_the_reserve_and_none_starves() {
    let work = Work { yields: true, takes: 100..101, ..Work::BUSY };
    let kinds = [(Shared::default().slots(6), 50), (Shared::default().slots(2), 10), (Shared::rate(20.0, 2.0), 20)];
    for ((shared, per_second), count) in kinds.into_iter().flat_map(|it| [2, 4, 6].map(|count| (it, count))) {
        let mut world = fleet(count, shared, work.clone());
        world.advance(22_000);
        let fewer = shared.limits.concurrency.map_or(shared, |slots| shared.slots(slots - 1));
        assert_kept(&world, fewer, 0..22_000);
        let starts = Vec::from_iter((0..count).map(|id| world.upstream.starts_of(id, 2_000..22_000)));
        let all = starts.iter().sum::<usize>();
        assert!(all >= per_second * 20 * 8 / 10, "{starts:?} of {shared:?}");
        assert!(starts.iter().all(|own| own * count * 10 >= all * 4), "{starts:?} of {shared:?}");
    }
}

#[test]
fn calls_that_yield_and_calls_that_do_not_starve_neither_across_processes() {
    for shared in [Shared::default().slots(2), Shared::default().slots(6), Shared::rate(20.0, 2.0)] {
        let mut world = fleet(2, shared, Work { yields: true, ..Work::BUSY });
        world.advance(1_000);
        world.spawn(2, shared, Work::BUSY);
        world.advance(11_000);
        assert_kept(&world, shared, 0..12_000);
        let starts = [0, 1, 2, 3].map(|id| world.upstream.starts_of(id, 2_000..12_000));
        assert!(starts.iter().all(|own| own * 10 >= starts.iter().sum()), "{starts:?} of {shared:?}");
    }
}

#[test]
fn one_process_more_than_there_are_slots_starves_none_though_calls_are_long() {
    let mut world = World::new(1);
    for _ in 0..7 {
        world.spawn(1, Shared::default().slots(6), LONG);
        world.advance(200);
    }
    world.advance(60_000);
    let starts = Vec::from_iter((0..7).map(|id| world.upstream.starts_of(id, 0..u64::MAX)));
    assert!(starts.iter().all(|own| *own >= 7), "{starts:?}");
}

#[test]
fn a_process_that_stops_waiting_gives_up_its_seat_at_once() {
    let mut world = fleet(1, Shared::default().slots(1), Work { takes: 500..501, ..Work::ONE_CALL });
    world.advance(100);
    world.spawn(1, Shared::default().slots(1), Work::ONE_CALL);
    world.advance(300);
    command(&mut world, 1, Command::Pause { service: None, duration: Span::FOREVER });
    world.spawn(1, Shared::default().slots(1), Work::ONE_CALL);
    world.advance(180);
    assert_eq!(world.upstream.starts_of(2, 0..u64::MAX), 1);
}
