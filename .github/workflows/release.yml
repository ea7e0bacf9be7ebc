name: Release
on:
  push:
    tags: ["v*"]
  # A rehearsal: it builds and tries every platform, and publishes nothing.
  workflow_dispatch:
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
      - name: The tag is the package's version, and heads the changelog
        if: github.event_name == 'push'
        run: |
          version=$(jq -r .version package.json)
          heading=$(grep -m 1 '^## ' CHANGELOG.md)
          echo "Tag: $GITHUB_REF_NAME. Package: $version. Changelog: $heading"
          test "$GITHUB_REF_NAME" = "v$version"
          test "$heading" = "## $version"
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
    if: github.event_name == 'push'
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
          case $GITHUB_REF_NAME in *-*) early=true ;; *) early=false ;; esac
          gh release create "$GITHUB_REF_NAME" dist/release/* --verify-tag --notes-file notes.md --prerelease="$early"
