//! Dates and times, as programs and spreadsheets spell them.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use super::habit::Habit;
use crate::Error;

/// In Unix seconds, from 1973 to 2286. Smaller numbers are a spreadsheet's days, or durations.
pub const PLAUSIBLE: Range<i64> = 100_000_000..10_000_000_000;

const PACKED: [&str; 3] = ["%Y%m%d%H%M%S", "%Y%m%d%H%M", "%Y%m%d"];
/// A space stands for any separator, and `%b` for a month's name at any length.
const DATES: [&str; 5] = ["%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d"];
const DAY_FIRST: &str = "%d %m %Y";
const MONTH_FIRST: &str = "%m %d %Y";
const CLOCKS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
const FILLERS: [&str; 9] = ["t", "at", "mon", "tue", "wed", "thu", "fri", "sat", "sun"];

#[derive(Clone, Copy)]
pub struct Moment {
    /// In Unix seconds; `None` until it is known whether the day or the month comes first.
    pub time: Option<i64>,
    pub has_zone: bool,
}

pub fn parse(text: &str, day_first: &mut Habit) -> Option<Moment> {
    let (digits, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let is_number = digits.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    let exact = |seconds| Moment { time: Some(seconds), has_zone: true };
    let moment = match digits.len() {
        // Unix seconds, or their thousandths, millionths or billionths.
        length @ (9 | 10 | 13 | 16 | 19) if is_number => {
            exact(digits[..length.min(10)].parse().ok()?)
        }
        8 | 12 | 14 if is_number => {
            moment(PACKED.iter().find_map(|format| DateTime::strptime(format, digits).ok()), None)?
        }
        _ => match text.parse::<Timestamp>() {
            Ok(time) => exact(time.as_second()),
            Err(_)
                if !text.contains('[')
                    && let Ok(civil) = text.parse() =>
            {
                moment(Some(civil), None)?
            }
            Err(_) => by_formats(text, day_first)?,
        },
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

fn moment(civil: Option<DateTime>, zone: Option<TimeZone>) -> Option<Moment> {
    let time = zone.as_ref().unwrap_or(&TimeZone::UTC).to_timestamp(civil?).ok()?;
    Some(Moment { time: Some(time.as_second()), has_zone: zone.is_some() })
}

fn by_formats(text: &str, day_first: &mut Habit) -> Option<Moment> {
    let hour = |colon| text[..colon].trim_end_matches(|letter: char| letter.is_ascii_digit()).len();
    let (date_text, rest) = text.split_at(text.find(':').map_or(text.len(), hour));
    let (time, rest) = if rest.is_empty() { (Time::midnight(), "") } else { clock(rest)? };
    // `date` writes the year last.
    let is_year = |word: &str| word.len() == 4 && word.bytes().all(|byte| byte.is_ascii_digit());
    let (rest, year) =
        rest.rsplit_once(' ').filter(|(_, last)| is_year(last)).unwrap_or((rest, ""));
    let zone = zone(rest.trim())?;
    match date(&format!("{date_text} {year}"), day_first)? {
        Some(date) => moment(Some(date.to_datetime(time)), zone),
        None => Some(Moment { time: None, has_zone: zone.is_some() }),
    }
}

/// With the text that follows it.
fn clock(text: &str) -> Option<(Time, &str)> {
    CLOCKS.iter().find_map(|format| {
        let (parsed, length) = BrokenDownTime::parse_prefix(format, text.replace(',', ".")).ok()?;
        Some((parsed.to_time().ok()?, text.get(length..)?))
    })
}

/// `Some(None)` if there is none. A name after an offset says no more than the offset.
fn zone(text: &str) -> Option<Option<TimeZone>> {
    let upper = text.to_ascii_uppercase();
    let offset =
        ["UTC", "GMT", "Z"].iter().find_map(|name| upper.strip_prefix(name)).unwrap_or(&upper);
    match offset.trim_start().split([' ', '[', '(']).next()? {
        "" => Some((!text.is_empty()).then_some(TimeZone::UTC)).filter(|_| offset.is_empty()),
        offset => {
            let (sign, amount) =
                (offset.get(..1).filter(|sign| matches!(*sign, "+" | "-"))?, &offset[1..]);
            let zero = if amount.split(':').next()?.len() % 2 == 1 { "0" } else { "" };
            DateTimeParser::new().parse_time_zone(format!("{sign}{zero}{amount}")).ok().map(Some)
        }
    }
}

/// `Some(None)` while the order of the day and the month is in doubt.
fn date(text: &str, day_first: &mut Habit) -> Option<Option<Date>> {
    // In `2026-03-04T`, nothing parts the `T` from the day.
    let lower = text.trim().trim_end_matches('T').to_ascii_lowercase();
    let words = lower.split([' ', '-', '/', '.', ',', '_', '\u{A0}']);
    let shortened = |word| match word {
        _ if str::starts_with(word, char::is_alphabetic) => word.get(..3).unwrap_or(word),
        _ => word,
    };
    let words = words.map(shortened).filter(|word| !word.is_empty() && !FILLERS.contains(word));
    let plain = Vec::from_iter(words).join(" ");
    let read =
        |format: &str| Date::strptime(format, &plain).ok().filter(|date| date.year() >= 1000);
    // A format's space also matches nothing, so a date without separators must be in full.
    if plain.len() < 8 {
        return None;
    }
    if let Some(date) = DATES.into_iter().find_map(read) {
        return Some(Some(date));
    }
    match (read(DAY_FIRST), read(MONTH_FIRST)) {
        // Where dates have points in them, the day comes first.
        (by_day, by_month) if text.contains('.') || by_day == by_month => by_day.map(Some),
        (Some(by_day), Some(by_month)) => {
            Some(day_first.ask().map(|is_so| if is_so { by_day } else { by_month }))
        }
        (by_day, by_month) => {
            day_first.show(by_day.is_some());
            Some(by_day.or(by_month))
        }
    }
}
