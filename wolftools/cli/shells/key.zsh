# Alt-E turns the typed line into a command, and runs nothing. In ~/.zshrc: eval "$(wolf --shell zsh)"
_wolf_command() {
    local command
    [[ $BUFFER == *[^[:space:]]* ]] || return 0
    zle -I
    print -n 'asking wolf...\r' >&2
    command=$(SHELL=zsh wolf --command -n -- "$BUFFER" </dev/null) || command=
    print -n '\e[K' >&2
    if [[ -n $command ]]; then
        BUFFER=$command
        CURSOR=$#BUFFER
    fi
}
zle -N _wolf_command
bindkey '\ee' _wolf_command

# The last command goes to wolf alone, for "why did that fail?". A function of your own keeps the name.
_wolf_starting() { typeset -g _wolf_running=$1 }
_wolf_remember() {
    local code=$?
    if [[ -n ${_wolf_running-} && ($_wolf_running != 'wolf '* || $code != 0) ]]; then
        typeset -g _wolf_line=$_wolf_running _wolf_status=$code
    elif [[ -n ${_wolf_running-} && ${_wolf_status-} == 0 ]]; then # Nothing has failed, so "that" now means what wolf said.
        typeset -g _wolf_line=
    fi
    typeset -g _wolf_running=
}
autoload -Uz add-zsh-hook
add-zsh-hook preexec _wolf_starting
add-zsh-hook precmd _wolf_remember
(( $+functions[wolf] )) || function wolf {
    local code=$? line=${_wolf_running-}
    if [[ $line != ?*[\;\&\|]*'wolf '* ]]; then # Unless it stands earlier on this line, as in: make || wolf ...
        line=${_wolf_line-} code=${_wolf_status-}
    fi
    WOLF_LAST_COMMAND="$code ${line:0:20000}" command wolf "$@"
}
