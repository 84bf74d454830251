//! Short ways to write what a server answers. Durations are milliseconds.

use super::*;

pub fn head(status: u16) -> Head {
    Head { status, retry_after: None, is_global: false, allowances: Vec::new() }
}

/// A fixed window.
pub fn count(name: &str, limit: u64, remaining: u64, reset_in: u64) -> Allowance {
    let (limit, reset_in) = (Some(limit), Some(Span::millis(reset_in)));
    Allowance { name: name.into(), limit, remaining, reset_in, window: None, refills: false, is_rounded: false }
}

impl Head {
    pub fn retry_after(self, millis: u64) -> Self {
        Self { retry_after: Some(Span::millis(millis)), ..self }
    }

    pub fn with(mut self, count: Allowance) -> Self {
        self.allowances.push(count);
        self
    }
}

impl Host {
    /// The whole reply.
    pub fn answer(&mut self, handle: Handle, head: Head) {
        self.answer_with_verdict(handle, head, Verdict::default());
    }

    pub fn answer_with_verdict(&mut self, handle: Handle, head: Head, verdict: Verdict) {
        let Head { status, retry_after, .. } = head;
        self.report(handle, Report::Head(head));
        if status < 400 {
            self.succeed(handle, 1);
        } else {
            self.judge(handle, Cause::Status { status, retry_after }, verdict);
        }
    }

    /// Makes a call, which must start at once, and answers it.
    pub fn exchange(&mut self, submission: Submission, head: Head) -> Handle {
        let handle = self.call(submission);
        assert_eq!(self.attempts(handle), 1);
        self.answer(handle, head);
        handle
    }

    /// Makes that many calls, and says how many of them start at once.
    pub fn starts_of(&mut self, calls: usize, submission: Submission) -> usize {
        (0..calls).filter(|_| self.starts_now(submission.clone())).count()
    }

    /// Lets time pass until the call's next attempt, and says how much did.
    pub fn wait_for(&mut self, handle: Handle) -> u64 {
        let (since, attempts) = (self.now, self.attempts(handle));
        while self.attempts(handle) == attempts {
            let deadline = self.engine.next_deadline();
            assert_ne!(deadline, Time::NEVER, "the call would wait for ever");
            self.advance((deadline - self.now).0.div_ceil(1_000));
        }
        (self.now - since).0 / 1_000
    }
}
