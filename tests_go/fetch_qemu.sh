#!/bin/sh
# Usage: fetch_qemu.sh FOLDER
# Unpacks Debian's static qemu-aarch64 and qemu-x86_64 into a new folder. It keeps package lists of
# its own, so it needs no root and installs nothing.
set -eu
command -v apt-get >/dev/null || { echo "Install qemu-user to run the emulated tests." >&2 && exit 1; }
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
apt() { apt-get -qq -o Dir::State::Lists="$scratch/lists" -o Dir::Cache="$scratch" \
	-o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)" "$@"; }
mkdir -p "$scratch/lists/partial" "$scratch/found" "$(dirname "$1")"
apt update
# From Debian 13 on, the static programs are in qemu-user and the other package only links to them.
(cd "$scratch" && apt download qemu-user qemu-user-static)
for package in "$scratch"/*.deb; do
	dpkg -x "$package" "$scratch/root"
done
for arch in aarch64 x86_64; do
	cp "$scratch/root/usr/bin/qemu-$arch-static" "$scratch/found/qemu-$arch"
done
mv "$scratch/found" "$1"
