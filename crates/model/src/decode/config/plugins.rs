//! Which plugins run at which extension point, in what order and with what weight.

use crate::decode::fault::{Fault, Read, require};
use crate::decode::reader::{Reader, fields};
use crate::{MAX_PLUGIN_WEIGHT, Plugin, Profile, StableSort, Text};

const MULTI_POINT: &str = "multiPoint";
const POINTS: [&str; 15] = [
    "preEnqueue",
    "queueSort",
    "preFilter",
    "filter",
    "postFilter",
    "preScore",
    "score",
    "reserve",
    "permit",
    "preBind",
    "bind",
    "postBind",
    "placementGenerate",
    "placementScore",
    "podGroupPostFilter",
];

/// The built-in plugins that are not a [`Plugin`], and the points that they extend.
const OTHER_BUILT_INS: [(&str, &[&str]); 6] = [
    ("SchedulingGates", &["preEnqueue"]),
    ("PrioritySort", &["queueSort"]),
    // kubefit places gangs whether or not a profile names one of these two.
    ("Coscheduling", &POINTS),
    ("GangScheduling", &POINTS),
    ("DefaultPreemption", &["preEnqueue", "postFilter", "podGroupPostFilter"]),
    ("DefaultBinder", &["bind"]),
];

/// Far more than exist, and few enough to compare each with each.
const MOST_ENTRIES: usize = 1000;

#[derive(Clone, Default)]
struct Entry {
    name: Text,
    /// Zero where omitted, which means one, even for a plugin whose default is more.
    weight: i64,
}

#[derive(Default)]
struct PluginSet {
    enabled: Vec<Entry>,
    disabled: Vec<Entry>,
}

/// A profile's `plugins`, with the defaults merged into `multiPoint`.
struct Plugins {
    everywhere: Vec<Entry>,
    /// In the order of [`POINTS`].
    by_point: [PluginSet; POINTS.len()],
}

pub(super) fn read(r: &mut Reader, profile: &mut Profile) -> Read<()> {
    let (mut multi_point, mut by_point) = <(PluginSet, [PluginSet; POINTS.len()])>::default();
    r.fields(|r, key| {
        if key == MULTI_POINT {
            multi_point = plugin_set(r, key)?;
        } else if let Some(index) = POINTS.iter().position(|point| *point == key) {
            by_point[index] = plugin_set(r, key)?;
        }
        Ok(())
    })?;
    let plugins = Plugins { everywhere: multi_point.over_defaults(), by_point };
    let at = |point| plugins.at(point).into_iter().filter_map(|entry| modelled(&entry.name));
    profile.pre_filters = at("preFilter").collect();
    profile.filters = at("filter").collect();
    profile.scores = plugins.weights().map(|(it, w)| (it, w.clamp(1, MAX_PLUGIN_WEIGHT))).collect();
    profile.gates = plugins.runs("SchedulingGates", "preEnqueue");
    profile.preempts = plugins.runs("DefaultPreemption", "postFilter");
    profile.unsupported = plugins.unsupported();
    Ok(())
}

fn plugin_set(r: &mut Reader, point: &str) -> Read<PluginSet> {
    let (at, mut it, mut seen) = (r.offset(), PluginSet::default(), hashbrown::HashSet::new());
    let mut enabled = |r: &mut Reader| {
        let (at, entry) = (r.offset(), entry(r)?);
        require(seen.insert(entry.name.clone()), at, "repeats an earlier plugin")?;
        if point != MULTI_POINT && extends(&entry.name, point) == Some(false) {
            return Err(Fault::new(at, format!("{} is not a {point} plugin", entry.name)));
        }
        Ok(entry)
    };
    fields!(r {
        "enabled" => it.enabled = r.list(&mut enabled)?,
        "disabled" => it.disabled = r.list(entry)?,
    });
    require(it.enabled.len() + it.disabled.len() <= MOST_ENTRIES, at, "lists over 1000 plugins")?;
    Ok(it)
}

fn entry(r: &mut Reader) -> Read<Entry> {
    let (at, mut it) = (r.offset(), Entry::default());
    fields!(r {
        "name" => it.name = r.text()?,
        "weight" => it.weight = r.integer(i32::MIN..=i32::MAX)?.into(),
    });
    require(!it.name.is_empty(), at, "needs a name").map(|()| it)
}

fn modelled(name: &str) -> Option<Plugin> {
    Plugin::ALL.into_iter().find(|plugin| plugin.name() == name)
}

