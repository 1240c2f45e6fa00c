# Shared by the scripts beside it, which source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# ensure_venv FOLDER PINS PIP_ARGUMENT...
# Makes a virtual environment in the checkout, and installs into it at the versions in
# scripts/pins/PINS.txt. Returns at once if the same request has already been met.
ensure_venv() {
    local venv=$root/$1 pins=$root/scripts/pins/$2.txt
    shift 2
    local request versions
    request=$venv/installed-$(echo "$*" | cksum | cut -d' ' -f1)
    versions=$(echo "$root" | cat - "$pins" "$root/pyproject.toml" | cksum)
    [[ -f $request && $(<"$request") == "$versions" ]] && return

    echo "Installing into $venv. The first time takes a few minutes." >&2
    if ! "$venv/bin/pip" --version &>/dev/null; then  # never made, half made, or moved
        local python
        python=$(find_python) || return
        "$python" -m venv --clear "$venv" >&2
    fi
    (cd "$root" && "$venv/bin/pip" install --quiet --disable-pip-version-check -c "$pins" "$@" >&2)
    echo "$versions" >"$request"
}

ensure_peers() {
    ensure_venv .venv-peers peers stable_baselines3 sb3_contrib sbx-rl envpool ale-py rltools rsl-rl-lib \
        opencv-python-headless 'gymnasium[box2d,mujoco]'
}

find_python() {
    local python
    for python in python3 python3.13 python3.12 python3.11; do
        if "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null
        then
            echo "$python"
            return
        fi
    done
    echo "rlrun needs Python 3.11, 3.12 or 3.13, and none of those is on the PATH." >&2
    return 1
}
