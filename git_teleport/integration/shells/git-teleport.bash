# Completion for 'git teleport' and 'git seed'. Git's own completion loads this and calls it.

_git_teleport () {
	local word description
	COMPREPLY=()
	while IFS=$'\t' read -r word description; do
		COMPREPLY+=("$(printf '%q' "$word") ")
	done < <(git-teleport hook complete -- "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
}

_git_seed () {
	_git_teleport
}

complete -o bashdefault -o default -o nospace -F _git_teleport git-teleport git-seed
