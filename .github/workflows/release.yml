name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  check:
    uses: ./.github/workflows/ci.yml

  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: The tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(jq -r .version package.json)"
      - run: ./scripts/release
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist/release

  # No binary is published before it has passed an eval on its own platform.
  try:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64, runner: ubuntu-24.04 }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: windows-x64, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: release
      - run: |
          tar -xzf niceeval-${{ matrix.platform }}.tar.gz
          ./niceeval init
          ./niceeval exp

  publish:
    needs: [check, try]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: release
          path: dist/release
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          awk '/^## / { entries++; next } entries == 1' CHANGELOG.md >notes.md
          gh release create "$GITHUB_REF_NAME" dist/release/* --verify-tag --notes-file notes.md
