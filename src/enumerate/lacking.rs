//! Asks the user's LLVM which rules it lacks.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::compose::Builder;
use crate::discover::{Tools, ir_instructions};
use crate::fragment::{Fragment, Rewrite, Root, ValueId};
use crate::rules::{Expr, Pattern, Rule};
use crate::term::{Concrete, Flags, Int, Op};
use crate::text::Printer;

/// The widths at which a rule is tried. Three of them are native, as InstCombine wants for narrowing.
const WIDTHS: [u32; 4] = [8, 16, 32, 1];
const HEADING: &str = "target datalayout = \"n8:16:32:64\"\n";

fn build(pattern: &Pattern, widths: &[u32], inputs: &[ValueId], builder: &mut Builder) -> Option<ValueId> {
    let args: Vec<ValueId> =
        pattern.args.iter().map(|arg| build(arg, widths, inputs, builder)).collect::<Option<_>>()?;
    let (width, from) = (widths[pattern.width], pattern.args.first().map_or(0, |arg| widths[arg.width]));
    let op = match pattern.expr {
        Expr::Variable(index) => return Some(inputs[index]),
        Expr::Op { op, .. } => op,
        Expr::Resize { .. } if width < from => Op::Trunc,
        Expr::Resize { signed } => [Op::ZExt, Op::SExt][usize::from(signed)],
        _ => return builder.int(pattern.value(&mut Concrete, widths, &[] as &[Int])).ok(),
    };
    if op.is_cast() && width == from { Some(args[0]) } else { builder.instruction(op, Flags::NONE, width, &args).ok() }
}

/// A fragment whose two roots are the sides of a rule without constant variables.
pub fn both_sides(rule: &Rule, widths: &[u32]) -> Option<Fragment> {
    let mut builder = Builder::default();
    let inputs = rule.variables.iter().map(|variable| builder.input(widths[variable.width]).ok());
    let inputs: Vec<ValueId> = inputs.collect::<Option<_>>()?;
    let [left, right] = [&rule.left, &rule.right].map(|side| build(side, widths, &inputs, &mut builder));
    let mut both = builder.finish(left?).ok()?;
    both.roots.push(Root { value: right?, conditions: Vec::new() });
    Some(both)
}

/// The widths that leave the rule most to do: none of one bit that need not be, and as many different ones as can be.
fn usual_widths(rule: &Rule) -> Option<Vec<u32>> {
    let mut tuples = vec![Vec::new()];
    for _ in &rule.widths {
        tuples =
            tuples.iter().flat_map(|tuple: &Vec<u32>| WIDTHS.map(|width| [tuple, &[width][..]].concat())).collect();
    }
    let richness = |widths: &Vec<u32>| (widths.iter().filter(|&&it| it > 1).count(), BTreeSet::from_iter(widths).len());
    tuples.into_iter().filter(|widths| rule.admits(widths)).max_by_key(richness)
}

/// For each rule, whether `opt -O2` leaves one of its sides longer than the other.
pub fn lacking(rules: &[Rule], tools: &Tools) -> Result<Vec<bool>> {
    let (mut functions, mut declarations) = (String::new(), BTreeSet::new());
    for (number, rule) in rules.iter().enumerate() {
        let Some(both) = usual_widths(rule).and_then(|widths| both_sides(rule, &widths)) else { continue };
        let unchanged = Rewrite::identity(&both);
        let printer = Printer::new(&both, &unchanged, &[]);
        for (side, root) in ["left", "right"].into_iter().zip(both.root_values()) {
            functions += &printer.function(&format!("{side}{number}"), &[root], &mut declarations);
        }
    }
    let module = format!("{HEADING}{functions}{}", Vec::from_iter(declarations).join("\n"));
    let optimized = tools.optimize("default<O2>", &module)?;
    let size = |side: &str, number: usize| ir_instructions(&optimized, &format!("{side}{number}"));
    Ok((0..rules.len()).map(|number| size("left", number) != size("right", number)).collect())
}
