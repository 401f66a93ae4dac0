//! `/healthz`, `/livez` and `/readyz`.
//!
//! They are served by the thread that does the work, so an answer shows that it is not stuck.

use std::sync::atomic::{AtomicBool, Ordering};

use http::StatusCode;

#[derive(Default)]
pub struct Health {
    is_synced: AtomicBool,
    is_stopping: AtomicBool,
}

impl Health {
    /// The cluster has been read. A standby is ready too, or no rollout could finish.
    pub fn set_synced(&self) {
        self.is_synced.store(true, Ordering::Relaxed);
    }

    pub(super) fn set_stopping(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    /// `None` for a path that is not a probe's.
    pub(super) fn answer(&self, path: &str, query: &str) -> Option<(StatusCode, String)> {
        let mut checks = vec![("ping", true)];
        match path {
            "/healthz" | "/livez" => {}
            "/readyz" => checks.extend([
                ("sched-handler-sync", self.is_synced.load(Ordering::Relaxed)),
                ("shutdown", !self.is_stopping.load(Ordering::Relaxed)),
            ]),
            _ => return None,
        }
        let query = form_urlencoded::parse(query.as_bytes());
        checks.retain(|(name, _)| !{ query }.any(|(key, it)| key == "exclude" && it == *name));
        let passes = checks.iter().all(|&(_, passes)| passes);
        if passes && !{ query }.any(|(key, _)| key == "verbose") {
            return Some((StatusCode::OK, "ok".into()));
        }
        let line = |&(name, passes): &(&str, bool)| match passes {
            true => format!("[+]{name} ok\n"),
            false => format!("[-]{name} failed\n"),
        };
        let lines: String = checks.iter().map(line).collect();
        let (status, verdict) = match passes {
            true => (StatusCode::OK, "passed"),
            false => (StatusCode::INTERNAL_SERVER_ERROR, "failed"),
        };
        Some((status, format!("{lines}{} check {verdict}\n", &path[1..])))
    }
}
