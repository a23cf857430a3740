# shellcheck shell=bash
# Completion of nn for bash. It reads the program's own help.

# The words that may follow `previous`, by the help text on standard input. None means files.
_nn_words() {
    local previous=$1 current=$2
    if [[ $current == -* ]]; then
        sed -n 's/^  \(-[^ ]*\).*/\1/p'
        echo --help
    elif [[ $previous == -* ]]; then
        # An option's choices are written as ": a, b or c".
        grep -e "^  $previous " | sed -n 's/ (default.*//; s/.*: \(.*\) or /\1 /p' | tr -d ,
    else
        sed -n '/^Commands:/,/^$/s/^  \([a-z_]*\) .*/\1/p'
    fi
}

_nn() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words
    # --help anywhere on a line prints the help and does nothing else.
    local command=("${COMP_WORDS[@]:1:COMP_CWORD > 2 ? 2 : COMP_CWORD - 1}")
    words=$("${COMP_WORDS[0]}" "${command[@]}" --help 2>/dev/null | _nn_words "$previous" "$current")
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _nn nn
