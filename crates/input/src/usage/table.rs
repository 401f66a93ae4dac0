//! Samples from the rows of a table.

use hashbrown::HashMap;
use kubefit_model::Sample;

use super::amount::{self, Amount, Amounts};
use super::clusters::{Scope, scoped_labels};
use super::habit::Habits;
use super::header::{self, Header, Shape};
use super::measure::{Measure, Metric};
use super::notes::{Notes, Remark};
use super::order::{Order, Target};
use super::pod_name::has_random_ending;
use super::series::{Owner, parse_legend};
use super::signal::Signal;
use super::throttling::Throttling;
use super::time::{self, Moment};
use crate::Error;
use crate::records::{Records, Start};
use crate::text::Window;

/// Where the values of a series go.
#[derive(Clone, Copy)]
enum Fate {
    Kept(Target, Option<Measure>),
    Throttling(Target, Signal),
    NotAContainer,
    NotUsage,
}

struct Table<'a, 'w, 'o> {
    file: &'a str,
    records: Records<'w>,
    amounts: Amounts,
    habits: &'a mut Habits,
    order: &'a mut Order<'o>,
    throttling: &'a mut Throttling,
    notes: &'a mut Notes,
    /// By legend, with the index of its labels.
    fates: HashMap<String, (Fate, usize)>,
    labels: Vec<Vec<(String, Scope, String)>>,
    /// In a file sorted by time, most rows repeat the time of the row before.
    last_time: (String, Option<Moment>),
    lacks_zone: bool,
    gaps: u64,
    pauses: u64,
}

pub fn read(
    file: &str,
    window: Window<'_>,
    start: Start,
    habits: &mut Habits,
    order: &mut Order<'_>,
    throttling: &mut Throttling,
    notes: &mut Notes,
) -> Result<(), Error> {
    let (records, amounts) = (Records::new(window, start), Amounts::new(start.separator));
    let (fates, labels, last_time, lacks_zone, gaps, pauses) = Default::default();
    let mut table = Table {
        file,
        records,
        amounts,
        habits,
        order,
        throttling,
        notes,
        fates,
        labels,
        last_time,
        lacks_zone,
        gaps,
        pauses,
    };
    // Files that were joined have a header each.
    let mut has_header = table.records.advance()?;
    while has_header {
        has_header = table.section()?;
    }
    let Table { amounts, lacks_zone, gaps, pauses, .. } = table;
    habits.day_first.settle()?;
    habits.decimal_comma.settle()?;
    notes.add(Remark::NoUnit, amounts.bare.check()?.into(), file);
    notes.add(Remark::NoZone, lacks_zone.into(), file);
    notes.add(Remark::OtherLine, start.titles, file);
    notes.add(Remark::Gap, gaps, file);
    notes.add(Remark::NotAContainer, pauses, file);
    Ok(())
}

