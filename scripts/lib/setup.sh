# shellcheck shell=bash
# What the scripts share: installing what is missing, and building. Progress goes to standard error, and nothing
# here reads standard input, because `scripts/run ARGUMENTS` may stand in a pipe.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
readonly root

# Makes ccache see relative paths, so that a clone in another folder finds the same entries.
export CCACHE_BASEDIR=$root

readonly build_packages=(
  ca-certificates g++ cmake ninja-build ccache pkg-config
  libboost1.81-dev libcli11-dev libcsv-dev libcurl4-openssl-dev libfmt-dev libgit2-dev libicu-dev
  libleveldb-dev libmongoc-dev libpcre2-dev libsnappy-dev libspdlog-dev libssl-dev libuv1-dev libzstd-dev
  nettle-dev rapidjson-dev zlib1g-dev
)
readonly embedding_test_packages=(
  clang-19 default-jdk-headless dpkg-dev file git patch libboost-json1.81-dev libsqlite3-dev make
)
readonly conda_quickjs=quickjs=2025.09.13
readonly conda_mongodb=mongodb=8.3.7

fail() {
  echo "$*" >&2
  exit 1
}

has_command() { command -v "$1" >/dev/null; }

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]; }

apt_get() {
  local as_root=()
  if ((EUID != 0)); then
    has_command sudo || fail "sudo is missing. Run this as root, then try again: apt-get $*"
    as_root=(sudo)
  fi
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@" >&2 </dev/null
}

# Without apt, the packages are the user's to install, and CMake names any that it cannot find.
install_packages() {
  has_command apt-get || return 0
  local package missing=()
  for package; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  # One unreachable source need not matter; if it does, the install says so.
  apt_get update || true
  apt_get install -y --no-install-recommends "${missing[@]}"
}

# install_from_conda NAME PACKAGE   into .deps/NAME
install_from_conda() {
  local prefix=$root/.deps/$1 tool
  for tool in micromamba mamba conda; do
    has_command "$tool" || continue
    echo "Installing $1 into $prefix" >&2
    rm -rf "$prefix"
    "$tool" create -y -q -p "$prefix" --override-channels -c conda-forge "$2" >&2 </dev/null
    return
  done
  return 1
}

# Fails if it cannot be installed, or cannot run on this processor.
install_mongodb() {
  local mongod=${MONGODB_BIN:-$root/.deps/mongodb/bin}/mongod
  [[ -x $mongod ]] || install_from_conda mongodb "$conda_mongodb" || return
  "$mongod" --version >/dev/null
}

install_quickjs() {
  local prefix=$root/.deps/quickjs
  [[ -n $(find "$prefix/include" /usr/include/quickjs -name quickjs.h -print -quit 2>/dev/null) ]] && return
  if has_command apt-cache && [[ $(LC_ALL=C apt-cache policy libquickjs) == *"Candidate: "[0-9]* ]]; then
    install_packages libquickjs
    return
  fi
  install_from_conda quickjs "$conda_quickjs" ||
    fail "QuickJS is missing: install libquickjs, or micromamba (https://mamba.readthedocs.io) to fetch it, and try again."
}

install_node() {
  has_command node || install_packages nodejs
  has_command npm || install_packages npm
}

# The packages of the tests and of the dashboard. A plain build installs only the latter, through CMake.
install_node_modules() {
  install_node
  local folder stamp
  for folder in "$root" "$root/dashboard"; do
    stamp=$folder/node_modules/.installed-from-lock
    cmp -s "$folder/package-lock.json" "$stamp" && continue
    (cd "$folder" && npm ci --no-audit --no-fund --loglevel=error >&2 </dev/null)
    cp "$folder/package-lock.json" "$stamp"
  done
}

# Runs a command in the project's root, and shows its output only if it fails.
quietly() {
  local output
  output=$(cd "$root" && "$@" 2>&1 </dev/null) || fail "$output"
}

# build PRESET [TARGET]
build() {
  ninja -C "$root/build/$1" -j "$(nproc)" "${@:2}" >&2 </dev/null
}

build_program() {
  install_packages "${build_packages[@]}"
  install_quickjs
  install_node
  [[ -f $root/build/release/build.ninja ]] || quietly cmake --preset release -DCOPPICE_BUILD_TESTS=OFF
  # The first build on a terminal gets Ninja's progress line. Later ones say nothing unless there is work.
  if [[ -t 2 && ! -x $root/build/release/coppice ]]; then
    build release coppice
  else
    build release coppice 2>&1 | sed -uE '/^ninja: (Entering|no work)|Re-checking globbed/d' >&2
  fi
}

prepare_cluster() {
  [[ -n ${COPPICE_BIN:-} ]] || build_program
  install_node_modules
  install_mongodb || fail "MongoDB is missing: install micromamba to fetch it, or name mongod's folder in MONGODB_BIN."
}

# configure_with_tests PRESET
configure_with_tests() {
  install_packages "${build_packages[@]}" catch2 openssl chromium curl jq
  install_packages "${embedding_test_packages[@]}"
  [[ $1 != ?san ]] || install_packages libclang-rt-19-dev llvm-19
  install_quickjs
  install_node_modules
  quietly cmake --preset "$1" -DCOPPICE_BUILD_TESTS=ON
}
