# Bash completion for gpuvet. Commands, options and choices come from the program's own help.
# shellcheck shell=bash

_gpuvet_words() {
    local program=$1 command=$2 previous=$3 value
    value=$("$program" ${command:+"$command"} --help 2>/dev/null |
        awk -v option="$previous" '$1 == option && $0 ~ /^  [^ ]+ [^ ]/ { print $2 }')

    if [[ $previous == --gpu ]]; then
        "$program" status --json --timeout 1 2>/dev/null | awk -F '"' '$2 == "id" { print $4 }'
    elif [[ $previous == --probe ]]; then
        "$program" run --probe '?' 2>&1 | sed -e 's/.*; use //' -e 's/, \(or \)\?/ /g'
    elif [[ $previous == slurm ]]; then
        echo order
    elif [[ $previous == --* && $value ]]; then
        [[ $value != *'|'* ]] || echo "${value//|/ }"
    else
        "$program" ${command:+"$command"} --help 2>/dev/null | awk '/^  [^ ]/ { print $1 }'
    fi
}

_gpuvet() {
    local cur prev words cword command='' i
    _init_completion -n : || return
    if [[ $prev =~ ^--(config|expect|from|cacert|capath|cert|key)$ ]]; then
        _filedir
        return
    fi
    for ((i = 1; i < cword; i++)); do
        case ${words[i]} in
        --config | --set) ((i++)) ;;
        -*) ;;
        *) command=${command:-${words[i]}} ;;
        esac
    done

    if [[ $command == fleet && $cur != -* && $prev != --* ]]; then
        _filedir
        return
    fi

    # Only the last name of a list is completed.
    local last=${cur##*,}
    mapfile -t COMPREPLY < <(compgen -P "${cur%"$last"}" \
        -W "$(_gpuvet_words "${words[0]}" "$command" "$prev")" -- "$last")
    __ltrim_colon_completions "$cur"
}

complete -F _gpuvet gpuvet
