//! Finds where an object or an array ends by its quotes and brackets alone, 64 bytes at a time.

use multiversion::multiversion;
use wide::u8x16;

const BLOCK: usize = 64;
/// The one bit in which `{` differs from `[`, and `}` from `]`.
const CURLY: u8 = 0x20;

/// The offset after the bracket that closes the one at `at`. No grammar is checked.
#[multiversion(targets("x86_64+avx2+popcnt+bmi1"))]
pub(super) fn closing(json: &[u8], at: usize) -> Option<usize> {
    let (blocks, rest) = json[at..].as_chunks::<BLOCK>();
    let (mut depth, mut in_string, mut is_escaped) = (0, 0, false);
    let mut padded = [0; BLOCK];
    for index in 0..=blocks.len() {
        let block = blocks.get(index).unwrap_or_else(|| {
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        let mut escaped = u64::from(is_escaped);
        let mut backslashes = positions(block, 0, b'\\') & !escaped;
        is_escaped = false;
        while backslashes != 0 {
            let first = backslashes & backslashes.wrapping_neg();
            (escaped, is_escaped) = (escaped | first << 1, first >> 63 == 1);
            backslashes &= !(first | first << 1);
        }
        let mut quoted = positions(block, 0, b'"') & !escaped;
        for shift in [1, 2, 4, 8, 16, 32] {
            quoted ^= quoted << shift;
        }
        quoted ^= in_string;
        in_string = (quoted as i64 >> 63) as u64;

        let opens = positions(block, CURLY, b'{') & !quoted;
        let mut closes = positions(block, CURLY, b'}') & !quoted;
        let mut closed =
            if depth > closes.count_ones() { std::mem::take(&mut closes).count_ones() } else { 0 };
        while closes != 0 {
            let offset = closes.trailing_zeros();
            closed += 1;
            if closed >= depth + (opens & ((1 << offset) - 1)).count_ones() {
                return Some(at + index * BLOCK + offset as usize + 1);
            }
            closes &= closes - 1;
        }
        depth = depth.checked_add(opens.count_ones()).filter(|it| *it < u32::MAX / 2)? - closed;
    }
    None
}

/// A bit for each byte that equals `wanted` once the bits of `ignored` are set in it.
#[inline(always)]
fn positions(block: &[u8; BLOCK], ignored: u8, wanted: u8) -> u64 {
    let mut found = 0;
    for (at, lane) in block.as_chunks::<16>().0.iter().enumerate() {
        let equal =
            (u8x16::from_array(*lane) | u8x16::splat(ignored)).simd_eq(u8x16::splat(wanted));
        found |= u64::from(equal.to_bitmask()) << (16 * at);
    }
    found
}
