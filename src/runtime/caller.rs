//! Errands for the thread that called the job. Only there does Python look at signals, so only there can Ctrl-C stop
//! a function that never returns.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::RwLock;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::thread::{self, ThreadId};

use crate::{Error, Result};

/// What the calling thread is woken for.
pub enum Call {
    Errand(Errand),
    Finished,
}

pub struct Errand {
    work: *mut (dyn FnMut() + 'static),
    /// Its sender waits until this is dropped.
    _done: SyncSender<()>,
}

// SAFETY: the thread that owns what `work` borrows is blocked until the errand is dropped, so only one thread uses it
// at a time. `Caller::run` is given nothing that is bound to a thread, such as a lock's guard.
unsafe impl Send for Errand {}

impl Errand {
    pub fn run(self) {
        // SAFETY: the closure lives on the stack of `Caller::run`, which returns only once this is dropped.
        unsafe { (*self.work)() }
    }
}

#[derive(Default)]
pub struct Caller(RwLock<Option<(ThreadId, Sender<Call>)>>);

impl Caller {
    /// From now on errands come to this thread, until it drops the receiver.
    pub fn listen(&self) -> (Sender<Call>, Receiver<Call>) {
        let (sender, receiver) = channel();
        *self.0.write().unwrap() = Some((thread::current().id(), sender.clone()));
        (sender, receiver)
    }

    /// Runs `work` on the calling thread, and waits for it. It must not wait for any of the job's threads.
    pub fn run<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        let listening = self.0.read().unwrap().clone();
        let Some((_, sender)) = listening.filter(|(caller, _)| *caller != thread::current().id()) else {
            return work();
        };
        let ((_done, waiting), mut result) = (sync_channel(0), Err(Error::Cancelled));
        let mut guarded = || {
            result = catch_unwind(AssertUnwindSafe(&mut work))
                .unwrap_or_else(|panic| Err(Error::from_panic(&*panic)));
        };
        // SAFETY: only the lifetime changes, and this function outlasts the errand.
        let work = unsafe {
            std::mem::transmute::<*mut (dyn FnMut() + '_), *mut (dyn FnMut() + 'static)>(&mut guarded)
        };
        drop(sender.send(Call::Errand(Errand { work, _done })));
        waiting.recv().ok();
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_errand_gives_what_a_plain_call_would_or_is_cancelled() {
        let (caller, own) = (Caller::default(), thread::current().id());
        let (_, calls) = caller.listen();
        let (results, places) = thread::scope(|scope| {
            let sender = scope.spawn(|| {
                let mut places = Vec::new();
                let mut ask = |number: u32| {
                    caller
                        .run(|| {
                            places.push(thread::current().id());
                            Ok(number * 2)
                        })
                        .ok()
                };
                ([1, 2, 3].map(&mut ask), places)
            });
            calls.into_iter().take(2).for_each(|call| {
                if let Call::Errand(errand) = call {
                    errand.run()
                }
            });
            sender.join().unwrap()
        });
        assert_eq!((results, places), ([Some(2), Some(4), None], vec![own; 2]));
    }
}
