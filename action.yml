name: Set up niceeval
description: Installs the niceeval binary, verifies its checksum and puts it on PATH.
inputs:
  version:
    description: The version to install, such as 0.2.0. The default is the version of this action.
    required: false
runs:
  using: composite
  steps:
    - shell: bash
      env:
        VERSION: ${{ inputs.version }}
        NICEEVAL_REPOSITORY: ${{ github.server_url }}/${{ github.action_repository || github.repository }}
      run: |
        own=$(sed -n 's/^  "version": "\([^"]*\)".*/\1/p' "$GITHUB_ACTION_PATH/package.json")
        PATH="$PATH:$RUNNER_TEMP/niceeval" sh "$GITHUB_ACTION_PATH/install.sh" "${VERSION:-$own}" "$RUNNER_TEMP/niceeval"
        echo "$RUNNER_TEMP/niceeval" >>"$GITHUB_PATH"
