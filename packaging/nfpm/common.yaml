# dist.sh puts a package's own file after this one, and runs nfpm beside the staged files.
version: ${PACKAGE_VERSION}
version_schema: none
release: "1"
arch: ${PACKAGE_ARCH}
section: admin
priority: optional
maintainer: The Natron project
homepage: https://github.com/natron-fleet/natron
rpm:
  buildhost: localhost
contents:
  - {src: root, dst: /, type: tree}
