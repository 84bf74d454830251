//! The services that the host declared, as HTTP sees them: where each is, and what goes along to it.

use std::sync::Arc;

use foldhash::HashMap;
use http::HeaderMap;
use url::Url;

use super::request::{BadRequest, parse_url};
use crate::route::{BaseUrl, BoundHeaders, Routes};

pub struct Service {
    /// Its place among those declared.
    pub index: u32,
    pub name: String,
    pub base: Option<BaseUrl>,
    pub headers: Option<Arc<BoundHeaders>>,
    pub has_classify: bool,
    pub has_fetch: bool,
}

#[derive(Default)]
pub struct Services {
    declared: Vec<Service>,
    by_name: HashMap<Box<[u8]>, usize>,
    routes: Routes<usize>,
}

impl Services {
    pub fn declare(&mut self, service: Service) {
        let index = self.declared.len();
        self.by_name.insert(service.name.as_bytes().into(), index);
        if let Some(base) = &service.base {
            self.routes.add(base.clone(), index);
        }
        self.declared.push(service);
    }

    fn named(&self, name: &[u8]) -> Option<&Service> {
        self.by_name.get(name).map(|index| &self.declared[*index])
    }

    /// A call's whole URL, and its service if that was declared.
    pub fn locate(
        &self,
        name: Option<&[u8]>,
        url: &str,
        query: Option<&str>,
    ) -> Result<(Url, Option<&Service>), BadRequest> {
        let named = name.and_then(|name| self.named(name));
        let url = if url.starts_with('/') {
            let base = named.and_then(|service| service.base.as_ref()).ok_or_else(|| {
                BadRequest("a url that starts with / needs a service that has a baseUrl; or give the whole URL".into())
            })?;
            parse_url("url", &[base.as_str(), url].concat(), query)?
        } else {
            parse_url("url", url, query)?
        };
        let service = match name {
            Some(_) => named,
            None => self.routes.find(&url).map(|index| &self.declared[*index]),
        };
        Ok((url, service))
    }

    /// Headers that go only to the services named.
    pub fn bind(&self, names: &[String], headers: HeaderMap) -> Result<BoundHeaders, BadRequest> {
        let base_of = |name: &String| {
            self.named(name.as_bytes()).and_then(|service| service.base.clone()).ok_or_else(|| {
                BadRequest(format!("credentials.services must name services that have a baseUrl; got {name:?}"))
            })
        };
        Ok(BoundHeaders { bases: names.iter().map(base_of).collect::<Result<_, _>>()?, headers })
    }
}
