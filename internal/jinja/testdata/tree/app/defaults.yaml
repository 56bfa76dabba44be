port: 80
mode: 0644
os: {{ grains.os }}
list: [a, yes]
