- id: lsproxy-check
  name: lsproxy check
  description: Check staged cassettes for damage, stale keys, secrets and age.
  entry: lsproxy check --
  language: python
  # The cassette folder can have any name, and a link in it is a finding: the command chooses.
  types: []
  require_serial: true
