# Completion for 'git teleport' and 'git seed'.

function __git_teleport_complete
    set -l option (string match -r -- '^--[^=]+=' (commandline -ct); or echo)
    set -l found (git-teleport hook complete -- (commandline -cp | string collect) 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $option$found
    else
        __fish_complete_path (commandline -ct)
    end
end

complete -c git -f -k -a '(__git_teleport_complete)' \
    -n '__fish_git_using_command teleport seed'
complete -c git-teleport -c git-seed -f -k -a '(__git_teleport_complete)'
