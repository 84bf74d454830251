use super::*;

/// The proxy for that URL, or `direct`.
fn route(settings: &Settings, url: &str) -> String {
    let proxy = settings.proxy_for(&url.parse().unwrap()).unwrap();
    proxy.map_or("direct".into(), |proxy| proxy.as_str().trim_end_matches('/').into())
}

fn routes(settings: &Settings) -> [String; 2] {
    ["http://far.test/", "https://far.test/"].map(|url| route(settings, url))
}

#[test]
fn each_form_of_windows_proxy_list_gives_the_proxy_that_it_means() {
    for (servers, expected) in [
        ("p:1", ["http://p:1", "http://p:1"]),
        ("http://p:1/", ["http://p:1", "http://p:1"]),
        ("[2001:db8::1]:1", ["http://[2001:db8::1]:1", "http://[2001:db8::1]:1"]),
        ("http=p:1;https=q:2", ["http://p:1", "http://q:2"]),
        ("http=http://p:1;https=http://q:2", ["http://p:1", "http://q:2"]),
        (" HTTP=p:1  HTTPS=https://q:2; ;", ["http://p:1", "https://q:2"]),
        ("http=p:1;http=q:2", ["http://p:1", "direct"]),
        ("https=q:2;p:1", ["http://p:1", "http://q:2"]),
        ("socks=s:3", ["socks4://s:3", "socks4://s:3"]),
        ("socks=s:3;http=p:1;ftp=f:4", ["http://p:1", "socks4://s:3"]),
        ("socks=socks5://s:3", ["socks5h://s:3", "socks5h://s:3"]),
        ("socks://s", ["socks5h://s:1080", "socks5h://s:1080"]),
        ("ftp=f:4", ["direct", "direct"]),
        ("http=;https=:0", ["direct", "direct"]),
        ("", ["direct", "direct"]),
    ] {
        assert_eq!(routes(&windows::parse(servers, "")), expected, "{servers}");
    }
}

#[test]
fn a_proxy_that_cannot_be_used_fails_only_the_calls_that_need_it() {
    for servers in ["https=p:99999", "https=gopher://p:1", "https=[p"] {
        let settings = windows::parse(servers, "near.test");
        assert!(settings.proxy_for(&"https://far.test/".parse().unwrap()).is_err(), "{servers}");
        assert_eq!(["http://far.test/", "https://near.test/"].map(|url| route(&settings, url)), ["direct"; 2]);
    }
}

#[test]
fn a_rule_of_the_bypass_list_covers_what_it_names_and_no_more() {
    for (rules, covered, others) in [
        ("<local>", "http://wiki https://wiki:8443", "http://wiki.test http://192.0.2.1 http://[2001:db8::1]"),
        ("A.test", "http://a.test https://a.test.:1", "http://b.a.test http://aa.test"),
        ("*.a.test", "http://b.a.test http://c.b.a.test", "http://a.test http://ba.test http://b.a.test.b.test"),
        (".a.test", "http://b.a.test", "http://a.test"),
        ("*a.test", "http://a.test http://ba.test", "http://a.test.b.test"),
        ("a*b*a", "http://aba http://a.b.a", "http://a http://aa http://ab"),
        ("192.0.2.*;198.*", "http://192.0.2.7 http://198.51.100.1", "http://192.0.20.7"),
        ("192.0.2.0/25 198.51/16", "http://192.0.2.7 http://198.51.100.1", "http://192.0.2.200 http://a.test"),
        ("2001:db8::/48", "http://[2001:db8::1]", "http://[2001:db8:1::1] http://192.0.2.7"),
        ("[2001:DB8:0::1], 2001:db8::2", "http://[2001:db8::1] http://[2001:db8::2]:1", "http://[2001:db8::3]"),
        ("a.test:443;[2001:db8::1]:1", "https://a.test http://[2001:db8::1]:1", "http://a.test http://[2001:db8::1]"),
        ("https://a.test/", "https://a.test", "http://a.test"),
        ("*", "http://a.test http://192.0.2.7", ""),
        ("<-loopback>;/;:", "", "http://wiki http://a.test"),
    ] {
        let settings = windows::parse("p:1", rules);
        for (urls, expected) in [(covered, "direct"), (others, "http://p:1")] {
            urls.split_whitespace().for_each(|url| assert_eq!(route(&settings, url), expected, "{rules} for {url}"));
        }
    }
}

fn on_macos(entries: &[(&str, plist::Value)]) -> Settings {
    let mut bytes = Vec::new();
    plist::Value::Dictionary(entries.iter().cloned().collect()).to_writer_binary(&mut bytes).unwrap();
    apple::parse(&bytes).unwrap()
}

#[test]
fn macos_uses_socks_for_a_scheme_whose_own_proxy_is_off() {
    let settings = on_macos(&[
        ("HTTPEnable", 0.into()),
        ("HTTPProxy", "p".into()),
        ("HTTPSEnable", 1.into()),
        ("HTTPSProxy", "2001:db8::1".into()),
        ("HTTPSPort", 2.into()),
        ("SOCKSEnable", 1.into()),
        ("SOCKSProxy", "s".into()),
        ("SOCKSPort", 3.into()),
    ]);
    assert_eq!(routes(&settings), ["socks5h://s:3", "http://[2001:db8::1]:2"]);
    assert_eq!(routes(&on_macos(&[("HTTPEnable", 1.into())])), ["direct"; 2]);
}

#[test]
fn macos_goes_directly_to_its_exceptions() {
    for (excludes_simple_names, to_simple_name) in [(1, "direct"), (0, "http://p")] {
        let settings = on_macos(&[
            ("HTTPEnable", 1.into()),
            ("HTTPProxy", "p".into()),
            ("ExceptionsList", vec!["*.local".into(), "198.51/16".into()].into()),
            ("ExcludeSimpleHostnames", excludes_simple_names.into()),
        ]);
        let urls = ["http://printer.local", "http://198.51.100.1", "http://far.test", "http://wiki"];
        assert_eq!(urls.map(|url| route(&settings, url)), ["direct", "direct", "http://p", to_simple_name]);
    }
}
