//! Decides whether an optimized function may stand for its original, by running both.

use super::interpreter::{Behaviour, Choice, End, Program, Role};
use crate::smt::UndefModel;
use crate::term::MAX_WIDTH;

/// A function is run on this many inputs, or on fewer if they take [`WORK_PER_FUNCTION`].
const MAX_INPUTS: u64 = 64;
/// It keeps the judge cheaper than the pass.
const WORK_PER_FUNCTION: usize = 4000;
/// Even a long loop is run on this many.
const MIN_INPUTS: u64 = 6;
/// If the `freeze`s of the original can decide in more ways than this, the input is given up.
const MAX_RUNS_PER_INPUT: usize = 32;

/// Describes what is wrong with `optimized`, if the runs show anything. Both are functions as LLVM prints them.
pub fn fault(original: &str, optimized: &str, is_big_endian: bool, undef: UndefModel, seed: u64) -> Option<String> {
    // The interpreter's numbers are as wide as those of fragments, and a `bitcast` of a long vector is wider.
    let is_too_wide = |word: &str| word.strip_prefix('i').and_then(|width| width.parse().ok()) > Some(MAX_WIDTH);
    if optimized.split(|c: char| !c.is_alphanumeric()).any(is_too_wide) {
        return None;
    }
    let (original, optimized) = (Program::read(original), Program::read(optimized));
    if optimized.has_early_debug_record() {
        return Some("a debug record comes before the definition that it names".into());
    }
    let mut work = 0;
    for input in 0..MAX_INPUTS {
        if input >= MIN_INPUTS && work > WORK_PER_FUNCTION {
            break;
        }
        let seed = seed.wrapping_mul(MAX_INPUTS).wrapping_add(input);
        let (new, mut choices) = (optimized.run(seed, is_big_endian, undef, Role::Optimized), Vec::new());
        for _ in 0..MAX_RUNS_PER_INPUT {
            let old = original.run(seed, is_big_endian, undef, Role::Original(&mut choices));
            work += old.work;
            if allows(&old, &new) {
                break;
            }
            if !advance(&mut choices) {
                return Some(format!(
                    "on the arguments {:?}\nthe original shows {:?} and ends as {:?}\nthe result shows {:?} and ends as {:?}",
                    old.arguments, old.events, old.end, new.events, new.end
                ));
            }
        }
    }
    None
}

/// A call might never return, so what the original shows before its undefined behaviour still counts.
fn allows(old: &Behaviour, new: &Behaviour) -> bool {
    let events_agree = old
        .events
        .iter()
        .zip(&new.events)
        .all(|(old, new)| old.len() == new.len() && old.iter().zip(new).all(|(old, new)| old.allows(new)));
    events_agree
        && match (old.end, new.end) {
            (_, End::OutOfWork) => true,
            (End::Returned, _) => new.end == End::Returned && new.events.len() == old.events.len(),
            (End::Undefined | End::OutOfWork, _) => new.events.len() >= old.events.len(),
        }
}

/// Steps to the next combination of choices, in depth-first order. Returns whether there is one.
fn advance(choices: &mut Vec<Choice>) -> bool {
    while choices.pop_if(|last| last.taken + 1 == last.among).is_some() {}
    choices.last_mut().map(|last| last.taken += 1).is_some()
}

#[cfg(test)]
mod tests {
    use super::{UndefModel, fault};

    /// Whether the judge finds fault with replacing one body by another. `|` separates their lines.
    fn objects(old: &str, new: &str, is_big_endian: bool) -> bool {
        let function =
            |body: &str| format!("define i4 @f(i4 %x, <2 x i2> %v) {{\nentry:\n{}\n}}", body.replace('|', "\n"));
        (0..4).any(|seed| fault(&function(old), &function(new), is_big_endian, UndefModel::Partial, seed).is_some())
    }

    #[test]
    fn a_refinement_is_accepted_and_its_reverse_is_not() {
        let observe = "call void (...) @observe(i4 %x)";
        for (vague, precise) in [
            ("%r = add nsw i4 %x, 1|ret i4 %r", "%r = add i4 %x, 1|ret i4 %r"),
            ("%r = add i4 %x, %x|ret i4 %r", "%r = shl i4 %x, 1|ret i4 %r"),
            ("ret i4 poison", "ret i4 undef"),
            ("ret i4 undef", "%r = and i4 undef, 3|ret i4 %r"),
            ("ret i4 %x", "%r = freeze i4 %x|ret i4 %r"),
            ("%r = udiv i4 0, %x|ret i4 %r", "ret i4 0"),
            ("%a = freeze i4 %x|%b = freeze i4 %x|%r = sub i4 %a, %b|ret i4 %r", "ret i4 0"),
            (&format!("%r = udiv i4 1, %x|{observe}|ret i4 %r"), &format!("{observe}|%r = udiv i4 1, %x|ret i4 %r")),
            ("%c = icmp ne i4 %x, 0|call void @llvm.assume(i1 %c)|ret i4 0", "ret i4 0"),
            ("%c = trunc i4 %x to i1|br i1 %c, label %a, label %a|a:|ret i4 0", "ret i4 0"),
            (
                "%r = call range(i4 0, 3) i4 @llvm.ctpop.i4(i4 %x)|ret i4 %r",
                "%r = call i4 @llvm.ctpop.i4(i4 %x)|ret i4 %r",
            ),
        ] {
            assert!(!objects(vague, precise, false), "{vague} may become {precise}");
            assert!(objects(precise, vague, false), "{precise} must not become {vague}");
        }
    }

