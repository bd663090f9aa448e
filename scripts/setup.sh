# shellcheck shell=bash
# Installing what a script needs. Everything here prints to stderr.

# quietly COMMAND...: shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    echo "$output" >&2
    return 1
  }
}

# need_packages NAME...: Debian's. Elsewhere they are only named, once.
need_packages() {
  local missing=() package as_root=()
  if ! command -v apt-get >/dev/null; then
    [[ -d ${build:-} ]] || echo "This needs your system's equivalents of Debian's packages: $*" >&2
    return
  fi
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  quietly "${as_root[@]}" apt-get update
  quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

# need_python_packages VENV REQUIREMENTS_FILE
need_python_packages() {
  local stamp
  stamp=$1/installed-$(cksum <"$2" | cut -d' ' -f1)
  [[ -f $stamp ]] && return
  echo "Installing $(xargs <"$2") into $1" >&2
  [[ -x $1/bin/pip ]] || quietly python3 -m venv "$1"
  quietly "$1/bin/pip" install --no-compile --requirement "$2"
  touch "$stamp"
}
