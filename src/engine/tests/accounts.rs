use http::{HeaderMap, HeaderValue};

use super::*;
use crate::base_url::BoundHeaders;

const STALE: Settled = Some(Err(Reason::StaleAccount));
const UNAUTHORIZED: Cause = status(401);

fn token(number: u32) -> HeaderMap {
    HeaderMap::from_iter([(http::header::AUTHORIZATION, HeaderValue::from(number))])
}

fn signed_in() -> (Host, Generation) {
    let mut host = Host::new();
    let credentials = Credentials { headers: BoundHeaders { bases: Vec::new(), headers: token(1) }, can_refresh: true };
    let generation = host.input(|engine, now| engine.login(now, b"ann", Some(credentials)));
    (host, generation)
}

fn last_sent(host: &Host) -> Option<HeaderMap> {
    host.last_start.as_ref()?.credentials.as_ref().map(|bound| bound.headers.clone())
}

fn join_refresh(host: &mut Host, generation: Generation) -> Handle {
    let outcome = host.engine.join_refresh(host.now, generation, None);
    host.track(outcome)
}

#[test]
fn a_new_login_ends_all_that_the_last_one_had_and_nothing_else() {
    let (mut host, old) = signed_in();
    host.fill(read("a").ttl(100), 1);
    let [own, public] = [request(READ), request(READ).scope("public")].map(|call| host.call(call));
    host.input(|engine, now| engine.login(now, b"ann", None));
    assert_eq!((host.result(own), host.result(public), &host.forgotten[..]), (STALE, None, &[1][..]));
    assert_eq!(host.ask(Submission { scope: ScopeChoice::Account(old), ..run() }), STALE);
    assert_eq!(join_refresh(&mut host, old).outcome, Outcome::Refused(Reason::StaleAccount));
}

#[test]
fn ending_the_scope_of_the_account_signs_it_out() {
    let (mut host, generation) = signed_in();
    let public = host.call(run().scope("public"));
    let tied = || Submission { scope: ScopeChoice::Account(generation), ..run() };
    host.command(Command::EndScope(ScopeChoice::Named(b"public")));
    assert_eq!((host.result(public), host.ask(tied())), (STALE, None));
    host.command(Command::EndScope(ScopeChoice::Named(b"ann")));
    assert_eq!(host.ask(tied()), STALE);
}

#[test]
fn credentials_are_added_at_the_start_and_only_in_their_scope() {
    let (mut host, generation) = signed_in();
    host.call(request(READ).scope("public"));
    assert_eq!(last_sent(&host), None);
    host.pause(10);
    host.call(request(READ));
    host.command(Command::UpdateCredentials(generation, token(2)));
    host.resume();
    assert_eq!(last_sent(&host), Some(token(2)));
}

#[test]
fn one_refresh_serves_every_401_and_each_call_is_sent_once_more() {
    let (mut host, generation) = signed_in();
    let [a, b, late] = [(); 3].map(|()| host.call(request(WRITE)));
    [a, b].into_iter().for_each(|call| host.fail(call, UNAUTHORIZED));
    assert_eq!(host.engine.stats(host.now).lanes["write"].running, 1);
    let refresh = join_refresh(&mut host, generation);
    host.command(Command::UpdateCredentials(generation, token(2)));
    host.succeed(refresh, 1);
    host.fail(late, UNAUTHORIZED);
    host.fail(a, UNAUTHORIZED);
    assert_eq!((&host.starts[3..], host.refreshes.len(), host.result(a)), (&[a, b, late][..], 1, FAILED));
}

#[test]
fn a_failed_refresh_answers_for_two_seconds() {
    let (mut host, generation) = signed_in();
    let call = host.call(request(READ));
    host.fail(call, UNAUTHORIZED);
    let refresh = join_refresh(&mut host, generation);
    host.fail(refresh, Cause::Other);
    assert_eq!(host.result(call), FAILED);
    host.advance(1_999);
    assert_eq!(join_refresh(&mut host, generation).outcome, Outcome::Refused(Reason::Error(ERROR)));
    host.advance(1);
    join_refresh(&mut host, generation);
    assert_eq!(host.refreshes.len(), 2);
}

#[test]
fn a_refresh_is_aborted_after_ninety_seconds_and_the_next_401_starts_another() {
    let (mut host, _) = signed_in();
    let call = host.call(request(READ));
    host.fail(call, UNAUTHORIZED);
    host.advance(89_999);
    assert_eq!(host.result(call), None);
    host.advance(1);
    assert_eq!(host.result(call), Some(Err(Reason::RefreshOverdue)));
    assert_eq!(host.stops, host.refreshes);
    let next = host.call(request(READ));
    host.fail(next, UNAUTHORIZED);
    assert_eq!(host.refreshes.len(), 2);
}

#[test]
fn a_call_inside_the_refresh_never_waits_for_it() {
    let (mut host, generation) = signed_in();
    host.call(read("a"));
    let refresh = join_refresh(&mut host, generation);
    let inner = host.call(read("a").inside(refresh));
    host.fail(inner, UNAUTHORIZED);
    assert_eq!((inner.leads(), host.result(inner)), (true, FAILED));
}

#[test]
fn the_host_stops_waiting_for_a_refresh_after_ninety_seconds_too() {
    let (mut host, generation) = signed_in();
    let first = join_refresh(&mut host, generation);
    host.advance(89_999);
    let second = join_refresh(&mut host, generation);
    assert_eq!(host.result(first), None);
    host.advance(1);
    assert_eq!([first, second].map(|call| host.result(call)), [Some(Err(Reason::RefreshOverdue)); 2]);
}

#[test]
fn an_operation_refreshes_only_when_a_hook_says_so_of_an_error_of_its_own() {
    for (unauthorized, is_judged, refreshes) in [(None, false, 0), (Some(true), false, 1), (Some(true), true, 0)] {
        let (mut host, _) = signed_in();
        let (call, verdict) = (host.call(request(READ).operation()), Verdict { unauthorized, ..Verdict::default() });
        host.report(call, Report::Failed(Failure { verdict, is_judged, ..failure(UNAUTHORIZED) }));
        assert_eq!((host.refreshes.len(), host.result(call).is_none()), (refreshes, refreshes == 1));
    }
}

#[test]
fn a_refresh_borrows_the_slot_of_an_operation_whose_call_waits_for_it() {
    let (host, generation) = signed_in();
    let mut host = host.service(slots(1));
    let outer = host.call(request(READ).operation());
    let inner = host.call(request(READ).within(outer));
    host.fail(inner, UNAUTHORIZED);
    let refresh = join_refresh(&mut host, generation);
    let token = host.call(request(WRITE).inside(refresh));
    assert_eq!(host.attempts(token), 1);
}
