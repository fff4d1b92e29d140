#!/bin/sh
# Makes a Debian package of what `make install PREFIX=/usr` put into FOLDER/debian/uncast, and leaves it in FOLDER.
# Usage: deb.sh FOLDER LLVM_VERSION
set -eu
llvm=$2
root=debian/uncast
install -Dm644 LICENSE "$1/$root/usr/share/doc/uncast/copyright"
cd "$1"

strip --strip-unneeded $root/usr/bin/uncast*
gzip -9n $root/usr/share/man/man1/*
mv $root/usr/share/zsh/site-functions $root/usr/share/zsh/vendor-completions

# dpkg-shlibdeps looks for both.
mkdir $root/DEBIAN
touch debian/control
libraries=$(dpkg-shlibdeps -O $root/usr/bin/uncast*)
cat >$root/DEBIAN/control <<END
Package: uncast
Version: $($root/usr/bin/uncast --version | cut -d' ' -f2)
Architecture: $(dpkg --print-architecture)
Maintainer: The uncast project
Section: devel
Priority: optional
Installed-Size: $(du -sk $root/usr | cut -f1)
Depends: clang-$llvm, lld-$llvm, llvm-$llvm, ${libraries#shlibs:Depends=}
Suggests: graphviz
Description: superoptimizer for the casts in LLVM IR that proves every change
 Build with CC=uncast-cc, CXX=uncast-c++ or RUSTC_WRAPPER=uncast-rustc.
END
chmod -R u=rwX,go=rX $root
dpkg-deb --root-owner-group --build $root .
