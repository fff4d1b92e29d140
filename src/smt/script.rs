//! Terms as SMT-LIB text.

use std::fmt::Write;

use super::dag::{Dag, Node, Term};
use crate::term::{Algebra, Basic, Relation, Word};

/// A term with one use is written in place, up to this depth; lines stay short enough to read.
const MAX_INLINE_DEPTH: u32 = 4;

/// Declarations, definitions and assertions, without `set-logic` and `check-sat`.
pub fn script(dag: &Dag, assertions: &[Term]) -> String {
    let terms = dag.reachable(assertions);
    let mut uses = vec![0; dag.len()];
    for operand in terms.iter().flat_map(|&term| dag.node(term).operands()).chain(assertions.iter().copied()) {
        uses[operand.index()] += 1;
    }
    let mut texts = vec![(String::new(), 0); dag.len()];
    let (mut declarations, mut definitions, mut defined) = (String::new(), String::new(), 0);
    for term in terms {
        let (node, width) = (dag.node(term), dag.width(term));
        let sort = if width == 1 { "Bool".into() } else { format!("(_ BitVec {width})") };
        let text = expression(dag, term, |operand| &texts[operand.index()].0);
        let depth = node.operands().iter().map(|operand| texts[operand.index()].1 + 1).max().unwrap_or(0);
        if let Node::Variable(_) = node {
            let _ = writeln!(declarations, "(declare-const {text} {sort})");
        }
        let is_short = depth == 0 && text.len() < 16;
        texts[term.index()] = if is_short || (uses[term.index()] == 1 && depth < MAX_INLINE_DEPTH) {
            (text, depth)
        } else {
            defined += 1;
            let _ = writeln!(definitions, "(define-fun t{defined} () {sort} {text})");
            (format!("t{defined}"), 0)
        };
    }
    let assertions = assertions.iter().map(|term| format!("(assert {})\n", texts[term.index()].0));
    declarations + &definitions + &assertions.collect::<String>()
}

fn expression<'a>(dag: &Dag, term: Term, text: impl Fn(Term) -> &'a str) -> String {
    let width = dag.width(term);
    let call = |name: &str| {
        let operands: Vec<&str> = dag.node(term).operands().into_iter().map(&text).collect();
        format!("({name} {})", operands.join(" "))
    };
    match *dag.node(term) {
        Node::Variable(ref name) => name.clone(),
        Node::Constant(word) if width == 1 => (word == Word::ONE).to_string(),
        Node::Constant(word) if word.bit_len() > 16 && width.is_multiple_of(4) => {
            format!("#x{:0>digits$}", format!("{word:x}"), digits = width as usize / 4)
        }
        Node::Constant(word) => format!("(_ bv{word} {width})"),
        Node::Basic(Basic::Xor, a, b) if dag.constant(b).is_some_and(|n| n.extended() == Word::MAX) => {
            format!("({}not {})", if width == 1 { "" } else { "bv" }, text(a))
        }
        Node::Basic(op, ..) => call(&format!("{}{op:?}", if width == 1 { "" } else { "bv" }).to_lowercase()),
        Node::Relate(Relation::Eq, ..) => call("="),
        Node::Relate(Relation::Ult, ..) => call("bvult"),
        Node::Relate(Relation::Slt, ..) => call("bvslt"),
        Node::Choose(..) => call("ite"),
        Node::Extend(signed, a) => {
            call(&format!("(_ {}_extend {})", if signed { "sign" } else { "zero" }, width - dag.width(a)))
        }
        Node::Extract(low, _) if width == 1 => format!("(= {} #b1)", call(&format!("(_ extract {low} {low})"))),
        Node::Extract(low, _) => call(&format!("(_ extract {} {low})", low + width - 1)),
        Node::Concat(..) => call("concat"),
    }
}
