//! Prometheus' reply to `query_range`.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};

use crate::Error;
use crate::error::Place;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub series: Vec<Series>,
    /// PromQL's remarks on the query, which do not mean that data is missing.
    pub warnings: Vec<String>,
    /// The words in which the server says that data is missing.
    pub missing: Vec<String>,
    /// Prometheus does not repeat the query, but tools that save its replies do.
    pub query: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    pub labels: BTreeMap<String, String>,
    /// Unix seconds, and a value that may be NaN or infinite.
    pub points: Vec<(f64, f64)>,
}

impl Series {
    /// Empty if it is absent, as in PromQL.
    pub fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}

/// A reply that reports a failure is an error. An instant query's series have one point each.
pub fn parse_query_range(json: &[u8]) -> Result<Reply, Error> {
    serde_json::from_slice::<Envelope>(json).map_err(malformed)?.open()
}

/// A file may hold several replies, one after the other.
pub fn each_reply(json: &str) -> impl Iterator<Item = Result<Reply, Error>> {
    let envelopes = serde_json::Deserializer::from_str(json).into_iter::<Envelope>();
    envelopes.map(|envelope| envelope.map_err(malformed)?.open())
}

fn malformed(error: serde_json::Error) -> Error {
    let place = Place { line: error.line().max(1), column: error.column().max(1) };
    if error.is_eof() {
        return Error::cut_short("the reply ends too soon").at(place);
    }
    let text = error.to_string();
    let cause = text.split(" at line ").next().unwrap_or_default();
    not_a_reply(cause).at(place)
}

fn not_a_reply(cause: &str) -> Error {
    Error::new(format!("this is not Prometheus' reply to `query_range`: {cause}"))
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `status` and `data`")]
struct Envelope {
    status: Option<String>,
    error: Option<String>,
    warnings: Option<Vec<String>>,
    #[serde(rename = "isPartial")]
    is_partial: Option<bool>,
    query: Option<String>,
    data: Option<Data>,
}

#[derive(Deserialize)]
struct Data {
    result: Option<Vec<RawSeries>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a series with `metric` and `values`")]
struct RawSeries {
    #[serde(default)]
    metric: BTreeMap<String, String>,
    #[serde(default)]
    values: Vec<(f64, Value)>,
    value: Option<(f64, Value)>,
}

impl Envelope {
    fn open(self) -> Result<Reply, Error> {
        if self.status.as_deref() == Some("error") {
            let why = self.error.unwrap_or_default();
            return Err(Error::new(format!("Prometheus refused the query: {why}")));
        }
        let data = self.data.ok_or_else(|| not_a_reply("it has no `data`"))?;
        let series = data.result.unwrap_or_default().into_iter().map(|raw| {
            let points = raw.values.into_iter().chain(raw.value);
            Series { labels: raw.metric, points: points.map(|(time, it)| (time, it.0)).collect() }
        });
        // Thanos, Mimir, Cortex and remote read pass on a store's error in its own words.
        let is_remark =
            |text: &String| text.contains("PromQL info") || text.contains("PromQL warn");
        let (warnings, mut missing): (_, Vec<_>) =
            self.warnings.into_iter().flatten().partition(is_remark);
        missing.extend((self.is_partial == Some(true)).then(|| "\"isPartial\": true".to_owned()));
        Ok(Reply { series: series.collect(), warnings, missing, query: self.query })
    }
}

/// A number in quotes, or without them after a tool such as `jq` has been at it.
struct Value(f64);

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor).map(Self)
    }
}

struct ValueVisitor;

impl Visitor<'_> for ValueVisitor {
    type Value = f64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<f64, E> {
        text.parse().map_err(|_| E::invalid_value(de::Unexpected::Str(text), &self))
    }

    fn visit_f64<E>(self, number: f64) -> Result<f64, E> {
        Ok(number)
    }

    fn visit_u64<E>(self, number: u64) -> Result<f64, E> {
        Ok(number as f64)
    }
}
