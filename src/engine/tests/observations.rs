use serde_json::json;

use super::*;

fn observed() -> Host {
    let mut host = Host::new();
    host.command(Command::Listen(true));
    host
}

fn field(host: &Host, kind: &str, name: &str) -> serde_json::Value {
    host.events.iter().rfind(|event| event["type"] == kind).expect(kind)[name].clone()
}

#[test]
fn a_listener_hears_the_life_of_a_flight() {
    let mut host = observed();
    host.pause(10);
    host.pause(10);
    let [call, _] = [(); 2].map(|()| host.call(read("a").ttl(100)));
    host.advance(4);
    host.resume();
    host.succeed(call, 1);
    host.call(read("a").ttl(100));
    host.command(Command::EndScope(ScopeChoice::Inherited));
    let lane = "interactive-read";
    let expected = [
        json!({ "type": "pause", "duration": 10.0, "service": "api" }),
        json!({ "type": "queued", "waitingOn": "pause", "flight": 1, "lane": lane, "service": "api" }),
        json!({ "type": "joined", "flight": 1, "lane": lane, "service": "api" }),
        json!({ "type": "resume" }),
        json!({ "type": "started", "attempt": 1, "waited": 4.0, "waitedOn": "pause", "flight": 1, "lane": lane, "service": "api" }),
        json!({ "type": "settled", "outcome": "success", "flight": 1, "lane": lane, "service": "api" }),
        json!({ "type": "cache-hit", "stale": false, "lane": lane, "service": "api" }),
        json!({ "type": "scope-ended" }),
    ];
    assert_eq!(host.events, expected);
}

#[test]
fn a_wait_is_put_down_to_the_limit_that_caused_it() {
    let cases = [
        (observed().lane(IMAGE, slots(1)), "lane-slot"),
        (observed().lane(IMAGE, rate(10.0, 1.0)), "lane-rate"),
        (observed().service(slots(1)), "service-slot"),
        (observed().service(rate(10.0, 1.0)), "service-rate"),
        (observed().service(slots(2)), "reserve"),
    ];
    for (mut host, blocker) in cases {
        host.advance(7);
        let [first, _] = [(); 2].map(|()| host.call(request(IMAGE)));
        assert_eq!(field(&host, "started", "waitedOn"), json!(null));
        host.advance(100);
        host.succeed(first, 1);
        assert_eq!(field(&host, "queued", "waitingOn"), blocker);
        assert_eq!(
            (field(&host, "started", "waitedOn"), field(&host, "started", "waited")),
            (blocker.into(), 100.0.into())
        );
    }
}

#[test]
fn of_two_limits_the_one_that_held_this_flight_longer_is_blamed() {
    let mut host = observed().lane(READ, slots(1));
    host.pause(500);
    let first = host.call(request(READ));
    host.advance(500);
    host.call(request(READ));
    host.pause(10);
    host.advance(30);
    host.succeed(first, 1);
    assert_eq!(field(&host, "started", "waitedOn"), "lane-slot");
}

#[test]
fn a_retry_that_waits_for_a_token_says_so() {
    let cases =
        [(observed().lane(READ, rate(1.0, 1.0)), "lane-rate"), (observed().service(rate(1.0, 1.0)), "service-rate")];
    for (host, blocker) in cases {
        let mut host = host.lane(READ, slots(1));
        let [call, _] = [(); 2].map(|()| host.call(request(READ).retry(1)));
        host.fail(call, Cause::Network);
        host.advance(1_000);
        assert_eq!(
            (field(&host, "started", "attempt"), field(&host, "started", "waitedOn")),
            (2.into(), blocker.into())
        );
    }
}

#[test]
fn stats_count_what_happened_by_lane_and_service() {
    let mut host = Host::new().lane(READ, room(1));
    let [call, _] = [(); 2].map(|()| host.call(read("a").ttl(1_000).retry(1)));
    host.fail(call, Cause::Network);
    host.advance(300);
    host.succeed(call, 1);
    host.call(read("a").ttl(1_000));
    let failing = host.call(read("b").cooldown(1_000));
    host.fail(failing, Cause::Other);
    host.call(read("b"));
    host.call(request(READ).scope("public"));
    host.pause(50);
    [Ahead, Visible, Visible].into_iter().for_each(|priority| _ = host.call(request(READ).priority(priority)));
    host.command(Command::EndScope(ScopeChoice::Inherited));
    host.call(Submission { scope: ScopeChoice::Account(Generation(0)), ..request(READ) });
    host.call(request(READ));

    let stats = serde_json::to_value(host.engine.stats(host.now)).unwrap();
    assert_eq!(stats["lanes"]["interactive-read"], json!({ "running": 1, "queued": 1 }));
    assert_eq!(stats["services"], json!({ "api": { "running": 1, "queued": 1, "pausedFor": 50.0 } }));
    let traffic = json!([{
        "lane": "interactive-read", "service": "api", "started": 4, "retried": 1, "joined": 1, "cacheHits": 1,
        "cooldownSkips": 1, "staleDropped": 2, "queueRejected": 2,
    }]);
    assert_eq!(stats["traffic"], traffic);
    assert!(host.events.is_empty());
}

#[test]
fn a_pause_is_named_before_a_full_lane_and_a_full_lane_before_a_full_service() {
    let mut host = observed().lane(READ, slots(1)).service(slots(1));
    host.call(request(READ));
    host.call(request(READ));
    assert_eq!(field(&host, "queued", "waitingOn"), "lane-slot");
    host.pause(10);
    host.call(request(READ));
    assert_eq!(field(&host, "queued", "waitingOn"), "pause");
}

#[test]
fn a_full_lane_counts_against_a_flight_even_while_its_service_is_full_too() {
    let mut host = observed().lane(READ, slots(1)).service(slots(1));
    let [first, _] = [(); 2].map(|()| host.call(request(READ)));
    host.advance(10);
    host.succeed(first, 1);
    assert_eq!(field(&host, "started", "waitedOn"), "lane-slot");
}

#[test]
fn a_wait_of_no_time_is_blamed_on_nothing() {
    let mut host = observed().lane(READ, slots(1));
    let [first, _] = [(); 2].map(|()| host.call(request(READ)));
    host.succeed(first, 1);
    assert_eq!((host.starts.len(), field(&host, "started", "waitedOn")), (2, json!(null)));
}

#[test]
fn a_promoted_flight_is_explained_by_the_lane_that_it_waited_in() {
    let mut host = observed().lane(PREFETCH, slots(1));
    host.call(request(PREFETCH));
    host.call(request(PREFETCH).key("a"));
    host.advance(30);
    host.call(read("a"));
    assert_eq!(
        (field(&host, "started", "waitedOn"), field(&host, "started", "waited")),
        ("lane-slot".into(), 30.0.into())
    );
}
