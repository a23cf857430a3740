#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that nn needs and that are missing.
# Arguments name more packages. CUDA is optional and is not installed here.
set -euo pipefail

packages=(
    build-essential
    ffmpeg
    libavcodec-dev
    libavformat-dev
    libcjson-dev
    libcmocka-dev
    libdnnl-dev
    libexpat1-dev
    libffmpeg-nvenc-dev
    libjpeg-dev
    libonnx-dev
    libopenmpi-dev
    libprotobuf-c-dev
    libstb-dev
    libswscale-dev
    libtiff-dev
    libwebp-dev
    libyaml-dev
    pkgconf
    protobuf-c-compiler
    python3-venv
    unifont
    "$@"
)

if ! command -v dpkg-query >/dev/null; then
    echo "This system has no dpkg. Install its equivalents of: ${packages[*]}" >&2
    exit 0
fi

missing=()
for package in "${packages[@]}"; do
    status=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) || true
    [[ $status == installed* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}" >&2
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}"
