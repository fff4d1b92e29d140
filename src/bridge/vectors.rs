//! Turns the vector code of a loop of one block into a region, and puts a proved program in its place. Trusted.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::gathers::{Gathers, Window};
use crate::fragment::Lane;
use crate::llvm::{Analyses, Block, Editor, Val};
use crate::term::{Element, LaneCount, Word};
use crate::vector::{Def, Id, Input, Line, Program, ProvedProgram, Region, Shape, WIDTHS};

/// Vectorizers stay well below this, even for interleaved bytes.
const MAX_LANES: u32 = 512;
/// How many instructions before the loop are looked through, for the ranges of its invariants.
const MAX_DEPTH_BEFORE_LOOP: u32 = 8;

/// A region, and the IR that it stands for.
pub struct VectorSite {
    region: Region,
    inputs: Vec<Source>,
    results: Vec<Val>,
    /// Invariant code is put before this instruction.
    before_loop: Val,
}

/// Where an input comes from.
#[derive(Clone, Copy)]
enum Source {
    Value(Val),
    /// A new load, from so many lanes past what `lowest` loads, that stands just before `last`.
    Window {
        lowest: Val,
        lanes_past: u32,
        last: Val,
    },
}

fn shape(value: Val) -> Option<Shape> {
    let ty = value.ty().lifted().filter(|ty| ty.width() == 1 || WIDTHS.contains(&ty.width()))?;
    (ty.element == Element::Int(ty.width())).then_some(())?;
    match ty.lanes {
        LaneCount::Scalar => Some(Shape { lanes: 0, width: ty.width() }),
        LaneCount::Fixed(lanes @ ..=MAX_LANES) => Some(Shape { lanes, width: ty.width() }),
        _ => None,
    }
}

/// The instruction and its operands, if a program can hold it.
fn decode(value: Val) -> Option<(Def, SmallVec<[Val; 3]>)> {
    let lanes = shape(value)?.lanes;
    let (def, args) = if let Some(scalar) = value.splatted() {
        (Def::Splat, [scalar].into_iter().collect())
    } else if let Some(mask) = value.shuffle_mask() {
        (Def::Shuffle(mask.into()), value.operands().collect())
    } else {
        let decoded = value.decode().filter(|it| Def::holds(it.op) && it.range.is_none())?;
        decoded.args.iter().all(|&arg| shape(arg).is_some_and(|shape| shape.lanes == lanes)).then_some(())?;
        (Def::Op(decoded.op, decoded.flags), decoded.args)
    };
    args.iter().all(|&arg| shape(arg).is_some()).then_some((def, args))
}

impl VectorSite {
    /// `None` if the block is no loop, has no vector code, or has more than `max_lines` of it.
    pub fn lift(analyses: &Analyses, block: Block, max_lines: usize) -> Option<VectorSite> {
        block.successors().any(|next| next == block).then_some(())?;
        let gathers = Gathers::find(analyses, block);
        let is_member = |&value: &Val| {
            value.ty().lanes().is_some()
                && (decode(value).is_some() || (gathers.vectors.contains_key(&value) && shape(value).is_some()))
        };
        let members: Vec<Val> = block.instructions().filter(is_member).collect();
        (1..=max_lines).contains(&members.len()).then_some(())?;
        let inside: FxHashSet<Val> = members.iter().copied().collect();
        let results =
            members.iter().copied().filter(|value| value.users().any(|user| !inside.contains(&user))).collect();
        let region =
            Region { inputs: Vec::new(), program: Program::default(), is_big_endian: members[0].is_big_endian() };
        let before_loop = analyses.immediate_dominator(block)?.terminator();
        let site = VectorSite { region, inputs: Vec::new(), results, before_loop };
        let mut lifter =
            Lifter { site, block, gathers: &gathers, ids: FxHashMap::default(), windows: FxHashMap::default() };
        members.iter().for_each(|&member| _ = lifter.number(member, 0));
        let Lifter { mut site, ids, .. } = lifter;
        site.region.program =
            site.region.program.extract(&site.results.iter().map(|result| ids[result]).collect::<Vec<_>>());
        // Nothing can stand before a `catchswitch`, and nothing should stand in another loop.
        let can_hoist = before_loop.block()?.first_place().is_some() && !analyses.is_deeper(before_loop, members[0]);
        (can_hoist && !site.results.is_empty()).then_some(site)
    }

    pub fn region(&self) -> &Region {
        &self.region
    }

    /// The instructions whose uses a new program takes over, in their order in the block.
    pub fn results(&self) -> &[Val] {
        &self.results
    }

    /// The values that it reads as they are.
    pub fn inputs(&self) -> impl Iterator<Item = Val> {
        self.inputs.iter().filter_map(|input| if let Source::Value(value) = *input { Some(value) } else { None })
    }

    /// For each line, the instruction before which it stands and the result that it is made for. `None` if an input is
    /// not at hand there.
    pub(super) fn places(&self, analyses: &Analyses, program: &Program) -> Option<Vec<(Val, Val)>> {
        let (hoisted, mut places) = (self.region.hoisted_in(program), vec![None; program.lines.len()]);
        for (&id, &result) in program.results.iter().zip(&self.results) {
            for (at, _) in program.cone([id]).into_iter().enumerate().filter(|&(_, is_needed)| is_needed) {
                places[at].get_or_insert((if hoisted[at] { self.before_loop } else { result }, result));
            }
        }
        let is_at_hand = |(line, place): (&Line, &(Val, Val))| match line.def {
            Def::Input(index) => {
                let (Source::Value(value) | Source::Window { last: value, .. }) = self.inputs[index];
                analyses.dominates(value, place.0)
            }
            _ => true,
        };
        let places: Vec<_> = places.into_iter().collect::<Option<_>>()?;
        program.lines.iter().zip(&places).all(is_at_hand).then_some(places)
    }

