- id: git-teleport
  name: git teleport
  description: Keep refs/seed/* at home, and run teleport.prePush.command on the pushed commit.
  entry: git-teleport hook pre-commit-framework
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  minimum_pre_commit_version: "3.2.0"
