version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - wastedassign
  settings:
    depguard:
      rules:
        reference:
          # The simulator's oracle must not repeat the engine's mistakes, so it may import only these.
          list-mode: strict
          files: ["**/sim/internal/reference/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/blinklist/blinklist/connectors$
            - github.com/blinklist/blinklist/internal/codec$
            - github.com/blinklist/blinklist/internal/column$
            - github.com/blinklist/blinklist/internal/lookup/driver$
            - github.com/blinklist/blinklist/internal/sql$
    misspell:
      ignore-rules: [mosquitto]
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
