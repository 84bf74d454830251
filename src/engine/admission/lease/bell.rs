//! How a lease asks to be looked at, from where a start is weighed and nothing can be changed.

use std::cell::RefCell;
use std::rc::Rc;

use crate::engine::table::ServiceId;

#[derive(Clone, Default)]
pub struct Rung(Rc<RefCell<Vec<ServiceId>>>);

#[derive(Clone)]
pub struct Bell {
    rung: Rung,
    service: ServiceId,
}

impl Rung {
    pub fn bell(&self, service: ServiceId) -> Bell {
        Bell { rung: self.clone(), service }
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    pub fn pop(&self) -> Option<ServiceId> {
        self.0.borrow_mut().pop()
    }
}

impl Bell {
    pub fn ring(&self) {
        let mut rung = self.rung.0.borrow_mut();
        if rung.last() != Some(&self.service) {
            rung.push(self.service);
        }
    }
}
