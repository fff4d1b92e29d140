//! Each entry of the instruction tables, written as the emitter writes it, compiles to the instruction that it names and
//! computes what it says. The proof trusts what an intrinsic means, so it is held against the processor's results too.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;

use super::emit::emit;
use super::language::Opaque;
use super::machine::{HALF, Machine};
use super::plan::{Plan, Size, Step, Way};
use crate::bridge::Permit;
use crate::facts::Interval;
use crate::fragment::{Def, Fragment, Lane, Rewrite, Root, Unit, Value, ValueId};
use crate::llvm::{Editor, Function, Module, Val};
use crate::rules::idioms::{Head, Idioms, Instruction, Needs};
use crate::smt::{Budget, Verdict, prove_region};
use crate::term::{LaneCount, Type, Word};

/// Reads records of three operands and the index of a function, and writes each result.
const DRIVER: &str = "
#include <stdio.h>
extern void (*const functions[])(const void *, void *);
int main(void) {
  struct { _Alignas(32) char operands[3][32]; long index; } in;
  for (_Alignas(32) char out[32] = {0}; fread(&in, sizeof in, 1, stdin); fwrite(out, sizeof out, 1, stdout))
    functions[in.index](in.operands, out);
}";
/// The bytes of each field of those records.
const FIELD: usize = 2 * HALF;
const RANDOM_CASES: usize = 75;

/// The lanes of each operand.
type Case = Vec<Vec<i128>>;

/// An entry on registers of one size.
struct Trial {
    /// `None` for the lookup.
    instruction: Option<&'static Instruction>,
    needs: Needs,
    bytes: usize,
    /// The width and the range of each operand. One with a single value is a constant.
    operands: Vec<(u32, Interval)>,
}

fn trials(architecture: &str) -> Vec<Trial> {
    let (tables, mut entries) = (Idioms::base(), Vec::new());
    for instruction in &tables.instructions {
        let has_constant = instruction.operands.iter().any(|operand| operand.1);
        for &constant in if has_constant { &[3, 6][..] } else { &[0] } {
            let mut operands = Vec::new();
            for &(ty, is_uniform) in &instruction.operands {
                let range = ty.range().unwrap_or(Interval::of_type(ty.width, false));
                let registers = if ty.width > instruction.result.width { 2 } else { 1 };
                operands
                    .extend(vec![(ty.width, if is_uniform { Interval::exactly(constant) } else { range }); registers]);
            }
            entries.push((Some(instruction), &instruction.needs, operands));
        }
    }
    for lookup in tables.moves.iter().filter(|it| !it.intrinsic.is_empty()) {
        entries.push((None, &lookup.needs, [8, 4].map(|bits| (8, Interval::of_type(bits, false))).into()));
    }
    let mut trials = Vec::new();
    for (instruction, needs, operands) in entries.into_iter().filter(|entry| entry.1.architecture == architecture) {
        trials.push(Trial { instruction, needs: needs.clone(), bytes: HALF, operands: operands.clone() });
        if architecture == "x86-64" {
            let needs = Needs { features: [&needs.features[..], &["avx2".into()]].concat(), ..needs.clone() };
            trials.push(Trial { instruction, needs, bytes: 2 * HALF, operands });
        }
    }
    trials
}

fn to_bytes(lanes: &[i128], width: u32) -> Vec<u8> {
    lanes.iter().flat_map(|lane| lane.to_le_bytes().into_iter().take(width as usize / 8)).collect()
}

impl Trial {
    fn title(&self) -> String {
        let name = self.instruction.map_or("lookup", |it| &it.mnemonic);
        let (widths, head): (Vec<u32>, _) =
            (self.operands.iter().map(|it| it.0).collect(), self.instruction.and_then(|it| it.inner));
        format!("{name} {:?}, {head:?} of {widths:?} in {} bytes", self.needs.features, self.bytes)
    }

    fn vector(&self, width: u32) -> Type {
        Type::int(width, LaneCount::Fixed(8 * self.bytes as u32 / width))
    }

    fn result(&self) -> Type {
        self.vector(self.instruction.map_or(8, |it| it.result.width))
    }

