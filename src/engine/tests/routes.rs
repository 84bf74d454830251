use super::*;

fn chat<'a>(lane: LaneId) -> Submission<'a> {
    request(lane).route("chat")
}

#[test]
fn a_flooded_route_holds_up_no_other_route_and_no_other_scope() {
    let mut host = Host::new().routes(slots(1));
    assert_eq!(host.starts_of(50, chat(READ)), 1);
    let others = [request(READ).route("quiet"), chat(READ).scope("bob"), request(READ)];
    assert_eq!(others.map(|call| host.starts_now(call)), [true; 3]);
}

#[test]
fn a_named_route_has_its_own_limits_in_place_of_the_default() {
    let mut host = Host::new().routes(slots(1));
    assert_eq!(host.starts_of(5, chat(READ)), 1);
    let host = host.api(ServicePatch { routes: vec![("chat".into(), slots(3))], ..Default::default() });
    assert_eq!(host.starts.len(), 3);
}

#[test]
fn an_operation_with_no_lane_answers_to_its_route_alone() {
    let mut host = Host::new().total(slots(1)).routes(slots(2)).quota("requests", 1, 1_000);
    host.call(chat(READ));
    host.pause(1_000);
    assert_eq!(host.starts_of(3, run().at("api").route("chat")), 1);
}

#[test]
fn one_call_is_displaced_when_that_makes_room_in_both_the_route_and_the_service() {
    let mut host = Host::new().service(room(2)).routes(room(1));
    host.pause(1_000);
    let queued = [chat(IMAGE), request(IMAGE), chat(READ)].map(|call| host.call(call));
    assert_eq!(queued.map(|call| host.result(call).is_some()), [true, false, false]);
}

#[test]
fn a_full_route_displaces_no_call_that_waits_for_a_forgotten_count() {
    let mut host = Host::new().routes(room(0)).routes(slots(1));
    host.exchange(request(READ).scope("ann"), head(200).with(count("requests", 9, 0, 9_000)));
    host.pause(1_000);
    let image = host.call(request(IMAGE).scope("ann"));
    // The new route takes over the count's place in the table of budgets.
    host.input(|engine, now| engine.login(now, b"ann", None));
    assert!(matches!(host.ask(chat(READ)), Some(Err(Reason::QueueFull(Full::Route(_))))));
    assert_eq!(host.result(image), None);
}

#[test]
fn a_route_is_forgotten_only_when_it_is_as_good_as_new() {
    let mut host = Host::new().routes(slots(1));
    host.call(request(READ).route("busy"));
    host.exchange(request(READ).route("paused"), head(429));
    for index in 0..5_000 {
        host.fill(request(READ).route(&index.to_string()), 1);
    }
    assert!(host.engine.admission.route_count() <= 1_024);
    assert_eq!(["busy", "paused"].map(|route| host.starts_now(request(READ).route(route))), [false; 2]);
}

#[test]
fn services_that_only_idle_routes_name_are_forgotten_too() {
    let mut host = Host::new();
    for index in 0..10_000 {
        host.fill(chat(READ).at(&index.to_string()), 1);
    }
    assert!(host.engine.stats(host.now).services.len() <= 2_048);
}

#[test]
fn a_change_to_a_named_route_reaches_it_in_every_scope_and_no_other_route() {
    let mut host = Host::new().routes(slots(1));
    for call in [chat(READ), chat(READ).scope("bob"), request(READ).route("chats"), chat(READ).at("other")] {
        host.starts_of(3, call);
    }
    let before = host.starts.len();
    let host = host.api(ServicePatch { routes: vec![("chat".into(), slots(2))], ..Default::default() });
    assert_eq!(host.starts.len() - before, 2);
}

#[test]
fn a_pause_of_a_route_takes_back_the_slots_that_its_own_calls_keep_between_attempts() {
    let mut host = Host::new();
    let [own, other, refused] =
        [chat(READ).retry(1), request(READ).route("quiet").retry(1), chat(READ)].map(|it| host.call(it));
    [own, other].into_iter().for_each(|call| host.fail(call, Cause::Network));
    assert_eq!(host.running("interactive-read"), 3);
    host.answer(refused, head(429));
    assert_eq!(host.running("interactive-read"), 1);
}