/// `None` for a plugin that kube-scheduler does not run by default.
fn extends(name: &str, point: &str) -> Option<bool> {
    let Some(plugin) = modelled(name) else {
        let (_, points) = OTHER_BUILT_INS.iter().find(|(known, _)| *known == name)?;
        return Some(points.contains(&point));
    };
    let scores = plugin.default_weight().is_some();
    Some(match point {
        "preFilter" => plugin.pre_filters(),
        "filter" => plugin.filters(),
        "preScore" => scores && plugin != Plugin::ImageLocality,
        "score" => scores,
        "placementScore" => plugin == Plugin::NodeResourcesFit,
        "reserve" | "preBind" => matches!(plugin, Plugin::VolumeBinding | Plugin::DynamicResources),
        "preEnqueue" | "postFilter" | "podGroupPostFilter" => plugin == Plugin::DynamicResources,
        _ => false,
    })
}

fn find<'a>(entries: &'a [Entry], name: &str) -> Option<&'a Entry> {
    entries.iter().find(|entry| entry.name == name)
}

impl PluginSet {
    fn disables(&self, name: &str) -> bool {
        self.disabled.iter().any(|entry| entry.name == name || entry.name == "*")
    }

    /// A default that is enabled again keeps its place, unless it is disabled too.
    fn over_defaults(&self) -> Vec<Entry> {
        let plugins = Plugin::ALL.into_iter().filter(|plugin| plugin.is_default());
        let weighted = plugins.map(|plugin| (plugin.name(), plugin.default_weight().unwrap_or(0)));
        let others = OTHER_BUILT_INS.iter().filter(|(_, points)| points.len() < POINTS.len());
        let defaults = weighted.chain(others.map(|&(name, _)| (name, 0)));
        let mut merged: Vec<Entry> = defaults
            .filter(|(name, _)| !self.disables(name))
            .map(|(name, weight)| {
                find(&self.enabled, name).cloned().unwrap_or(Entry { name: name.into(), weight })
            })
            .collect();
        for entry in &self.enabled {
            if find(&merged, &entry.name).is_none() {
                merged.push(entry.clone());
            }
        }
        merged
    }
}

impl Plugins {
    /// First those named both here and in `multiPoint`, then those only there, then only here.
    fn at(&self, point: &str) -> Vec<&Entry> {
        let mut sets = POINTS.iter().zip(&self.by_point);
        let Some((_, own)) = sets.find(|(name, _)| **name == point) else { return Vec::new() };
        let inherited: Vec<&Entry> = (self.everywhere.iter())
            .filter(|entry| extends(&entry.name, point) == Some(true) && !own.disables(&entry.name))
            .collect();
        let (mut order, added): (Vec<&Entry>, Vec<&Entry>) =
            own.enabled.iter().partition(|entry| inherited.iter().any(|it| it.name == entry.name));
        order.extend(inherited.iter().filter(|entry| find(&own.enabled, &entry.name).is_none()));
        order.extend(added);
        order
    }

    fn runs(&self, name: &str, point: &str) -> bool {
        self.at(point).iter().any(|entry| entry.name == name)
    }

    fn weights(&self) -> impl Iterator<Item = (Plugin, i64)> {
        self.at("score").into_iter().filter_map(|entry| {
            let plugin =
                modelled(&entry.name).filter(|plugin| plugin.default_weight().is_some())?;
            Some((plugin, entry.weight))
        })
    }

    fn unsupported(&self) -> Vec<String> {
        let enabled = self.everywhere.iter().chain(self.by_point.iter().flat_map(|it| &it.enabled));
        let mut lacks: Vec<String> = enabled
            .filter(|entry| extends(&entry.name, MULTI_POINT).is_none())
            .map(|entry| format!("the plugin {}", entry.name.escape_debug()))
            .collect();
        lacks.stable_sort();
        lacks.dedup();
        for (name, point) in [("PrioritySort", "queueSort"), ("DefaultBinder", "bind")] {
            // A foreign plugin in its place has been named already.
            if self.at(point).is_empty() {
                lacks.push(format!("a profile without {name}"));
            }
        }
        let reliances = |plugin: Plugin| plugin.reliances().iter().map(move |&pair| (plugin, pair));
        for (plugin, (point, needed)) in Plugin::ALL.into_iter().flat_map(reliances) {
            if self.runs(plugin.name(), point) && !self.runs(plugin.name(), needed) {
                lacks.push(format!("{} at {point} but not at {needed}", plugin.name()));
            }
        }
        for (plugin, weight) in self.weights() {
            if !(0..=MAX_PLUGIN_WEIGHT).contains(&weight) {
                lacks.push(format!("a weight of {weight} for {}", plugin.name()));
            }
        }
        lacks
    }
}
