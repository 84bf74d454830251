use super::*;

fn operation<'a>(lane: LaneId) -> Submission<'a> {
    request(lane).operation()
}

#[test]
fn inner_calls_take_turns_on_the_slot_of_their_operation_and_pay_their_own_tokens() {
    let mut host = Host::new().lane(READ, slots(1)).service(rate(1.0, 2.0));
    let [outer, stranger] = [operation(READ), request(READ)].map(|call| host.call(call));
    let [first, late, urgent] =
        [Ahead, Background, Visible].map(|it| host.call(request(READ).within(outer).priority(it)));
    host.succeed(first, 1);
    assert_eq!(host.starts, [outer, first]);
    host.advance(5_000);
    host.succeed(urgent, 2);
    host.succeed(late, 3);
    assert_eq!((host.running("interactive-read"), &host.starts[..]), (1, &[outer, first, urgent, late][..]));
    host.succeed(outer, 4);
    host.advance(1_000);
    assert_eq!(host.attempts(stranger), 1);
}

#[test]
fn a_free_slot_is_taken_before_a_loan() {
    let mut host = Host::new().lane(READ, slots(2));
    let outer = host.call(operation(READ));
    let [a, b, c] = [(); 3].map(|()| host.call(request(READ).within(outer)));
    assert_eq!(([a, b, c].map(|call| host.attempts(call)), host.running("interactive-read")), ([1, 1, 0], 2));
}

#[test]
fn a_borrower_keeps_the_slot_when_its_lender_ends() {
    let mut host = Host::new().lane(READ, slots(1));
    let [outer, stranger] = [operation(READ), request(READ)].map(|call| host.call(call));
    let middle = host.call(operation(READ).within(outer));
    let [inner, too_late] = [(); 2].map(|()| host.call(request(READ).within(middle)));
    [middle, outer].into_iter().for_each(|call| host.succeed(call, 1));
    assert_eq!(host.starts, [outer, middle, inner]);
    host.succeed(inner, 2);
    assert_eq!(([stranger, too_late].map(|call| host.attempts(call)), host.running("interactive-read")), ([1, 0], 1));
}

#[test]
fn only_slots_of_the_same_budget_are_lent_and_from_any_depth() {
    let mut host = Host::new().lane(READ, slots(1)).lane(IMAGE, slots(1)).service(slots(1));
    host.call(request(IMAGE).at("other"));
    let outer = host.call(operation(READ));
    let middle = host.call(operation(WRITE).within(outer));
    let [image, inner] = [IMAGE, READ].map(|lane| host.call(request(lane).within(middle)));
    assert_eq!([middle, image, inner].map(|call| host.attempts(call)), [1, 0, 1]);
}

#[test]
fn a_loan_reaches_a_queued_flight_that_is_joined_and_what_a_joined_composite_waits_for() {
    let mut host = Host::new().lane(READ, slots(1));
    let outer = host.call(operation(READ));
    let (queued, composite) = (host.call(read("a")), host.call(run().key("b")));
    let part = host.call(request(READ).inside(composite));
    host.call(read("a").within(outer));
    host.succeed(queued, 1);
    assert_eq!(host.attempts(part), 0);
    host.call(run().key("b").within(outer));
    assert_eq!([queued, part].map(|call| host.attempts(call)), [1, 1]);
}

#[test]
fn inner_calls_on_many_routes_take_turns_in_order_and_share_a_few_lines_at_the_loan() {
    let mut host = Host::new().lane(READ, slots(1)).total(slots(1)).quota("requests", 100, 1_000);
    let outer = host.call(operation(READ));
    let inner = Vec::from_iter((0..500).map(|route| host.call(request(READ).route(&route.to_string()).within(outer))));
    assert!(host.engine.admission.most_lines_at_a_budget() < 100);
    for (index, call) in inner.into_iter().enumerate() {
        if host.attempts(call) == 0 {
            host.wait_for(call);
        }
        assert_eq!(host.starts[index + 1..], [call]);
        host.succeed(call, 1);
    }
}

#[test]
fn a_queued_call_still_borrows_from_its_operation_when_one_further_out_ends() {
    let mut host = Host::new().lane(READ, slots(1)).routes(slots(1));
    let outer = host.call(run().at("api").route("chat"));
    let middle = host.call(operation(READ).within(outer));
    host.pause(100);
    let inner = host.call(request(READ).route("chat").within(middle));
    host.succeed(outer, 1);
    assert_eq!(host.wait_for(inner), 100);
}

#[test]
fn when_an_operation_in_the_middle_ends_its_slots_are_borrowed_from_the_one_that_lent_them() {
    let mut host = Host::new().lane(READ, slots(1)).routes(slots(1));
    let outer = host.call(operation(READ).route("chat"));
    let middle = host.call(operation(READ).route("chat").within(outer));
    let orphan = host.call(operation(READ).within(middle));
    host.succeed(middle, 1);
    assert!(host.starts_now(request(READ).route("chat").within(orphan)));
}
