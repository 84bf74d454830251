use super::*;

fn pause_after(head: Head) -> f64 {
    let mut host = Host::new();
    host.exchange(request(READ), head);
    host.paused_for()
}

#[test]
fn each_form_of_throttle_pauses_and_is_retried() {
    let spent = || count("requests", 60, 0, 700);
    let forms = [
        (head(429), 5_000),
        (head(503), 5_000),
        (head(529), 5_000),
        (head(403).retry_after(900), 900),
        (head(403).with(spent()), 700),
    ];
    for (head, pause) in forms {
        let mut host = Host::new();
        let call = host.exchange(request(READ).retry(1), head);
        assert_eq!((host.paused_for(), host.wait_for(call)), (pause as f64, pause));
    }
}

#[test]
fn a_plain_403_is_no_throttle() {
    for head in [head(403), head(403).with(count("requests", 60, 59, 700))] {
        let mut host = Host::new();
        let call = host.exchange(request(READ).retry(1), head);
        assert_eq!((host.result(call), host.paused_for()), (FAILED, 0.0));
    }
}

#[test]
fn the_pause_is_retry_after_or_else_the_last_reset_of_a_spent_count() {
    let counts = || head(429).with(count("a", 9, 0, 700)).with(count("b", 9, 0, 800)).with(count("c", 9, 1, 900));
    assert_eq!([counts().retry_after(100), counts()].map(pause_after), [100.0, 800.0]);
}

#[test]
fn a_call_fails_at_once_when_the_server_wants_more_than_the_longest_pause() {
    for (asked, result) in [(60_000, None), (60_001, FAILED)] {
        let mut host = Host::new();
        let call = host.exchange(request(READ).retry(3), head(429).retry_after(asked));
        assert_eq!((host.result(call), host.paused_for()), (result, 60_000.0));
    }
}

#[test]
fn a_refusal_pauses_only_its_route_unless_it_is_global_or_an_outage_or_the_verdict_says_so() {
    let for_service = Verdict { pauses_route: Some(false), ..Verdict::default() };
    for (head, verdict, others_start) in [
        (head(429), Verdict::default(), true),
        (head(403).retry_after(100), Verdict::default(), true),
        (Head { is_global: true, ..head(429) }, Verdict::default(), false),
        (head(503), Verdict::default(), false),
        (head(429), for_service, false),
    ] {
        let mut host = Host::new();
        let call = host.call(request(READ).route("chat").classified());
        host.answer_with_verdict(call, head, verdict);
        assert_eq!(["chat", "other"].map(|route| host.starts_now(request(READ).route(route))), [false, others_start]);
        host.resume();
        assert_eq!(host.starts.len(), 3);
    }
}

#[test]
fn a_verdict_with_a_pause_makes_any_failure_a_throttle() {
    let mut host = Host::new();
    let call = host.call(request(READ).retry(1).classified());
    host.answer_with_verdict(call, head(400), Verdict { pause: Some(Span::millis(2_000)), ..Verdict::default() });
    assert_eq!((host.paused_for(), host.wait_for(call)), (2_000.0, 2_000));
}

#[test]
fn a_verdict_with_a_delay_holds_only_its_own_call() {
    let mut host = Host::new();
    let call = host.call(request(READ).retry(1).classified());
    host.answer_with_verdict(call, head(500), Verdict { delay: Some(Span::millis(7_000)), ..Verdict::default() });
    assert_eq!((host.starts_now(request(READ)), host.wait_for(call)), (true, 7_000));
}

#[test]
fn a_verdict_that_the_credit_is_gone_means_no_pause_no_retry_and_no_learning() {
    let mut host = Host::new();
    let call = host.call(request(READ).retry(1).classified());
    let verdict = Verdict { pause: Some(Span::ZERO), retryable: Some(false), ..Verdict::default() };
    host.answer_with_verdict(call, head(429).with(count("requests", 9, 0, 9_000)), verdict);
    assert_eq!((host.result(call), host.starts_of(3, request(READ))), (FAILED, 3));
}

#[test]
fn only_a_second_round_of_refusals_sets_a_pace_and_outages_never_do() {
    for (status, is_paced) in [(429, true), (503, false)] {
        let mut host = Host::new();
        let after_round = [(); 2].map(|()| {
            let calls = [(); 20].map(|()| host.call(request(READ)));
            host.advance(10);
            calls.into_iter().for_each(|call| host.answer(call, head(status).retry_after(100)));
            host.advance(100);
            host.engine.stats(host.now).services["api"].learned_rate.is_some()
        });
        assert_eq!(after_round, [false, is_paced]);
    }
}
