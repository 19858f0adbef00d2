version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, misspell, nilerr, revive, unconvert, unparam]
  settings:
    errcheck:
      exclude-functions:
        - golang.org/x/sys/unix.Close
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
