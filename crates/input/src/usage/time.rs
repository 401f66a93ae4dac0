//! Dates and times, as programs and spreadsheets spell them.

use std::ops::Range;

use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::habit::Habit;
use crate::Error;

/// In Unix seconds, from 1973 to 2286. Smaller numbers are a spreadsheet's days, or durations.
pub const PLAUSIBLE: Range<i64> = 100_000_000..10_000_000_000;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Copy)]
pub struct Moment {
    /// In Unix seconds; `None` until it is known whether the day or the month comes first.
    pub time: Option<i64>,
    pub has_zone: bool,
}

#[derive(Default)]
struct Clock {
    parts: [i64; 3],
    /// In seconds.
    offset: Option<i64>,
    /// `date` writes it last.
    year: Option<i64>,
}

pub fn parse(text: &str, day_first: &mut Habit) -> Option<Moment> {
    let (digits, rest) = span(text, u8::is_ascii_digit);
    let is_fraction = |rest| skip_fraction(rest).is_empty();
    let moment = match digits.len() {
        8 | 12 | 14 => packed(digits, rest)?,
        length @ (9 | 10 | 13 | 16 | 19) if is_fraction(rest) => {
            Moment { time: Some(digits[..length.min(10)].parse().ok()?), has_zone: true }
        }
        _ => {
            let start = text.find(':').map_or(text.len(), |colon| {
                text[..colon].trim_end_matches(|letter: char| letter.is_ascii_digit()).len()
            });
            let clock = clock(&text[start..])?;
            match date(&text[..start], clock.year, day_first)? {
                Some(date) => join(date, &clock)?,
                None => Moment { time: None, has_zone: clock.offset.is_some() },
            }
        }
    };
    moment.time.is_none_or(|time| PLAUSIBLE.contains(&time)).then_some(moment)
}

pub fn unreadable(text: &str) -> Error {
    let cause = match text {
        "" => "the row has no time".to_owned(),
        _ => format!("\"{text}\" is not a time that can be read for certain"),
    };
    Error::new(cause).help(
        "write 2026-03-04T10:00:00Z or Unix seconds; a year needs four digits, \
         and a zone other than UTC an offset such as +01:00",
    )
}

pub fn ambiguous(text: &str) -> Error {
    Error::new(format!("\"{text}\" is ambiguous: the day or the month could come first"))
        .help("write dates with the year first, as in 2026-03-04T10:00:00Z")
}

fn join([year, month, day]: [i64; 3], clock: &Clock) -> Option<Moment> {
    let small = |number: i64| i8::try_from(number).ok();
    let [hour, minute, second] = clock.parts;
    // A leap second.
    let second = if second == 60 { 59 } else { second };
    let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(small);
    let civil = DateTime::new(year.try_into().ok()?, month?, day?, hour?, minute?, second?, 0);
    let time = Offset::UTC.to_timestamp(civil.ok()?).ok()?.as_second() - clock.offset.unwrap_or(0);
    Some(Moment { time: Some(time), has_zone: clock.offset.is_some() })
}

/// `20260304100000` or `20260304T100000Z`.
fn packed(digits: &str, rest: &str) -> Option<Moment> {
    let (date, time) = digits.split_at(8);
    let (time, rest) = match rest.strip_prefix(['T', ' ']) {
        Some(rest) if time.is_empty() => span(rest, u8::is_ascii_digit),
        _ => (time, rest),
    };
    let (date, number) = (date.parse::<i64>().ok()?, time.parse::<i64>().unwrap_or(0));
    let time = match time.len() {
        0 | 6 => number,
        4 => number * 100,
        _ => return None,
    };
    let pairs = |number: i64| [number / 10_000, number / 100 % 100, number % 100];
    join(pairs(date), &after_clock(pairs(time), rest)?)
}

fn clock(mut text: &str) -> Option<Clock> {
    let mut parts = [0; 3];
    if text.is_empty() {
        return Some(Clock::default());
    }
    (parts[0], text) = number(text)?;
    for part in &mut parts[1..] {
        if let Some(rest) = text.strip_prefix(':') {
            (*part, text) = number(rest)?;
        }
    }
    after_clock(parts, text)
}

