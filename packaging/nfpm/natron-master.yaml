name: natron-master
description: |
  master and cloud worker of a Natron fleet
  Natron creates machines, puts a minion on each and keeps them configured.
  The master holds the bus, the keys and the jobs, and carries the minions
  that it deploys over SSH. It reads Salt's files unchanged.
scripts: {postinstall: postinstall, preremove: preremove, postremove: postremove}
overrides:
  rpm:
    depends: [natron, /bin/sh]
  deb:
    depends: [natron]
    recommends: [ca-certificates]
