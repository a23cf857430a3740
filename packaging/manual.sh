#!/usr/bin/env bash
# Prints the man page. Its commands come from the program's own help, so the two cannot differ.
# Usage: manual.sh PROGRAM
set -euo pipefail
nn=$1

# The commands that a help text lists.
commands_of() {
    "$nn" "$@" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z_]\+\) .*/\1/p'
}

describe() {
    local subcommands
    subcommands=$(commands_of "$@")
    for command in $subcommands; do
        describe "$@" "$command"
    done
    [[ -z $subcommands ]] || return 0
    echo ".SS $*"
    "$nn" "$@" --help | sed -E '
        s/\\/\\e/g
        s/-/\\-/g
        s/^[.\x27]/\\\&&/
        s/^Usage: (.*)/.B \1/
        s/^$/.PP/
        /^Options:/,/^\.PP/s/^  (\\-[^ ]+)( [A-Z][^ ]*)? +(.*)/.TP\n\\fB\1\\fI\2\\fR\n\3/
        /^Options:/d
        /^Examples:/,$s/^  (.*)/.br\n\1/'
}

while IFS= read -r line; do
    if [[ $line == @COMMANDS@ ]]; then
        describe
    else
        echo "${line//@VERSION@/$("$nn" --version)}"
    fi
done <"$(dirname "$0")/nn.1.in"
