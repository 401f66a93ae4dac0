//! Karpenter's NodePools.

use super::envelope::envelope;
use super::fault::{Read, require};
use super::node::taint;
use super::reader::{Reader, fields};
use crate::{NodePool, Operator, Requirement, Text};

/// Each with what to add to its bound: Karpenter's own two include theirs.
const OPERATORS: &[(&str, (Operator, i64))] = &[
    ("In", (Operator::In, 0)),
    ("NotIn", (Operator::NotIn, 0)),
    ("Exists", (Operator::Exists, 0)),
    ("DoesNotExist", (Operator::DoesNotExist, 0)),
    ("Gt", (Operator::Gt, 0)),
    ("Lt", (Operator::Lt, 0)),
    ("Gte", (Operator::Gt, -1)),
    ("Lte", (Operator::Lt, 1)),
];

pub(super) fn node_pool(r: &mut Reader) -> Read<NodePool> {
    let mut it = NodePool::default();
    let metadata = envelope!(r {
        "spec" => fields!(r {
            "weight" => it.weight = r.integer(i32::MIN..=i32::MAX)?,
            "limits" => it.limits = r.resources()?,
            "replicas" => if let Some(replicas) = r.count()? {
                (it.replicas, it.is_idle) = (replicas as usize, true);
            },
            "template" => template(r, &mut it)?,
        }),
        "status" => fields!(r {
            "resources" => it.used = r.reported_resources()?,
            "conditions" => r.items(|r| is_unready(r).map(|is_unready| it.is_idle |= is_unready))?,
        }),
    });
    Ok(NodePool {
        name: metadata.name,
        version: metadata.version,
        is_idle: it.is_idle || metadata.deleting,
        ..it
    })
}

fn template(r: &mut Reader, it: &mut NodePool) -> Read<()> {
    let mut class = None;
    fields!(r {
        "metadata" => it.labels = r.field("labels", Reader::labels)?,
        "spec" => fields!(r {
            "taints" => it.taints = r.list(taint)?,
            "requirements" => r.items(|r| requirement(r, it))?,
            "nodeClassRef" => class = class_label(r)?,
        }),
    });
    class.into_iter().for_each(|(key, name)| it.labels.set(key, name));
    Ok(())
}

fn class_label(r: &mut Reader) -> Read<Option<(String, Text)>> {
    let [mut group, mut kind, mut name] = <[Text; 3]>::default();
    fields!(r {
        "group" => group = r.text()?,
        "kind" => kind = r.text()?,
        "name" => name = r.text()?,
    });
    Ok((!group.is_empty()).then(|| (format!("{group}/{}", kind.to_lowercase()), name)))
}

fn requirement(r: &mut Reader, pool: &mut NodePool) -> Read<()> {
    let (at, mut key, mut values) = (r.offset(), Text::default(), Vec::new());
    let (mut operator, mut least) = (None, None);
    fields!(r {
        "key" => key = r.text()?,
        "operator" => operator = r.choice(OPERATORS)?,
        "values" => values = r.texts()?,
        "minValues" => least = r.count()?,
    });
    require(!key.is_empty() && operator.is_some(), at, "needs a key and an operator")?;
    let (operator, step) = operator.unwrap_or((Operator::Exists, 0));
    if matches!(operator, Operator::Gt | Operator::Lt) {
        let bound =
            values.first().filter(|_| values.len() == 1).and_then(|it| it.parse::<i64>().ok());
        require(bound.is_some(), at, "needs exactly one whole number for its bound")?;
        values = Vec::from_iter(bound.map(|bound| bound.saturating_add(step).to_string().into()));
    }
    pool.min_values.extend(least.map(|least| (key.clone(), least as usize)));
    pool.requirements.push(Requirement { key, operator, values });
    Ok(())
}

fn is_unready(r: &mut Reader) -> Read<bool> {
    let (mut kind, mut status) = Default::default();
    fields!(r {
        "type" => kind = r.string()?,
        "status" => status = r.word_or_skip()?,
    });
    Ok(kind == "Ready" && !status.eq_ignore_ascii_case("true"))
}
