//! The changes that let a kubelet start, and what they cost the running containers.

use std::collections::BTreeMap;

use super::findings::{Findings, Holder, Inspection, Severity, Start};
use super::managed::{self, Managed};
use super::mending::{Action, Mending};
use super::settings::Settings;
use super::{
    Kubelet, KubeletVersion, Root, StateFile, aligned_room, allocation, devices, inspect,
    user_namespaces,
};
use crate::state::{CpuState, Flaw, Form, Layout, MemoryState, Parsed, StateError};

#[derive(Clone, Debug)]
pub struct Repair {
    pub changes: Vec<FileChange>,
    /// With the reason for each.
    pub restarts: BTreeMap<Holder, String>,
    /// Why only a drain is safe, if that is so.
    pub drain: Vec<String>,
    /// The files, as the changes leave them.
    pub after: Inspection,
}

#[derive(Clone, Debug)]
pub struct FileChange {
    pub file: StateFile,
    /// `None` moves the file aside.
    pub content: Option<Vec<u8>>,
    pub steps: Vec<String>,
}

pub fn repair(root: &Root, kubelet: &Kubelet) -> Repair {
    let mut config = Findings::default();
    let settings = Settings::of(root, kubelet, &mut config);
    let (mut changes, mut restarts, mut drain) = (Vec::new(), BTreeMap::new(), Vec::new());
    let mut mended = root.clone();
    // A slip in the configuration must cost no assignment: correcting it would not bring one back.
    for (file, bytes) in root.files.iter().filter(|_| config.start() != Start::No) {
        let mut mending = Mending::default();
        let action = match file {
            StateFile::Cpu => mend::<CpuState>(bytes, &settings, &mut mending),
            StateFile::Memory => mend::<MemoryState>(bytes, &settings, &mut mending),
            StateFile::Claims => devices::mend_claims(bytes, &settings, &mut mending),
            StateFile::DevicePlugins => devices::mend_plugins(bytes, &settings, &mut mending),
            StateFile::UserNamespace(_) => {
                user_namespaces::mend(file, bytes, &settings, &mut mending)
            }
            StateFile::Unknown(_) => Action::Leave,
            StateFile::PodStatus | StateFile::Allocated | StateFile::Actuated => {
                allocation::mend(file, bytes, &settings, &mut mending)
            }
        };
        let content = match action {
            Action::Rewrite(content) => Some(content),
            Action::MoveAside => None,
            Action::Leave => continue,
        };
        match &content {
            Some(content) => mended.files.insert(file.clone(), content.clone()),
            None => mended.files.remove(file),
        };
        changes.push(FileChange { file: file.clone(), content, steps: mending.steps });
        mending.restarts.append(&mut restarts);
        restarts = mending.restarts;
        drain.append(&mut mending.drain);
    }
    if drain.is_empty() && config.start() != Start::No {
        let mut started = mended.clone();
        started.files.extend(made_at_start::<CpuState>(&mended, &settings));
        started.files.extend(made_at_start::<MemoryState>(&mended, &settings));
        drain.extend(aligned_room::shortage(&started, started.files != root.files, &settings));
    }
    let after = inspect(&mended, kubelet);
    for report in after.files.iter().filter(|report| report.findings.start() == Start::No) {
        if after.config.start() == Start::Yes && kubelet.config.is_some() {
            let name = report.file.name();
            drain
                .push(format!("{name} cannot be mended here. Remove it once the node is drained."));
        }
    }
    Repair { changes, restarts, drain, after }
}

/// What the kubelet writes where a static policy has no file.
fn made_at_start<T: Managed>(root: &Root, settings: &Settings) -> Option<(StateFile, Vec<u8>)> {
    let policy = T::configured(settings)
        .filter(|it| *it == T::STATIC && !root.files.contains_key(&T::FILE))?;
    let state = afresh::<T>(policy, Form::default(), settings, &mut Mending::default());
    Some((T::FILE, state.encode().ok()?))
}

fn mend<T: Managed>(bytes: &[u8], settings: &Settings, mending: &mut Mending) -> Action {
    let mended = match (T::parse(bytes), T::configured(settings)) {
        (Err(StateError::UnknownLayout(_)), _) | (Ok(_), None) => None,
        (Ok(parsed), Some(_)) if parsed.state.form().has_pod_entries() => None,
        (Ok(parsed), Some(policy)) => salvage(&parsed, policy, settings, mending),
        (Err(error), policy) => {
            if policy.is_none_or(|it| it == T::STATIC) {
                note_loss::<T>(settings, mending);
            }
            let Some(policy) = policy else {
                mending.steps.push(format!("Move it aside, since {error}."));
                return Action::MoveAside;
            };
            mending.steps.push(format!("Start it afresh, since {error}."));
            Some(afresh::<T>(policy, readable(Form::default(), settings), settings, mending))
        }
    };
    mended.and_then(|state| state.encode().ok()).map_or(Action::Leave, Action::Rewrite)
}

