//! Kubernetes' notation for quantities.

use std::str::FromStr;

use smallvec::SmallVec;

use super::Quantity;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a quantity")]
pub struct NotAQuantity {
    text: String,
}

#[derive(Clone, Copy)]
enum Scale {
    PowerOfTen(i64),
    PowerOfTwo(u32),
}

/// Rounds away from zero to a thousandth, as the API server does.
impl FromStr for Quantity {
    type Err = NotAQuantity;

    fn from_str(text: &str) -> Result<Self, NotAQuantity> {
        parse(text.trim()).ok_or_else(|| NotAQuantity { text: text.chars().take(60).collect() })
    }
}

fn parse(text: &str) -> Option<Quantity> {
    if text.is_empty() {
        return None;
    }
    let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
    let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    let mut digits: SmallVec<[u8; 32]> =
        whole.bytes().chain(fraction.bytes()).rev().map(|digit| digit - b'0').collect();
    let to_millis = 3 - fraction.len() as i64;
    let amount = match scale(suffix)? {
        Scale::PowerOfTen(power) => shift(&digits, to_millis.saturating_add(power)),
        Scale::PowerOfTwo(power) => {
            multiply(&mut digits, 1 << power);
            shift(&digits, to_millis).min(Quantity::from_units(i64::MAX.into()))
        }
    };
    Some(if text.starts_with('-') { Quantity::ZERO - amount } else { amount })
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn scale(suffix: &str) -> Option<Scale> {
    Some(match suffix {
        "n" => Scale::PowerOfTen(-9),
        "u" => Scale::PowerOfTen(-6),
        "m" => Scale::PowerOfTen(-3),
        "" => Scale::PowerOfTen(0),
        "k" => Scale::PowerOfTen(3),
        "M" => Scale::PowerOfTen(6),
        "G" => Scale::PowerOfTen(9),
        "T" => Scale::PowerOfTen(12),
        "P" => Scale::PowerOfTen(15),
        "E" => Scale::PowerOfTen(18),
        "Ki" => Scale::PowerOfTwo(10),
        "Mi" => Scale::PowerOfTwo(20),
        "Gi" => Scale::PowerOfTwo(30),
        "Ti" => Scale::PowerOfTwo(40),
        "Pi" => Scale::PowerOfTwo(50),
        "Ei" => Scale::PowerOfTwo(60),
        _ => Scale::PowerOfTen(suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
    })
}

/// Long multiplication on decimal digits, the least significant first, so any length stays exact.
fn multiply(digits: &mut SmallVec<[u8; 32]>, factor: u64) {
    let mut carry = 0;
    for digit in digits.iter_mut() {
        carry += u64::from(*digit) * factor;
        *digit = (carry % 10) as u8;
        carry /= 10;
    }
    while carry > 0 {
        digits.push((carry % 10) as u8);
        carry /= 10;
    }
}

/// `digits` times ten to the `power`, in thousandths, rounded up and capped.
fn shift(digits: &[u8], power: i64) -> Quantity {
    let cut = power.min(0).unsigned_abs().min(digits.len() as u64) as usize;
    let (dropped, kept) = digits.split_at(cut);
    let append =
        |millis: i128, digit: u8| (millis * 10 + i128::from(digit)).min(Quantity::LARGEST.0);
    let zeros = std::iter::repeat_n(0, power.clamp(0, 30) as usize);
    let millis = kept.iter().rev().copied().chain(zeros).fold(0, append);
    let inexact = dropped.iter().any(|&digit| digit != 0);
    Quantity(millis + i128::from(inexact)).min(Quantity::LARGEST)
}

impl NotAQuantity {
    /// What the writer probably meant.
    pub fn help(&self) -> String {
        let text = self.text.trim();
        let is_numeric = |letter: char| letter.is_ascii_digit() || letter == '.';
        let (number, unit) = text.split_at(text.find(|c| !is_numeric(c)).unwrap_or(text.len()));
        let unit = unit.trim();
        let general = || "write a number with an optional suffix, such as 250m, 2 or 512Mi".into();
        if number.parse::<f64>().is_err() {
            return general();
        }
        if unit == "m" {
            return format!("write {number}m");
        }
        match unit.to_ascii_uppercase().trim_end_matches(['B', 'I']) {
            "K" => format!("write {number}Ki or {number}k"),
            prefix @ ("M" | "G" | "T" | "P" | "E") => {
                format!("write {number}{prefix}i or {number}{prefix}")
            }
            "" | "CPU" | "CPUS" | "CORE" | "CORES" => format!("write {number}"),
            _ => general(),
        }
    }
}
