name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # .ci/components installs Debian's packages (Ubuntu's chromium is a snap). The sandbox tests need root, for a Docker
    # engine of their own, and user namespaces, for bubblewrap.
    container:
      image: node:22-bookworm
      options: --privileged --init --volume /tmp
    steps:
      - run: sysctl=/proc/sys/kernel/apparmor_restrict_unprivileged_userns; [ ! -e "$sysctl" ] || echo 0 >"$sysctl"
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # One test runs the programs of the last release.
          fetch-depth: 0
      - run: git config --system --add safe.directory '*'
      # Some components come from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
