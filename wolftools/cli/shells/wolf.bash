# Completion for wolftools. In ~/.bashrc: eval "$(wolf --completions bash)"
_wolftools() {
    local word
    COMPREPLY=()
    while IFS=$'\t' read -r word _; do
        COMPREPLY+=("$word")
    done < <(wolf --complete "${COMP_WORDS[@]:0:COMP_CWORD}" "${COMP_WORDS[COMP_CWORD]}" 2>/dev/null)
}
complete -o default -F _wolftools @COMMANDS@
