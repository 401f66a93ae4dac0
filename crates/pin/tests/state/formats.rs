use kubefit_pin::state::{
    AllocationState, Checksum, CpuState, Flaw, Layout, MemoryState, Parsed, StateError,
};

use crate::samples::*;

fn cpu(text: &str) -> Parsed<CpuState> {
    CpuState::parse(text.as_bytes()).unwrap()
}

#[test]
fn every_cpu_layout_is_written_back_to_the_byte() {
    for (text, layout) in [
        (V1, Layout::ByContainerId),
        (V2, Layout::Plain),
        (ODDLY_SPELT, Layout::Plain),
        (POD_LEVEL, Layout::PodLevel),
        (TWO_HALVES, Layout::TwoHalves),
    ] {
        let parsed = cpu(text);
        assert_eq!((parsed.verdict(), parsed.state.form.layout), (Some(true), layout));
        assert_eq!(parsed.state.encode().unwrap(), text.as_bytes());
    }
}

#[test]
fn case_blanks_and_an_overridden_key_change_nothing() {
    let loose = V2
        .replace("defaultCpuSet\":", "DEFAULTCPUSET\" :\r\n\t")
        .replace("{\"policyName", " {\"PolicyName\":\"none\",\"policyname");
    assert_eq!(cpu(&format!("{loose}\n")), cpu(V2));
}

#[test]
fn stray_bytes_are_a_flaw_that_hides_nothing() {
    let wide = format!("\u{feff}{V2}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, flaw) in [
        ([V2.as_bytes(), b"\0\xff}"].concat(), Flaw::TrailingBytes(V2.len())),
        (format!("\u{feff}{V2}").into_bytes(), Flaw::ByteOrderMark),
        (wide, Flaw::ByteOrderMark),
    ] {
        assert_eq!(CpuState::parse(&bytes), Ok(Parsed { flaws: vec![flaw], ..cpu(V2) }));
    }
}

#[test]
fn a_checksum_of_zero_is_skipped_only_for_cpus() {
    assert_eq!(cpu(r#"{"policyName":"none","checksum":0}"#).checksum, Checksum::Skipped);
    assert_eq!(cpu(r#"{"policyName":"none"}"#).checksum, Checksum::Skipped);
    let memory = MemoryState::parse(br#"{"policyName":"None","checksum":0}"#).unwrap();
    assert_eq!(memory.verdict(), Some(false));
}

#[test]
fn each_half_has_its_own_verdict() {
    let older_edited = cpu(&TWO_HALVES.replacen("2-3", "2", 1));
    assert_eq!((older_edited.checksum, older_edited.verdict()), (Checksum::Holds, Some(false)));
    let newer_cut = cpu(&TWO_HALVES.replace(r#"}}","dataChecksum"#, r#"","dataChecksum"#));
    assert_eq!(newer_cut.flaws, [Flaw::UnreadableData]);
    assert_eq!(newer_cut.verdict(), Some(false));
    assert!(newer_cut.state.has_same_content(&cpu(V2).state));
}

#[test]
fn a_truncated_file_is_damaged_and_not_of_another_layout() {
    for end in 1..TWO_HALVES.len() {
        let outcome = CpuState::parse(&TWO_HALVES.as_bytes()[..end]);
        assert!(matches!(outcome, Err(StateError::Damaged(_))), "{end}");
    }
    assert_eq!(CpuState::parse(b" \n"), Err(StateError::Empty));
}

#[test]
fn memory_is_hashed_with_its_nodes_in_numeric_order() {
    let parsed = MemoryState::parse(MEMORY.replace("cells", "Cells").as_bytes()).unwrap();
    assert_eq!(parsed.checksum, Checksum::Holds);
    assert_eq!(parsed.state.nodes[&10].tables["memory"].free, 5);
    assert_eq!(parsed.state.encode().unwrap(), MEMORY.as_bytes());
}

#[test]
fn unknown_fields_deep_in_the_memory_file_survive() {
    let extended = MEMORY.replace(r#""free":5"#, r#""free":5,"tier":"slow""#);
    let state = MemoryState::parse(extended.as_bytes()).unwrap().state;
    assert_eq!(state.encode().unwrap(), extended.as_bytes());
}

#[test]
fn only_a_wrapped_allocation_file_can_be_checked() {
    let parse = |text: &str| AllocationState::parse(text.as_bytes()).unwrap();
    assert_eq!(parse(ALLOCATION).verdict(), Some(true));
    assert_eq!(parse(ALLOCATION).state.encode().unwrap(), ALLOCATION.as_bytes());
    assert_eq!(parse(&ALLOCATION.replace("web", "db")).verdict(), Some(false));
    let bare = parse(r#"{"allocationEntries":{"web":{"app":null}},"checksum":7}"#);
    assert_eq!((bare.verdict(), &bare.state.pods), (None, &parse(ALLOCATION).state.pods));
    assert!(bare.state.encode().is_err());
}
