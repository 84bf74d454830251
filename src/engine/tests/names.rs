use super::*;

#[test]
fn a_service_is_forgotten_only_when_it_is_as_good_as_new() {
    let mut host = Host::with(|config| {
        config.default_service.limits.patch(rate(1.0, 1.0));
        config.services.push(("declared".into(), config.default_service.clone()));
    });
    host.command(Command::ConfigureService(b"configured", ServicePatch { limits: slots(1), ..Default::default() }));
    host.fill(request(READ).at("idle"), 1);
    host.call(request(READ).at("busy"));
    host.advance(1_000);
    host.fill(request(READ).at("spent"), 2);
    host.pause(10);
    for index in 0..1_019 {
        assert_eq!(host.engine.stats(host.now).services.len(), 6 + index);
        host.command(Command::Resume { service: Some(format!("z{index}").as_bytes()) });
    }
    let names = Vec::from_iter(host.engine.stats(host.now).services.into_keys());
    assert_eq!(names, ["api", "busy", "configured", "declared", "spent", "z1018"]);
}

#[test]
fn a_scope_is_forgotten_only_when_it_holds_nothing() {
    let mut host = Host::new();
    host.input(|engine, now| engine.login(now, b"current", None));
    host.call(run().scope("busy"));
    host.fill(run().scope("cached").key("a").ttl(100), 1);
    host.fill(run().scope("idle").key("a"), 2);
    (0..1_024).for_each(|index| host.fill(run().scope(&index.to_string()), 3));
    let known = ["current", "busy", "cached", "idle"]
        .map(|name| host.engine.scopes.find(ScopeChoice::Named(name.as_bytes())).is_some());
    assert_eq!(known, [true, true, true, false]);
}
