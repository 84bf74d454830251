//! Three typed arrays that both sides read and write.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

use napi::bindgen_prelude::{Float64Array, Int32Array, Uint8Array};

use super::layout::{Flag, Slot};
use crate::engine::{Cost, Span};

/// The pointers stay good for as long as they are used. The mailbox holds a reference to each array, and lib/ never
/// shares or detaches one. V8 does not move a buffer's contents once N-API has given out their address. And they are
/// followed only inside a call from lib/, on its thread, while no JavaScript runs.
pub struct Mailbox {
    numbers: NonNull<[Cell<f64>; Slot::Count as usize]>,
    actions: NonNull<[Cell<[i32; 4]>]>,
    bytes: Cell<NonNull<[u8]>>,
    arrays: RefCell<(Float64Array, Int32Array, Uint8Array)>,
}

impl Mailbox {
    pub fn new(mut numbers: Float64Array, mut actions: Int32Array, bytes: Uint8Array) -> Option<Self> {
        // SAFETY: lib/ has just made these two arrays, and nothing else refers to their contents during this call.
        let (number_cells, action_cells) = unsafe { (numbers.as_mut(), actions.as_mut()) };
        Some(Self {
            numbers: NonNull::from(Cell::from_mut(number_cells).as_slice_of_cells().first_chunk()?),
            actions: NonNull::from(Cell::from_mut(action_cells.as_chunks_mut().0).as_slice_of_cells()),
            bytes: Cell::new(NonNull::from(&*bytes)),
            arrays: RefCell::new((numbers, actions, bytes)),
        })
    }

    pub fn replace_bytes(&self, bytes: Uint8Array) {
        self.bytes.set(NonNull::from(&*bytes));
        self.arrays.borrow_mut().2 = bytes;
    }

    fn slot(&self, slot: Slot) -> &Cell<f64> {
        // SAFETY: see the type's comment.
        &(unsafe { self.numbers.as_ref() })[slot as usize]
    }

    pub fn actions(&self) -> &[Cell<[i32; 4]>] {
        // SAFETY: see the type's comment.
        unsafe { self.actions.as_ref() }
    }

    fn bytes(&self, start: Option<Slot>, end: Slot) -> Option<&[u8]> {
        // SAFETY: see the type's comment. Rust never writes to this array.
        let bytes = unsafe { self.bytes.get().as_ref() };
        let start = start.map_or(0, |slot| self.get(slot) as u32);
        Some(&bytes[start as usize..self.get(end) as u32 as usize]).filter(|bytes| !bytes.is_empty())
    }

    pub fn get(&self, slot: Slot) -> f64 {
        self.slot(slot).get()
    }

    pub fn set(&self, slot: Slot, value: impl Into<f64>) {
        self.slot(slot).set(value.into());
    }

    pub fn set_optional(&self, slot: Slot, value: Option<impl Into<f64>>) {
        self.set(slot, value.map_or(-1.0, Into::into));
    }

    pub fn optional(&self, slot: Slot) -> Option<f64> {
        Some(self.get(slot)).filter(|number| *number >= 0.0)
    }

    pub fn index(&self, slot: Slot) -> Option<u32> {
        self.optional(slot).map(|index| index as u32)
    }

    pub fn span(&self, slot: Slot) -> Span {
        Span::from_millis(self.get(slot))
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.get(Slot::Flags) as u32 & flag as u32 != 0
    }

    pub fn key(&self) -> Option<&[u8]> {
        self.bytes(None, Slot::KeyEnd)
    }

    pub fn scope(&self) -> Option<&[u8]> {
        self.bytes(Some(Slot::KeyEnd), Slot::ScopeEnd)
    }

    pub fn service(&self) -> Option<&[u8]> {
        self.bytes(Some(Slot::ScopeEnd), Slot::ServiceEnd)
    }

    pub fn route(&self) -> Option<&[u8]> {
        self.bytes(Some(Slot::ServiceEnd), Slot::RouteEnd)
    }

    /// Each is an amount and then a quota's name. Amounts are rounded up.
    #[inline]
    pub fn costs(&self) -> Vec<Cost> {
        let Some(bytes) = self.bytes(Some(Slot::RouteEnd), Slot::CostsEnd) else { return Vec::new() };
        let costs = items(bytes).filter_map(<[u8]>::split_first_chunk);
        costs
            .map(|(amount, name)| (String::from_utf8_lossy(name).into(), f64::from_le_bytes(*amount).ceil() as u64))
            .collect()
    }

    #[inline]
    pub fn invalidates(&self) -> Vec<Box<[u8]>> {
        self.bytes(Some(Slot::CostsEnd), Slot::InvalidatesEnd)
            .map_or_else(Vec::new, |it| items(it).map(Box::from).collect())
    }
}

/// Each is written after its length.
fn items(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, after) = rest.split_first_chunk()?;
        let item;
        (item, rest) = after.split_at(u32::from_le_bytes(*length) as usize);
        Some(item)
    })
}
