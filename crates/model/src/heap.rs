//! The heap that a container's runtime is told it may use. Under a lower limit, the kernel kills
//! the process before its collector has cause to run.

/// Where a snapshot keeps a container's heap: a number of bytes, or null for [`Heap::Unsized`].
pub const HEAP_FIELD: &str = "kubefit/heap";

const SIZES: [&str; 6] = [
    "-Xmx",
    "-Xms",
    "-XX:MaxHeapSize=",
    "GOMEMLIMIT=",
    "--max-old-space-size",
    "--max_old_space_size",
];
const SHARES: [&str; 3] = ["-XX:MaxRAMPercentage", "-XX:MaxRAMFraction", "AUTOMEMLIMIT="];
/// Variables that hold a runtime's options.
const OPTIONS: [&str; 4] = ["_OPTS", "_OPTIONS", "JVM_ARGS", "GOMEMLIMIT"];

/// The order is that of the limits that they call for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Heap {
    Bytes(u64),
    /// A share of the limit, or an amount that the input does not show.
    Unsized,
}

impl Heap {
    /// Whether any of this JSON could declare a heap. Nearly none does, and is then not decoded.
    pub(crate) fn may_be_in(json: &str) -> bool {
        ["-Xm", "-XX:Max", "MEMLIMIT", "--max", "_OPT", "JVM_ARGS"]
            .iter()
            .any(|it| json.contains(it))
    }

    /// The largest that a command line, or a variable written as `NAME=value`, declares.
    pub(crate) fn in_text(text: &str) -> Option<Self> {
        let sizes = SIZES.iter().flat_map(|flag| {
            let is_in_mebibytes = flag.starts_with("--");
            text.split(flag).skip(1).filter_map(move |rest| Self::parse(rest, is_in_mebibytes))
        });
        sizes.chain(SHARES.iter().any(|it| text.contains(it)).then_some(Self::Unsized)).max()
    }

    /// For a variable whose value comes from elsewhere.
    pub(crate) fn in_reference(name: &str) -> Option<Self> {
        OPTIONS.iter().any(|end| name.ends_with(end)).then_some(Self::Unsized)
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
