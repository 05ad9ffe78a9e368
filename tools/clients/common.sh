# shellcheck shell=bash
# What each language's install script starts with. Usage: LANGUAGE/install FOLDER
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
language=$(basename "$here")
root=$(cd "$here/../../.." && pwd)
rm -rf "${1:?}/$language"
mkdir -p "$1/$language"
cd "$1/$language"

# The build leaves nothing in the checkout, and the programs can reach nothing there.
mkdir -p source/sdk
cp -R "$root/sdk/$language" "$root/sdk/trawl.fbs" source/sdk/

# block KIND prints the README's first block of that kind.
block() { awk -v start='```'"$1" '$0 == start { on = 1; next } on && $0 == "```" { exit } on' "source/sdk/$language/README.md"; }

# example KIND EXPRESSION prints the README's example, with an expression in place of the node's address.
example() {
  [ "$(block "$1" | grep -c .)" -le 10 ] || { echo "the example in sdk/$language/README.md has over ten lines" >&2; exit 1; }
  block "$1" | sed "s|\"127.0.0.1:7701\"|$2|"
}

# program NAME COMMAND... writes a script that runs the command.
program() {
  { printf '#!/usr/bin/env bash\nexec'; printf ' %q' "${@:2}"; echo; } >"$1"
  chmod +x "$1"
}
