//! What the repair of one file does, and what that costs the running containers.

use std::collections::BTreeMap;

use super::Root;
use super::findings::Holder;

/// The account of one file's repair.
#[derive(Default)]
pub(super) struct Mending {
    pub steps: Vec<String>,
    pub restarts: BTreeMap<Holder, String>,
    pub drain: Vec<String>,
}

pub(super) enum Action {
    Rewrite(Vec<u8>),
    MoveAside,
    /// It is sound, or cannot be mended with what is known.
    Leave,
}

impl Mending {
    /// Records that `holder` loses its entry. `reason` is the start of a sentence.
    pub fn take_from(&mut self, holder: Holder, reason: &str, root: &Root) {
        if root.is_gone(&holder) {
            return self.steps.push(format!("Drop {holder}: its pod is gone."));
        }
        self.steps.push(format!("Drop {holder}: {reason}."));
        self.restarts.insert(holder, format!("{reason}."));
    }
}
