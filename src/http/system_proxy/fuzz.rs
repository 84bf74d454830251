use std::net::Ipv4Addr;

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::damage::{Damage, seeded};

const SERVERS: &[&str] = &["p:1", "http=p:1;https=https://q:2", "socks=socks5://s:3 ftp=f:4", "[2001:db8::1]:1"];
const RULES: &[&str] = &["<local>;*.a.test", "198.51/16,[2001:db8::1]:1", "https://a.test:443/", "2001:db8::/48"];

/// Each call goes directly, fails, or goes to a proxy that can be dialled.
fn assert_usable(settings: &Settings) {
    for url in ["http://wiki", "https://b.a.test", "http://198.51.100.1:1", "https://[2001:db8::1]"] {
        if let Ok(Some(proxy)) = settings.proxy_for(&url.parse().unwrap()) {
            assert!(proxy.has_host() && proxy.port_or_known_default().is_some(), "{proxy}");
        }
    }
}

/// Tries every way to fill each `*`.
fn fits_slowly(pattern: &[u8], host: &[u8]) -> bool {
    match pattern.split_first() {
        None => host.is_empty(),
        Some((b'*', rest)) => (0..=host.len()).any(|at| fits_slowly(rest, &host[at..])),
        Some((first, rest)) => host.first() == Some(first) && fits_slowly(rest, &host[1..]),
    }
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn damaged_windows_settings_give_no_unusable_proxy(
        (servers, rules) in (select(SERVERS), select(RULES)),
        (to_servers, to_rules) in (Damage::any(), Damage::any()),
    ) {
        assert_usable(&windows::parse(&to_servers.to_text(servers), &to_rules.to_text(rules)));
    }

    #[test]
    fn damaged_macos_settings_give_no_unusable_proxy(
        kind in select(&["HTTP", "HTTPS", "SOCKS"][..]),
        port in -1..70_000i32,
        (to_host, to_list) in (Damage::any(), prop::option::of(Damage::any())),
    ) {
        let entries = [("Enable", plist::Value::from(1)), ("Proxy", to_host.to_text("p.test").into()), ("Port", port.into())];
        let all = entries.into_iter().map(|(name, value)| (format!("{kind}{name}"), value)).collect();
        let mut list = Vec::new();
        plist::Value::Dictionary(all).to_writer_binary(&mut list).unwrap();
        match to_list {
            Some(damage) => apple::parse(&damage.to_bytes(&list)).iter().for_each(assert_usable),
            None => assert_usable(&apple::parse(&list).unwrap()),
        }
    }

    #[test]
    fn a_star_in_a_rule_is_any_text(pattern in "[ab*]{1,6}", host in "[ab]{1,6}") {
        let url = format!("http://{host}").parse().unwrap();
        prop_assert_eq!(bypass::covers(&pattern, &url), fits_slowly(pattern.as_bytes(), host.as_bytes()));
    }

    #[test]
    fn a_range_covers_the_addresses_that_share_its_first_bits(first: u32, bits in 0..=32u32, flipped in 0..32u32) {
        let url = format!("http://{}", Ipv4Addr::from(first ^ (1 << 31 >> flipped))).parse().unwrap();
        prop_assert_eq!(bypass::covers(&format!("{}/{bits}", Ipv4Addr::from(first)), &url), flipped >= bits);
    }
}