    /// Every pair of ends in all lanes at once, and then lanes that are random or near a power of two.
    fn cases(&self, rng: &mut Rng) -> Vec<Case> {
        let case = |at: usize| -> Case {
            let operand = |(position, &(width, Interval { low, high })): (usize, &(u32, Interval))| {
                let lane = |_| match (at.checked_sub(RANDOM_CASES), rng.u8(..3)) {
                    (Some(pair), _) => [low, -1, 0, 1, high][if position % 2 == 0 { pair % 5 } else { pair / 5 }],
                    (None, 0) => ([-1, 1][rng.usize(..2)] << rng.u32(..=width)) + rng.i128(-1..=1),
                    (None, 1) => rng.i128(low..=high) >> rng.u32(..width),
                    (None, _) => rng.i128(low..=high),
                };
                (0..self.vector(width).lane_count()).map(lane).map(|lane| lane.clamp(low, high)).collect()
            };
            self.operands.iter().enumerate().map(operand).collect()
        };
        (0..RANDOM_CASES + 25).map(case).collect()
    }

    /// By the entry's own term, on unbounded integers.
    fn expected(&self, case: &Case) -> Vec<i128> {
        let (lanes, definitions) = (0..self.result().lane_count(), &Idioms::base().definitions);
        let Some(instruction) = self.instruction else {
            return lanes.map(|lane| case[0][lane / HALF * HALF + case[1][lane] as usize]).collect();
        };
        let mut operands = case.clone();
        if case.len() > instruction.operands.len() {
            let [first, second] = [0, 1].map(|at| case[at].chunks(8 * HALF / self.operands[0].0 as usize));
            operands = vec![first.zip(second).flat_map(|(first, second)| [first, second].concat()).collect()];
        }
        let apply = |head: Option<Head>, args: &[i128]| head.map_or(args[0], |head| head.evaluate(args, definitions));
        let inner = |lane: usize| apply(instruction.inner, &operands.iter().map(|it| it[lane]).collect::<Vec<_>>());
        let group = instruction.group as usize;
        lanes.map(|lane| apply(instruction.outer, &[(lane * group..(lane + 1) * group).map(inner).sum()])).collect()
    }

    /// A region whose root is the constant `result`, and the entry as its new code. Without a case it reads inputs.
    fn emitted(&self, case: Option<&Case>, result: &[i128]) -> (Fragment, Rewrite) {
        let (mut plan, mut values, mut args) = (Plan::new(false, &[]), Vec::new(), Vec::new());
        for (at, &(width, range)) in self.operands.iter().enumerate() {
            let ty = self.vector(width);
            let step = match case {
                Some(case) => Step::Constant(to_bytes(&case[at], width)),
                None if range.low == range.high => Step::Constant(to_bytes(&vec![range.low; ty.lane_count()], width)),
                None => Step::Input(ValueId::new(at), 0),
            };
            values.push(Value::new(ty, Def::Input { may_be_undef: false, may_be_poison: false }));
            args.push((plan.part(Size::one(self.bytes), Way::new(step, 0.0, [])), 1.0));
        }
        let (width, root) = (self.result().width(), Root { value: ValueId::new(values.len()), conditions: Vec::new() });
        let bits = |&lane: &i128| Lane::Int(Word::from(lane as u64 & u64::MAX >> (64 - width)));
        values.push(Value::constant(self.result(), result.iter().map(bits)));
        let fragment = Fragment { region: Some(Box::default()), ..Fragment::new(values, vec![root]) };

        let step =
            if self.instruction.is_some() { Step::Instruction(0) } else { Step::Opaque(Opaque::Lookup([0; HALF])) };
        let computed = plan.part(Size::one(self.bytes), Way::new(step, 0.0, args));
        let all =
            plan.part(Size::SCALAR, Way::new(Step::Result { root: 0, width, signed: false }, 0.0, [(computed, 1.0)]));
        let Needs { architecture, features } = self.needs.clone();
        let unit = Unit { architecture, register_bits: 8 * self.bytes as u32, features: features.join("\n") };
        let mut machine = Machine::new(&unit, Idioms::base());
        machine.instructions = self.instruction.into_iter().collect();
        let rewrite = emit(&fragment, (&plan, all), &machine, Idioms::base(), false);
        (fragment, rewrite.unwrap_or_else(|| panic!("{} cannot be written", self.title())))
    }

