#!/usr/bin/env bash
# Checks what `make install` and `make dist` give. Run it in the project's root, after make.
# Arguments go to make.
set -euo pipefail
trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
make --silent "$@" dist DIST="$work/dist" >/dev/null
make --silent "$@" install DESTDIR="$work/a root" PREFIX=/opt/nn
cp "$(find data -name '*.jpg' | sort | head -n 1)" "$work/photo.jpg"
# shellcheck disable=SC2016 # the backquotes are Markdown's
example() {
    sed -n '/^```'"$1"'$/,/^```$/{/^```/!p}' docs/library.md
}
example c >"$work/example.c"
example python >"$work/example.py"

pushd "$work" >/dev/null
dpkg-deb --extract dist/*.deb deb
[[ $(dpkg-deb --field dist/*.deb Depends) == *libcjson* ]]
mkdir tar
tar --extract --strip-components=1 --directory tar --file dist/*.tar.gz
for prefix in deb/usr tar "a root/opt/nn"; do
    "$prefix/bin/nn" detect photo.jpg --format jsonl 2>/dev/null | grep -q '"class_id"'
    zgrep -q '^\.SS detector train$' "$prefix"/share/man/man1/nn.1*
    [[ -s $prefix/share/doc/nn/from-darknet.md ]]
done

# The library's examples find what nn detect finds, with nothing but the installed files.
expected=$(deb/usr/bin/nn detect photo.jpg 2>/dev/null | awk 'NR > 1 { print $1 }')
[[ -n $expected ]]
ln -s "a root/opt/nn" installed
for prefix in deb/usr installed; do
    read -ra flags < <(PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig pkg-config --cflags --libs nn)
    cc -std=c99 -Wall -Wextra -Werror example.c "${flags[@]}" -o example
    found=$(LD_LIBRARY_PATH=$prefix/lib ./example photo.jpg)
    [[ $(cut -d ' ' -f 1 <<<"$found") == "$expected" ]]
    [[ $(LD_LIBRARY_PATH=$prefix/lib python3 example.py photo.jpg) == "$found" ]]
    c++ -fsyntax-only -x c++ "$prefix/include/nn.h" "$prefix/include/nn/darknet.h"
    [[ -s $prefix/lib/libdarknet.so ]]
done

# shellcheck source=packaging/completion.bash
source deb/usr/share/bash-completion/completions/nn
completions() {
    COMP_WORDS=(deb/usr/bin/nn "$@")
    COMP_CWORD=$#
    _nn || true
    echo "${COMPREPLY[*]}"
}
[[ $(completions dete) == 'detect detector' ]]
[[ $(completions detector ma) == map ]]
[[ $(completions detector test a.data -ext) == -ext_output ]]
[[ $(completions detect a.jpg --form) == --format ]]
[[ $(completions detect --format c) == 'coco csv' ]]
[[ $(completions detect a.jpg '') == '' ]]
popd >/dev/null

make --silent "$@" uninstall DESTDIR="$work/a root" PREFIX=/opt/nn
[[ -z $(find "$work/a root" ! -type d) ]]
echo "The package, the tarball and make install work."
