fn main() {
    // `src/llvm` reads it, and any number will do where nothing runs.
    println!("cargo::rerun-if-changed=build.rs\ncargo::rustc-env=UNCAST_LLVM_VERSION=0");
}