    /// Builds the program, and returns the value for each result. An input may be computed from an earlier result, so
    /// no use is replaced before all is built.
    pub(super) fn build(&self, editor: &Editor, proved: &ProvedProgram, places: &[(Val, Val)]) -> Vec<Val> {
        assert!(*proved.region() == self.region, "a proof applies only to a site with an equal region");
        let (program, mut built) = (proved.program(), Vec::<Val>::new());
        for (line, &(place, origin)) in program.lines.iter().zip(places) {
            let ty = origin.ty().integers(line.shape.lanes, line.shape.width);
            let args: SmallVec<[Val; 3]> = line.args.iter().map(|&arg| built[arg]).collect();
            let lane = |number: &Option<u64>| number.map_or(Lane::Poison, |number| Lane::Int(Word::from(number)));
            built.push(match line.def {
                Def::Input(index) => {
                    let value = match self.inputs[index] {
                        Source::Value(value) => value,
                        Source::Window { lowest, lanes_past, last } => editor.load_near(lowest, lanes_past, ty, last),
                    };
                    if program.frozen.contains(&index) { editor.freeze(value, place, origin) } else { value }
                }
                Def::Constant(ref lanes) => ty.constant(&lanes.iter().map(lane).collect::<Vec<_>>()),
                Def::Op(op, flags) => editor.instruction(op, flags, ty, &args, place, origin),
                Def::Splat => editor.splat(args[0], line.shape.lanes, place, origin),
                Def::Shuffle(ref mask) => editor.shuffle([args[0], args[1]], mask, place, origin),
                Def::Gather(ref lanes) => {
                    editor.shuffle([args[0]; 2], &lanes.iter().copied().map(Some).collect::<Vec<_>>(), place, origin)
                }
                Def::Bitcast => editor.bitcast(args[0], ty, place, origin),
            });
        }
        program.results.iter().map(|&id| built[id]).collect()
    }
}

struct Lifter<'a> {
    site: VectorSite,
    block: Block,
    gathers: &'a Gathers,
    ids: FxHashMap<Val, Id>,
    windows: FxHashMap<usize, Id>,
}

impl Lifter<'_> {
    fn push(&mut self, shape: Shape, def: Def, args: &[Id]) -> Id {
        let lines = &mut self.site.region.program.lines;
        lines.push(Line { shape, def, args: args.into() });
        lines.len() - 1
    }

    fn input(&mut self, source: Source, input: Input) -> Id {
        self.site.inputs.push(source);
        self.site.region.inputs.push(input);
        self.push(input.shape, Def::Input(self.site.inputs.len() - 1), &[])
    }

    /// The window as a vector with a multiple of `gather`'s lanes. If it is shorter than that, its two ends are loaded
    /// apart, and overlap: a window of 58 lanes becomes 64, of which 0..32 are one load and 32..58 are lanes 6..32 of
    /// a load from lane 26. The rest, and the gaps in the second half, are poison.
    fn window(&mut self, window: &Window, gather: Shape) -> Id {
        let (Window { lowest, last, is_read }, span) = (window, window.is_read.len() as u32);
        let (lanes, width) = (span.next_multiple_of(gather.lanes), gather.width);
        let mut load = |lanes_past: u32, lanes: u32| {
            assert!(lanes_past + lanes <= span, "nothing is loaded outside the window");
            let input = Input { shape: Shape { lanes, width }, is_invariant: false, is_well_defined: false };
            self.input(Source::Window { lowest: *lowest, lanes_past, last: *last }, input)
        };
        if lanes == span || span < gather.lanes {
            return load(0, span);
        }
        let half = lanes.div_ceil(2);
        let ends = [load(0, half), load(span - half, half)];
        let lane = |lane: u32| {
            if lane < half { Some(lane) } else { (*is_read.get(lane as usize)?).then(|| lane + 2 * half - span) }
        };
        self.push(Shape { lanes, width }, Def::Shuffle((0..lanes).map(lane).collect()), &ends)
    }

    /// `depth` counts the instructions before the loop that lead to `value`.
    fn number(&mut self, value: Val, depth: u32) -> Id {
        if let Some(&id) = self.ids.get(&value) {
            return id;
        }
        let (shape, is_invariant) =
            (shape(value).expect("a type that programs hold"), value.block() != Some(self.block));
        let is_open = if is_invariant { depth < MAX_DEPTH_BEFORE_LOOP } else { shape.lanes > 0 };
        let number = |lane: Lane| match lane {
            Lane::Int(word) => Some(Some(word.as_limbs()[0])),
            Lane::Poison => Some(None),
            Lane::Undef => None,
        };
        let id = if let Some((def, args)) = decode(value).filter(|_| is_open) {
            let args: SmallVec<[Id; 3]> =
                args.iter().map(|&arg| self.number(arg, depth + u32::from(is_invariant))).collect();
            self.push(shape, def, &args)
        } else if let Some(lanes) = value.lanes().and_then(|lanes| lanes.into_iter().map(number).collect()) {
            self.push(shape, Def::Constant(lanes), &[])
        } else if let Some((index, lanes)) = self.gathers.vectors.get(&value) {
            let window =
                self.windows.get(index).copied().unwrap_or_else(|| self.window(&self.gathers.windows[*index], shape));
            self.windows.insert(*index, window);
            self.push(shape, Def::Gather(lanes[..].into()), &[window])
        } else {
            self.input(Source::Value(value), Input { shape, is_invariant, is_well_defined: value.is_well_defined() })
        };
        *self.ids.entry(value).or_insert(id)
    }
}
