//! Whole builds of C and C++, with `uncast-cc` and with the flags that `uncast flags` prints.

use crate::support::{ROOT, Scratch};

const WRAPPERS: &str = "export CC=uncast-cc CXX=uncast-cxx CFLAGS=-O2";
const FLAGS: &str = "export CC=clang CXX=clang++ CFLAGS=\"-O2 $(uncast flags clang)\"";

/// A folder with the sources and the build files of the program `demo`.
pub fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.ok("cp examples/build/* .");
    scratch
}

/// Whether the loop of `fade` in `file` shifts 16-bit lanes. LLVM alone shifts 32-bit ones.
#[track_caller]
pub fn is_narrow(scratch: &Scratch, file: &str) -> bool {
    let code = scratch.ok(&format!("llvm-objdump --disassemble-symbols=fade {file}")).out;
    assert!(code.contains("psrlw") || code.contains("psrld"), "the loop is not vectorized:\n{code}");
    code.contains("psrlw")
}

/// Runs `script`, which must build a `demo` that works. Returns whether uncast has changed it.
#[track_caller]
pub fn improves(scratch: &Scratch, script: &str) -> bool {
    scratch.ok(&format!("rm -f demo; {script}"));
    assert_eq!(scratch.ok("./demo").out, "125261\n");
    is_narrow(scratch, "demo")
}

#[test]
fn make() {
    for (setup, expected) in [("export CC=clang CXX=clang++", false), (WRAPPERS, true), (FLAGS, true)] {
        assert_eq!(improves(&project(), &format!("{setup}; make -e")), expected);
    }
}

#[test]
fn autotools() {
    assert!(improves(&project(), "autoreconf -i; ./configure CC=uncast-cc CXX=uncast-cxx; make"));
}

#[test]
fn cmake_with_its_link_time_optimization() {
    for setup in [WRAPPERS, FLAGS] {
        let (scratch, configure) = (project(), "cmake -GNinja -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON .");
        assert!(improves(&scratch, &format!("{setup}; CXXFLAGS=$CFLAGS {configure}; ninja")));
        // It reads these from the linker's command, and `find_library` needs them.
        scratch.ends("grep IMPLICIT_LINK_LIBRARIES CMakeFiles/*/CMakeCCompiler.cmake", 0, ";c;");
    }
}

#[test]
fn meson() {
    for setup in [WRAPPERS, FLAGS] {
        let script = format!("{setup}; meson setup --buildtype=release --werror out; ninja -C out; cp out/demo .");
        assert!(improves(&project(), &script));
    }
}

#[test]
fn both_kinds_of_lto_with_either_linker() {
    let scratch = project();
    for setup in [WRAPPERS, FLAGS] {
        for flags in ["-flto", "-flto=thin", "-flto -fuse-ld=lld", "-flto=thin -fuse-ld=lld"] {
            assert!(improves(&scratch, &format!("{setup}; CFLAGS+=' {flags}' make -eB")), "{setup} {flags}");
        }
    }
}

#[test]
fn the_chosen_linker_stays() {
    let scratch = project();
    for (flags, linker) in [("-flto", "GNU ld"), ("-flto -fuse-ld=gold", "GNU gold"), ("-fuse-ld=lld", "LLD")] {
        scratch.ends(&format!("uncast-cc {flags} -Wl,--version"), 0, linker);
    }
    scratch.ends("uncast-cc -O2 -flto=thin -fuse-ld=bfd main.c", 0, "cannot load it for ThinLTO; use -fuse-ld=lld");
}

#[test]
fn the_cache_of_thin_lto_serves_no_stale_code() {
    let scratch = project();
    scratch.ok("clang -O2 -flto=thin -c demo.cpp fade.c");
    let link = |driver: &str| {
        let flags = "-O2 -flto=thin -fuse-ld=lld -Wl,--thinlto-cache-dir=cache";
        let is_improved = improves(&scratch, &format!("{driver} {flags} demo.o fade.o -o demo"));
        (is_improved, scratch.ok("ls cache/llvmcache-*").out.lines().count())
    };
    let drivers = [
        "clang++",
        "uncast-cxx",
        "UNCAST_OPTIONS=max-rewrites=0 uncast-cxx",
        "clang++ $(uncast flags clang max-rewrites=0)",
        "clang++ $(uncast flags lld)",
        "clang++",
    ];
    assert_eq!(drivers.map(link), [(false, 2), (true, 4), (false, 6), (false, 6), (true, 6), (false, 6)]);
}

