# Completion for wolftools. In ~/.config/fish/config.fish: wolf --completions fish | source
function __wolftools
    set -l current (commandline -ct)
    set -l found (wolf --complete (commandline -opc) "$current" 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path "$current"
    end
end
for name in @COMMANDS@
    complete --command $name --no-files --arguments '(__wolftools)'
end
