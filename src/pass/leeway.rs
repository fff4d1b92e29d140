//! Where a refinement is not enough: code that a sanitizer will read, or that a back end does not compile as the
//! IR says. The pass leaves such code alone.

use crate::llvm::Function;
use crate::target::Target;
use crate::term::Type;

/// These follow each value through the arithmetic. MemorySanitizer takes a frozen value to be initialized, and any
/// other form of the code can spread uninitialized bits further, or round otherwise in a shadow computation.
const SANITIZERS_OF_VALUES: [&str; 2] = ["sanitize_memory", "sanitize_numerical_stability"];
/// These check each access, so one that is merged, widened or moved would change their reports.
const SANITIZERS_OF_ACCESSES: [&str; 5] =
    ["sanitize_address", "sanitize_hwaddress", "sanitize_memtag", "sanitize_thread", "sanitize_type"];
/// The architectures that round each operation on `half`. The others may keep a result in a `float`.
const EXACT_IN_HALVES: [&str; 9] = ["x86", "amd64", "i686", "aarch64", "arm", "thumb", "riscv", "amdgcn", "nvptx"];

/// Whether any instruction of the function may change.
pub fn may_change(function: Function) -> bool {
    !function.is_optnone() && !SANITIZERS_OF_VALUES.iter().any(|name| function.has_attribute(name))
}

/// Whether the function may be given new instructions on vectors, new memory accesses or a `freeze`.
pub fn may_get_vector_code(function: Function, target: &Target) -> bool {
    let architecture = architecture(function, target);
    // LLVM misplaces the lanes of some shuffles and `bitcast`s in big-endian NEON registers.
    let is_big_endian_arm = ["aarch64_be", "armeb", "thumbeb"].iter().any(|name| architecture.starts_with(name));
    may_change(function)
        && !is_big_endian_arm
        && !function.has_attribute("noimplicitfloat")
        && !SANITIZERS_OF_ACCESSES.iter().any(|name| function.has_attribute(name))
}

/// That of the function's module, or else of the target that the user chose. Empty if neither names one.
fn architecture(function: Function, target: &Target) -> String {
    let own = function.triple();
    let triple = if own.is_empty() { target.triple() } else { &own };
    triple.split('-').next().unwrap_or_default().into()
}

/// Whether floats may stay in registers that are wider than their type, as on the x87. There a conversion is what
/// forces the rounding. An x86 of 32 bits counts unless its features name SSE2.
fn has_excess_precision(function: Function, architecture: &str) -> bool {
    let features = function.string_attribute("target-features").unwrap_or_default();
    let has = |wanted: &str| features.split(',').any(|feature| feature == wanted);
    let lacks_sse2 = has("-sse") || has("-sse2");
    match architecture {
        "i386" | "i486" | "i586" | "i686" | "i786" | "i886" | "i986" => lacks_sse2 || !has("+sse2"),
        "x86_64" | "x86_64h" | "amd64" => lacks_sse2,
        other => other == "m68k",
    }
}

/// The types on which the code of one function may change.
#[derive(Clone, Copy)]
pub struct Leeway {
    vectors: bool,
    pub floats: bool,
    halves: bool,
    vectors_of_floats: bool,
}

impl Leeway {
    /// For code that is only searched, and not changed.
    pub const ALL: Leeway = Leeway { vectors: true, floats: true, halves: true, vectors_of_floats: true };

    pub fn of(function: Function, target: &Target) -> Leeway {
        let architecture = architecture(function, target);
        let is = |name: &&str| architecture.starts_with(name);
        Leeway {
            vectors: may_get_vector_code(function, target),
            floats: !has_excess_precision(function, &architecture),
            halves: architecture.is_empty() || EXACT_IN_HALVES.iter().any(is),
            // The NEON unit of 32-bit ARM flushes denormal numbers to zero, and its scalar unit does not.
            vectors_of_floats: is(&"arm64") || !["arm", "thumb"].iter().any(is),
        }
    }

    pub fn admits(self, ty: Type) -> bool {
        let is_vector = ty.lanes.is_vector();
        let admits_float = self.floats && (self.halves || ty.width() != 16) && (self.vectors_of_floats || !is_vector);
        (self.vectors || !is_vector) && (admits_float || !ty.is_float())
    }
}