    #[test]
    fn float_results_are_as_vague_as_the_langref_says() {
        let bits = |code: &str| format!("{code}|%b = bitcast half %f to i16|call void (...) @observe(i16 %b)|ret i4 0");
        for (vague, precise) in [
            ("%f = fdiv half 0xH0000, 0xH0000", "%f = fneg half 0xH7E00"),
            ("%f = fadd half 0xH7C01, 0xH3C00", "%f = fneg half 0xHFE01"),
            ("%f = fmul nsz half 0xH0000, 0xH3C00", "%f = fneg half 0xH0000"),
            ("%f = select ninf i1 true, half 0xH7C00, half 0xH0000", "%f = fneg half 0xH0000"),
            ("%f = select nnan i1 true, half 0xH7E00, half 0xH0000", "%f = fneg half 0xH0000"),
        ] {
            assert!(!objects(&bits(vague), &bits(precise), false), "{vague} may become {precise}");
            assert!(objects(&bits(precise), &bits(vague), false), "{precise} must not become {vague}");
        }
    }

    #[test]
    fn a_bitcast_follows_the_byte_order() {
        let first_lane = "%f = freeze <2 x i2> %v|\
            %s = shufflevector <2 x i2> %f, <2 x i2> zeroinitializer, <2 x i32> <i32 0, i32 2>|\
            %r = bitcast <2 x i2> %s to i4|ret i4 %r";
        let masked =
            |mask| format!("%f = freeze <2 x i2> %v|%b = bitcast <2 x i2> %f to i4|%r = and i4 %b, {mask}|ret i4 %r");
        for (mask, is_big_endian) in [(3, false), (-4, true)] {
            assert!(!objects(first_lane, &masked(mask), is_big_endian));
            assert!(objects(first_lane, &masked(mask), !is_big_endian));
        }
    }

    #[test]
    fn a_sum_that_wraps_in_the_last_iteration_is_noticed() {
        let sum = |ty: &str, rounds: u32| {
            format!(
                "br label %loop|loop:|%i = phi i16 [ 0, %entry ], [ %j, %loop ]|%s = phi {ty} [ 0, %entry ], [ %t, %loop ]|\
                 %t = add {ty} %s, 1|%j = add i16 %i, 1|%c = icmp ult i16 %j, {rounds}|br i1 %c, label %loop, label %exit|\
                 exit:|%w = zext {ty} %t to i32|call void (...) @observe(i32 %w)|ret i4 0"
            )
        };
        assert!(!objects(&sum("i16", 255), &sum("i8", 255), false));
        assert!(objects(&sum("i16", 256), &sum("i8", 256), false));
    }

    #[test]
    fn memory_is_seen_through_overlapping_pointers() {
        let objects = |old: &str, new: &str| {
            let function =
                |body: &str| format!("define i8 @f(ptr %p, ptr %q) {{\nentry:\n{}\n}}", body.replace('|', "\n"));
            (0..8).any(|seed| fault(&function(old), &function(new), false, UndefModel::Partial, seed).is_some())
        };
        let (load, store) = ("%r = load i8, ptr %p, align 1", "store i8 1, ptr %q, align 1");
        let stored_offset =
            |flags| format!("%a = getelementptr {flags} i8, ptr %p, i64 30|store ptr %a, ptr %q, align 1|ret i8 0");
        for (vague, precise) in [
            ("%w = load i16, ptr %p, align 1|%r = trunc i16 %w to i8|ret i8 %r", &*format!("{load}|ret i8 %r")),
            ("%r = load i16, ptr %p, align 2|ret i8 0", "%r = load i16, ptr %p, align 1|ret i8 0"),
            (&format!("{load}|store i8 %r, ptr %p, align 1|ret i8 0"), "ret i8 0"),
            (&stored_offset("inbounds"), &stored_offset("")),
        ] {
            assert!(!objects(vague, precise), "{vague} may become {precise}");
            assert!(objects(precise, vague), "{precise} must not become {vague}");
        }
        for event in [store, "call void (...) @observe(i8 0)"] {
            assert!(objects(&format!("{load}|{event}|ret i8 %r"), &format!("{event}|{load}|ret i8 %r")), "{event}");
        }
        let round_trip =
            "%n = ptrtoint ptr %p to i64|%a = inttoptr i64 %n to ptr|store ptr %a, ptr %q, align 1|ret i8 0";
        assert!(objects(round_trip, "store ptr %p, ptr %q, align 1|ret i8 0"));
    }

    #[test]
    fn a_debug_record_must_follow_its_value() {
        let (value, record) = ("%r = add i4 %x, 1", "#dbg_value(i4 %r, !1, !DIExpression(), !2)");
        let (late, early) = (format!("{value}|{record}|ret i4 %r"), format!("{record}|{value}|ret i4 %r"));
        assert!(!objects(&late, &late, false) && objects(&late, &early, false));
    }
}
