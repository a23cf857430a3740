#!/usr/bin/env bash
# Packs an installation with the prefix /usr as a tarball and as a Debian package.
# Usage: dist.sh STAGED_ROOT VERSION OUTPUT_FOLDER
set -euo pipefail
umask 022

version=$2
mkdir -p "$3"
output=$(realpath "$3")
cd "$1"
strip usr/bin/nn
strip --strip-unneeded usr/lib/*.so.*
gzip -9n usr/share/man/man1/nn.1

name=nn-$version-linux-$(uname -m)
tar --create --gzip --owner=0 --group=0 --transform "s/^usr/$name/" \
    --file "$output/$name.tar.gz" usr

# dpkg-shlibdeps insists on a source package's control file.
mkdir debian DEBIAN
touch debian/control
depends=$(dpkg-shlibdeps -O "$PWD/usr/bin/nn" "$PWD"/usr/lib/*.so.*)
rm -r debian

# Debian has a news reader called nn, which an upgrade would put in the place of this program.
cat >DEBIAN/control <<CONTROL
Package: nn-vision
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The nn project
Section: science
Priority: optional
Installed-Size: $(du -sk usr | cut -f1)
Depends: ${depends#shlibs:Depends=}
Recommends: ffmpeg, libdnnl3.6 | libdnnl3 | libdnnl2, libtiff6 | libtiff5, libwebp7, unifont
Conflicts: nn
Description: train and run neural networks from Darknet cfg files
 nn detects objects in pictures and video, classifies, trains and scores, on the
 CPU or on NVIDIA GPUs. It takes Darknet's files and command line unchanged.
 The package also has the libraries libnn and libdarknet, with their headers.
CONTROL
echo 'activate-noawait ldconfig' >DEBIAN/triggers
chmod 755 .
dpkg-deb --build --root-owner-group -Zgzip . "$output"
