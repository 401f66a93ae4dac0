mod naming;
mod passes;

use std::cell::Cell;

use kubefit_model::StoredHistory;

use super::Urgency::{Routine, Urgent};
use super::*;

thread_local!(static VISITS: Cell<usize> = const { Cell::new(0) });

pub(super) fn count_visit() {
    VISITS.set(VISITS.get() + 1);
}

const UNHURRIED: Pass = Pass { deadline: Duration::MAX, minimum: 0, is_flush: false };
const FLUSH: Pass = Pass { is_flush: true, ..UNHURRIED };
const NOTHING: [&str; 0] = [];
const SHOP: &Text = &Text::new_static("shop");

fn minute(number: u64) -> Duration {
    Duration::from_secs(60 * number)
}

fn late(minimum: usize) -> Pass {
    Pass { deadline: Duration::ZERO, minimum, is_flush: false }
}

fn vpa(name: &str) -> AutoscalerId {
    AutoscalerId { namespace: SHOP.clone(), name: name.into() }
}

fn checkpoint(name: &str, autoscaler: &str, container: &str, minute: i64) -> Checkpoint {
    Checkpoint {
        namespace: SHOP.clone(),
        name: name.into(),
        autoscaler: autoscaler.into(),
        container: container.into(),
        stored: StoredHistory { updated: Some(60 * minute), ..StoredHistory::default() },
        ..Checkpoint::default()
    }
}

/// Each word of `containers` is `<vpa>/<container>`.
fn change(writer: &mut Writer, containers: &str, urgency: Urgency) {
    for (name, container) in containers.split(' ').map(|word| word.split_once('/').unwrap()) {
        writer.loaded(&vpa(name));
        writer.changed(&vpa(name), &container.into(), urgency);
    }
}

fn with_changes(containers: &str) -> Writer {
    let mut writer = Writer::default();
    change(&mut writer, containers, Routine);
    writer
}

#[track_caller]
fn take(writer: &mut Writer, at: u64) -> Vec<Write> {
    match writer.next(minute(at)) {
        NextWrites::Write(writes) => writes,
        other => panic!("{other:?}"),
    }
}

/// The names attempted in one pass, and how it ended.
fn run_failing(writer: &mut Writer, pass: Pass, at: u64, failing: &str) -> (Vec<Text>, NextWrites) {
    writer.begin(pass, minute(at));
    let mut names = Vec::new();
    loop {
        let writes = match writer.next(minute(at)) {
            NextWrites::Write(writes) => writes,
            end => return (names, end),
        };
        for write in writes {
            names.push(write.name.clone());
            let is_stored = write.name != failing;
            writer.finished(write, is_stored, minute(at));
        }
    }
}

fn run(writer: &mut Writer, pass: Pass, at: u64) -> Vec<Text> {
    run_failing(writer, pass, at, "").0
}
