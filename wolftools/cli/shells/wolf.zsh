# Completion for wolftools. In ~/.zshrc, after compinit: eval "$(wolf --completions zsh)"
_wolftools() {
    local word help
    local -a described
    wolf --complete "${(@)words[1,CURRENT]}" 2>/dev/null | while IFS=$'\t' read -r word help; do
        described+=("${word//:/\\:}${help:+:$help}")
    done
    if (( $#described )); then _describe wolftools described; else _files; fi
}
compdef _wolftools @COMMANDS@
