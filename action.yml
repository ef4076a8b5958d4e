name: ortdoctor
description: Fails the job when an ONNX Runtime provider does not really run, and says why.

inputs:
  target:
    description: What to check. By default, the active environment or the python on PATH.
    default: ""
  require:
    description: The providers that must execute, such as cuda or cuda,tensorrt.
    default: ""
  no-device:
    description: With true, judge the software alone, as on a runner with no GPU.
    default: ""
  args:
    description: More arguments of `ortdoctor check`, one a line. No shell reads them.
    default: ""
  junit:
    description: A file to write JUnit XML to.
    default: ""
  upload-bundle:
    description: With false, a failure's support bundle is not uploaded as an artifact.
    default: "true"
  working-directory:
    description: The folder to run in, whose pyproject.toml may hold settings.
    default: .
  python:
    description: A Python 3.10+ with pip, to run ortdoctor. By default, one on PATH.
    default: ""

outputs:
  verdict:
    description: pass, fail or unknown. Empty if the check could not start.
    value: ${{ steps.check.outputs.verdict }}
  bundle:
    description: The path of the support bundle, unless the check passed.
    value: ${{ steps.check.outputs.bundle }}

# No script holds an expression: each input is a variable, and so stays data.
runs:
  using: composite
  steps:
    - name: Build ortdoctor
      id: build
      shell: bash
      env:
        ORTDOCTOR_PYTHON: ${{ inputs.python }}
      run: |
        candidates=(python3 python python3.14 python3.13 python3.12 python3.11 python3.10)
        if [ -n "$ORTDOCTOR_PYTHON" ]; then candidates=("$ORTDOCTOR_PYTHON"); fi
        python=
        for name in "${candidates[@]}"; do
          # The first on PATH may be a uv environment, which has no pip.
          while IFS= read -r path; do
            if "$path" -c 'import sys, pip; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
              python=$path
              break 2
            fi
          done < <(type -aP -- "$name")
        done
        if [ -z "$python" ]; then
          echo "::error title=ortdoctor::No Python 3.10+ with pip was found. Name one as the input python."
          exit 2
        fi
        python=$(cd "$(dirname "$python")" && pwd)/$(basename "$python")
        folder=$(mktemp -d "$RUNNER_TEMP/ortdoctor-XXXXXX")
        "$python" "$GITHUB_ACTION_PATH/maintenance/pyz.py" --output "$folder/ortdoctor.pyz"
        printf '%s=%s\n' python "$python" folder "$folder" name "${folder##*/}" >>"$GITHUB_OUTPUT"

    - name: Check ONNX Runtime
      id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ORTDOCTOR_PYTHON: ${{ steps.build.outputs.python }}
        ORTDOCTOR_FOLDER: ${{ steps.build.outputs.folder }}
        ORTDOCTOR_TARGET: ${{ inputs.target }}
        ORTDOCTOR_REQUIRE: ${{ inputs.require }}
        ORTDOCTOR_NO_DEVICE: ${{ inputs.no-device }}
        ORTDOCTOR_JUNIT: ${{ inputs.junit }}
        ORTDOCTOR_ARGS: ${{ inputs.args }}
      run: |
        bundle=$ORTDOCTOR_FOLDER/ortdoctor-bundle.zip
        words=(check "--also=bundle=$bundle")
        if [ -n "$ORTDOCTOR_REQUIRE" ]; then words+=("--require=$ORTDOCTOR_REQUIRE"); fi
        if [ -n "$ORTDOCTOR_JUNIT" ]; then words+=("--also=junit=$ORTDOCTOR_JUNIT"); fi
        case $ORTDOCTOR_NO_DEVICE in
          true) words+=(--no-device) ;;
          false) words+=(--device) ;;
          "") ;;
          *) echo "::error title=ortdoctor::The input no-device must be true or false." && exit 2 ;;
        esac
        while read -r word; do
          if [ -n "${word%$'\r'}" ]; then words+=("${word%$'\r'}"); fi
        done <<<"$ORTDOCTOR_ARGS"
        if [ -n "$ORTDOCTOR_TARGET" ]; then words+=(-- "$ORTDOCTOR_TARGET"); fi

        # With -I -S this Python sees no ORT of its own, so the default target is the job's.
        code=0
        "$ORTDOCTOR_PYTHON" -I -S "$ORTDOCTOR_FOLDER/ortdoctor.pyz" "${words[@]}" || code=$?
        verdicts=([0]=pass [1]=fail [3]=unknown)
        echo "verdict=${verdicts[code]:-}" >>"$GITHUB_OUTPUT"
        if [ "$code" != 0 ] && [ -f "$bundle" ]; then echo "bundle=$bundle" >>"$GITHUB_OUTPUT"; fi
        exit "$code"

    - name: Keep the support bundle
      if: ${{ !cancelled() && steps.check.outputs.bundle != '' && inputs.upload-bundle != 'false' }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ steps.build.outputs.name }}
        path: ${{ steps.check.outputs.bundle }}
