//! A budget of steps. Unlike a timer, it gives the same answer on every machine.

/// One step is about what it costs to match one character.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    left: usize,
}

impl Work {
    pub fn new(steps: usize) -> Self {
        Self { left: steps }
    }

    /// False once the budget is gone.
    pub fn spend(&mut self, steps: usize) -> bool {
        self.left = self.left.saturating_sub(steps);
        self.left > 0
    }

    pub fn left(self) -> usize {
        self.left
    }

    pub fn is_spent(self) -> bool {
        self.left == 0
    }
}
