//! Fleets whose limits, work and faults are drawn from a seed.

use super::process::{SERVICE, Shared, Work};
use super::world::{Redis, World};
use crate::engine::{Command, Span, Time};

const QUICK_SEEDS: u64 = 30;
const SEEDS_FOR_THE_SCRIPT: u64 = 24;

fn pick<T: Clone>(world: &mut World, choices: &[T]) -> T {
    choices[world.random.usize(..choices.len())].clone()
}

fn draw_limits(world: &mut World) -> Shared {
    let mut shared = Shared::rate(pick(world, &[3.0, 8.0, 50.0, 200.0]), pick(world, &[1.0, 2.5, 12.0, 100.0]));
    if world.random.bool() {
        shared = shared.slots(pick(world, &[1, 2, 6, 40]));
    }
    for _ in 0..world.random.u8(..3) {
        shared = shared.quota(pick(world, &[10, 60, 400]), pick(world, &[150, 1_000, 4_000]));
    }
    shared
}

fn spawn(world: &mut World, shared: Shared) {
    let work = Work {
        callers: pick(world, &[1, 3, 12]),
        takes: pick(world, &[1..5, 10..200, 1..2_500]),
        rests: pick(world, &[0..1, 0..300, 0..4_000]),
        costs: pick(world, &[1..2, 0..3, 1..11]),
        yields: world.random.u8(..3) == 0,
    };
    world.spawn(1, shared, work);
}

/// Does something to one process, of a kind that leaves Redis within its reach.
fn disturb(world: &mut World, shared: Shared) {
    let id = world.random.usize(..world.processes.len());
    let (duration, service) = (Span::millis(world.random.u64(1..2_500)), Some(SERVICE));
    let process = &mut world.processes[id];
    if !process.is_alive || process.is_closed || world.now < process.stalled_until {
        return spawn(world, shared);
    }
    match world.random.u8(..10) {
        0 => world.kill(id),
        1 => world.close(id),
        // A stall on top of a lost reply would be a silence of over a second.
        2 | 3 if world.now >= process.spared_until => {
            process.stalled_until = world.now + duration;
            process.spared_until = process.stalled_until + Span::millis(1_000);
        }
        4 => world.input(id, |engine, now| engine.command(now, Command::Pause { service, duration })),
        5 => world.input(id, |engine, now| engine.command(now, Command::Resume { service })),
        6 | 7 => world.click(id),
        _ => spawn(world, shared),
    }
}

/// What may pass a limit for a while: outages, and limits that differ.
fn upset(world: &mut World) {
    match world.random.u8(..4) {
        0 => world.flush(),
        1 => world.network.redis = pick(world, &[Redis::Frozen, Redis::Refusing]),
        2 => {
            let (id, patch) = (world.random.usize(..world.processes.len()), draw_limits(world).patch());
            world.input(id, |engine, now| engine.command(now, Command::ConfigureService(SERVICE, patch)));
        }
        _ => {}
    }
    let millis = world.random.u64(0..3_000);
    world.advance(millis);
    world.network.redis = Redis::Up;
}

fn storm(world: &mut World, is_upset: bool) -> Shared {
    let shared = draw_limits(world);
    world.network.delay = pick(world, &[100..500, 20_000..30_000, 0..60_000]);
    world.network.faults = pick(world, &[0.0, 0.02, 0.3]);
    (0..world.random.usize(1..7)).for_each(|_| spawn(world, shared));
    for _ in 0..12 {
        let millis = world.random.u64(0..2_000);
        world.advance(millis);
        if is_upset && world.random.bool() { upset(world) } else { disturb(world, shared) }
    }
    shared
}

/// The callers stop. Every call must still start, and then all must fall silent.
fn drain(world: &mut World) {
    world.network.faults = 0.0;
    world.processes.iter_mut().for_each(|process| process.work.callers = 0);
    let is_busy = |world: &World| {
        world.processes.iter().any(|it| it.is_alive && (it.running > 0 || (it.waiting > 0 && !it.is_closed)))
    };
    while is_busy(world) {
        if world.now > Time::ZERO + Span::millis(600_000) {
            world.transcript = Some(Vec::new());
            world.advance(300);
            panic!("a call hangs, while this is said: {}", serde_json::json!(world.transcript));
        }
        world.advance(1_000);
    }
    world.advance(3_000);
    let (commands, idle_since) = (world.commands.len(), world.now);
    world.advance(60_000);
    assert_eq!(world.commands[commands..], [], "commands of processes that were idle since {idle_since:?}");
    for process in world.processes.iter().filter(|process| process.is_alive) {
        assert_eq!(process.engine.next_deadline(), Time::NEVER);
        assert!(process.engine.admission().is_idle());
    }
}

pub fn simulate(seed: u64) {
    let _replay = crate::engine::simulation::Replay(seed);
    let mut world = World::new(seed);
    let shared = storm(&mut world, false);
    drain(&mut world);
    world.processes.iter().for_each(|it| assert!(it.notices().is_empty(), "a false alarm: {:?}", it.events));
    let breach = world.upstream.breach(shared, 0..u64::MAX);
    assert!(breach.is_none(), "{breach:?} under {shared:?}");

    let mut world = World::new(seed);
    storm(&mut world, true);
    drain(&mut world);
}

#[test]
fn no_limit_is_passed_and_no_call_hangs_under_a_fixed_set_of_seeds() {
    (0..QUICK_SEEDS).for_each(simulate);
}

/// One line of JSON for each command that the model ran. `__test__/interop` gives the same to the real script.
#[test]
#[ignore = "prints what another test needs"]
fn transcript_of_the_model() {
    for seed in 0..SEEDS_FOR_THE_SCRIPT {
        let mut world = World::new(seed);
        world.transcript = Some(Vec::new());
        storm(&mut world, true);
        world.transcript.into_iter().flatten().for_each(|line| println!("{line}"));
    }
}
