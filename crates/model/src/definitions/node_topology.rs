//! The OpenAPI schema of a NodeResourceTopology.

use serde_json::{Value, json};

use super::schema::{Schema, integer, list, object, with};
use crate::{NodeTopology, NumaZone, Quantity, Text, ZoneResource};

impl Schema for NodeTopology {
    fn schema() -> Value {
        let fields = [
            ("apiVersion", Text::schema(), "Its group and version."),
            ("kind", Text::schema(), "Its kind."),
            ("attributes", pairs(Text::schema()), "Such as the topology manager's policy."),
            ("topologyPolicies", Vec::<Text>::schema(), "Deprecated: attributes override it."),
            ("zones", Vec::<NumaZone>::schema(), "The parts of the machine."),
        ];
        let mut schema = object(&["zones"], fields);
        schema["properties"]["metadata"] = json!({"type": "object"});
        with(schema, "description", "What a node's NUMA nodes have free.")
    }
}

impl Schema for NumaZone {
    fn schema() -> Value {
        let fields = [
            ("name", Text::schema(), "Such as node-0."),
            ("type", Text::schema(), "Node for a NUMA node."),
            ("parent", Text::schema(), "The zone that contains it."),
            ("attributes", pairs(Text::schema()), "Such as the pods that hold part of it."),
            ("costs", pairs(integer("int64")), "The distance to each zone."),
            ("resources", Vec::<ZoneResource>::schema(), "What it has."),
        ];
        object(&["name", "type"], fields)
    }
}

impl Schema for ZoneResource {
    fn schema() -> Value {
        let fields = [
            ("name", Text::schema(), "As pods request it."),
            ("capacity", Quantity::schema(), "All that there is."),
            ("allocatable", Quantity::schema(), "Less what the system reserves."),
            ("available", Quantity::schema(), "Less what pods hold for themselves alone."),
        ];
        object(&["allocatable", "available", "capacity", "name"], fields)
    }
}

fn pairs(value: Value) -> Value {
    let fields = [("name", Text::schema(), "What it tells of."), ("value", value, "Its value.")];
    list(object(&["name", "value"], fields))
}
