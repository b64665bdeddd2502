#!/bin/sh
# Builds .venv from requirements.txt, or says what this machine lacks. Quick when nothing has changed.
set -eu
cd "$(dirname "$0")/.."

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

need_java() {
    fail "$1 Flink runs on Java 11, 17 or 21. Install one:" \
        "  Debian, Ubuntu: sudo apt-get install openjdk-17-jdk-headless  (or openjdk-21-jdk-headless)" \
        "  macOS:          brew install --cask temurin@17" \
        "If you have one already, set JAVA_HOME to its folder."
}

need_python() {
    fail "$1" \
        "Flink needs Python 3.11 or 3.12, with venv and the shared library libpython. Install one:" \
        "  Debian 12, Ubuntu 24.04: sudo apt-get install python3-venv python3-dev" \
        "  macOS:                   brew install python@3.12" \
        "  anywhere, with pyenv:    pyenv install 3.12" \
        "Then remove .venv, if there is one, and run: make setup PYTHON=/path/to/python"
}

suitable() {
    "$1" -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2>/dev/null
}

# PyFlink prefers JAVA_HOME to PATH, so check the one that it will start.
java=${JAVA_HOME:+$JAVA_HOME/bin/}java
properties=$("$java" -XshowSettings:properties -version 2>&1) || need_java "Cannot run '$java'."
property() { printf '%s\n' "$properties" | sed -n "s/^ *$1 = //p"; }
java_version=$(property java.specification.version)
case $java_version in
    11 | 17 | 21) ;;
    1.* | 9 | 10) need_java "'$java' is Java $java_version." ;;
    *) echo "Warning: Flink supports Java 11, 17 and 21, not $java_version. If it fails, set JAVA_HOME." >&2 ;;
esac

if [ ! -x .venv/bin/pip ]; then
    if [ -z "${PYTHON:-}" ]; then
        for candidate in python3 python3.12 python3.11; do
            if suitable $candidate; then PYTHON=$candidate && break; fi
        done
        [ -n "${PYTHON:-}" ] || need_python "No suitable Python is on PATH."
    fi
    suitable "$PYTHON" || need_python "'$PYTHON' is not Python 3.11 or 3.12."
    "$PYTHON" -m venv .venv || need_python "'$PYTHON' cannot make a virtual environment."
fi
suitable .venv/bin/python || need_python ".venv does not hold a working Python 3.11 or 3.12."

wanted=$(cat requirements.txt pyproject.toml | cksum)
[ "$wanted" != "$(cat .venv/installed 2>/dev/null)" ] || exit 0

install() { .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@"; }

# Thread mode loads Python into the JVM. Ask as Flink will, before the long download.
install --constraint requirements.txt find_libpython
.venv/bin/python -m find_libpython >/dev/null 2>&1 || need_python "The Python in .venv has no shared libpython."

echo "Installing the pinned packages into .venv. The first time takes a few minutes."
# Where there is no wheel, as on Arm Linux, Flink's bridge to Python is compiled against the JDK.
JAVA_HOME=$(property java.home)
export JAVA_HOME
install --requirement requirements.txt ||
    fail "pip failed; its reason is above. If it was compiling, it needs a C compiler, Python's headers and a full JDK:" \
        "  Debian, Ubuntu: sudo apt-get install build-essential python3-dev default-jdk-headless" \
        "  macOS:          xcode-select --install"
install --constraint requirements.txt --no-build-isolation --editable .
echo "$wanted" >.venv/installed
