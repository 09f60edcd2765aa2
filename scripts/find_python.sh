#!/bin/sh
# Prints the path of a working Python of the given minor version, by default the one in .python-version.
# If PATH has none, installs it from conda-forge into the user's cache, using any other Python 3.10 or later.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
version=${1:-$(tr -d '[:space:]' < "$root/.python-version")}
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/threadkeep/python-$version

# Prints the first interpreter on PATH for which the expression $1 is true. Each is run, because a pyenv shim exists
# even when it fails. A shim follows .python-version inside the checkout and the user's default outside it.
search_path() (
    IFS=:
    for name in "python$version" python3 python; do
        for directory in $PATH; do
            [ -x "$directory/$name" ] || continue
            for working_directory in "$root" /; do
                cd "$working_directory"
                "$directory/$name" -c "import ensurepip, ssl, sys; print(sys.executable) if $1 else sys.exit(1)" \
                    2>/dev/null && return
            done
        done
    done
    return 1
)

search_path "'%d.%d' % sys.version_info[:2] == '$version'" && exit

if [ ! -e "$prefix/.complete" ]; then
    if ! python=$(search_path "sys.version_info >= (3, 10)"); then
        echo "Installing Python $version needs Python 3.10 or later, with its venv module, on PATH." >&2
        exit 1
    fi
    echo "Installing Python $version into $prefix (first run only)" >&2
    bootstrap=$(mktemp -d)
    trap 'rm -rf "$bootstrap"' EXIT
    "$python" -m venv "$bootstrap"
    sed -n '/^py-rattler==/,/[^\\]$/p' "$root/requirements/local.txt" > "$bootstrap/requirements.txt"
    "$bootstrap/bin/python" -m pip install --quiet --disable-pip-version-check --require-hashes --no-deps \
        --only-binary=:all: -r "$bootstrap/requirements.txt" >&2
    # The build string excludes the free-threaded variant.
    PYTHONPATH=$root/src "$bootstrap/bin/python" -m threadkeep.local.conda \
        "$prefix" "python $version.* *_cp$(echo "$version" | tr -d .)" pip >&2
fi
echo "$prefix/bin/python$version"
