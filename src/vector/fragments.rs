//! Chooses the widths of a vector fragment jointly, as those of a loop's body are chosen.
//!
//! Rules move between the widths that a fragment has. This also finds one in between.

use smallvec::SmallVec;

use super::program::{Def, Id, Input, Line, Program, Region, Shape, WIDTHS};
use super::select::{Style, propose};
use crate::fragment::{Fragment, Lane, Rewrite, Value, ValueId};
use crate::term::{Element, Flags, Word};

/// With as many lanes as a register has bytes, what an instruction costs is in proportion to its width.
const LANES: u32 = 16;
const REGISTER_BITS: u32 = 8 * LANES;

/// A proposal for a fragment of one root that has only vectors of integers.
pub fn narrowest(fragment: &Fragment) -> Option<Rewrite> {
    let root = fragment.is_plain().then(|| fragment.roots[0].value)?;
    let (region, inputs) = as_region(fragment, root)?;
    let program = propose(&region, REGISTER_BITS, Style::Shuffles, 1.0)?;
    let (mut rewrite, mut ids) = (Rewrite::default(), Vec::new());
    for line in &program.lines {
        let ty = fragment[root].ty.with_width(line.shape.width);
        let args: SmallVec<[ValueId; 3]> = line.args.iter().map(|&arg| ids[arg]).collect();
        ids.push(match line.def {
            Def::Input(index) => inputs[index],
            Def::Constant(ref lanes) => rewrite.push(fragment, Value::constant(ty, [Lane::Int(Word::from(lanes[0]?))])),
            Def::Op(op, _) => rewrite.push(fragment, Value::instruction(op, Flags::NONE, ty, &args)),
            _ => return None,
        });
    }
    rewrite.results.push(ids[program.results[0]]);
    Some(rewrite)
}

/// The region that computes `root`, and the value of each of its inputs.
fn as_region(fragment: &Fragment, root: ValueId) -> Option<(Region, Vec<ValueId>)> {
    let mut region = Region { inputs: Vec::new(), program: Program::default(), is_big_endian: false };
    let (mut inputs, mut lines): (_, Vec<Id>) = (Vec::new(), vec![0; fragment.values.len()]);
    for id in fragment.cone([root]).iter() {
        let (value, shape) = (&fragment[id], Shape { lanes: LANES, width: fragment[id].width() });
        let has_a_vector_width = shape.width == 1 || WIDTHS.contains(&shape.width);
        (value.is_vector() && value.ty.element == Element::Int(shape.width) && has_a_vector_width).then_some(())?;
        let (def, operands) = match (value.op().filter(|&op| Def::holds(op)), value.splat()) {
            (Some(op), _) => (Def::Op(op, Flags::NONE), value.operands()),
            (_, Some(number)) => (Def::Constant([Some(number.word.as_limbs()[0])].into()), &[][..]),
            _ => {
                inputs.push(id);
                region.inputs.push(Input { shape, is_invariant: false, is_well_defined: true });
                (Def::Input(inputs.len() - 1), &[][..])
            }
        };
        lines[id.index()] = region.program.lines.len();
        region.program.lines.push(Line { shape, def, args: operands.iter().map(|arg| lines[arg.index()]).collect() });
    }
    region.program = region.program.extract(&[lines[root.index()]]);
    Some((region, inputs))
}
