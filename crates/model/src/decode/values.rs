//! The types of value that API objects are made of. Null reads as the type's zero.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::fault::{Fault, Read, excerpt};
use super::reader::{Reader, loose_fields};
use super::repeats::unless_repeated;
use crate::{Labels, NotAQuantity, Quantity, Resources, Text};

impl<'a> Reader<'a> {
    pub fn string(&mut self) -> Read<Cow<'a, str>> {
        match self.peek() {
            b'"' => self.quoted(),
            _ if self.null() => Ok(Cow::Borrowed("")),
            _ => Err(self.wrong_type("a string")),
        }
    }

    pub fn text(&mut self) -> Read<Text> {
        self.string().map(Text::new)
    }

    pub fn non_empty_text(&mut self) -> Read<Option<Text>> {
        Ok(Some(self.text()?).filter(|text| !text.is_empty()))
    }

    pub fn texts(&mut self) -> Read<Vec<Text>> {
        self.list(Self::text)
    }

    pub fn boolean(&mut self) -> Read<bool> {
        if !matches!(self.peek(), b't' | b'f' | b'n') {
            return Err(self.wrong_type("true or false"));
        }
        Ok(self.bare()? == "true")
    }

    /// A number that may have a fraction.
    pub fn number(&mut self) -> Read<f64> {
        if !matches!(self.peek(), b'-' | b'0'..=b'9' | b'n') {
            return Err(self.wrong_type("a number"));
        }
        Ok(self.bare()?.parse().unwrap_or_default())
    }

    /// `3.0` counts as whole, since kubectl sends it as `3`.
    pub fn integer<T>(&mut self, range: RangeInclusive<T>) -> Read<T>
    where
        T: TryFrom<i64> + PartialOrd + std::fmt::Display,
    {
        let at = self.offset();
        let number = self.number()?;
        let problem = match T::try_from(number as i64) {
            _ if number.fract() != 0.0 => "a whole number".to_owned(),
            Ok(whole) if range.contains(&whole) => return Ok(whole),
            Ok(whole) if whole < *range.start() => format!("at least {}", range.start()),
            Err(_) if number < 0.0 => format!("at least {}", range.start()),
            _ => format!("at most {}", range.end()),
        };
        Err(Fault::in_field(at, format!("must be {problem}, not {number}"))
            .well_formed(number.fract() == 0.0))
    }

    /// A number of things, which the API keeps in 32 signed bits.
    pub fn count(&mut self) -> Read<Option<u32>> {
        self.optional(|r| r.integer(0..=i32::MAX.unsigned_abs()))
    }

    /// Unix seconds. A time never changes a verdict, so one that is unreadable counts as absent.
    pub fn time(&mut self) -> Read<Option<i64>> {
        Ok(self.string_or_skip()?.parse().ok().map(jiff::Timestamp::as_second))
    }

    /// A string, or nothing for a value of any other type.
    pub fn string_or_skip(&mut self) -> Read<Cow<'a, str>> {
        if self.peek() == b'"' { self.quoted() } else { self.skip().map(|()| Cow::Borrowed("")) }
    }

    /// A string, or the digits of which YAML has made a number; else nothing.
    pub fn word_or_skip(&mut self) -> Read<Cow<'a, str>> {
        let is_bare = matches!(self.peek(), b'0'..=b'9' | b't' | b'f');
        if is_bare { self.bare().map(Cow::Borrowed) } else { self.string_or_skip() }
    }

    /// A boolean, or `None` for a value of any other type.
    pub fn flag(&mut self) -> Read<Option<bool>> {
        let flag = matches!(self.peek(), b't' | b'f').then(|| self.peek() == b't');
        self.skip().map(|()| flag)
    }

    /// The items of a list; a value of any other type has none.
    pub fn loose_items(&mut self, read: impl FnMut(&mut Self) -> Read<()>) -> Read<()> {
        if self.peek() == b'[' { self.items(read) } else { self.skip() }
    }

    /// One string of a mapping, or nothing if either has another type.
    pub fn loose_field(&mut self, name: &str) -> Read<Cow<'a, str>> {
        let (r, mut value) = (self, Cow::Borrowed(""));
        loose_fields!(r { key if key == name => value = r.string_or_skip()? });
        Ok(value)
    }

    /// What `read` gives, or the default for a damaged value.
    pub fn or_default<T: Default>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        Ok(read(&mut self.defer()?).unwrap_or_default())
    }

    /// One of a set of words; `None` for the empty string.
    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Read<Option<T>> {
        let at = self.offset();
        let word = self.string()?;
        match choices.iter().find(|(name, _)| *name == word) {
            Some(&(_, choice)) => Ok(Some(choice)),
            None if word.is_empty() => Ok(None),
            None => {
                let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
                let meant = names.iter().find(|name| name.eq_ignore_ascii_case(&word));
                let help = match meant {
                    Some(name) => format!("write {name}"),
                    None => format!("write one of {}", names.join(", ")),
                };
                let fault = Fault::in_field(at, format!("cannot be {}", excerpt(&word)));
                // No release will have two words that differ only by case.
                Err(fault.help(help).unknown_value(meant.is_none()))
            }
        }
    }

    pub fn quantity(&mut self) -> Read<Quantity> {
        let start = self.clone();
        let amount = self.signed_quantity()?;
        if amount < Quantity::ZERO {
            let text = excerpt(start.up_to(self.offset()).trim_matches('"'));
            let fault = Fault::in_field(start.offset(), format!("must be at least 0, not {text}"));
            return Err(fault.well_formed(true));
        }
        Ok(amount)
    }

    /// For a field whose sign the API server does not check.
    pub fn signed_quantity(&mut self) -> Read<Quantity> {
        let at = self.offset();
        let text = match self.peek() {
            b'"' => self.quoted()?,
            b'-' | b'0'..=b'9' => Cow::Borrowed(self.bare()?),
            _ if self.null() => return Ok(Quantity::ZERO),
            _ => return Err(self.wrong_type("a quantity")),
        };
        text.parse()
            .map_err(|error: NotAQuantity| Fault::new(at, error.to_string()).help(error.help()))
    }

    pub fn signed_resources(&mut self) -> Read<Resources> {
        let mut resources = Resources::default();
        self.fields(|r, name| r.signed_quantity().map(|amount| resources.set(name, amount)))?;
        Ok(resources)
    }

    /// A container's status may hold a negative amount, which counts for nothing.
    pub fn reported_resources(&mut self) -> Read<Resources> {
        let mut resources = Resources::default();
        self.fields(|r, name| {
            r.signed_quantity().map(|amount| resources.set(name, amount.max(Quantity::ZERO)))
        })?;
        Ok(resources)
    }

    /// `None` for an invalid value in a stored object.
    pub fn if_valid<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<Option<T>> {
        let start = self.clone();
        match read(self) {
            Err(fault) if fault.is_well_formed() && !self.is_manifest => {
                *self = start;
                self.skip().map(|()| None)
            }
            read => read.map(Some),
        }
    }

    pub fn resources(&mut self) -> Read<Resources> {
        self.resources_named(|_, _| Ok(()))
    }

    /// `check` is given each name, and where its amount is.
    pub fn resources_named(&mut self, check: impl Fn(&str, usize) -> Read<()>) -> Read<Resources> {
        let mut resources = Resources::default();
        self.fields(|r, name| {
            check(name, r.offset())?;
            resources.set(name, r.quantity()?);
            Ok(())
        })?;
        Ok(resources)
    }

    pub fn labels(&mut self) -> Read<Labels> {
        unless_repeated!(self, Labels, |r| {
            let mut pairs = SmallVec::<[(Text, Text); 12]>::new();
            r.fields(|r, key| r.text().map(|value| pairs.push((key.into(), value))))?;
            Ok(pairs.into_iter().collect())
        })
    }

    pub fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<Option<T>> {
        if self.null() { Ok(None) } else { read(self).map(Some) }
    }

    pub fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Read<T>) -> Read<Vec<T>> {
        self.filtered_list(|r| read(r).map(Some))
    }

    /// The result has no spare capacity, since it may be kept for each of millions of pods.
    pub fn filtered_list<T>(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Read<Option<T>>,
    ) -> Read<Vec<T>> {
        let mut list = SmallVec::<[T; 4]>::new();
        self.items(|r| read(r).map(|item| list.extend(item)))?;
        Ok(list.into_boxed_slice().into_vec())
    }

    /// The one field that matters in an object.
    pub fn field<T: Default>(
        &mut self,
        name: &str,
        mut read: impl FnMut(&mut Self) -> Read<T>,
    ) -> Read<T> {
        let mut value = T::default();
        self.fields(|r, key| if key == name { read(r).map(|read| value = read) } else { Ok(()) })?;
        Ok(value)
    }

    #[cold]
    pub fn wrong_type(&self, wanted: &str) -> Fault {
        let mut ahead = self.clone();
        let described = match self.peek() {
            b'{' => Ok(("a mapping".to_owned(), None)),
            b'[' => Ok(("a list".to_owned(), None)),
            b'"' => ahead.quoted().map(|text| {
                let fits_unquoted = match wanted {
                    "a number" => text.parse::<i64>().is_ok(),
                    "true or false" => text.parse::<bool>().is_ok(),
                    _ => false,
                };
                let help = fits_unquoted.then(|| format!("write {text} without quotes"));
                (format!("the string {}", excerpt(&text)), help)
            }),
            _ => ahead.bare().map(|word| {
                (word.to_owned(), (wanted == "a string").then(|| "put it in quotes".to_owned()))
            }),
        };
        match described {
            Ok((found, help)) => {
                Fault::in_field(self.offset(), format!("must be {wanted}, not {found}")).help(help)
            }
            Err(malformed) => malformed,
        }
    }
}