fn after_clock(parts: [i64; 3], text: &str) -> Option<Clock> {
    let mut clock = Clock { parts, ..Clock::default() };
    let (mut text, mut has_number) = (skip_fraction(text).trim_start(), false);
    while !text.is_empty() {
        let (word, rest) = span(text, u8::is_ascii_alphabetic);
        let is = |name: &str| word.eq_ignore_ascii_case(name);
        text = if is("z") || is("utc") || is("gmt") {
            clock.offset.get_or_insert(0);
            rest
        } else if (is("am") || is("pm")) && (1..=12).contains(&clock.parts[0]) {
            clock.parts[0] = clock.parts[0] % 12 + if is("pm") { 12 } else { 0 };
            rest
        } else if has_number && (!word.is_empty() || text.starts_with(['[', '('])) {
            // The name of a zone says no more than its offset has.
            ""
        } else if let Some(rest) = text.strip_prefix(['+', '-']).filter(|_| !has_number) {
            let (seconds, rest) = offset(rest)?;
            clock.offset = Some(if text.starts_with('-') { -seconds } else { seconds });
            has_number = true;
            rest
        } else {
            let (year, rest) = number(text)?;
            clock.year = Some(year);
            rest
        }
        .trim_start();
    }
    Some(clock)
}

fn offset(text: &str) -> Option<(i64, &str)> {
    let (first, rest) = number(text)?;
    let (hours, (minutes, rest)) = match rest.strip_prefix(':') {
        Some(rest) => (first, number(rest)?),
        None if text.len() - rest.len() > 2 => (first / 100, (first % 100, rest)),
        None => (first, (0, rest)),
    };
    (hours < 24 && minutes < 60).then_some((hours * 3600 + minutes * 60, rest))
}

/// The year, the month and the day; `Some(None)` while their order is in doubt.
fn date(text: &str, year: Option<i64>, day_first: &mut Habit) -> Option<Option<[i64; 3]>> {
    let (mut numbers, mut count, mut month) = ([0; 4], 0, None);
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches([' ', '-', '/', '.', ',', '_', '\u{A0}']);
        let (word, after) = span(rest, u8::is_ascii_alphabetic);
        let opens = |name: &&str| {
            word.len() >= 3
                && name.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word))
        };
        if rest.is_empty() {
            break;
        } else if word.is_empty() {
            (*numbers.get_mut(count)?, rest) = number(rest)?;
            count += 1;
            continue;
        } else if !(matches!(word, "T" | "t" | "at") || WEEKDAYS.iter().any(opens)) {
            month = Some(MONTHS.iter().position(opens)? as i64 + 1);
        }
        rest = after;
    }
    let date = match (&numbers[..count], month, year) {
        (&[year @ 1000..=9999, month, day], None, None) => [year, month, day],
        (&[day, year @ 1000..=9999] | &[year @ 1000..=9999, day], Some(month), None)
        | (&[day], Some(month), Some(year)) => [year, month, day],
        (&[first, second, year @ 1000..=9999], None, None) => {
            // Where dates have points in them, the day comes first.
            let is_day_first = if first == second || text.contains('.') {
                true
            } else if first.max(second) > 12 {
                day_first.show(first > 12);
                first > 12
            } else {
                let Some(answer) = day_first.ask() else { return Some(None) };
                answer
            };
            if is_day_first { [year, second, first] } else { [year, first, second] }
        }
        _ => return None,
    };
    Some(Some(date))
}

fn span(text: &str, belongs: impl Fn(&u8) -> bool) -> (&str, &str) {
    text.split_at(text.bytes().take_while(belongs).count())
}

fn number(text: &str) -> Option<(i64, &str)> {
    let (digits, rest) = span(text, u8::is_ascii_digit);
    let value = || digits.bytes().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
    (1..=4).contains(&digits.len()).then(|| (value(), rest))
}

fn skip_fraction(text: &str) -> &str {
    text.strip_prefix(['.', ',']).map_or(text, |rest| span(rest, u8::is_ascii_digit).1)
}
