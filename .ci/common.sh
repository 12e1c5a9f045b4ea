# shellcheck shell=bash disable=SC2034
# Sourced by .ci/windows and .ci/pythons, which keep their tools and compiled files in `work`,
# outside the checkout, so that a second run compiles only what has changed.
project=$(cd "$(dirname "$0")/.." && pwd)
work=${XDG_CACHE_HOME:-$HOME/.cache}/pytest-tsbad/$(basename "$0")
data=$(realpath -m "${TSBAD_DATA:-$project/../shared/data}")
if [ -d "$data" ] || [ -v TSBAD_DATA ]; then export TSBAD_DATA=$data; fi
unset PYTHONPATH PYTHONDONTWRITEBYTECODE # pip compiles nothing here, so the first import has to
mkdir -p "$work"

# The compiled code, the commands, and what deals with files and processes.
core_tests=(
    tests/platforms tests/forest tests/stream tests/metrics tests/results/test_stored_formats.py
    tests/plugin/test_{portability,commands}.py tests/detectors/test_command.py
    --ignore=tests/metrics/test_metrics_official.py # it needs TSB-AD itself
)
main_job=(--pyargs pytest_tsbad.suite --tsb-ad-demo -m slow -n 2)

install_debian_packages() {
    if ! dpkg --status "$@" >/dev/null 2>&1; then
        apt-get update -qq
        apt-get install -y -qq --no-install-recommends "$@" >/dev/null
    fi
}

# $work/source is for building. $work/checkout lacks the packages, so that tests import the wheel's.
copy_project() {
    local copy=(rsync --recursive --checksum --delete --exclude=.git --exclude-from="$project/.gitignore")
    # New flags in setup.py need a new build.
    cmp --silent "$project/setup.py" "$work/source/setup.py" || rm -rf "$work/source"
    "${copy[@]}" "$project/" "$work/source"
    "${copy[@]}" --delete-excluded --exclude=/pytest_tsbad --exclude=/rcf_core "$project/" "$work/checkout"
    # setuptools would put a file that has since been deleted into the wheel.
    find "$work/source" -path '*/build/lib*' -type f ! -name '*.so' ! -name '*.pyd' -delete
}
