grains: {os: Debian, os_family: Debian, osrelease_info: [12, 4], id: web1, ipv4: [127.0.0.1, 10.0.0.5]}
pillar:
  port: 8080
  nothing: null
  users:
    - {name: Bob, uid: 1002, team: ops, shell: {path: /bin/sh}}
    - {name: alice, uid: 1001, team: Dev, shell: {path: /bin/bash}, admin: true}
    - {name: Carol, uid: 1003, team: dev, shell: {path: /bin/sh}, admin: false}
  site: {name: example, items: 3, tls: {port: 443, ciphers: [a, b]}, 80: http}
given: outer
