//! Draws a saturated e-graph in Graphviz's language.

use std::fmt::Write;

use super::Optimizer;
use crate::fragment::{Fragment, Rewrite, ValueId};
use crate::saturate::{Id, Kind, Node};

impl Optimizer {
    /// A dashed box for each class. The nodes of `chosen` are filled.
    pub(crate) fn draw(&self, fragment: &Fragment, chosen: &Rewrite, name: impl Fn(ValueId) -> String) -> String {
        let (mut graph, _) = self.saturated(fragment, None);
        let cone = chosen.cone(fragment, &chosen.results);
        let classes = graph.insert(&Rewrite::new(chosen.values.clone(), cone.clone()));
        for (root, result) in fragment.root_values().zip(&chosen.results) {
            graph.equate(graph.class(root), classes[cone.partition_point(|id| id < result)]);
        }
        graph.rebuild();
        let class = |id: &ValueId| graph.find(classes[cone.partition_point(|other| other < id)]);
        let is_chosen = |own: Id, node: &Node| {
            cone.iter().filter(|id| class(id) == own).any(|&id| {
                let value = chosen.get(fragment, id);
                let args: Vec<Id> = value.operands().iter().map(class).collect();
                match node.kind {
                    Kind::Constant(_) => value.is_constant(),
                    Kind::Leaf(leaf) => leaf == id,
                    Kind::Op(op) => {
                        value.op() == Some(op)
                            && [Some(*node), node.commuted()].iter().flatten().any(|node| node.args() == args)
                    }
                }
            })
        };
        let (mut text, mut edges) =
            (String::from("digraph egraph {\n  compound=true\n  node [shape=box, style=rounded]\n"), String::new());
        for own in graph.classes() {
            let _ = writeln!(
                text,
                "  subgraph cluster_{own} {{\n    style=dashed\n    label=\"i{}\"",
                graph.facts(own).width
            );
            for (index, node) in graph.nodes(own).iter().enumerate() {
                let label = match node.kind {
                    Kind::Constant(_) => graph
                        .lanes(own)
                        .unwrap_or_default()
                        .iter()
                        .map(|lane| lane.to_string())
                        .collect::<Vec<_>>()
                        .join(", "),
                    Kind::Leaf(id) => name(id).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"),
                    Kind::Op(op) => op.name().into(),
                };
                let marked = is_chosen(own, node);
                let style = if marked { ", style=\"rounded,filled\", fillcolor=gold" } else { "" };
                let _ = writeln!(text, "    n{own}_{index} [label=\"{label}\"{style}]");
                for &arg in node.args() {
                    let head = if arg == own { String::new() } else { format!("lhead=cluster_{arg}, ") };
                    let _ = writeln!(
                        edges,
                        "  n{own}_{index} -> n{arg}_0 [{head}{}]",
                        if marked { "penwidth=2" } else { "color=gray" }
                    );
                }
            }
            text += "  }\n";
        }
        text + &edges + "}\n"
    }
}
