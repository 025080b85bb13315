//! From targets to readings. Every command that measures opens its targets with [`Opened`], and
//! then runs the one sampling loop, [`Session::run`].

mod children;
mod hints;
mod open;
mod outage;
mod round;
mod session;

pub use children::BusyChildren;
pub use open::{Opened, Presence};
pub use outage::OnFailure;
pub use round::{FailedRead, Next, Observation, Round};
pub use session::Session;
