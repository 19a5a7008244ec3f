# shellcheck shell=bash disable=SC2154  # common.sh sets the folders
# Getting Debian packages: installed for the system's own suite, unpacked into .deps for others.

is_debian() { [[ -r /etc/os-release ]] && grep -qx 'ID=debian' /etc/os-release && have apt-get; }

# install_packages PACKAGE...: installs them from the system's suite, through sudo for a user.
install_packages() {
  (($#)) || return 0
  local as_root=()
  is_debian || die "this system lacks what Debian calls: $*" \
    "Install the equivalents with your package manager, Spack or modules, then run this again."
  if ((EUID != 0)); then
    as_root=(sudo)
    if ! have sudo || ! { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; then
      die "these packages are missing, and only root can install them:" \
        "apt-get update && apt-get install $*"
    fi
  fi
  say "Installing $*"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive)
  "${apt[@]}" dpkg --configure -a # finishes an installation that was interrupted
  # One unreachable third-party source must not stop us: the install says if it mattered.
  "${apt[@]}" apt-get -q update || true
  "${apt[@]}" apt-get -q -y --no-install-recommends install "$@"
}

# in_suite SUITE PROGRAM ARGUMENT...: runs apt-get or apt-cache on our private lists of a suite.
in_suite() {
  local state=$deps/apt/$1 program=$2
  shift 2
  "$program" -q -o Dir::Etc::sourcelist="$state/sources.list" -o Dir::Etc::sourceparts=- \
    -o Dir::Etc::preferences=- -o Dir::Etc::preferencesparts="$state/empty" \
    -o Dir::State::Lists="$state/lists" -o Dir::State::status=/dev/null \
    -o Dir::Cache="$state/cache" -o Acquire::Languages=none -o Acquire::Retries=3 \
    -o APT::Default-Release= -o APT::Sandbox::User="$(id -un)" "$@"
}

codename() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

# The addresses from which this machine takes its own suite.
mirrors() {
  apt-get update --print-uris | sed -n "s|^'\(.*\)/dists/$(codename)/main/binary-.*|\1|p" | uniq
}

declare -A refreshed=()

# refresh SUITE: reads the suite's package list, once per run, as its versions move.
refresh() {
  [[ -z ${refreshed[$1]:-} ]] || return 0
  local state=$deps/apt/$1 keyring=/usr/share/keyrings/debian-archive-keyring.gpg mirror
  mkdir -p "$state/lists/partial" "$state/cache" "$state/empty"
  for mirror in $(mirrors); do
    echo "deb [signed-by=$keyring] $mirror $1 main" >"$state/sources.list"
    if in_suite "$1" apt-get --error-on=any update; then
      refreshed[$1]=1
      return 0
    fi
  done
  die "no Debian mirror in this machine's apt configuration gave the suite $1" \
    "Check the network, and that the package debian-archive-keyring is up to date."
}

# dependencies SUITE PACKAGE PATTERN: the package's direct dependencies whose names match.
dependencies() {
  in_suite "$1" apt-cache depends "$2" | awk -v p="$3" '$1 == "Depends:" && $2 ~ p { print $2 }'
}

# unpack FOLDER SUITE PACKAGE...
unpack() {
  local folder=$1 suite=$2 debs=$deps/apt/download deb
  shift 2
  refresh "$suite"
  rm -rf "$debs"
  mkdir -p "$debs" "$folder"
  (cd "$debs" && in_suite "$suite" apt-get download "$@")
  for deb in "$debs"/*.deb; do dpkg -x "$deb" "$folder"; done
  rm -rf "$debs"
}

# provide NAME FUNCTION: has FUNCTION fill a folder that then becomes .deps/NAME. The folder gets
# that name only once it is whole, so a run that was interrupted is repeated.
provide() {
  [[ ! -d $deps/$1 ]] || return 0
  say "Unpacking $1 into .deps/$1"
  rm -rf "$deps/$1.partial"
  "$2" "$deps/$1.partial"
  mv "$deps/$1.partial" "$deps/$1"
}
