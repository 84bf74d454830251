//! Making a coordinator, from options whose types and ranges lib/ has checked.

use std::rc::Rc;
use std::sync::Arc;

use napi::Result;
use napi::bindgen_prelude::{Either, External, Uint8Array};
use napi_derive::napi;

use super::bridge::Bridge;
use super::calls::format_at;
use super::clock::Clock;
use super::coordinator::{Coordinator, Registration};
use super::disk::Link;
use super::share::ShareOptions;
use crate::base_url::BoundHeaders;
use crate::disk;
use crate::engine::config::{BreakerConfig, Config, Limits, LimitsPatch, QuotaLimit, ServiceConfig, ServicePatch};
use crate::engine::{Engine, Span};
use crate::http::{
    BadRequest, Format, Network, Proxy, Service, Services, parse_base_url, parse_certificates, parse_headers,
};

/// Roughly what a coordinator with a few connections holds outside V8's sight, so that V8 counts it when it decides to collect.
const NATIVE_BYTES: usize = 64 << 10;

#[napi(object, object_to_js = false)]
pub struct LimitOptions {
    pub concurrency: Option<f64>,
    pub starts_per_second: Option<f64>,
    pub burst: Option<f64>,
    pub max_queued: Option<f64>,
}

#[napi(object, object_to_js = false)]
pub struct QuotaOptions {
    pub limit: f64,
    pub per: f64,
}

#[napi(object, object_to_js = false)]
pub struct ServiceLimitOptions {
    pub own: LimitOptions,
    pub routes: Vec<(String, LimitOptions)>,
    pub default_route: Option<LimitOptions>,
    pub quotas: Vec<(String, QuotaOptions)>,
}

#[napi(object, object_to_js = false)]
pub struct BreakerOptions {
    pub is_on: bool,
    pub failures: Option<f64>,
    pub open_for: Option<f64>,
}

#[napi(object, object_to_js = false)]
pub struct LaneOptions {
    pub name: String,
    pub limits: LimitOptions,
    pub rank: Option<f64>,
    pub yields: Option<bool>,
    pub mutations: Option<bool>,
    pub promotes_to: Option<String>,
}

#[napi(object, object_to_js = false)]
pub struct ServiceOptions {
    /// Empty for the default service.
    pub name: String,
    pub limits: ServiceLimitOptions,
    pub reserve: Option<f64>,
    pub learns: Option<bool>,
    pub is_per_account: Option<bool>,
    pub is_shared: Option<bool>,
    pub default_pause: Option<f64>,
    pub breaker: Option<BreakerOptions>,
    pub timeout: Option<f64>,
    pub retry: Option<f64>,
    /// As in `Slot::Format`.
    pub format: i32,
    pub base_url: Option<String>,
    /// Names and values in turn.
    pub headers: Option<Vec<String>>,
    pub has_classify: bool,
    pub has_fetch: bool,
    pub has_learn_hook: bool,
}

#[napi(object, object_to_js = false)]
pub struct NetworkOptions {
    pub proxy: Option<Either<String, bool>>,
    pub ca: Vec<String>,
    pub extra_ca_file: Option<String>,
    pub user_agent: Option<String>,
}

#[napi(object, object_to_js = false)]
pub struct DiskOptions {
    pub path: String,
    pub key: Option<Uint8Array>,
    pub max_bytes: f64,
}

#[napi(object, object_to_js = false)]
pub struct Options {
    pub lanes: Vec<LaneOptions>,
    pub services: Vec<ServiceOptions>,
    pub default_service: ServiceOptions,
    pub total: Option<LimitOptions>,
    pub max_entries: Option<f64>,
    pub max_bytes: Option<f64>,
    pub max_pause: Option<f64>,
    pub network: NetworkOptions,
    pub disk: Option<DiskOptions>,
    pub share: Option<ShareOptions>,
    pub has_clock: bool,
    pub is_drop_in: bool,
}

#[napi(object, object_from_js = false)]
pub struct Created {
    pub handle: u32,
    /// The native coordinator lives for as long as this is held.
    #[napi(ts_type = "object")]
    pub registration: External<Registration>,
    /// In the order of their numbers.
    pub lanes: Vec<String>,
}

#[napi(catch_unwind)]
pub fn create(#[napi(ts_arg_type = "Bridge")] bridge: &External<Rc<Bridge>>, options: Options) -> Result<Created> {
    let config = read_config(&options)?;
    let engine = Engine::new(&config, fastrand::u64(..)).map_err(|error| BadRequest(error.to_string()))?;
    let declared = options.services.into_iter().map(read_service).collect::<Result<_>>()?;
    let services = Services::new(declared, read_service(options.default_service)?);
    let (network, clock) = (read_network(options.network)?, Clock::new(options.has_clock));
    let disk = options.disk.map(read_disk).transpose()?;
    let registration = Registration::new(|handle| {
        let disk = disk.map(|options| Link::open(options, bridge.ringer(handle)));
        let exchanges = bridge.exchanges(handle, network);
        Coordinator::new(Rc::clone(bridge), engine, clock, services, exchanges, disk, options.share)
    });
    Ok(Created {
        handle: registration.handle(),
        registration: External::new_with_size_hint(registration, NATIVE_BYTES),
        lanes: config.lanes.into_iter().map(|lane| lane.name).collect(),
    })
}

