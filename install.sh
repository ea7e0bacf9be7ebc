#!/bin/sh
# Installs one version of niceeval, once its checksum is verified.
# Usage: sh install.sh VERSION [FOLDER]
set -eu

# The release fills in the address of the repository that it is made in.
released_in=

fail() {
  printf 'error: %s\n%s\n' "$1" "$2" >&2
  exit 2
}

platform() {
  case $(uname -s) in
    Linux) system=linux ;;
    Darwin) system=darwin ;;
    MINGW* | MSYS* | CYGWIN*) system=windows ;;
    *) system=other ;;
  esac
  case $system-$(uname -m) in
    linux-x86_64 | darwin-x86_64 | windows-x86_64) echo "$system-x64" ;;
    linux-aarch64 | linux-arm64 | darwin-arm64) echo "$system-arm64" ;;
    *) fail "There is no binary for $(uname -sm)." "Install the npm package of the release instead." ;;
  esac
}

download() {
  curl -fsSL --retry 2 -o "$staging/$1" "$release/$1" ||
    fail "$release/$1 could not be downloaded." "Check that curl is installed, and that this version was released."
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

# Nothing runs until the last line, so a script that was cut short does nothing.
main() {
  version=${1:-}
  version=${version#v}
  folder=${2:-$HOME/.local/bin}
  repository=${NICEEVAL_REPOSITORY:-$released_in}
  case $version in
    '' | [!0-9]* | *[!0-9A-Za-z.-]*) fail "Name the version to install." "For example: sh install.sh 0.2.0" ;;
  esac
  [ -n "$repository" ] ||
    fail "This copy of install.sh is not from a release." "Set NICEEVAL_REPOSITORY to the address of the repository."
  release=${repository%/}/releases/download/v$version
  archive=niceeval-$(platform).tar.gz
  program=niceeval
  case $archive in *windows*) program=niceeval.exe ;; esac

  # Beside its destination, so that the old binary is replaced in one step.
  { mkdir -p "$folder" && staging=$(mktemp -d "$folder/.niceeval.XXXXXX"); } ||
    fail "$folder cannot be written." "Name another folder: sh install.sh $version FOLDER"
  trap 'rm -rf "$staging"' EXIT
  trap 'exit 130' INT TERM

  download SHA256SUMS
  download "$archive"
  grep -qxF "$(sha256 <"$staging/$archive")  $archive" "$staging/SHA256SUMS" ||
    fail "$archive does not have the checksum that the release lists. Nothing was installed." \
      "Try again. If it persists, tell those who made the release."
  (cd "$staging" && tar -xozf "$archive" "$program")
  "$staging/$program" --version >/dev/null ||
    fail "The binary does not run on this machine. Nothing was installed." \
      "On Linux it needs glibc. Elsewhere, install the npm package of the release."
  mv -f "$staging/$program" "$folder/$program"

  echo "Installed niceeval $version as $folder/$program"
  case :$PATH: in *:"$folder":*) ;; *) echo "Add $folder to your PATH to run it as: niceeval" ;; esac
}

main "$@"
