//! What the CPU and memory files share: their layouts, checksums and two halves.

use super::checksum::{self, Checksum};
use super::fields::{Fields, to_json};
use super::{Flaw, Parsed, StateError};

const POD_ENTRIES: &str = "podEntries";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// CPU version 1: written up to 1.17, read up to 1.36.
    ByContainerId,
    /// CPU version 2, memory version 1: read by every kubelet since 1.18.
    #[default]
    Plain,
    /// Written by 1.36 with PodLevelResourceManagers on.
    PodLevel,
    /// Written by 1.37: a plain file, and its content again in `data`.
    TwoHalves,
}

/// What a rewrite keeps of a file, besides its content.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Form {
    pub layout: Layout,
    unknown: Fields,
    unknown_in_data: Fields,
}

impl Form {
    /// Whole pods then hold CPUs or memory that the entries do not show.
    pub fn has_pod_entries(&self) -> bool {
        self.unknown.has_content(POD_ENTRIES) || self.unknown_in_data.has_content(POD_ENTRIES)
    }
}

pub(super) trait Content: Sized {
    const ZERO_SKIPS_THE_CHECK: bool;

    /// Takes the fields that it knows.
    fn take(fields: &mut Fields, flaws: &mut Vec<Flaw>) -> Result<Self, StateError>;
    /// The layouts of one half that it may be in, the likeliest first. A file does not name its
    /// layout, so only the checksum tells them apart.
    fn layouts(&self) -> &'static [Layout];
    fn checksum(fields: &Fields, layout: Layout) -> u64;
    fn form_mut(&mut self) -> &mut Form;
}

pub(super) fn parse<T: Content>(bytes: &[u8]) -> Result<Parsed<T>, StateError> {
    let (mut fields, flaws) = Fields::of_file(bytes)?;
    if fields.get("data").is_none() && fields.get("dataChecksum").is_none() {
        return parse_plain(fields, flaws);
    }
    let data: String = fields.take("data").map_err(StateError::UnknownLayout)?;
    let stored = fields.take("dataChecksum").map_err(StateError::Damaged)?;
    let checksum = Checksum::compare(stored, checksum::of_text(&data));
    let mut older = parse_plain::<T>(fields.clone(), flaws.clone())?;
    if fields.get("policyName").is_none() {
        return Err(StateError::UnknownLayout("it has \"data\" but no policy".to_owned()));
    }

    let mut newer_flaws = flaws.clone();
    let newer = serde_json::from_str::<Fields>(&data)
        .map_err(|cause| StateError::UnknownLayout(format!("\"data\": {cause}")))
        .and_then(|mut data| Ok((take_content::<T>(&mut data, &mut newer_flaws)?, data)));
    let (mut state, unknown_in_data) = match newer {
        Ok(newer) => newer,
        // A kubelet wrote it so.
        Err(error) if checksum == Checksum::Holds => return Err(error),
        Err(_) => {
            newer_flaws = flaws;
            newer_flaws.push(Flaw::UnreadableData);
            (T::take(&mut fields, &mut newer_flaws)?, Fields::default())
        }
    };
    let unknown = older.state.form_mut().unknown.clone();
    *state.form_mut() = Form { layout: Layout::TwoHalves, unknown, unknown_in_data };
    Ok(Parsed { state, checksum, flaws: newer_flaws, older_half: Some(Box::new(older)) })
}

fn parse_plain<T: Content>(
    mut fields: Fields,
    mut flaws: Vec<Flaw>,
) -> Result<Parsed<T>, StateError> {
    let stored = fields.take("checksum").map_err(StateError::Damaged)?;
    let mut unknown = fields.clone();
    let mut state = take_content::<T>(&mut unknown, &mut flaws)?;
    let likeliest = state.layouts()[0];
    let proved = state.layouts().iter().find(|&&layout| T::checksum(&fields, layout) == stored);
    let (layout, checksum) = match proved {
        _ if unknown.has_content(POD_ENTRIES) => (Layout::PodLevel, Checksum::CannotTell),
        Some(&layout) => (layout, Checksum::Holds),
        None if unknown.get("version").is_some() => {
            return Err(StateError::UnknownLayout("it has a \"version\"".to_owned()));
        }
        None if stored == 0 && T::ZERO_SKIPS_THE_CHECK => (likeliest, Checksum::Skipped),
        None => (likeliest, Checksum::compare(stored, T::checksum(&fields, likeliest))),
    };
    *state.form_mut() = Form { layout, unknown, ..Form::default() };
    Ok(Parsed { state, checksum, flaws, older_half: None })
}

fn take_content<T: Content>(fields: &mut Fields, flaws: &mut Vec<Flaw>) -> Result<T, StateError> {
    let has_policy = fields.get("policyName").is_some();
    let state = T::take(fields, flaws)?;
    if !has_policy && !fields.is_empty() {
        return Err(StateError::UnknownLayout("it has other fields, and no policy".to_owned()));
    }
    Ok(state)
}

pub(super) fn encode<T: Content>(
    content: Fields,
    layout: Layout,
    form: &Form,
) -> Result<Vec<u8>, StateError> {
    let loses_pod_entries = layout != Layout::TwoHalves && form.has_pod_entries();
    if loses_pod_entries || form.unknown.has_content(POD_ENTRIES) {
        return Err(StateError::UnknownLayout(format!("its checksum covers \"{POD_ENTRIES}\"")));
    }
    let mut file = content.clone().with("checksum", &T::checksum(&content, layout));
    if layout == Layout::TwoHalves {
        let data = to_json(&content.followed_by(&form.unknown_in_data));
        file = file.with("data", &data).with("dataChecksum", &checksum::of_text(&data));
    }
    Ok(to_json(&file.followed_by(&form.unknown)).into_bytes())
}
