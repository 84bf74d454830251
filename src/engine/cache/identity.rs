//! What makes two calls the same.
//!
//! The host encodes a key as parts that each mark their own end and never begin with a zero byte. A key
//! therefore begins with some whole parts exactly when its bytes begin with theirs. The key comes first in an
//! identity so that one range of the ordered index holds all that an invalidation covers.

use std::rc::Rc;

use crate::engine::table::{Id, LaneId, ScopeId};

const END_OF_KEY: u8 = 0;

pub type IdentityBytes = Rc<[u8]>;

#[derive(Clone, Copy)]
pub struct Identity<'a> {
    pub key: &'a [u8],
    pub scope: ScopeId,
    /// The top of the lane's chain of promotions.
    pub lane: Option<LaneId>,
    /// A refresh must not join a flight that is itself waiting for the refresh.
    pub is_in_refresh: bool,
    pub service: Option<&'a [u8]>,
    /// The method called and the form of its result, as the host encodes them.
    pub form: u8,
    /// What else must be equal: the HTTP request, and where a download goes.
    pub variant: &'a [u8],
}

impl<'a> Identity<'a> {
    /// For calls that share whatever their lane or service.
    pub fn of_key(key: &'a [u8], scope: ScopeId) -> Self {
        Self { key, scope, lane: None, is_in_refresh: false, service: None, form: 0, variant: &[] }
    }

    pub fn to_bytes(self) -> IdentityBytes {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        bytes.into()
    }

    pub fn write(&self, bytes: &mut Vec<u8>) {
        let lane = self.lane.map_or(0, |lane| lane.0 + 1);
        let service_length = self.service.map_or(0, |name| name.len() as u32 + 1);
        bytes.clear();
        bytes.extend_from_slice(self.key);
        bytes.extend_from_slice(&[END_OF_KEY, self.form, self.is_in_refresh.into()]);
        bytes.extend_from_slice([self.scope.index() as u32, lane, service_length].map(u32::to_le_bytes).as_flattened());
        bytes.extend_from_slice(self.service.unwrap_or_default());
        bytes.extend_from_slice(self.variant);
    }
}
