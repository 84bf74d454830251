//! The settings of macOS's current network.

use plist::{Dictionary, Value};

use super::Settings;
use super::bypass::SIMPLE_NAMES;

/// They go by way of a property list, because Core Foundation has no safe way to read an array.
#[cfg(target_os = "macos")]
pub fn read() -> Option<Settings> {
    use system_configuration::core_foundation::base::TCFType;
    use system_configuration::core_foundation::propertylist::{create_data, kCFPropertyListBinaryFormat_v1_0};
    use system_configuration::dynamic_store::SCDynamicStoreBuilder;

    let proxies = SCDynamicStoreBuilder::new("arkme-coordinator").build()?.get_proxies()?;
    parse(&create_data(proxies.as_CFTypeRef(), kCFPropertyListBinaryFormat_v1_0).ok()?)
}

pub fn parse(property_list: &[u8]) -> Option<Settings> {
    let all: Dictionary = Value::from_reader(std::io::Cursor::new(property_list)).ok()?.into_dictionary()?;
    let number = |key: &str| all.get(key).and_then(|it| it.as_unsigned_integer().or(it.as_boolean().map(u64::from)));
    let proxy = |kind: &str, protocol: &str| {
        number(&format!("{kind}Enable")).filter(|is_enabled| *is_enabled != 0)?;
        let host = all.get(&format!("{kind}Proxy"))?.as_string().map(str::trim).filter(|host| !host.is_empty())?;
        let host = if host.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{host}]") } else { host.into() };
        let port = number(&format!("{kind}Port")).filter(|port| *port != 0);
        Some(format!("{protocol}://{host}{}", port.map(|port| format!(":{port}")).unwrap_or_default()))
    };
    let exceptions = all.get("ExceptionsList").and_then(Value::as_array).into_iter().flatten();
    let simple_names = number("ExcludeSimpleHostnames").is_some_and(|is_set| is_set != 0).then_some(SIMPLE_NAMES);
    Some(Settings {
        http: proxy("HTTP", "http"),
        https: proxy("HTTPS", "http"),
        other: proxy("SOCKS", "socks5h"),
        bypass: exceptions.filter_map(Value::as_string).chain(simple_names).map(String::from).collect(),
    })
}
