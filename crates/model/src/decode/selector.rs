//! Label selectors and node selectors.

use super::fault::{Read, require};
use super::reader::{Reader, fields};
use crate::{NODE_NAME_FIELD, NodeSelector, NodeTerm, Operator, Requirement, Selector, Text};

const NODE_OPERATORS: &[(&str, Operator)] = &[
    ("In", Operator::In),
    ("NotIn", Operator::NotIn),
    ("Exists", Operator::Exists),
    ("DoesNotExist", Operator::DoesNotExist),
    ("Gt", Operator::Gt),
    ("Lt", Operator::Lt),
];
const LABEL_OPERATORS: &[(&str, Operator)] = NODE_OPERATORS.split_at(4).0;
const FIELD_OPERATORS: &[(&str, Operator)] = NODE_OPERATORS.split_at(2).0;

pub(super) fn selector(r: &mut Reader) -> Read<Option<Selector>> {
    r.optional(|r| {
        let (mut selector, mut expressions) = (Selector::default(), Vec::new());
        fields!(r {
            "matchLabels" => selector = Selector::from(&r.labels()?),
            "matchExpressions" => expressions = r.list(|r| requirement(r, LABEL_OPERATORS))?,
        });
        selector.requirements.append(&mut expressions);
        Ok(selector)
    })
}

pub(super) fn node_selector(r: &mut Reader) -> Read<Option<NodeSelector>> {
    r.optional(|r| {
        let at = r.offset();
        let terms = r.field("nodeSelectorTerms", |r| r.list(node_term))?;
        require(!terms.is_empty(), at, "needs at least one entry in nodeSelectorTerms")?;
        Ok(NodeSelector { terms })
    })
}

pub(super) fn node_term(r: &mut Reader) -> Read<NodeTerm> {
    let mut term = NodeTerm::default();
    fields!(r {
        "matchExpressions" => term.labels = r.list(|r| requirement(r, NODE_OPERATORS))?,
        "matchFields" => term.names = r.list(name_requirement)?,
    });
    Ok(term)
}

fn name_requirement(r: &mut Reader) -> Read<Requirement> {
    let at = r.offset();
    let requirement = requirement(r, FIELD_OPERATORS)?;
    require(requirement.key == NODE_NAME_FIELD, at, "can only have the key metadata.name")?;
    require(requirement.values.len() == 1, at, "needs exactly one value")?;
    Ok(requirement)
}

fn requirement(r: &mut Reader, operators: &[(&str, Operator)]) -> Read<Requirement> {
    let at = r.offset();
    let (mut key, mut operator, mut values) = (Text::default(), None, Vec::new());
    fields!(r {
        "key" => key = r.text()?,
        // Old releases stored any word in some selectors, even one in the wrong case.
        "operator" => {
            let is_word = r.peek() == b'"';
            operator = r.choice(operators).map_err(|fault| fault.well_formed(is_word))?
        },
        "values" => values = r.texts()?,
    });
    require(!key.is_empty(), at, "needs a key")?;
    match operator {
        None => require(false, at, "needs an operator"),
        Some(Operator::In | Operator::NotIn) => {
            require(!values.is_empty(), at, "needs values for In or NotIn")
        }
        Some(Operator::Exists | Operator::DoesNotExist) => {
            require(values.is_empty(), at, "cannot have values with Exists or DoesNotExist")
        }
        Some(Operator::Gt | Operator::Lt) => {
            require(values.len() == 1, at, "needs exactly one value for Gt or Lt")
        }
    }?;
    Ok(Requirement { key, operator: operator.unwrap_or(Operator::In), values })
}