impl Table<'_, '_, '_> {
    /// Reads from a header to the next one, and says whether there is one.
    fn section(&mut self) -> Result<bool, Error> {
        let header = Header::parse(&self.records.cells, self.file);
        let header = &header.map_err(|error| error.at(self.records.place(0)))?;
        let mut series = Vec::new();
        match &header.shape {
            Shape::Rows(columns) => {
                columns
                    .ignored
                    .iter()
                    .for_each(|&at| self.notes.add(Remark::OtherColumn, 1, &header.names[at]));
            }
            Shape::Wide => {
                let is_series = |&at: &usize| {
                    at != header.time && Some(at) != header.date && !header.names[at].is_empty()
                };
                for at in (0..header.names.len()).filter(is_series) {
                    series.push((at, self.fate(at)?));
                }
            }
            Shape::Legends { .. } => {}
        }
        while self.records.advance()? {
            if let Some(moment) = self.moment(header) {
                self.check_width(header)?;
                self.row(header, moment, &series)?;
            } else if header::is_header(&self.records.cells) {
                return Ok(true);
            } else if self.records.cell(0).starts_with('#')
                || self.records.cell(0).starts_with("sep=")
            {
                self.notes.add(Remark::OtherLine, 1, self.file);
            } else if !self.records.cells.as_slice().trim().is_empty() {
                self.check_width(header)?;
                return Err(locate(
                    time::unreadable(&self.last_time.0),
                    &self.records,
                    header,
                    header.time,
                ));
            }
        }
        Ok(false)
    }

    fn moment(&mut self, header: &Header) -> Option<Moment> {
        let (text, moment) = &mut self.last_time;
        let cell = self.records.cell(header.time);
        if cell != text || header.date.is_some() {
            text.clear();
            let is_clock = || cell.find(':').is_some_and(|colon| colon <= 2);
            if let Some(date) = header.date.filter(|_| is_clock()) {
                text.extend([self.records.cell(date), " "]);
            }
            text.push_str(cell);
            *moment = time::parse(text, &mut self.habits.day_first);
            self.lacks_zone |= moment.is_some_and(|it| !it.has_zone);
            self.habits
                .day_first
                .blame(|| locate(time::ambiguous(text), &self.records, header, header.time));
        }
        *moment
    }

    fn check_width(&self, header: &Header) -> Result<(), Error> {
        let (has, needs) = (self.records.cells.len(), header.names.len());
        let help = if has < needs {
            "the file may be cut short; keep the separators round a value that is missing"
        } else if (needs..has).any(|at| !self.records.cell(at).is_empty()) {
            "put quotes round a cell that has the separator in it, such as a decimal comma"
        } else {
            return Ok(());
        };
        let error = Error::new(format!("the header has {needs} cells, but this row has {has}"));
        Err(error.at(self.records.place(0)).help(help))
    }

    fn row(
        &mut self,
        header: &Header,
        moment: Moment,
        series: &[(usize, (Fate, usize))],
    ) -> Result<(), Error> {
        match header.shape {
            Shape::Rows(ref columns) => {
                // A script that puts the time before each line puts it before headers too.
                if columns.values.iter().any(|it| self.records.cell(it.0) == header.names[it.0]) {
                    return Ok(());
                }
                let cell = |at: Option<usize>| at.map_or("", |at| self.records.cell(at));
                let [namespace, mut workload, mut pod, container] = columns.owner.map(cell);
                if columns.may_name_pods && has_random_ending(workload) {
                    (workload, pod) = ("", workload);
                }
                let owner = Owner { namespace, workload, pod, container };
                if owner.is_pause() {
                    self.pauses += columns.values.len() as u64;
                    return Ok(());
                } else if owner.is_nameless() {
                    let error =
                        Error::new("the row names no workload or pod").at(self.records.place(0));
                    return Err(error.help("fill in the name, or remove the row"));
                }
                let target = self.order.target(owner);
                if let Some((at, signal)) = columns.throttling {
                    self.share(header, moment, target, at, signal)?;
                }
                self.sample(header, moment, target, &columns.values)
            }
            Shape::Legends { legend, value } => {
                let fate = self.fate(legend)?;
                self.point(header, moment, value, fate)
            }
            Shape::Wide => {
                series.iter().try_for_each(|&(at, fate)| self.point(header, moment, at, fate))
            }
        }
    }

    /// Of the series whose legend is in this cell.
    fn fate(&mut self, at: usize) -> Result<(Fate, usize), Error> {
        let legend = self.records.cell(at);
        if let Some(&fate) = self.fates.get(legend) {
            return Ok(fate);
        }
        let placed = |error: Error| error.at(self.records.place(at));
        let (series, metric) = parse_legend(legend).map_err(placed)?;
        // Under the title "CPU throttling", a legend such as `web cpu` is not usage.
        let title = Signal::of_file(self.file).map(|signal| Metric::Throttling(signal, false));
        let is_usage = legend.contains('{') || !self.file.to_lowercase().contains("cpu");
        let metric = if is_usage { metric.or(title) } else { title.or(metric) };
        let fate = match metric {
            Some(
                Metric::Other | Metric::OomKills | Metric::ExitReason | Metric::Throttling(_, true),
            ) => {
                self.notes.add(Remark::OtherSeries, 1, legend);
                Fate::NotUsage
            }
            Some(Metric::CpuSeconds) => {
                let error = Error::new(format!("\"{legend}\" is a counter of seconds, not cores"));
                return Err(placed(
                    error.help("export `rate(container_cpu_usage_seconds_total[5m])`"),
                ));
            }
            _ => match (Owner::of(&series).map_err(placed)?, metric) {
                (None, _) => Fate::NotAContainer,
                (Some(owner), Some(Metric::Gauge(it))) => {
                    Fate::Kept(self.order.target(owner), Some(it))
                }
                (Some(owner), Some(Metric::Throttling(signal, _))) => {
                    Fate::Throttling(self.order.target(owner), signal)
                }
                (Some(owner), _) => {
                    Fate::Kept(self.order.target(owner), Measure::of_file(self.file))
                }
            },
        };
        let fate = (fate, self.labels.len());
        let labels = scoped_labels(&series).map(|it| (it.0.to_owned(), it.1, it.2.to_owned()));
        self.labels.push(labels.collect());
        self.fates.insert(legend.to_owned(), fate);
        Ok(fate)
    }

    fn point(
        &mut self,
        header: &Header,
        moment: Moment,
        at: usize,
        (fate, labels): (Fate, usize),
    ) -> Result<(), Error> {
        match fate {
            Fate::Kept(target, measure) => {
                if let Some(time) = moment.time.filter(|_| !amount::is_gap(self.records.cell(at))) {
                    let origins = self.order.origins(target);
                    for (name, scope, value) in &self.labels[labels] {
                        origins.see((name, *scope), value, target.replica, (time, time));
                    }
                }
                self.sample(header, moment, target, &[(at, measure)])?;
            }
            Fate::Throttling(target, signal) => self.share(header, moment, target, at, signal)?,
            Fate::NotAContainer => self.pauses += u64::from(!amount::is_gap(self.records.cell(at))),
            Fate::NotUsage => {}
        }
        Ok(())
    }

    fn share(
        &mut self,
        header: &Header,
        moment: Moment,
        target: Target,
        at: usize,
        signal: Signal,
    ) -> Result<(), Error> {
        let share = amount::share(self.records.cell(at), signal);
        match (share.map_err(|error| locate(error, &self.records, header, at))?, moment.time) {
            (Some((signal, value)), Some(time)) => self.throttling.add(target, signal, time, value),
            (Some(_), None) => self.order.postpone(target),
            (None, _) => {}
        }
        Ok(())
    }

    fn sample(
        &mut self,
        header: &Header,
        moment: Moment,
        target: Target,
        values: &[(usize, Option<Measure>)],
    ) -> Result<(), Error> {
        for &(at, scope) in &header.labels {
            let cell = self.records.cell(at);
            // A number in an unknown column is more likely a measurement than a name.
            let is_name = scope == Scope::Cluster || cell.starts_with(char::is_alphabetic);
            if let Some(time) = moment.time.filter(|_| is_name && !amount::is_gap(cell)) {
                let label = (header.names[at].as_str(), scope);
                self.order.origins(target).see(label, cell, target.replica, (time, time));
            }
        }
        let mut sample = Sample::default();
        let (mut has_value, mut is_in_doubt) = (false, false);
        for &(at, measure) in values {
            let (cell, habit) = (self.records.cell(at), &mut self.habits.decimal_comma);
            let placed = |error| locate(error, &self.records, header, at);
            match self.amounts.read(cell, &header.names[at], measure, habit).map_err(placed)? {
                Amount::Known(resource, amount) => {
                    resource.record(amount, &mut sample);
                    has_value = true;
                }
                Amount::Gap => self.gaps += 1,
                Amount::InDoubt => is_in_doubt = true,
            }
            habit.blame(|| placed(amount::ambiguous(cell)));
        }
        match moment.time {
            _ if !(has_value || is_in_doubt) => {}
            Some(time) if !is_in_doubt => self.order.push(target, Sample { time, ..sample }),
            _ => self.order.postpone(target),
        }
        Ok(())
    }
}

fn locate(error: Error, records: &Records<'_>, header: &Header, at: usize) -> Error {
    error.at(records.place(at)).context(Some(format!("column \"{}\"", header.names[at])))
}