/// The state to write in place of `file`, if there is one.
fn salvage<T: Managed>(
    file: &Parsed<T>,
    policy: &str,
    settings: &Settings,
    mending: &mut Mending,
) -> Option<T> {
    let source = most_trusted_half(file, settings);
    let form = readable(file.state.form().clone(), settings);
    let mut state = source.state.clone().with_form(form.clone());
    let is_converted = form.layout != file.state.form().layout;
    let drop_all = |reason: &str, mending: &mut Mending| {
        for holder in source.state.holders() {
            mending.take_from(holder, reason, settings.root);
        }
    };

    for flaw in &source.flaws {
        match flaw {
            Flaw::UnreadableEntry { pod, container, .. } => {
                let reason = "its list of CPUs cannot be read";
                mending.take_from(Holder::new(pod, container), reason, settings.root);
            }
            Flaw::UnreadableDefaultSet(_) => mending.steps.push(format!("Rebuild it: {flaw}.")),
            _ => {}
        }
    }
    if state.policy() != policy {
        mending.steps.push(format!("Change the policy from {:?} to {policy:?}.", state.policy()));
        drop_all("the policy changed", mending);
        if policy != T::STATIC {
            state.leave_static(settings, mending);
        }
        if policy == T::STATIC && settings.root.may_run_pods() {
            let step = "Running Guaranteed pods get their share as the kubelet starts, or are \
                        rejected if there is no room. Restart those that it pins.";
            mending.steps.push(step.into());
        }
        state = afresh(policy, form.clone(), settings, mending);
    } else if is_converted && !state.holders().is_empty() && form.layout != Layout::Plain {
        drop_all("this release cannot read its entry", mending);
        state = afresh(policy, form.clone(), settings, mending);
    } else if policy == T::STATIC && !state.mend(settings, mending) {
        return None;
    }

    if source.checksum.verdict() == Some(false) {
        let findings = settings.for_each_release(|release, findings| {
            if policy == T::STATIC {
                state.check(settings, release, findings);
            }
        });
        let is_faulty = |(it, _)| matches!(it, Severity::Fatal | Severity::Overlooked);
        if mending.steps.is_empty() && !findings.iter().any(is_faulty) {
            if findings.start() == Start::CannotTell {
                return None;
            }
            mending
                .steps
                .push("Correct the checksum: the content passes every other check.".into());
        } else {
            *mending = Mending::default();
            mending
                .steps
                .push("Start it afresh: its checksum fails, and so does its content.".into());
            drop_all("its entry cannot be trusted", mending);
            if policy == T::STATIC {
                note_loss::<T>(settings, mending);
            }
            return Some(afresh(policy, form, settings, mending));
        }
    } else if let Some(older) = &file.older_half
        && (file.verdict() == Some(false) || managed::halves_differ(&file.state, &older.state))
    {
        mending.steps.push("Write both halves from one whose checksum holds.".into());
    }
    for flaw in &file.flaws {
        if matches!(flaw, Flaw::ByteOrderMark | Flaw::TrailingBytes(_)) {
            mending.steps.push(format!("Keep only its JSON: {flaw}."));
        }
    }
    if is_converted {
        mending.steps.push("Convert it to a layout that this release reads.".into());
    }
    (!mending.steps.is_empty()).then_some(state)
}

fn most_trusted_half<'a, T>(file: &'a Parsed<T>, settings: &Settings) -> &'a Parsed<T> {
    let Some(older) = file.older_half.as_deref() else { return file };
    let reads_older =
        settings.kubelet.version.is_some_and(|release| release < KubeletVersion::TWO_HALVES);
    let halves = if reads_older { [older, file] } else { [file, older] };
    halves.into_iter().find(|half| half.checksum.verdict() == Some(true)).unwrap_or(file)
}

/// A layout changes only for a release that is known not to read it.
fn readable(mut form: Form, settings: &Settings) -> Form {
    let Some(release) = settings.kubelet.version else { return form };
    form.layout = match form.layout {
        _ if release < KubeletVersion::ENTRIES_BY_POD => Layout::ByContainerId,
        Layout::ByContainerId if release >= KubeletVersion::TWO_HALVES => Layout::TwoHalves,
        Layout::PodLevel if release < KubeletVersion::POD_ENTRIES => Layout::Plain,
        layout => layout,
    };
    form
}

fn afresh<T: Managed>(policy: &str, form: Form, settings: &Settings, mending: &mut Mending) -> T {
    let mut state = T::blank(policy, form);
    // A kubelet accepts a blank state too, so it can stay blank if it cannot be filled in.
    if policy == T::STATIC {
        state.mend(settings, mending);
    }
    state
}

fn note_loss<T: Managed>(settings: &Settings, mending: &mut Mending) {
    if settings.root.may_run_pods() {
        mending.drain.push(format!(
            "{} no longer tells what each container holds. The kubelet would assign everything \
             anew, and may move or reject running Guaranteed pods.",
            T::FILE.name()
        ));
    }
}
