#!/bin/sh
# Builds a tar.gz and a .deb for Linux in dist/. Usage: packaging/dist.sh VERSION
set -eu
cd "$(dirname "$0")/.."
umask 022

version=${1#v}
arch=$(go env GOARCH)
name=mysql-relay-$version-linux-$arch
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
tree=$stage/$name

mkdir -p dist "$tree/completions"
CGO_ENABLED=0 GOOS=linux go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$tree/relay" ./cmd/relay
CGO_ENABLED=0 GOOS='' GOARCH='' go build -trimpath -o "$stage/host-relay" ./cmd/relay
for shell in bash zsh fish; do
	"$stage/host-relay" completion $shell >"$tree/completions/relay.$shell"
done
cp -R README.md LICENSE docs packaging/mysql-relay.service packaging/alerts.yml "$tree"
install -m 0600 packaging/relay.toml "$tree"

# The binary holds its libraries, so their licences go with it.
GOOS=linux go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/relay | sort -u |
	while read -r module dir; do
		for file in "$dir"/LICEN[CS]E* "$dir"/COPYING* "$dir"/NOTICE*; do
			if [ -f "$file" ]; then printf '\n=== %s\n\n' "$module" && cat "$file"; fi
		done
	done >"$tree/THIRD-PARTY"

tar -C "$stage" --owner=0 --group=0 -czf "dist/$name.tar.gz" "$name"
echo "dist/$name.tar.gz"

if ! command -v dpkg-deb >/dev/null; then
	echo "The .deb needs dpkg-deb: install the dpkg package." >&2
	exit 1
fi
root=$stage/deb
place() { mkdir -p "$root/$(dirname "$2")" && cp -R "$tree/$1" "$root/$2"; }
place relay usr/bin/relay
place mysql-relay.service lib/systemd/system/mysql-relay.service
place completions/relay.bash usr/share/bash-completion/completions/relay
place completions/relay.zsh usr/share/zsh/vendor-completions/_relay
place completions/relay.fish usr/share/fish/vendor_completions.d/relay.fish
place LICENSE usr/share/doc/mysql-relay/copyright
for file in README.md THIRD-PARTY docs alerts.yml; do
	place $file usr/share/doc/mysql-relay/$file
done
mkdir -p "$root/etc/mysql-relay"
sed 's|^data_dir = .*|data_dir = "/var/lib/mysql-relay"|' packaging/relay.toml >"$root/etc/mysql-relay/relay.toml"
chmod 0640 "$root/etc/mysql-relay/relay.toml"

# A Debian version starts with a digit. Before any tag, the commit's time keeps upgrades in order.
case $version in
[0-9]*.*) deb_version=$(echo "$version" | sed 's/-rc/~rc/; y/-/+/') ;;
*) deb_version=0.0~$(git log -1 --format=%ct 2>/dev/null || date +%s).$(echo "$version" | tr -c 'a-zA-Z0-9.\n' +) ;;
esac
cp -R packaging/debian "$root/DEBIAN"
sed "s/@VERSION@/$deb_version/; s/@ARCH@/$arch/; s/@SIZE@/$(du -sk "$root" | cut -f1)/" packaging/debian/control >"$root/DEBIAN/control"
deb=dist/mysql-relay_${deb_version}_$arch.deb
dpkg-deb --root-owner-group -Zgzip --build "$root" "$deb" >/dev/null
echo "$deb"
