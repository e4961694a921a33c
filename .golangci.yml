version: "2"

run:
  build-tags: [long]
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - gocritic
    - gocyclo
    - gosec
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    gocyclo:
      min-complexity: 30
    gosec:
      excludes:
        - G104 # errcheck does this
        - G115 # codecs narrow integers by design
        - G304 # the operator names the files
        - G602 # misjudges slices whose length was checked earlier
        - G703 # as G304
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests start programs, build SQL and draw from seeded generators.
      - path: (_test\.go$|^integration/)
        linters: [gosec]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
