use super::*;

const LANE_FULL: Settled = Some(Err(Reason::QueueFull(Full::Lane(READ))));
const SERVICE_FULL: Settled = Some(Err(Reason::QueueFull(Full::Service(table::ServiceId::FIRST_NAMED))));

fn paused() -> Host {
    let mut host = Host::new();
    host.pause(1_000);
    host.command(Command::Pause { service: None, duration: Span::FOREVER });
    host
}

#[test]
fn a_full_queue_refuses_by_name_but_never_a_call_that_can_start() {
    let mut host = paused().lane(READ, room(0)).service(room(0));
    assert_eq!((host.ask(request(READ)), host.ask(request(WRITE))), (LANE_FULL, SERVICE_FULL));
    host.resume();
    assert!(host.call(request(READ)).leads());
}

#[test]
fn a_more_urgent_call_displaces_the_newest_least_urgent_of_its_lane() {
    let mut host = paused().lane(READ, room(3));
    let queued = [("api", Background), ("other", Background), ("api", Ahead)]
        .map(|(service, priority)| host.call(request(READ).at(service).priority(priority)));
    assert_eq!(host.ask(request(READ).priority(Background)), LANE_FULL);
    assert_eq!(host.ask(request(READ).priority(Ahead)), None);
    assert_eq!(queued.map(|call| host.result(call)), [None, LANE_FULL, None]);
}

#[test]
fn at_a_full_service_a_lane_that_does_not_yield_displaces_one_that_does() {
    let mut host = paused().service(room(3));
    let queued = [PREFETCH, IMAGE, READ].map(|lane| host.call(request(lane)));
    assert_eq!(host.ask(request(PREFETCH)), SERVICE_FULL);
    assert_eq!(host.ask(request(WRITE).priority(Background)), None);
    assert_eq!(queued.map(|call| host.result(call)), [None, SERVICE_FULL, None]);
}

#[test]
fn one_call_is_displaced_when_that_makes_room_in_both_queues() {
    let mut host = paused().lane(READ, room(1)).service(room(2));
    let queued = [IMAGE, READ].map(|lane| host.call(request(lane).priority(Ahead)));
    host.call(request(READ));
    assert_eq!(queued.map(|call| host.result(call)), [None, LANE_FULL]);
}

#[test]
fn nobody_is_displaced_for_a_call_that_is_refused_anyway() {
    let mut host = paused().lane(READ, room(1)).service(room(1));
    let queued = [request(READ).at("other").priority(Ahead), request(WRITE)].map(|call| host.call(call));
    assert_eq!(host.ask(request(READ)), SERVICE_FULL);
    assert_eq!(queued.map(|call| host.result(call)), [None, None]);
}

#[test]
fn a_queued_write_is_never_displaced() {
    let mut host = paused().lane(WRITE, room(1));
    host.call(request(WRITE).priority(Background));
    assert_eq!(host.ask(request(WRITE)), Some(Err(Reason::QueueFull(Full::Lane(WRITE)))));
}

#[test]
fn a_call_that_comes_back_is_neither_refused_nor_displaced() {
    let mut host = Host::new().service(room(0));
    let image = host.call(request(IMAGE).retry(1).priority(Background));
    host.pause(1_000);
    host.fail(image, Cause::Network);
    assert_eq!(host.ask(request(READ)), SERVICE_FULL);
    host.advance(1_000);
    assert_eq!(host.attempts(image), 2);
}

#[test]
fn a_promotion_needs_no_second_place_in_the_queue_of_its_service() {
    let mut host = paused();
    let [_, image] = [request(PREFETCH).key("a"), request(IMAGE)].map(|call| host.call(call));
    let mut host = host.service(room(1));
    host.call(read("a"));
    assert_eq!(host.result(image), None);
    assert_eq!(host.engine.stats(host.now).lanes["interactive-read"].queued, 1);
}

#[test]
fn a_new_call_never_has_the_id_of_one_that_it_displaces() {
    let mut host = paused().lane(READ, room(1));
    let ids = [Ahead, Visible].map(|priority| match host.call(request(READ).priority(priority)).outcome {
        Outcome::Leading { call, flight } => (call, flight),
        outcome => panic!("{outcome:?}"),
    });
    assert!(ids[0].0 != ids[1].0 && ids[0].1 != ids[1].1, "{ids:?}");
}
