//! Results and errors stay with the host. The engine holds a token for each, and says when the last is gone.

use std::cell::RefCell;
use std::rc::Rc;

/// The host's name for a result or an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueId(pub u32);

type Dropped = Rc<RefCell<Vec<ValueId>>>;

pub type Value = Rc<Token>;

pub struct Token {
    pub id: ValueId,
    pub bytes: usize,
    pub etag: Option<Box<[u8]>>,
    dropped: Dropped,
}

// Reporting from `drop` means that no way out of a table can forget to.
impl Drop for Token {
    fn drop(&mut self) {
        self.dropped.borrow_mut().push(self.id);
    }
}

#[derive(Default)]
pub struct Values {
    dropped: Dropped,
}

impl Values {
    pub fn hold(&self, id: ValueId, bytes: usize, etag: Option<Box<[u8]>>) -> Value {
        Rc::new(Token { id, bytes, etag, dropped: self.dropped.clone() })
    }

    pub fn pop_dropped(&self) -> Option<ValueId> {
        self.dropped.borrow_mut().pop()
    }
}