#[test]
fn ccache_serves_no_stale_code() {
    for mode in ["CCACHE_DIRECT", "CCACHE_DEPEND"] {
        let scratch = project();
        // ccache distrusts files that have just been written.
        scratch.ok("cp examples/my.rules .; touch -d yesterday fade.c");
        // Whether the object is improved, and how many compiles ccache has served.
        let compile = |options: &str| {
            let hits = scratch.ok(&format!(
                "export CCACHE_DIR=$PWD/store {mode}=1 UNCAST_OPTIONS={options}
                 ccache uncast-cc -O2 -Werror -MD -c fade.c
                 ccache --print-stats | awk '/^(direct|preprocessed)_cache_hit/ {{ n += $2 }} END {{ print n }}'"
            ));
            (is_narrow(&scratch, "fade.o"), hits.out.trim().parse::<u32>().unwrap())
        };
        let hit = u32::from(mode == "CCACHE_DIRECT");
        let options = ["", "max-rewrites=0", "", "rules=my.rules"];
        assert_eq!(options.map(compile), [(true, 0), (false, 0), (true, hit), (true, hit)]);
        scratch.ok("echo '; edited' >> my.rules");
        assert_eq!(compile("rules=my.rules"), (true, hit));
    }
}

#[test]
fn a_command_that_makes_no_optimized_code_is_that_of_clang() {
    let scratch = project();
    scratch.write("empty.s", "").write("words", "-O2 '-E'\r\n");
    for words in [
        "--version",
        "-dumpmachine",
        "-print-prog-name=ld",
        "-O2 -E fade.c",
        "-O2 -MM fade.c",
        "@words fade.c",
        "-O2 -Werror -c empty.s",
        "-O2 -O0 -S fade.c -o -",
        "-O2 -flto absent.c",
        "",
    ] {
        let [own, plain] = ["uncast-cc", "clang"].map(|driver| scratch.run(&format!("{driver} {words}")));
        assert_eq!((own.status, own.out, own.err), (plain.status, plain.out, plain.err), "{words}");
    }
}

#[test]
fn the_plugin_is_loaded_once_however_the_flags_come() {
    let scratch = project();
    scratch.write("words", "\u{feff}\"-O2\"\r\n-Werror\r\n");
    for words in ["@words", "-O2 -fpass-plugin=$PLUGIN", "-O2 $(uncast flags clang) $(uncast flags lld) -flto=thin"] {
        assert!(improves(&scratch, &format!("uncast-cxx {words} -Wno-deprecated -x c fade.c -x c++ demo.cpp -o demo")));
    }
}

/// Runs the Makefile's `target` on the programs that are being tested.
fn package(scratch: &Scratch, target: &str) {
    let build = "RELEASE=$(dirname $PLUGIN) LLVM=$(llvm-config --version | cut -d. -f1)";
    scratch.ok(&format!("DPKG_DEB_COMPRESSOR_TYPE=none make -C '{ROOT}' -o build {build} {target}"));
}

#[test]
fn an_installation_needs_nothing_from_the_checkout() {
    let scratch = project();
    package(&scratch, "install PREFIX=\"$PWD/my tools\"");
    assert!(improves(&scratch, "PATH=\"$PWD/my tools/bin:/usr/bin\" make CC=uncast-cc CXX=uncast-c++"));
    scratch.ok("clang -O2 -fpass-plugin='my tools/lib/libuncast_plugin.so' -c fade.c");
    assert!(is_narrow(&scratch, "fade.o"));
    scratch.ends("cd 'my tools/bin'; ./uncast-plugin", 2, "is a library for LLVM to load");
    scratch.ends("cd 'my tools/bin'; rm uncast-plugin; ./uncast-cc -O2 ../../main.c", 1, "install uncast again");
}

#[test]
fn the_debian_package_names_its_clang_and_builds_a_program() {
    let scratch = project();
    package(&scratch, "deb DEB=$PWD/deb");
    scratch.ends("dpkg-deb -f deb/*.deb Depends", 0, &format!("clang-{},", crate::support::LLVM));
    let build = "PATH=$PWD/root/usr/bin:/usr/bin make CC=uncast-cc CXX=uncast-c++ CFLAGS='-O2 -flto=thin'";
    assert!(improves(&scratch, &format!("dpkg-deb -x deb/*.deb root; {build}")));
}
