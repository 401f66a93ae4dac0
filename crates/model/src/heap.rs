//! The heap that a container's runtime is told it may use. Under a lower limit, the kernel kills
//! the process before its collector has cause to run.

/// Where a snapshot keeps a container's heap: a number of bytes, or null for [`Heap::Unsized`].
pub const HEAP_FIELD: &str = "kubefit/heap";

const SIZES: [&str; 8] = [
    "-Xmx",
    "-XX:MaxRAM=",
    "--max-heap-size",
    "-Xms",
    "-XX:MaxHeapSize=",
    "GOMEMLIMIT=",
    "--max-old-space-size",
    "--max_old_space_size",
];
const SHARES: [&str; 3] = ["RAMPercentage", "RAMFraction", "AUTOMEMLIMIT="];
/// In the names of variables that hold a runtime's options.
const OPTIONS: [&str; 6] = ["_OPTS", "_OPTIONS", "JVM_", "JAVA_ARGS", "JAVA_FLAGS", "GOMEMLIMIT"];
/// In the names of variables from which an image's start script or .NET takes the heap.
const AMOUNTS: [&str; 5] = ["HEAP", "GCHeapHardLimit", "XMX", "MAX_MEM", "RAM_PERCENT"];
/// Whatever declares a heap holds one of these.
const MARKS: [&str; 15] = [
    "-X",
    "--max",
    "MEMLIMIT",
    "RAMPercentage",
    "RAMFraction",
    "_OPTS",
    "_OPTIONS",
    "JVM_",
    "JAVA_",
    "limits.memory",
    "HEAP",
    "GCHeapHardLimit",
    "XMX",
    "MAX_MEM",
    "RAM_PERCENT",
];
/// By a mark's first byte, a bit for its second. Variables are most of a real dump, and one pass
/// with this table is several times faster than a search for each mark.
const MARK_STARTS: [u64; 256] = {
    let (mut table, mut at) = ([0; 256], 0);
    while at < MARKS.len() {
        let mark = MARKS[at].as_bytes();
        table[mark[0] as usize] |= 1 << (mark[1] % 64);
        at += 1;
    }
    table
};

/// The order is that of the limits that they call for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Heap {
    Bytes(u64),
    /// A share of the limit, or an amount that the input does not show.
    Unsized,
}

impl Heap {
    /// Whether any of this JSON or protobuf could declare a heap. Nearly none does, and is then not decoded.
    pub(crate) fn may_be_in(bytes: &[u8]) -> bool {
        bytes.windows(2).enumerate().any(|(at, pair)| {
            MARK_STARTS[usize::from(pair[0])] >> (pair[1] % 64) & 1 == 1
                && MARKS.iter().any(|mark| bytes[at..].starts_with(mark.as_bytes()))
        })
    }

    /// The largest that a command line, or a variable written as `NAME=value`, declares.
    pub(crate) fn in_text(text: &str) -> Option<Self> {
        let sizes = SIZES.iter().flat_map(|flag| {
            let is_in_mebibytes = flag.starts_with("--");
            text.split(flag).skip(1).filter_map(move |rest| Self::parse(rest, is_in_mebibytes))
        });
        sizes.chain(SHARES.iter().any(|it| text.contains(it)).then_some(Self::Unsized)).max()
    }

    pub(crate) fn in_variable(name: &str, value: &str) -> Option<Self> {
        if value.is_empty() {
            return None;
        }
        let after_number = value.trim_start_matches(|it: char| it.is_ascii_digit());
        let amount = match after_number.starts_with(['k', 'K', 'm', 'M', 'g', 'G']) {
            _ if !Self::is_amount(name) || after_number == value => None,
            true => Self::parse(value, false),
            // Only the image knows whether a bare number is bytes, mebibytes or percent.
            false => Some(Self::Unsized),
        };
        amount.max(Self::in_text(&format!("{name}={value}")))
    }

    /// For a variable whose value comes from elsewhere, which `source` says as JSON. A container
    /// that is told its memory limit sizes something by it.
    pub(crate) fn in_reference(name: &str, source: &str) -> Option<Self> {
        let is_named = Self::is_amount(name) || OPTIONS.iter().any(|it| name.contains(it));
        (is_named || source.contains("\"limits.memory\"")).then_some(Self::Unsized)
    }

    fn is_amount(name: &str) -> bool {
        AMOUNTS.iter().any(|it| name.contains(it)) && !name.contains("DUMP")
    }

    fn parse(text: &str, is_in_mebibytes: bool) -> Option<Self> {
        let text = text.trim_start_matches(['=', ' ', '"', '\'']);
        let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let Ok(number) = digits.parse::<u64>() else {
            return (!text.starts_with("off")).then_some(Self::Unsized);
        };
        let shift = match rest.bytes().next().map(|unit| unit.to_ascii_lowercase()) {
            _ if is_in_mebibytes => 20,
            Some(b'k') => 10,
            Some(b'm') => 20,
            Some(b'g') => 30,
            Some(b't') => 40,
            Some(b'.' | b'$') => return Some(Self::Unsized),
            _ => 0,
        };
        Some(Self::Bytes(number.saturating_mul(1 << shift)))
    }

    pub fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Bytes(one), Self::Bytes(other)) => Self::Bytes(one.saturating_add(other)),
            _ => Self::Unsized,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{AMOUNTS, Heap, OPTIONS, SHARES, SIZES};

    #[test]
    fn nothing_that_declares_a_heap_is_passed_over() {
        for text in SIZES.iter().chain(&SHARES).chain(&OPTIONS).chain(&AMOUNTS) {
            assert!(Heap::may_be_in(text.as_bytes()), "{text}");
        }
        assert!(!Heap::may_be_in(r#"{"name":"MAX_OPTION","value":"--verbose é"}"#.as_bytes()));
    }
}
