name: natron
description: |
  command line for a Natron fleet
  Natron creates machines, puts a minion on each and keeps them configured.
  This command does the work of salt, salt-cloud, salt-key and salt-run,
  through a master on this host or another. The package also has the manual.
