//! Finds Z3 and LLVM, names the package if one is missing, and builds the C++ side of the LLVM boundary.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Err(error) = pkg_config::Config::new().cargo_metadata(false).probe("z3") {
        missing("Z3", "libz3-dev and pkg-config", &error.to_string());
    }
    #[cfg(feature = "llvm")]
    llvm::build();
}

fn missing(what: &str, packages: &str, cause: &str) -> ! {
    println!("cargo::error=uncast needs {what}. On Debian or Ubuntu, install {packages}.");
    eprintln!("{cause}");
    std::process::exit(1)
}

#[cfg(feature = "llvm")]
mod llvm {
    use std::process::Command;

    fn config(flag: &str) -> String {
        let program = std::env::var("LLVM_CONFIG").unwrap_or_else(|_| "llvm-config-22".into());
        match Command::new(&program).arg(flag).output() {
            Ok(output) if output.status.success() => String::from_utf8_lossy(&output.stdout).trim().into(),
            failure => missing(&format!("{program} {flag}: {failure:?}")),
        }
    }

    fn missing(cause: &str) -> ! {
        super::missing("LLVM 22 (`llvm-config-22` on PATH, or LLVM_CONFIG)", "llvm-22-dev", cause)
    }

    pub fn build() {
        println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
        println!("cargo::rerun-if-changed=src/llvm/shim");
        let (version, headers, libraries) = (config("--version"), config("--includedir"), config("--libdir"));
        if !version.starts_with("22.") || !std::path::Path::new(&headers).join("llvm/IR/Module.h").exists() {
            missing(&format!("found LLVM {version}, with its headers expected in {headers}"));
        }
        let rtti = if config("--has-rtti") == "YES" { "-frtti" } else { "-fno-rtti" };
        cc::Build::new()
            .cpp(true)
            .std("c++17")
            .debug(false)
            .define("NDEBUG", None)
            .flags(["-isystem", &headers, rtti, "-fno-exceptions", "-fvisibility=hidden"])
            .files(["analysis", "io", "target", "value"].map(|name| format!("src/llvm/shim/{name}.cpp")))
            .compile("uncast_shim");
        println!("cargo::metadata=headers={headers}\ncargo::metadata=rtti={rtti}");
        println!("cargo::rustc-link-search=native={libraries}");
        println!("cargo::rustc-link-lib=dylib=LLVM-22");
    }
}
