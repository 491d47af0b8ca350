# Alt-E turns the typed line into a command, and runs nothing. In config.fish: wolf --shell fish | source
function __wolf_command
    set -l typed (commandline | string collect)
    string match -qr '\S' -- "$typed"; or return
    printf '\n%s\r' 'asking wolf...' >&2
    set -l command (SHELL=fish wolf --command -n -- "$typed" </dev/null | string collect)
    printf '\e[K' >&2
    string repeat -N -n (math (count (fish_prompt)) - 1) \n >&2
    if test -n "$command"
        commandline --replace -- "$command"
    end
    commandline -f repaint
end
bind \ee __wolf_command
bind -M insert \ee __wolf_command

# The last command goes to wolf alone, for "why did that fail?". A function of your own keeps the name.
function __wolf_starting --on-event fish_preexec
    set -g __wolf_running $argv[1]
end
function __wolf_remember --on-event fish_postexec
    set -l code $status
    set -g __wolf_running ''
    if test $code != 0; or not string match -q -- 'wolf *' $argv[1]
        set -g __wolf_last "$code $argv[1]"
    else if string match -q -- '0 *' "$__wolf_last" # Nothing has failed, so "that" now means what wolf said.
        set -g __wolf_last ''
    end
end
if not functions -q wolf
    function wolf
        set -l last "$status $__wolf_running"
        # Unless it stands earlier on this line, as in: make; or wolf ...
        string match -qr -- '.[;&|].*wolf ' "$__wolf_running"; or set last "$__wolf_last"
        WOLF_LAST_COMMAND=(string sub -l 20000 -- $last | string collect) command wolf $argv
    end
end
