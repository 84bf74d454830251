//! Random commands, checked against a map. Two stores take turns on one folder, and are closed and replaced.

use super::*;

const SCOPES: [&str; 3] = ["", "a", "b"];

type Place = (&'static str, String);

#[derive(Default)]
struct Model {
    /// The body, and the entry's own place followed by its parts.
    entries: BTreeMap<Place, (Vec<u8>, Vec<Place>)>,
    noted_login: Option<&'static str>,
    /// The last login of the store in use, and of the one that rests.
    own_logins: [Option<&'static str>; 2],
    /// For each read not yet answered: the body that it must give, and whether an erasure has come since.
    reads: VecDeque<(Option<Vec<u8>>, bool)>,
}

impl Model {
    fn invalidate(&mut self, prefix: &str, scope: Option<&str>) {
        let is_covered = |place: &Place| scope.is_none_or(|scope| scope == place.0) && place.1.starts_with(prefix);
        self.entries.retain(|_, (_, sources)| !sources.iter().any(is_covered));
    }

    fn erase(&mut self, scope: &str) {
        self.invalidate("", Some(scope));
        self.reads.iter_mut().for_each(|(_, may_miss)| *may_miss = true);
    }

    fn check_reads(&mut self, host: &mut Host, seed: u64) {
        for (expected, may_miss) in self.reads.drain(..) {
            let found = host.answer().1.map(|record| record.body);
            assert!(found == expected || (may_miss && found.is_none()), "seed {seed}");
        }
    }
}

fn text(random: &mut fastrand::Rng, shortest: usize) -> String {
    (0..random.usize(shortest..=3)).map(|_| random.char('x'..='y')).collect()
}

fn place(random: &mut fastrand::Rng) -> Place {
    (SCOPES[random.usize(..3)], text(random, 0))
}

fn run(seed: u64) {
    let random = &mut fastrand::Rng::with_seed(seed);
    let folder = new_folder();
    // Small enough for invalidations to be retired often, and large enough for nothing to be evicted.
    let open = || Host::with(&folder, KEY.filter(|_| !seed.is_multiple_of(4)), 2 << 20);
    let (mut host, mut model) = (open(), Model::default());
    host.flush();
    let mut resting = open();
    resting.flush();
    for step in 0..1500_u32 {
        let (scope, key) = place(random);
        match random.u8(..100) {
            0..35 => {
                let body = step.to_le_bytes().repeat(if random.u8(..8) == 0 { 2500 } else { 2 });
                let mut sources = vec![(scope, key.clone())];
                sources.extend((0..random.usize(..5).saturating_sub(2)).map(|_| place(random)));
                let parts = sources[1..].iter().map(|(scope, key)| part(scope, key)).collect();
                host.disk.write(name(scope, &key), Record { parts, ..record(body.clone()) }, None);
                model.entries.insert((scope, key), (body, sources));
            }
            35..75 => {
                host.disk.read(0, name(scope, &key));
                model.reads.push_back((model.entries.get(&(scope, key)).map(|(body, _)| body.clone()), false));
            }
            75..79 => {
                host.disk.remove(name(scope, &key));
                model.entries.remove(&(scope, key));
            }
            79..85 => {
                let shortest = random.usize(..3);
                let (prefix, scope) = (text(random, shortest), Some(scope).filter(|_| random.bool()));
                host.disk.invalidate(prefix.as_bytes(), scope.map(str::as_bytes));
                model.invalidate(&prefix, scope);
            }
            85..87 => host.disk.invalidate(&vec![b'z'; 20_000], None),
            87 => {
                host.disk.erase_scope(scope.as_bytes());
                model.erase(scope);
            }
            88 => {
                let login = Some(scope).filter(|_| random.bool());
                host.disk.set_login(login.map(str::as_bytes));
                let previous =
                    [&mut model.noted_login, &mut model.own_logins[0]].map(|it| std::mem::replace(it, login));
                for previous in previous.into_iter().flatten().filter(|&it| Some(it) != login) {
                    model.erase(previous);
                }
            }
            89 => {
                host.disk.release_login(scope.as_bytes());
                model.noted_login.take_if(|login| *login == scope);
                model.own_logins[0].take_if(|login| *login == scope);
            }
            pause => {
                model.check_reads(&mut host, seed);
                match pause {
                    90..93 => host.flush(),
                    93..95 => {
                        host.flush();
                        std::mem::swap(&mut host, &mut resting);
                        model.own_logins.reverse();
                    }
                    95 => host.disk.close(),
                    96 => {
                        host.disk.close();
                        host = open();
                        model.own_logins[0] = None;
                    }
                    _ => {}
                }
            }
        }
    }
    model.check_reads(&mut host, seed);
    assert_eq!(host.problems, [], "seed {seed}");
}

#[test]
fn reads_give_what_a_map_would() {
    let seeds = std::env::var("DISK_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
    (0..seeds).for_each(run);
}
