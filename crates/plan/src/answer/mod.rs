//! The answers, as plain data. Names in them are the user's text, unescaped.

mod bill;
mod change;
mod explanation;
mod note;
mod outage;
mod plan;
mod pods;
mod purchase;
mod rollout;
mod scale_up;

pub use self::bill::*;
pub use self::change::*;
pub use self::explanation::*;
pub use self::note::*;
pub use self::outage::*;
pub use self::plan::*;
pub use self::pods::*;
pub use self::purchase::*;
pub use self::rollout::*;
pub use self::scale_up::*;