    /// A function that loads the operands and stores a placeholder.
    fn skeleton(&self, index: usize) -> String {
        let spelled = |ty: Type| format!("<{} x i{}>", ty.lane_count(), ty.width());
        let features: Vec<String> = self.needs.features.iter().map(|feature| format!("+{feature}")).collect();
        let mut text =
            format!("define void @f{index}(ptr %in, ptr %out) \"target-features\"=\"{}\" {{\n", features.join(","));
        for (at, &(width, _)) in self.operands.iter().enumerate() {
            text += &format!("%p{at} = getelementptr i8, ptr %in, i64 {}\n", at * FIELD);
            text += &format!("%x{at} = load {}, ptr %p{at}\n", spelled(self.vector(width)));
        }
        text + &format!("store {} poison, ptr %out\nret void\n}}\n", spelled(self.result()))
    }

    fn fill(&self, skeleton: Function) {
        let ((fragment, rewrite), editor) = (self.emitted(None, &[0]), Editor::new(Permit::FOR_TESTS));
        let store = skeleton.instructions().find(|it| it.is_store()).unwrap();
        let mut built: Vec<Val> = skeleton.instructions().filter(|it| it.is_load()).chain([store.accessed()]).collect();
        for value in &rewrite.values {
            let (id, ty) = (ValueId::new(built.len()), store.accessed().ty().of(value.ty));
            let args: Vec<Val> = rewrite.reads(&fragment, id).iter().map(|arg| built[arg.index()]).collect();
            built.push(match &value.def {
                Def::Constant(lanes) => ty.constant(lanes),
                Def::Inst(inst) => editor.instruction(inst.op, inst.flags, ty, &args, store, store),
                Def::Input { .. } => {
                    let call = rewrite.region.as_ref().and_then(|region| region.call(id)).unwrap();
                    editor.intrinsic(&call.name, ty, &args, store, store).pop().unwrap()
                }
            });
        }
        editor.store(built[rewrite.results[0].index()], 0, store, store);
        editor.erase(&[store]);
    }

    /// An entry for an old processor need not show where AVX2 brings a cheaper one.
    fn is_superseded(&self, own: &Instruction) -> bool {
        let term = |it: &Instruction| (it.operands.clone(), it.result, it.inner, it.group, it.outer);
        let is_cheaper = |it: &Instruction| {
            it.needs.architecture == own.needs.architecture && term(it) == term(own) && it.cost < own.cost
        };
        self.bytes > HALF && Idioms::base().instructions.iter().any(is_cheaper)
    }

    fn check_assembly(&self, assembly: &str) -> Option<String> {
        let instruction = self.instruction.filter(|it| !self.is_superseded(it))?;
        let is_opcode = |word: &&str| word.starts_with(char::is_alphabetic);
        let opcodes: Vec<&str> = assembly.lines().filter_map(|line| line.split_whitespace().find(is_opcode)).collect();
        let is_named = |opcode: &&str| {
            [*opcode, opcode.trim_start_matches('v')].iter().any(|it| it.starts_with(&instruction.mnemonic))
        };
        (!opcodes.iter().any(is_named)).then(|| format!("{} compiles to {}", self.title(), opcodes.join(" ")))
    }

    fn check_result(&self, case: &Case, found: &[u8]) -> Option<String> {
        let expected = self.expected(case);
        let fits = |&lane: &i128| self.instruction.is_none_or(|it| it.result.holds(Interval::exactly(lane)));
        let fault = if to_bytes(&expected, self.result().width()) != found[..self.bytes] {
            format!("the processor gives the bytes {:?}", &found[..self.bytes])
        } else if !expected.iter().all(fits) {
            "that does not fit the type of its result".into()
        } else if self.instruction.is_none_or(|it| it.intrinsic.is_some()) && !self.is_proved(case, &expected) {
            "the proof takes its intrinsic to give something else".into()
        } else {
            return None;
        };
        Some(format!("{} of {case:?} should be {expected:?}, but {fault}", self.title()))
    }

    fn is_proved(&self, case: &Case, result: &[i128]) -> bool {
        let (fragment, rewrite) = self.emitted(Some(case), result);
        matches!(prove_region(&fragment, &rewrite, &super::intrinsic, Budget::units(1_000_000)), Verdict::Valid(_))
    }
}