/// Infinity becomes the largest count.
fn count(number: Option<f64>) -> Option<usize> {
    number.map(|number| number as usize)
}

impl LimitOptions {
    pub(super) fn patch(&self) -> LimitsPatch {
        let (concurrency, max_queued) = (count(self.concurrency), count(self.max_queued));
        LimitsPatch { concurrency, starts_per_second: self.starts_per_second, burst: self.burst, max_queued }
    }
}

impl ServiceLimitOptions {
    pub(super) fn patch(&self) -> ServicePatch {
        let quota = |given: &QuotaOptions| QuotaLimit { limit: given.limit as u64, per: Span::from_millis(given.per) };
        ServicePatch {
            limits: self.own.patch(),
            routes: self.routes.iter().map(|(name, limits)| (name.clone(), limits.patch())).collect(),
            default_route: self.default_route.as_ref().map(LimitOptions::patch),
            quotas: self.quotas.iter().map(|(name, given)| (name.clone(), quota(given))).collect(),
        }
    }
}

impl BreakerOptions {
    fn over(&self, inherited: Option<BreakerConfig>) -> Option<BreakerConfig> {
        let BreakerConfig { failures, open_for } = inherited.unwrap_or_default();
        self.is_on.then(|| BreakerConfig {
            failures: self.failures.map_or(failures, |failures| failures as u32),
            open_for: self.open_for.map_or(open_for, Span::from_millis),
        })
    }
}

impl ServiceOptions {
    fn over(&self, mut config: ServiceConfig) -> ServiceConfig {
        config.patch(&self.limits.patch());
        config.learns = self.learns.unwrap_or(config.learns);
        config.is_per_account = self.is_per_account.unwrap_or(config.is_per_account);
        config.is_shared = self.is_shared.unwrap_or(config.is_shared);
        config.default_pause = self.default_pause.map_or(config.default_pause, Span::from_millis);
        config.breaker = self.breaker.as_ref().map_or(config.breaker, |breaker| breaker.over(config.breaker));
        config.reserve = count(self.reserve).unwrap_or(config.reserve);
        config.timeout = self.timeout.map(Span::from_millis).or(config.timeout);
        config.retries = self.retry.map_or(config.retries, |retry| retry as u32);
        config.is_classified = self.has_classify;
        config
    }
}

fn read_config(options: &Options) -> Result<Config> {
    let mut config = if options.is_drop_in { Config::for_drop_in() } else { Config::default() };
    for given in &options.lanes {
        let lane = config.lane_mut(&given.name);
        lane.limits.patch(given.limits.patch());
        lane.rank = given.rank.unwrap_or(lane.rank);
        lane.yields = given.yields.unwrap_or(lane.yields);
        lane.mutations = given.mutations.unwrap_or(lane.mutations);
    }
    for LaneOptions { name, promotes_to, .. } in &options.lanes {
        let Some(target) = promotes_to else { continue };
        let unknown = || BadRequest(format!("lanes.{name}.promotesTo must name a lane; got {target:?}"));
        config.lane_mut(name).promotes_to = Some(config.find_lane(target).ok_or_else(unknown)?);
    }
    config.default_service = options.default_service.over(config.default_service);
    config.services =
        options.services.iter().map(|given| (given.name.clone(), given.over(config.new_service()))).collect();
    options.total.iter().for_each(|total| config.total.insert(Limits::NONE).patch(total.patch()));
    config.cache.max_entries = count(options.max_entries).unwrap_or(config.cache.max_entries);
    config.cache.max_bytes = count(options.max_bytes).unwrap_or(config.cache.max_bytes);
    config.has_disk = options.disk.is_some();
    config.has_share = options.share.is_some();
    config.max_pause = options.max_pause.map_or(config.max_pause, Span::from_millis);
    Ok(config)
}

fn read_service(options: ServiceOptions) -> Result<Service> {
    let ServiceOptions { name, base_url, headers, format, has_fetch, has_learn_hook, .. } = options;
    let base = base_url.map(|url| parse_base_url(&format!("services.{name}.baseUrl"), &url)).transpose()?;
    let headers = headers.map(|pairs| parse_headers(&format!("services.{name}.headers"), &pairs)).transpose()?;
    let headers = headers.map(|headers| Arc::new(BoundHeaders { bases: base.iter().cloned().collect(), headers }));
    let host_fetch = has_fetch.then(Default::default);
    Ok(Service {
        name,
        base,
        headers,
        format: format_at(format).unwrap_or(Format::ByContentType),
        has_learn_hook,
        host_fetch,
    })
}

fn read_disk(DiskOptions { path, key, max_bytes }: DiskOptions) -> Result<disk::Options> {
    let key = key.map(|key| key[..].try_into().map_err(|_| BadRequest("disk.key must be 32 bytes".into())));
    Ok(disk::Options { path: path.into(), key: key.transpose()?, max_bytes: max_bytes as u64 })
}

fn read_network(options: NetworkOptions) -> Result<Network> {
    let proxy = match options.proxy {
        None => Proxy::System,
        Some(Either::A(url)) => Proxy::parse(&url)?,
        Some(Either::B(_)) => Proxy::None,
    };
    let mut network = Network::new(proxy, options.user_agent.as_deref())?;
    network.roots.file = options.extra_ca_file.map(Into::into);
    for pem in options.ca {
        network.roots.certificates.extend(parse_certificates("network.ca", &pem)?);
    }
    Ok(network)
}
