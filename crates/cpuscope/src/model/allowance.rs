//! An allowance of time that is earned bit by bit and can be saved up to a limit.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Allowance {
    left: Duration,
    most_saved: Duration,
}

impl Allowance {
    /// A full allowance.
    pub fn new(most_saved: Duration) -> Allowance {
        Allowance { left: most_saved, most_saved }
    }

    /// Adds `earned` and takes out `spent`. Returns false if there was not enough, and it
    /// is then empty.
    pub fn pay(&mut self, earned: Duration, spent: Duration) -> bool {
        let rest = self.left.saturating_add(earned).checked_sub(spent);
        self.left = rest.unwrap_or_default().min(self.most_saved);
        rest.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ms;

    #[test]
    fn earnings_can_be_spent_at_once_but_only_so_much_is_saved() {
        let mut allowance = Allowance::new(ms(20));
        assert!(allowance.pay(ms(100), ms(110)));
        assert!(allowance.pay(ms(100), ms(0)));
        assert!(!allowance.pay(ms(0), ms(21)));
        assert!(!allowance.pay(ms(0), ms(1)));
    }
}
