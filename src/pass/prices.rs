//! A target's prices as a table, which searches on any thread can read.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::extract::{CostModel, Instruction};
use crate::fragment::{Builder, Printer, Rewrite};
use crate::llvm::{Function, Module, Target};
use crate::term::{Flags, Op, Signature};

/// Any other width is priced as the next of these.
const WIDTHS: [u32; 7] = [1, 8, 16, 32, 64, 128, 256];

/// The operator, the widths of its result and of its last operand, and whether that is a constant.
type Kind = (Op, u32, u32, bool);

/// The prices of scalar instructions on the target's plainest processor. What depends on the place, such as
/// an extension that a load does for free, is left to the check of each site.
pub struct PriceTable(FxHashMap<Kind, u32>);

fn example(name: &str, (op, width, operand, is_constant): Kind) -> Option<String> {
    let (mut builder, mut args) = (Builder::default(), Vec::new());
    for at in 0..op.arity() {
        let width = if op.signature() == Signature::Select && at == 0 { 1 } else { operand };
        let is_last = at > 0 && at + 1 == op.arity();
        args.push(if is_constant && is_last { builder.constant(width, 7) } else { builder.input(width) }.ok()?);
    }
    let root = builder.instruction(op, Flags::NONE, width, &args).ok()?;
    let fragment = builder.finish(root).ok()?;
    Some(Printer::new(&fragment, &Rewrite::identity(&fragment), &[]).function(name, &[root], &mut BTreeSet::new()))
}

impl PriceTable {
    pub fn new(target: &Target) -> PriceTable {
        let pairs = || WIDTHS.into_iter().flat_map(|width| WIDTHS.map(|operand| (width, operand)));
        let kinds = Op::ALL
            .iter()
            .flat_map(|&op| pairs().flat_map(move |(width, operand)| [false, true].map(|is| (op, width, operand, is))));
        let examples = kinds.enumerate().filter_map(|(index, kind)| Some((kind, example(&format!("f{index}"), kind)?)));
        let (kinds, text): (Vec<Kind>, String) = examples.unzip();
        let module = Module::parse("prices", text.as_bytes()).expect("the examples are valid");
        let functions = module.functions();
        let prices = target.prices(functions[0]);
        let price = |(kind, function): (Kind, &Function)| Some((kind, prices.price(function.instructions().next()?)?));
        PriceTable(kinds.into_iter().zip(&functions).filter_map(price).collect())
    }
}

impl CostModel for PriceTable {
    fn price(&self, it: &Instruction) -> u32 {
        let [width, operand] = [it.width(), it.operand_width()]
            .map(|width| WIDTHS.into_iter().find(|&known| known >= width).unwrap_or(width));
        let is_constant = it.op().arity() > 1 && it.is_constant(it.op().arity() - 1);
        // A cast between two widths that round alike is a mask or a pair of shifts.
        self.0.get(&(it.op(), width, operand, is_constant)).copied().unwrap_or(1)
    }
}