/// Makes `folder/program`, and returns the assembly.
fn compile(trials: &[Trial], triple: &str, folder: &Path) -> String {
    let functions: Vec<String> = (0..trials.len()).map(|index| format!("ptr @f{index}")).collect();
    let mut text = format!("@functions = constant [{} x ptr] [{}]\n", trials.len(), functions.join(", "));
    text.extend(trials.iter().enumerate().map(|(index, trial)| trial.skeleton(index)));
    let module = Module::parse("tables", text.as_bytes()).unwrap();
    trials.iter().zip(module.functions()).for_each(|(trial, function)| trial.fill(function));
    std::fs::write(folder.join("tables.ll"), module.to_bytes(false)).unwrap();
    std::fs::write(folder.join("driver.c"), DRIVER).unwrap();
    for command in [
        format!("llc -mtriple={triple} -relocation-model=pic tables.ll"),
        format!("llc -mtriple={triple} -relocation-model=pic -filetype=obj tables.ll"),
        format!("clang --target={triple} -fuse-ld=lld -static driver.c tables.o -o program"),
    ] {
        let (tool, arguments) = command.split_once(' ').unwrap();
        let mut run = Command::new(Path::new(env!("UNCAST_LLVM_TOOLS")).join(tool));
        assert!(run.args(arguments.split(' ')).current_dir(folder).status().unwrap().success(), "{command}");
    }
    std::fs::read_to_string(folder.join("tables.s")).unwrap()
}

/// The results, from the first of the processors that has the instructions.
fn run(processors: &[&str], records: &[u8], folder: &Path) -> Option<Vec<u8>> {
    std::fs::write(folder.join("records"), records).unwrap();
    for processor in processors {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("ulimit -c 0; exec {processor} ./program")]).current_dir(folder);
        let output = command.stdin(File::open(folder.join("records")).unwrap()).output().unwrap();
        if output.status.signal() != Some(libc::SIGILL) {
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            return Some(output.stdout);
        }
    }
    None
}

fn check_table(architecture: &str, triple: &str, processors: &[&str]) {
    let (trials, folder, mut rng) = (trials(architecture), tempfile::tempdir().unwrap(), Rng::with_seed(0));
    let assembly = compile(&trials, triple, folder.path());
    let (mut faults, mut by_features, mut only_compiled) = (Vec::new(), BTreeMap::<_, Vec<_>>::new(), 0);
    for (index, trial) in trials.iter().enumerate() {
        let (_, rest) = assembly.split_once(&format!("\nf{index}:")).unwrap();
        faults.extend(trial.check_assembly(rest.split_once("\tret").unwrap().0));
        by_features.entry(&trial.needs.features).or_default().push((index, trial, trial.cases(&mut rng)));
    }
    for (features, batch) in by_features {
        let mut records = Vec::new();
        for (index, trial, cases) in &batch {
            for case in cases {
                let mut record = [0; 4 * FIELD];
                for ((field, lanes), operand) in record.chunks_mut(FIELD).zip(case).zip(&trial.operands) {
                    field[..trial.bytes].copy_from_slice(&to_bytes(lanes, operand.0));
                }
                record[3 * FIELD..][..8].copy_from_slice(&(*index as u64).to_le_bytes());
                records.extend(record);
            }
        }
        let Some(results) = run(processors, &records, folder.path()) else {
            eprintln!("neither this processor nor QEMU has {features:?}, so those entries were only compiled");
            only_compiled += batch.len();
            continue;
        };
        assert_eq!(4 * results.len(), records.len());
        for ((_, trial, cases), results) in batch.iter().zip(results.chunks(results.len() / batch.len())) {
            faults.extend(cases.iter().zip(results.chunks(FIELD)).find_map(|(case, it)| trial.check_result(case, it)));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(20 * only_compiled < trials.len(), "{only_compiled} of {} entries were not run", trials.len());
}

#[test]
fn the_table_of_x86_64_is_true() {
    check_table("x86-64", "x86_64-linux-gnu", &["", "qemu-x86_64 -cpu max"]);
}

#[test]
fn the_table_of_aarch64_is_true() {
    check_table("aarch64", "aarch64-linux-gnu", &["qemu-aarch64 -cpu max"]);
}

#[test]
fn the_proof_refuses_a_pack_across_halves() {
    let is_wide_pack = |it: &Trial| it.bytes > HALF && it.instruction.is_some_and(|it| it.mnemonic == "packuswb");
    let pack = trials("x86-64").into_iter().find(is_wide_pack).unwrap();
    let case: Case = vec![(0..16).collect(), (16..32).collect()];
    assert!(pack.is_proved(&case, &pack.expected(&case)) && !pack.is_proved(&case, &case.concat()));
}
