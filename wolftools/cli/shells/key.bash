# Alt-E turns the typed line into a command, and runs nothing. In ~/.bashrc: eval "$(wolf --shell bash)"
_wolf_suggest() {
    [[ $1 == *[![:space:]]* ]] || return 1
    printf '%s\r' 'asking wolf...' >&2
    _wolf_suggestion=$(SHELL=bash wolf --command -n -- "$1" </dev/null) || _wolf_suggestion=
    printf '\033[K' >&2
    [[ $_wolf_suggestion ]]
}
_wolf_command() {
    if _wolf_suggest "$READLINE_LINE"; then
        READLINE_LINE=$_wolf_suggestion
        READLINE_POINT=${#_wolf_suggestion}
    fi
}

# Runs before each prompt. Only the history holds the line as it was typed.
_wolf_remember() {
    local status=$? entry line number stamped='' count='\#'
    entry=$(HISTTIMEFORMAT='' builtin history 1)
    line=${entry#*[0-9][ *] }
    number=${entry%"$line"}
    if [[ ${HISTCONTROL-} == *erasedups* ]]; then # Then a repeat differs only in its time.
        stamped=$(HISTTIMEFORMAT='%s ' builtin history 1)
    fi
    # How many commands have run. An older bash shows that one has only by another status.
    if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404)); then eval 'count=#${count@P}'; else count=$status; fi

    if [[ -z ${_wolf_count-} ]]; then
        _wolf_line=
    elif [[ $entry == "$_wolf_entry" && $stamped == "$_wolf_stamped" ]]; then
        [[ $count == "$_wolf_count" ]] || _wolf_line= # It was kept out of the history.
    elif [[ $line == '#wolf: '* ]]; then
        line=${line#'#wolf: '}
        if _wolf_suggest "$line"; then line=$_wolf_suggestion; fi
        builtin history -s -- "$line"
        entry=$(HISTTIMEFORMAT='' builtin history 1)
        [[ -z $stamped ]] || stamped=$(HISTTIMEFORMAT='%s ' builtin history 1)
    elif [[ $count != "$_wolf_count" || $count == "$status" ]]; then # Or else it came from another terminal.
        _wolf_is_latest=
        if [[ $line != 'wolf '* || $status != 0 ]]; then
            _wolf_line=$line _wolf_status=$status _wolf_is_latest=1
        elif [[ ${_wolf_status-} == 0 ]]; then # Nothing has failed, so "that" now means what wolf said.
            _wolf_line=
        fi
        if [[ ${_wolf_drops_repeats-} && -z $stamped && $line == "${_wolf_entry#*[0-9][ *] }" ]]; then
            builtin history -d "${number//[ *]/}"
            entry=$_wolf_entry
        fi
    fi
    _wolf_entry=$entry _wolf_stamped=$stamped _wolf_count=$count

    # A repeat that bash left out could not be told from a hidden line, so repeats are dropped above instead.
    if [[ ${HISTCONTROL-} == *ignoredups* || ${HISTCONTROL-} == *ignoreboth* ]]; then
        _wolf_drops_repeats=1
        HISTCONTROL=${HISTCONTROL//ignoreboth/ignorespace}
        HISTCONTROL=${HISTCONTROL//ignoredups/}
    fi
    return "$status"
}

if [[ $- == *i* ]]; then
    [[ ${PROMPT_COMMAND-} == *_wolf_remember* ]] || PROMPT_COMMAND="_wolf_remember${PROMPT_COMMAND:+; $PROMPT_COMMAND}"
    # The last command goes to wolf alone, for "why did that fail?". A function of your own keeps the name.
    declare -F wolf >/dev/null || function wolf {
        local status=$? line
        line=$(HISTTIMEFORMAT='' builtin history 1)
        line=${line#*[0-9][ *] }
        if [[ $line != ?*[\;\&\|]*'wolf '* ]]; then # Unless it stands earlier on this line, as in: make || wolf ...
            # What was put into PROMPT_COMMAND before ours may have lost the status.
            [[ $status == 0 || -z ${_wolf_is_latest-} ]] || _wolf_status=$status
            line=${_wolf_line-} status=${_wolf_status-}
        fi
        WOLF_LAST_COMMAND="$status ${line:0:20000}" command wolf "$@"
    }
    if ((BASH_VERSINFO[0] >= 4)); then
        bind -x '"\ee": _wolf_command'
    elif shopt -q interactive_comments; then
        # bash 3.2 shows no function the typed line. So it is entered as a comment, and the answer is recalled.
        bind -m emacs '"\C-x[": beginning-of-line'
        bind -m emacs '"\C-x]": previous-history'
        bind -m emacs '"\ee": "\C-x[#wolf: \C-m\C-x]"'
    fi
fi
