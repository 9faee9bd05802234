name: mcpassay
description: Test an MCP server, with a job summary, annotations and a SARIF report.
branding:
  icon: check-circle
  color: green

inputs:
  profile:
    description: dev, ci, release, production, or a profile of the project file.
    default: ci
  args:
    description: Further flags and the target, quoted as in a shell, such as `-- node server.js`. Nothing is expanded.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .
  upload-sarif:
    description: Send the findings to code scanning. The job then needs the permission `security-events` to write.
    default: "false"

outputs:
  exit-code:
    description: 0 passed, 1 the server failed, 2 bad usage, 3 could not test.
    value: ${{ steps.check.outputs.exit-code }}
  reports:
    description: The folder with run.json, report.html, report.md, report.sarif and junit.xml.
    value: ${{ steps.check.outputs.reports }}

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find Cargo.toml Cargo.lock crates -type f | sort | git hash-object --stdin-paths | git hash-object --stdin)
        echo "digest=$digest" >>"$GITHUB_OUTPUT"

    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/mcpassay
        key: mcpassay-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}

    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        rustup toolchain install 1.95 --profile minimal --no-self-update
        cargo +1.95 install --locked --root "$RUNNER_TEMP/mcpassay" --path "$GITHUB_ACTION_PATH/crates/mcpassay"

    # Saved here, since a job that the check fails would save nothing at its end.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/mcpassay
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MCPASSAY_ACTION_PROFILE: ${{ inputs.profile }}
        MCPASSAY_ACTION_ARGS: ${{ inputs.args }}
      run: PATH="$(cd "$RUNNER_TEMP/mcpassay/bin" && pwd):$PATH" "$GITHUB_ACTION_PATH/packaging/github/check"

    - if: ${{ !cancelled() && inputs.upload-sarif == 'true' && steps.check.outputs.sarif != '' }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.check.outputs.sarif }}
        category: mcpassay
