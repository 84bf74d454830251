//! Services as HTTP sees them: where each is, what goes along to it, and how it is reached.

use std::cell::OnceCell;
use std::sync::Arc;

use aws_lc_rs::digest::{Context, SHA256};
use http::HeaderMap;
use url::Url;

use super::content::Format;
use super::host::HostFetch;
use super::request::{BadRequest, parse_url};
use crate::base_url::{BaseUrl, BaseUrls, BoundHeaders, origin};

pub struct Service {
    pub name: String,
    pub base: Option<BaseUrl>,
    pub headers: Option<Arc<BoundHeaders>>,
    /// For its requests that name none.
    pub format: Format,
    /// Whether the host reads its counts.
    pub has_learn_hook: bool,
    pub host_fetch: Option<Arc<HostFetch>>,
}

/// Where a call goes.
pub struct Target<'a> {
    pub url: Url,
    /// Its service's place among those declared.
    pub place: Option<usize>,
    pub service: &'a Service,
}

impl Service {
    /// A URL that belongs to no declared service has its origin for one.
    pub fn name_for<'a>(&'a self, url: &'a Url) -> &'a str {
        if self.name.is_empty() { origin(url) } else { &self.name }
    }
}

pub struct Services {
    /// In the order of the configuration.
    declared: Vec<Service>,
    /// For all others. It has no name.
    default: Service,
    by_base: BaseUrls<usize>,
    digests: Vec<OnceCell<Vec<u8>>>,
}

impl Services {
    pub fn new(declared: Vec<Service>, default: Service) -> Self {
        let mut by_base = BaseUrls::default();
        for (place, service) in declared.iter().enumerate() {
            service.base.iter().for_each(|base| by_base.add(base.clone(), place));
        }
        Self { digests: vec![OnceCell::new(); declared.len()], declared, default, by_base }
    }

    /// Changes with the service's `baseUrl` and `headers`, and so keeps its stored entries apart from older ones.
    pub fn settings_digest(&self, place: Option<usize>) -> &[u8] {
        let Some(place) = place else { return &[] };
        self.digests[place].get_or_init(|| {
            let Service { base: Some(base), headers, .. } = &self.declared[place] else { return Vec::new() };
            let mut headers = Vec::from_iter(headers.iter().flat_map(|bound| &bound.headers));
            headers.sort_by_key(|(name, _)| name.as_str());
            let mut digest = Context::new(&SHA256);
            let lines = headers.iter().flat_map(|(name, value)| [name.as_str().as_bytes(), value.as_bytes()]);
            lines.chain([base.as_str().as_bytes()]).flat_map(|line| [line, b"\n"]).for_each(|it| digest.update(it));
            digest.finish().as_ref().to_vec()
        })
    }

    /// `named` is there for a call that names a service, and holds its place if that was declared.
    pub fn locate(
        &self,
        named: Option<Option<usize>>,
        url: &str,
        query: Option<&str>,
    ) -> Result<Target<'_>, BadRequest> {
        let url = if url.starts_with('/') {
            let base = named.flatten().and_then(|place| self.declared[place].base.as_ref()).ok_or_else(|| {
                BadRequest("a url that starts with / needs a service that has a baseUrl; or give the whole URL".into())
            })?;
            parse_url("url", &[base.as_str(), url].concat(), query)?
        } else {
            parse_url("url", url, query)?
        };
        let place = named.map_or_else(|| self.claimant_of(&url), Ok)?;
        Ok(Target { url, place, service: place.map_or(&self.default, |place| &self.declared[place]) })
    }

    fn claimant_of(&self, url: &Url) -> Result<Option<usize>, BadRequest> {
        match *self.by_base.find(url) {
            [first, second, ..] => Err(BadRequest(format!(
                "url is under the baseUrl of both '{}' and '{}'; say which with the option service",
                self.declared[first].name, self.declared[second].name
            ))),
            ref places => Ok(places.first().copied()),
        }
    }

    /// Headers that go only to the services named.
    pub fn bind(
        &self,
        names: &[String],
        place_of: impl Fn(&str) -> Option<usize>,
        headers: HeaderMap,
    ) -> Result<BoundHeaders, BadRequest> {
        let base_of = |name: &String| {
            place_of(name).and_then(|place| self.declared[place].base.clone()).ok_or_else(|| {
                BadRequest(format!("credentials.services must name services that have a baseUrl; got {name:?}"))
            })
        };
        Ok(BoundHeaders { bases: names.iter().map(base_of).collect::<Result<_, _>>()?, headers })
    }
}
