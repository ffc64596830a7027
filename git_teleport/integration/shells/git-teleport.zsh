# Completion for 'git teleport' and 'git seed'. Source this, before or after compinit.

_git-teleport () {
  local line
  local -a found
  for line in ${(f)"$(git-teleport hook complete -- "${words[1,CURRENT-1]} ${words[CURRENT]}" 2>/dev/null)"}; do
    found+=("${${line%%$'\t'*}//:/\\:}:${line#*$'\t'}")
  done
  compset -P '--*='
  if (( $#found )); then
    _describe -V 'git teleport' found
  else
    _files
  fi
}

_git-seed () { _git-teleport }

# The names that git's own zsh completion calls, which Homebrew installs in place of zsh's.
_git_teleport () {
  emulate -L zsh
  local found="$(git-teleport hook complete -- "${words[1,cword]} $cur" 2>/dev/null | cut -f1)"
  [[ -z $found ]] || __gitcomp_nl "$found"
}

_git_seed () { _git_teleport }
