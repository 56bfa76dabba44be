name: natron-minion
description: |
  agent that runs a Natron master's jobs
  Natron creates machines, puts a minion on each and keeps them configured.
  This package is for hosts whose minion the package manager is to upgrade.
  A host that the master deploys to needs no package.
scripts: {postinstall: postinstall, preremove: preremove, postremove: postremove}
overrides:
  rpm:
    depends: [/bin/sh]
  deb:
    recommends: [ca-certificates]
