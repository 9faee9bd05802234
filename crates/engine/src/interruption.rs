//! Letting `cleanup` run when the user interrupts us.

use std::sync::Arc;

use tokio::sync::watch;

/// Shared by whoever hears of Ctrl-C and by those who have something to clean up.
#[derive(Clone, Default)]
pub struct Interruption(Arc<watch::Sender<State>>);

#[derive(Default)]
struct State {
    is_raised: bool,
    delays: usize,
}

/// While this is held, an interrupted run goes on.
pub struct Delay(Interruption);

impl Interruption {
    pub fn delay(&self) -> Delay {
        self.0.send_modify(|state| state.delays += 1);
        Delay(self.clone())
    }

    pub fn is_raised(&self) -> bool {
        self.0.borrow().is_raised
    }

    pub async fn raised(&self) {
        drop(self.0.subscribe().wait_for(|state| state.is_raised).await);
    }

    /// Tells the scenarios to stop, and drives the run's `work` until they have cleaned up.
    pub async fn wind_down(&self, work: impl Future) {
        self.0.send_modify(|state| state.is_raised = true);
        let mut states = self.0.subscribe();
        tokio::select! {
            biased;
            _ = states.wait_for(|state| state.delays == 0) => {}
            _ = work => {}
        }
    }
}

impl Drop for Delay {
    fn drop(&mut self) {
        self.0.0.send_modify(|state| state.delays -= 1);
    }
}
