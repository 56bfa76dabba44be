# A grain is kept in the machine's own folder, so this is safe where machines are not sandboxed.
welcomed:
  grains.present:
    - value: {{ grains['id'] }}, made from the profile {{ pillar['profile'] }}
