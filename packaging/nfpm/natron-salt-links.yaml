name: natron-salt-links
description: |
  Salt's command names for Natron
  With these links, scripts that run salt, salt-cloud, salt-key, salt-run or
  salt-call run Natron. Its other packages can be installed beside Salt.
depends: [natron, natron-minion]
# These have the same names in /usr/bin. It provides none of them, since it has no Python library.
conflicts: [salt, salt-common, salt-master, salt-minion, salt-cloud]
